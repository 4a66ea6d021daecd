"""Has a model translate made-up sources, to see its decoder's states without any user's text.

Random tokens are enough: the model answers them with the words of its target language. Nothing here
depends on the processor, the threads or the batch's size, so neither does the preview.
"""

import copy
import gc
import random
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dragoman.model.interface import ROW, Capacity
from dragoman.model.spec import Floats, Ints, Spec, TokenRules

if TYPE_CHECKING:  # `make gpu-check` runs without the tokenizers' libraries.
    from dragoman.model.checkpoint import Checkpoint

SENTENCES, SOURCE_TOKENS, STEPS = 160, 16, 20
CANDIDATES = 5  # What four beams ask for.
# Each candidate's log-probability gets up to this much added at random, which keeps a model that is
# fed nonsense from repeating itself.
NOISE = 3


class Prompt(NamedTuple):
    """What makes a model translate into one target."""

    before: Sequence[int]  # The tokens before a source's text,
    after: Sequence[int]  # and after it.
    opening: Sequence[int]  # The decoder's first inputs.


class BareModel(NamedTuple):
    """A model in the library, before it has a batch: all rows and slots are free."""

    spec: Spec
    rules: TokenRules
    capacity: Capacity
    shares_tokens: bool  # A source's ids mean the same in a target.
    call: Callable[..., None]  # The library's function of that name, with these arguments.
    pause: Callable[[], None]  # Lets other models run.


class Rehearsal(NamedTuple):
    """What the exact output layer was given at each position, and what it made of that."""

    sentences: NDArray[np.intp]  # [positions]; the prompts take turns, a sentence each.
    states: Floats  # [positions, width]
    tokens: Ints  # [positions, CANDIDATES], best first,
    scores: Floats  # with their log-probabilities,
    in_source: NDArray[np.bool_]  # and whether the source has them.

    def where(self, is_kept: NDArray[np.bool_]) -> "Rehearsal":
        return Rehearsal._make(field[is_kept] for field in self)


def prompts_of(checkpoint: "Checkpoint") -> list[Prompt]:
    """Returns the checkpoint's distinct prompts."""
    prompts = _read_prompts(copy.copy(checkpoint))
    gc.collect()  # The copy's tokenizer is large, and refers to itself.
    return prompts


def _read_prompts(checkpoint: "Checkpoint") -> list[Prompt]:
    prompts = []
    for task in checkpoint.read_tasks():
        frame = next(iter(task.sources.values()))
        text = checkpoint.tokenizer.encode(task.prefix.strip()) if task.prefix else []
        before = (*frame.before, *(token for token in text if token != checkpoint.rules.end))
        prompts.append(Prompt(before, (checkpoint.rules.end, *frame.after), task.opening))
    return list(dict.fromkeys(prompts))


def rehearse(model: BareModel, prompts: Sequence[Prompt]) -> Rehearsal:
    """Translates the made-up sources, as many at once as the model has room for."""
    chance = random.Random(0)  # Unlike NumPy's, its numbers are the same in every version.
    own = [prompts[sentence % len(prompts)] for sentence in range(SENTENCES)]
    sources = [_make_up_source(model.spec, prompt, chance) for prompt in own]
    shape = SENTENCES, min(STEPS, model.spec.max_length), CANDIDATES
    noise = np.array([NOISE * chance.random() for _ in np.ndindex(shape)]).reshape(shape)
    slots_each = max(map(len, sources)) + shape[1]
    together = min(model.capacity.rows, model.capacity.slots // slots_each, SENTENCES // 2)
    steps = []
    for first in range(0, SENTENCES, together):
        some = slice(first, first + together)
        for step in _translate(model, sources[some], own[some], noise[some]):
            steps.append(step._replace(sentences=step.sentences + first))
    model.call("trim")
    whole = Rehearsal._make(map(np.concatenate, zip(*steps, strict=True)))
    # Sums over the positions must run in one order, however the sentences were batched.
    order = np.argsort(whole.sentences, kind="stable")
    return Rehearsal._make(field[order] for field in whole)


def _make_up_source(spec: Spec, prompt: Prompt, chance: random.Random) -> Ints:
    """Draws tokens by Zipf's law, as vocabularies list the commonest first."""
    octaves = (spec.source_vocabulary - 1).bit_length()
    text = []
    for _ in range(SOURCE_TOKENS):
        # The first few ids are special tokens.
        low = 1 << 3 + int(chance.random() * (octaves - 3))
        text.append(low + int(chance.random() * (min(2 * low, spec.source_vocabulary) - low)))
    return np.array([*prompt.before, *text, *prompt.after][: spec.max_length], np.int32)


def _translate(
    model: BareModel, sources: Sequence[Ints], prompts: Sequence[Prompt], noise: NDArray[np.float64]
) -> list[Rehearsal]:
    """Runs the sources as one batch, and returns each step's positions."""
    count = len(sources)
    plan = np.zeros(count, ROW)
    plan["row"] = plan["parent"] = np.arange(count)
    plan["source_row"], plan["source_length"] = count + plan["row"], [*map(len, sources)]
    plan["candidates"], plan["repetition_penalty"] = CANDIDATES, 1
    _attach(model, sources, plan["source_row"].copy())
    padded = np.full((count, max(map(len, sources))), -1)
    for row, source in enumerate(sources if model.shares_tokens else ()):
        padded[row, : len(source)] = source

    steps, free_slot = [], sum(map(len, sources))
    for position in range(noise.shape[1]):
        rows = plan["row"].astype(np.intp)
        for index, row in enumerate(rows.tolist()):
            if position < len(prompts[row].opening):
                plan["token"][index] = prompts[row].opening[position]
        plan["position"], plan["slot"] = position, free_slot + position * count + rows
        tokens = np.empty((len(plan), CANDIDATES), np.int32)
        scores = np.empty((len(plan), CANDIDATES), np.float32)
        states = np.empty((len(plan), model.spec.width), np.float32)
        model.call("step", plan, len(plan), None, None, tokens, scores, CANDIDATES)
        model.call("read_states", states)
        model.pause()
        in_source = (tokens[:, :, None] == padded[rows, None]).any(axis=2)
        steps.append(Rehearsal(rows, states, tokens, scores, in_source))
        chosen = (scores + noise[rows, position]).argmax(axis=1)
        plan["token"] = tokens[np.arange(len(plan)), chosen]
        is_opening = np.array([position + 1 < len(one.opening) for one in prompts])[rows]
        plan = plan[is_opening | (plan["token"] != model.rules.end)]
        if not len(plan):
            break
    return steps


def _attach(model: BareModel, sources: Sequence[Ints], rows: Ints) -> None:
    """Encodes the sources into the first slots, and lists each one's in its table row."""
    together, used = model.capacity.source_tokens // max(map(len, sources)), 0
    for first in range(0, len(sources), together):
        some = slice(first, first + together)
        tokens = np.concatenate(sources[some])
        lengths = np.array([*map(len, sources[some])], np.int32)
        slots = np.arange(used, used + len(tokens), dtype=np.int32)
        memory = np.empty((len(tokens), model.spec.width), np.float32)
        model.call("encode", tokens, lengths, len(lengths), memory)
        model.call("attach", memory, tokens, slots, lengths, rows[some], len(lengths))
        model.pause()
        used += len(tokens)
