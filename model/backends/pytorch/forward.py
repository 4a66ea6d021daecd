"""The Transformer's forward pass over packed rows and K/V slots.

Inputs arrive as one int32 tensor and shapes depend only on its length, so both passes can be
captured as CUDA graphs. Shapes: R rows, W width, H*D all heads.
"""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import NamedTuple, cast

import torch
from torch import Tensor
from torch.nn import functional

from dragoman.model.backends.pytorch.kernels import (
    LOGIT_CHUNK,
    AttendedSlots,
    Kernels,
    RowSettings,
    draw,
)
from dragoman.model.backends.pytorch.slots import SlotStore
from dragoman.model.interface import ROW, Capacity
from dragoman.model.transformer import Layer, Stack, Sublayer, Transformer, activate, next_state

Mix = Callable[[Tensor], Tensor]
# A plan reaches the device as int32 [R, fields]. This is each field's column.
COLUMN = {name: index for index, name in enumerate(ROW.names or ())}


class Bounds(NamedTuple):
    """What the host knows of a plan. Plain kernels skip work by it; fused ones ignore it."""

    target_length: int
    source_length: int
    largest_ngram: int
    any_penalty: bool


class Forward:
    """Runs the encoder and the decoder's step, and holds the table of each row's slots."""

    def __init__(
        self, model: Transformer, capacity: Capacity, kernels: Kernels, store: SlotStore
    ) -> None:
        self.model = model
        self.capacity = capacity
        self.store = store
        self.kernels = kernels
        self.spec = spec = model.spec
        weight = model.output.weight
        self.device = device = weight.device
        self.dtype = weight.dtype
        # One more row and slot than asked for: the rows that pad a bucket work there.
        self.spare_row, self.spare_slot = capacity.table_rows, store.count
        table_shape = (capacity.table_rows + 1, spec.max_length)
        self.table = torch.full(table_shape, self.spare_slot, dtype=torch.int32, device=device)
        self.slot_tokens = torch.zeros(store.count + 1, dtype=torch.int64, device=device)
        self._counting = torch.arange(capacity.source_tokens, dtype=torch.int32, device=device)
        self._states = weight.new_empty(capacity.rows, spec.width)  # Of the last step.
        self._encoder_bias = model.encoder.bias_by_offset()
        self._decoder_bias = model.decoder.bias_by_offset()

        self._output = functional.pad(weight, (0, 0, 0, -len(weight) % LOGIT_CHUNK)).T
        self._output *= spec.output_scale
        # All layers' projections of the memory as one, so that `attach` takes few launches.
        projections = [layer.memory for layer in layers_of(model.decoder)]
        self._memory_weight = torch.cat([one.weight for one in projections])
        self._memory_bias = torch.cat([one.bias for one in projections]) if spec.biases else None

    def with_kernels(self, kind: type[Kernels]) -> "Forward":
        """Returns a twin that runs other kernels over the same weights, slots and table."""
        twin, kernels = copy(self), self.kernels
        twin.kernels = kind(self.spec, kernels.rules, kernels.output_bias, kernels.candidates)
        return twin

    def encode(self, packed: Tensor, longest: int) -> Tensor:
        """Encodes packed sources as memory [R, W].

        Each row of `packed` [R, 4] is a token, its position, and its source's first row and length.
        """
        tokens, positions, starts, lengths = _columns(packed)
        keys = AttendedSlots(
            self._counting, starts, lengths, positions, self._encoder_bias, longest
        )
        inner, stack = self.spec.inner, self.model.encoder

        def attend(qkv: Tensor) -> Tensor:
            return self.kernels.attend(qkv[:, :inner], qkv[:, inner:], keys)

        sublayers: list[tuple[Sublayer, Mix]] = []
        for layer in layers_of(stack):
            sublayers += [(layer.self_attention, attend), self.feed_forward(layer)]
        embedded = self.model.source_embedding(tokens)
        return self.run(stack, stack.place(embedded, positions), sublayers)

    def attach(self, memory: Tensor, places: Tensor) -> None:
        """Projects memory [R, W] into slots; `places` [R, 2] is each one's slot and table index."""
        slots, indices = _columns(places)
        self.table.view(-1).index_copy_(0, indices, places[:, 0])
        projected = functional.linear(memory, self._memory_weight, self._memory_bias)
        by_layer = projected.unflatten(1, (self.spec.decoder_layers, -1)).transpose(0, 1)
        self.store.cache.index_copy_(1, slots, by_layer)

    def step(self, plan: Tensor, bounds: Bounds) -> Tensor:
        """Runs the decoder on a plan, int32 [R, fields], and returns what `Kernels.choose` does."""
        tokens, positions, slots, rows, parents, source_rows, source_lengths = _integers(
            plan, "token", "position", "slot", "row", "parent", "source_row", "source_length"
        )
        table, inner, stack = self.table, self.spec.inner, self.model.decoder
        # Beams are reordered here, by copying table rows; K/V never move.
        new_slots = plan[:, COLUMN["slot"], None]  # In int32, as the table is.
        inherited = table.index_select(0, parents).scatter_(1, positions[:, None], new_slots)
        table.index_copy_(0, rows, inherited)
        self.slot_tokens.index_copy_(0, slots, tokens)

        flat, stride = table.view(-1), table.shape[1]
        own = AttendedSlots(
            flat, rows * stride, positions + 1, positions, self._decoder_bias, bounds.target_length
        )
        source = AttendedSlots(
            flat, source_rows * stride, source_lengths, positions, None, bounds.source_length
        )

        def attend_own(cache: Tensor, qkv: Tensor) -> Tensor:
            cache.index_copy_(0, slots, qkv[:, inner:])
            return self.kernels.attend(qkv[:, :inner], cache, own)

        if self.spec.recurrent_decoder:
            earlier = inherited.gather(1, (positions[:, None] - 1).clamp(min=0))[:, 0]  # Slots.

        def recur(cache: Tensor, projected: Tensor) -> Tensor:
            # In 16 bits, a slot's key and value have just the room for a state in float32.
            states = cache.view(torch.float32)[:, : self.spec.width]
            state = next_state(torch.where(positions[:, None] > 0, states[earlier], 0.0), projected)
            states.index_copy_(0, slots, state)
            return state.relu().to(projected.dtype)

        sublayers: list[tuple[Sublayer, Mix]] = []
        for cache, layer in zip(self.store.cache, layers_of(stack), strict=True):
            sublayers += [
                (layer.self_attention, partial(recur if layer.is_recurrent else attend_own, cache)),
                (layer.cross_attention, partial(self.kernels.attend, cache=cache, keys=source)),
                self.feed_forward(layer),
            ]
        embedded = self.model.target_embedding(tokens)
        states = self.run(stack, stack.place(embedded, positions), sublayers)
        self._states[: len(states)] = states

        settings = _row_settings(plan, bounds)
        return self.kernels.choose(self._logits(states), settings, own, self.slot_tokens)

    def choose_again(
        self, indices: Tensor, plan: Tensor, bounds: Bounds, bonuses: Tensor | None
    ) -> Tensor:
        """Returns what `step` does for these rows of the last step, but with their bonuses.

        No graph holds this, so steps without bonuses pay nothing for it.
        """
        logits = self._logits(self._states[indices])
        added = _with_bonuses(logits.new_zeros(len(logits), self.spec.target_vocabulary), bonuses)
        settings, own = _row_settings(plan, bounds), self._own_slots(plan, bounds)
        return self.kernels.choose_with_bonuses(logits, settings, own, self.slot_tokens, added)

    def draw(
        self, indices: Tensor, plan: Tensor, bounds: Bounds, cuts: bool, bonuses: Tensor | None
    ) -> Tensor:
        """Draws a token for each of these rows of the last step, whose records `plan` holds.

        Returns int32 [R, 2]: the token, and the bits of its log-probability. No graph holds this,
        as few steps need it.
        """
        logits = self.biased_logits(self._states[indices])
        unedited = logits.log_softmax(1)
        own = self._own_slots(plan, bounds)
        self.kernels.edit(logits, _row_settings(plan, bounds), own, self.slot_tokens)
        logits = _with_bonuses(logits, bonuses)
        temperature, top_p, chance = _floats(plan, "temperature", "top_p", "chance")
        tokens = draw(logits, temperature, plan[:, COLUMN["top_k"]], top_p, chance, cuts)
        scores = unedited.gather(1, tokens[:, None])[:, 0]
        return torch.stack([tokens.int(), scores.view(torch.int32)], dim=1)

    @property
    def own_bytes(self) -> int:
        """The bytes of the weights and the table.

        Slots are left out: a GPU's are shared, and a CPU's take memory only while in use.
        """
        derived = self._output, self._memory_weight, self.table
        return sum(tensor.nbytes for tensor in (*self.model.parameters(), *derived))

    def trim(self) -> None:
        if self.device.type == "cpu":  # Graphs hold the address of a GPU's.
            self.store.clear()

    def biased_logits(self, states: Tensor) -> Tensor:
        """Turns states [R, W] into float32 logits [R, vocabulary], with the output's bias."""
        bias = self.kernels.output_bias
        return self._logits(states)[:, : len(bias)] + bias

    def feed_forward(self, layer: Layer) -> tuple[Sublayer, Mix]:
        return layer.feed_forward, partial(activate, self.spec)

    def run(self, stack: Stack, stream: Tensor, sublayers: list[tuple[Sublayer, Mix]]) -> Tensor:
        """Runs the sublayers over the stream, and fuses each addition with the next norm."""
        add_norm, update = self.kernels.add_norm, None
        states = stream.to(self.dtype)
        for sublayer, mix in sublayers:
            if self.spec.pre_norm:
                states = add_norm(stream, update, sublayer.norm, replace=False)
            update = sublayer.output(mix(sublayer.input(states)))
            if not self.spec.pre_norm:
                states, update = add_norm(stream, update, sublayer.norm, replace=True), None
        if stack.final_norm is not None:
            return add_norm(stream, update, stack.final_norm, replace=False)
        return states if update is None else (stream + update).to(states.dtype)

    def _own_slots(self, plan: Tensor, bounds: Bounds) -> AttendedSlots:
        """Returns the slots of each row's tokens so far."""
        positions, rows = _integers(plan, "position", "row")
        starts = rows * self.table.shape[1]
        return AttendedSlots(
            self.table.view(-1), starts, positions + 1, positions, None, bounds.target_length
        )

    def _logits(self, states: Tensor) -> Tensor:
        if states.is_cuda and states.dtype != torch.float32:
            # Rounding logits to 16 bits would tie candidates that the model tells apart.
            return torch.mm(states, self._output, out_dtype=torch.float32)
        return torch.mm(states, self._output).float()


