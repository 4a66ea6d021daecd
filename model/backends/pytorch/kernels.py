"""The operations of a step that are not matrix products, in plain PyTorch.

These define the results; `fused.FusedKernels` gives the same ones from Triton. Nothing here reads a
tensor's values on the host. Shapes: R rows, H heads, D head width, W width, V vocabulary.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from dragoman.model.spec import Spec, TokenRules

# Rows of logits are padded to a multiple of this. The fused kernels read whole chunks, and cuBLAS
# is several times slower on an odd number of columns.
LOGIT_CHUNK = 1024


class AttendedSlots(NamedTuple):
    """The slots that each row attends to: table[starts[r] : starts[r] + lengths[r]] for row r."""

    table: Tensor
    starts: Tensor
    lengths: Tensor
    positions: Tensor  # Of the queries.
    bias: Tensor | None  # [2 * max_length - 1, H], by key minus query position.
    longest: int  # A bound on `lengths` that the host knows.


class RowSettings(NamedTuple):
    """Each row's settings [R], as `interface.ROW` defines them, and bounds that the host knows."""

    candidates: Tensor
    ngram_sizes: Tensor
    penalties: Tensor
    bans_end: Tensor
    largest_ngram: int
    any_penalty: bool


class Kernels:
    """Norms, attention and the choice of candidates, for one model."""

    name = "pytorch"

    def __init__(self, spec: Spec, rules: TokenRules, output_bias: Tensor, candidates: int) -> None:
        self.spec = spec
        self.rules = rules
        self.candidates = candidates
        self.output_bias = output_bias  # [V], float32
        self.bans = torch.zeros_like(output_bias)
        for token in rules.banned:
            self.bans[token] = -torch.inf

    def add_norm(
        self, stream: Tensor, update: Tensor | None, norm: nn.Module, replace: bool
    ) -> Tensor:
        """Adds `update` to the float32 stream [R, W], in place, and returns the stream's norm.

        The norm has the weights' precision. With `replace`, as after a post-norm sublayer, the
        stream becomes that norm.
        """
        if update is not None:
            stream += update
        gain, epsilon = norm.get_parameter("weight"), self.spec.norm_epsilon
        if self.spec.norm == "rms":
            normed = functional.rms_norm(stream, gain.shape, gain.float(), epsilon)
        else:
            bias = norm.get_parameter("bias").float()
            normed = functional.layer_norm(stream, gain.shape, gain.float(), bias, epsilon)
        if replace:
            stream.copy_(normed)
        return normed.to(gain.dtype)

    def attend(self, query: Tensor, cache: Tensor, keys: AttendedSlots) -> Tensor:
        """Attends from queries [R, H*D] to the cache [slots, 2*H*D]. Returns [R, H*D]."""
        spec = self.spec
        steps = torch.arange(keys.longest, device=query.device)
        # Past its length a row repeats its last slot: others may hold anything, NaN included.
        slots = keys.table[keys.starts[:, None] + steps.minimum(keys.lengths[:, None] - 1)]
        mask = torch.where(steps < keys.lengths[:, None], 0.0, -torch.inf)[:, None]  # [R, 1, T]
        if keys.bias is not None:
            offsets = steps - keys.positions[:, None] + spec.max_length - 1
            mask = mask + keys.bias[offsets].transpose(1, 2)
        mask = mask[:, :, None].to(query.dtype).contiguous()
        query = query.unflatten(1, (spec.heads, 1, spec.head_width))

        # Gathering copies K/V, so it is done for as many rows as fit a budget of numbers.
        budget = 2**20 if query.device.type == "cpu" else 2**27
        count = max(1, budget // (keys.longest * cache.shape[1]))
        parts = []
        for rows in (slice(first, first + count) for first in range(0, len(query), count)):
            gathered = cache.index_select(0, slots[rows].flatten())
            shape = (-1, keys.longest, 2, spec.heads, spec.head_width)
            key, value = gathered.view(shape).permute(2, 0, 3, 1, 4)  # [rows, H, T, D]
            parts.append(
                functional.scaled_dot_product_attention(
                    query[rows], key, value, mask[rows], scale=spec.attention_scale
                )
            )
        return torch.cat(parts).flatten(1)

    def choose(
        self, logits: Tensor, settings: RowSettings, keys: AttendedSlots, slot_tokens: Tensor
    ) -> Tensor:
        """Picks each row's best tokens from float32 logits [R, >= V] that still lack their bias.

        Returns int32 [R, 2, candidates]: the tokens, and the bits of their float32 scores. `keys`
        leads to each row's tokens so far.
        """
        return self.choose_with_bonuses(logits, settings, keys, slot_tokens, None)

    def choose_with_bonuses(
        self,
        logits: Tensor,
        settings: RowSettings,
        keys: AttendedSlots,
        slot_tokens: Tensor,
        bonuses: Tensor | None,
    ) -> Tensor:
        """Does what `choose` does, but ranks the tokens by their scores plus any bonuses [R, V]."""
        scores = logits[:, : len(self.output_bias)] + self.output_bias
        # Zero times a sum that has overflowed is NaN, which marks a greedy row too.
        scores -= (settings.candidates[:, None] > 1) * scores.logsumexp(1, True)
        self.edit(scores, settings, keys, slot_tokens)
        ranked = scores if bonuses is None else scores + bonuses
        tokens = ranked.topk(min(self.candidates, scores.shape[1])).indices
        best = scores.gather(1, tokens)
        if self.rules.renormalize:
            best -= scores.logsumexp(1, True).clamp(min=torch.finfo().min)
        missing = (0, self.candidates - best.shape[1])
        best = functional.pad(best, missing, value=-torch.inf)
        return torch.stack([functional.pad(tokens.int(), missing), best.view(torch.int32)], dim=1)

    def edit(
        self, scores: Tensor, settings: RowSettings, keys: AttendedSlots, slot_tokens: Tensor
    ) -> None:
        """Applies penalties and bans to scores [R, V], in place."""
        if settings.any_penalty or settings.largest_ngram:
            steps = torch.arange(keys.longest, device=scores.device)
            last = keys.positions[:, None]
            history = slot_tokens[keys.table[keys.starts[:, None] + steps.minimum(last)]]  # [R, T]
            seen, penalties = scores.gather(1, history), settings.penalties[:, None]
            scores.scatter_(1, history, torch.where(seen < 0, seen * penalties, seen / penalties))

            # history[j] is banned if the n - 1 tokens before it are the last n - 1.
            sizes = settings.ngram_sizes[:, None]
            repeats = (sizes > 0) & (steps >= sizes - 1) & (steps <= last)
            for back in range(1, settings.largest_ngram):
                wanted = history.gather(1, (last + 1 - back).clamp(min=0))
                repeats &= (back >= sizes) | (history.roll(back, 1) == wanted)
            scores.scatter_add_(1, history, torch.where(repeats, -torch.inf, 0.0))
        scores += self.bans
        scores[:, self.rules.end].masked_fill_(settings.bans_end > 0, -torch.inf)


def draw(
    logits: Tensor, temperature: Tensor, top_k: Tensor, top_p: Tensor, chance: Tensor, cuts: bool
) -> Tensor:
    """Draws a token for each row of logits [R, V], by settings [R] as `interface.ROW` has them.

    `cuts` says whether any row has a top-k or a top-p, which take a sort.
    """
    peak = logits.amax(1, keepdim=True).clamp(min=torch.finfo().min)
    # At a temperature of zero only the best token has a weight.
    weights = ((logits - peak) / temperature[:, None].clamp(min=torch.finfo().tiny)).exp()
    vocabulary = logits.shape[1]
    if cuts:  # Both are found as a least weight.
        falling = weights.sort(dim=1, descending=True).values
        counts = torch.where(top_k > 0, top_k, vocabulary).clamp(max=vocabulary)[:, None].long()
        falling *= falling >= falling.gather(1, counts - 1)
        sums = falling.cumsum(1, dtype=torch.float64)
        last = torch.searchsorted(sums, top_p[:, None] * sums[:, -1:])
        weights *= weights >= falling.gather(1, last.clamp(max=vocabulary - 1))
    sums = weights.cumsum(1, dtype=torch.float64)
    tokens = torch.searchsorted(sums, chance[:, None] * sums[:, -1:], right=True)[:, 0]
    return torch.where(tokens < vocabulary, tokens, 0)  # All of a row's tokens may be banned.
