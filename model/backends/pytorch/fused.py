"""The operations of `kernels.Kernels` as one or two Triton launches each."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from triton import cdiv, next_power_of_2

from dragoman.model.backends.pytorch import triton_candidates, triton_layers
from dragoman.model.backends.pytorch.kernels import LOGIT_CHUNK, AttendedSlots, Kernels, RowSettings
from dragoman.model.spec import Spec, TokenRules


class FusedKernels(Kernels):
    """Launches the Triton kernels, which give the plain kernels' results."""

    name = "triton"

    def __init__(self, spec: Spec, rules: TokenRules, output_bias: Tensor, candidates: int) -> None:
        super().__init__(spec, rules, output_bias, candidates)
        padding = (0, -len(output_bias) % LOGIT_CHUNK)
        self._bias = functional.pad(output_bias, padding)
        self._allowed = functional.pad(output_bias + self.bans, padding)

    def add_norm(
        self, stream: Tensor, update: Tensor | None, norm: nn.Module, replace: bool
    ) -> Tensor:
        spec, gain = self.spec, norm.get_parameter("weight")
        output = torch.empty_like(stream, dtype=gain.dtype)
        triton_layers.add_norm[(len(stream),)](
            stream,
            output if update is None else update,
            gain,
            gain if spec.norm == "rms" else norm.get_parameter("bias"),
            output,
            spec.norm_epsilon,
            HAS_UPDATE=update is not None,
            RMS=spec.norm == "rms",
            REPLACE=replace,
            WIDTH=spec.width,
            LANES=next_power_of_2(spec.width),
        )
        return output

    def attend(self, query: Tensor, cache: Tensor, keys: AttendedSlots) -> Tensor:
        spec = self.spec
        output = query.new_empty(len(query), spec.inner)
        # Few rows want a sentence's keys in one go; many want the most programs at a time.
        few = len(query) <= 128
        triton_layers.attend[(len(query) * spec.heads,)](
            query,
            query.stride(0),
            cache,
            cache.stride(0),
            keys.table,
            keys.starts,
            keys.lengths,
            keys.positions,
            query if keys.bias is None else keys.bias,
            output,
            spec.attention_scale,
            MAX_LENGTH=spec.max_length,
            HAS_BIAS=keys.bias is not None,
            HEADS=spec.heads,
            HEAD_WIDTH=spec.head_width,
            LANES=next_power_of_2(spec.head_width),
            KEYS=64 if few else 16,
            num_warps=4 if few else 1,
        )
        return output

    def choose(
        self, logits: Tensor, settings: RowSettings, keys: AttendedSlots, slot_tokens: Tensor
    ) -> Tensor:
        rows, vocabulary = len(logits), self.spec.target_vocabulary
        chunks = cdiv(vocabulary, LOGIT_CHUNK)
        sizes = {"VOCABULARY": vocabulary, "CHUNK": LOGIT_CHUNK, "CHUNKS": chunks}
        summary = logits.new_empty(rows, 3, chunks)
        output = logits.new_empty(rows, 2, self.candidates, dtype=torch.int32)
        triton_candidates.summarize[(rows * chunks,)](
            logits, self._bias, self._allowed, summary, **sizes, num_warps=1
        )
        triton_candidates.pick[(rows,)](
            logits,
            self._allowed,
            summary,
            settings.candidates,
            settings.ngram_sizes,
            settings.penalties,
            settings.bans_end,
            keys.table,
            keys.starts,
            keys.positions,
            slot_tokens,
            output,
            END=self.rules.end,
            RENORMALIZE=self.rules.renormalize,
            CANDIDATES=self.candidates,
            HISTORY=next_power_of_2(self.spec.max_length),
            LANES=next_power_of_2(chunks),
            **sizes,
        )
        return output