def _with_bonuses(logits: Tensor, bonuses: Tensor | None) -> Tensor:
    """Adds bonuses [N, 3], each a row, a token and a value's bits, to logits [R, V] in place."""
    if bonuses is not None:
        rows, tokens = _columns(bonuses[:, :2])
        values = bonuses[:, 2].contiguous().view(torch.float32)
        logits.view(-1).index_add_(0, rows * logits.shape[1] + tokens, values)
    return logits


def _row_settings(plan: Tensor, bounds: Bounds) -> RowSettings:
    candidates, ngram_sizes, bans_end = _integers(
        plan, "candidates", "no_repeat_ngram_size", "bans_end"
    )
    [penalties] = _floats(plan, "repetition_penalty")
    return RowSettings(
        candidates, ngram_sizes, penalties, bans_end, bounds.largest_ngram, bounds.any_penalty
    )


def _integers(plan: Tensor, *names: str) -> list[Tensor]:
    """Returns these fields of a plan, each as int64 [R]. One launch converts them all."""
    wanted = [COLUMN[name] for name in names]
    first = min(wanted)
    columns = _columns(plan[:, first : max(wanted) + 1])
    return [columns[index - first] for index in wanted]


def _floats(plan: Tensor, *names: str) -> list[Tensor]:
    """Returns these fields of a plan, each as float32 [R]."""
    return [plan[:, COLUMN[name]].contiguous().view(torch.float32) for name in names]


def _columns(records: Tensor) -> tuple[Tensor, ...]:
    """Splits int32 [R, N] into N contiguous int64 [R]."""
    return records.T.to(torch.int64, memory_format=torch.contiguous_format).unbind()


def layers_of(stack: Stack) -> list[Layer]:
    return cast(list[Layer], list(stack.layers))
