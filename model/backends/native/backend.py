"""The native back end. A sentence's result is the same bits whatever else is in the batch."""

import ctypes
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, cast

import numpy as np

from dragoman.model.backends.native.library import (
    ACTIVATIONS,
    NativeSpec,
    load_build,
    runnable_builds,
)
from dragoman.model.backends.native.preview import add_preview
from dragoman.model.backends.native.rehearsal import BareModel, Prompt
from dragoman.model.backends.native.weights import HeadLayout, upload
from dragoman.model.backends.options import BackendOptions
from dragoman.model.errors import ModelError
from dragoman.model.interface import Bonuses, Candidates, Description, Later, Memory, Plan
from dragoman.model.pool import Pool
from dragoman.model.spec import Floats, Ints, Spec, TokenRules, Weights


class NativeMemory(NamedTuple):
    """An encoded source. Its tokens stay with it, as the preview always computes their logits."""

    states: Floats  # [length, width]
    tokens: Ints

    @property
    def nbytes(self) -> int:
        return self.states.nbytes + self.tokens.nbytes


class NativeBackend:
    """The `Backend` that runs a model in int8 on the CPU, through the C++ library."""

    def __init__(
        self,
        spec: Spec,
        rules: TokenRules,
        weights: Weights,
        options: BackendOptions,
        read_prompts: Callable[[], Sequence[Prompt]],
        pause: Callable[[], None],
    ) -> None:
        """Loads the weights, and fits a preview to the prompts' targets, with pauses for others."""
        builds = runnable_builds()
        build = builds[0] if options.kernels == "auto" else options.kernels
        if build not in builds:
            raise ModelError(f"The kernels {build!r} do not run here; use {', '.join(builds)}.")
        narrow = options.kv_precision == "auto"
        self.capacity = options.cpu_capacity(spec, 1 if narrow else 4)
        self._spec = spec
        self._library = load_build(build)
        heads = HeadLayout(spec)
        native_spec = NativeSpec(
            width=spec.width,
            head_groups=heads.groups,
            head_depth=heads.depth,
            head_parts=heads.parts,
            encoder_layers=spec.encoder_layers,
            decoder_layers=spec.decoder_layers,
            encoder_hidden=spec.encoder_hidden,
            decoder_hidden=spec.decoder_hidden,
            vocabulary=spec.target_vocabulary,
            max_length=spec.max_length,
            pre_norm=spec.pre_norm,
            rms_norm=spec.norm == "rms",
            activation=ACTIVATIONS.index(spec.activation),
            gated=spec.gated,
            recurrent_decoder=spec.recurrent_decoder,
            starts_from_zeros=spec.starts_from_zeros,
            has_alignment_head=spec.has_alignment_head,
            norm_epsilon=spec.norm_epsilon,
            embedding_scale=spec.embedding_scale,
            output_scale=spec.output_scale,
            renormalize=rules.renormalize,
            end_token=rules.end,
            rows=self.capacity.table_rows,
            slots=self.capacity.slots,
            source_tokens=self.capacity.source_tokens,
            narrow_cache=narrow,
            screened=options.screen_output,
            threads=options.thread_count,
        )
        self._model = self._library.dragoman_create(ctypes.byref(native_spec))
        if not self._model:
            raise MemoryError
        weakref.finalize(self, self._library.dragoman_destroy, self._model)
        output_rows = upload(spec, heads, weights, self._call)
        self._call("set_banned", np.array(rules.banned, np.int32), len(rules.banned))
        shares_tokens = "target_embedding.weight" not in weights
        model = BareModel(spec, rules, self.capacity, shares_tokens, self._call, pause)
        verdict = add_preview(model, output_rows, read_prompts, options)
        self.description = Description(
            backend="native",
            device="cpu",
            precision="int8",
            kernels=build,
            idle_bytes=self._library.dragoman_weight_bytes(self._model),
            notices=verdict.notices,
            details=verdict.details,
        )

        shape = (self.capacity.rows, self.capacity.beams + 1)
        self._tokens, self._scores = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
        self._results = (self._tokens.ctypes.data, self._scores.ctypes.data, shape[1])
        self._encoder_seconds = 0.0

    def slot_pool(self) -> Pool:
        return Pool(self.capacity.slots)

    def encode(self, sources: Sequence[Ints]) -> Sequence[Memory]:
        began = time.monotonic()
        lengths = np.array([len(source) for source in sources], np.int32)
        memory = np.empty((lengths.sum(), self._spec.width), np.float32)
        self._call("encode", np.concatenate(sources), lengths, len(sources), memory)
        self._encoder_seconds = time.monotonic() - began
        # Copies, so that the cache frees each source's bytes when it drops that source.
        parts = zip(np.split(memory, lengths.cumsum()[:-1]), sources, strict=True)
        return [NativeMemory(part.copy(), source.copy()) for part, source in parts]

    def encoder_seconds(self) -> Later[float]:
        seconds = self._encoder_seconds
        return lambda: seconds

    def take_unseen_seconds(self) -> float:
        return 0

    def attach(self, memories: Sequence[Memory], rows: Ints, slots: Ints) -> None:
        sources = [memory.tokens for memory in cast(Sequence[NativeMemory], memories)]
        states, tokens = np.concatenate(_states_of(memories)), np.concatenate(sources)
        lengths = np.array([len(source) for source in sources], np.int32)
        self._call("attach", states, tokens, slots, lengths, rows, len(rows))

    def launch(self, plan: Plan, bonuses: Bonuses | None = None) -> Later[Candidates]:
        """Runs the whole step: the host has no core to spare for other work meanwhile."""
        starts, entries = bonuses or (None, None)
        self._call("step", np.ascontiguousarray(plan), len(plan), starts, entries, *self._results)
        return lambda: Candidates(self._tokens[: len(plan)], self._scores[: len(plan)])

    def attention(self, memories: Sequence[Memory], inputs: Sequence[Ints]) -> Sequence[Floats]:
        # One sentence's tokens already fill the cores, so each is a call of its own.
        return [*map(self._attention, _states_of(memories), inputs)]

    def score(
        self,
        memories: Sequence[Memory],
        inputs: Sequence[Ints],
        given: Sequence[int],
        rough: bool = False,
    ) -> Sequence[Floats]:
        own, found = cast(Sequence[NativeMemory], memories), list[Floats]()
        lengths = [max(len(a.tokens), len(b) - 1) for a, b in zip(own, inputs, strict=True)]
        for some in _runs_within(lengths, self.capacity.source_tokens):
            found += self._score(own[some], inputs[some], given[some], rough)
        return found

    def trim(self) -> None:
        self._call("trim")

    def is_usable(self) -> bool:
        return True  # A fault in the library ends the process by itself.

    def _attention(self, memory: Floats, inputs: Ints) -> Floats:
        tally = np.zeros((len(inputs), len(memory)), np.float32)
        layers = self._spec.aligning_layers
        self._call("attention", memory, len(memory), inputs, len(inputs), layers, tally)
        tally /= tally.sum(axis=1, keepdims=True)
        return tally

    def _score(
        self,
        memories: Sequence[NativeMemory],
        inputs: Sequence[Ints],
        given: Sequence[int],
        rough: bool,
    ) -> list[Floats]:
        """Scores targets that together fit one pass."""
        sources = [memory.tokens for memory in memories]
        # [targets, 2], as `DragomanTarget`. A target's last token is scored, but is no input.
        sizes = np.array(
            [(len(a) - 1, len(b)) for a, b in zip(inputs, sources, strict=True)], np.int32
        )
        following = np.concatenate([own[1:] for own in inputs])
        ends = sizes[:, 0].cumsum()
        starts = ends - sizes[:, 0]
        for start, count in zip(starts, given, strict=True):
            following[start : start + count - 1] = -1
        scores = np.empty(len(following), np.float32)
        fed = np.concatenate([own[:-1] for own in inputs])
        packed = np.concatenate(_states_of(memories)), np.concatenate(sources), fed, following
        self._call("score", *packed, sizes, len(sizes), rough, scores)
        return [scores[first:end] for first, end in zip(starts + given - 1, ends, strict=True)]

    def _call(self, function: str, *arguments: object) -> None:
        passed = [item.ctypes.data if isinstance(item, np.ndarray) else item for item in arguments]
        if getattr(self._library, f"dragoman_{function}")(self._model, *passed):
            raise MemoryError


def _runs_within(lengths: Sequence[int], budget: int) -> Iterator[slice]:
    """Cuts the sentences into runs whose lengths add up to at most `budget`."""
    first = total = 0
    for index, length in enumerate(lengths):
        if total + length > budget:
            yield slice(first, index)
            first, total = index, 0
        total += length
    yield slice(first, len(lengths))


def _states_of(memories: Sequence[Memory]) -> list[Floats]:
    return [memory.states for memory in cast(Sequence[NativeMemory], memories)]
