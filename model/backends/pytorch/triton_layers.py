"""Triton kernels for a layer: attention over the slot table, and residual plus norm."""

import triton
import triton.language as tl


@triton.jit
def attend(
    query: tl.tensor,  # [rows, HEADS * HEAD_WIDTH]
    query_stride: int,
    cache: tl.tensor,  # [slots, 2, HEADS, HEAD_WIDTH]
    cache_stride: int,
    table: tl.tensor,  # These five are the fields of `kernels.AttendedSlots`.
    starts: tl.tensor,
    lengths: tl.tensor,
    positions: tl.tensor,
    bias: tl.tensor,
    output: tl.tensor,
    scale: float,
    MAX_LENGTH: tl.constexpr,
    HAS_BIAS: tl.constexpr,
    HEADS: tl.constexpr,
    HEAD_WIDTH: tl.constexpr,
    LANES: tl.constexpr,  # HEAD_WIDTH, up to a power of two.
    KEYS: tl.constexpr,
) -> None:
    """Attends to the slots that the table lists, with one program for each head of each row.

    Softmax is taken on the fly, KEYS keys at a time.
    """
    head, row = tl.program_id(0) % HEADS, tl.program_id(0) // HEADS
    columns = head * HEAD_WIDTH + tl.arange(0, LANES)
    in_head = tl.arange(0, LANES) < HEAD_WIDTH
    asked = tl.load(query + row * query_stride + columns, mask=in_head, other=0.0).to(tl.float32)
    start, length = tl.load(starts + row), tl.load(lengths + row).to(tl.int32)
    origin = MAX_LENGTH - 1 - tl.load(positions + row)

    peak = tl.full([], float("-inf"), tl.float32)
    total = tl.zeros([], tl.float32)
    mixed = tl.zeros([LANES], tl.float32)
    first = tl.zeros([], tl.int32)
    while first < length:
        steps = first + tl.arange(0, KEYS)
        present = steps < length
        slots = tl.load(table + start + steps, mask=present, other=0).to(tl.int64)
        where = cache + slots[:, None] * cache_stride + columns[None, :]  # [KEYS, LANES]
        mask = present[:, None] & in_head[None, :]
        keys = tl.load(where, mask=mask, other=0.0)
        values = tl.load(where + HEADS * HEAD_WIDTH, mask=mask, other=0.0)

        scores = tl.sum(keys.to(tl.float32) * asked[None, :], 1) * scale
        if HAS_BIAS:
            added = tl.load(bias + (origin + steps) * HEADS + head, mask=present, other=0.0)
            scores += added.to(tl.float32)
        scores = tl.where(present, scores, float("-inf"))
        higher = tl.maximum(peak, tl.max(scores, 0))
        weights, fade = tl.exp(scores - higher), tl.exp(peak - higher)
        total = total * fade + tl.sum(weights, 0)
        mixed = mixed * fade + tl.sum(weights[:, None] * values.to(tl.float32), 0)
        peak = higher
        first += KEYS

    result = (mixed / total).to(output.dtype.element_ty)
    tl.store(output + row * HEADS * HEAD_WIDTH + columns, result, mask=in_head)


@triton.jit
def add_norm(
    stream: tl.tensor,  # [rows, WIDTH], float32
    update: tl.tensor,
    gain: tl.tensor,
    bias: tl.tensor,
    output: tl.tensor,
    epsilon: float,
    HAS_UPDATE: tl.constexpr,
    RMS: tl.constexpr,
    REPLACE: tl.constexpr,
    WIDTH: tl.constexpr,
    LANES: tl.constexpr,  # WIDTH, up to a power of two.
) -> None:
    """Adds the update to the stream and writes its norm, with one program for each row."""
    columns = tl.arange(0, LANES)
    inside, own = columns < WIDTH, tl.program_id(0) * WIDTH + columns
    summed = tl.load(stream + own, mask=inside, other=0.0)
    if HAS_UPDATE:
        summed += tl.load(update + own, mask=inside, other=0.0).to(tl.float32)
    centred = summed
    if not RMS:
        centred = tl.where(inside, summed - tl.sum(summed, 0) / WIDTH, 0.0)
    normed = centred * tl.rsqrt(tl.sum(centred * centred, 0) / WIDTH + epsilon)
    normed *= tl.load(gain + columns, mask=inside, other=0.0).to(tl.float32)
    if not RMS:
        normed += tl.load(bias + columns, mask=inside, other=0.0).to(tl.float32)
    tl.store(stream + own, normed if REPLACE else summed, mask=inside)
    tl.store(output + own, normed.to(output.dtype.element_ty), mask=inside)
