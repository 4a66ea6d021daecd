"""Triton kernels from logits to each row's best tokens.

The logits are read once, in chunks. After that a row's best token lies in the chunk with the
highest peak, so each candidate costs one chunk and not the whole vocabulary.

`allowed` is the output layer's bias, with minus infinity for banned tokens.
"""

import triton
import triton.language as tl

NEVER = tl.constexpr(float("-inf"))
FLOOR = tl.constexpr(-1e30)  # Stands in for a peak of NEVER, as NEVER - NEVER is not a number.


@triton.jit
def _log_sum(values: tl.tensor) -> tl.tensor:
    peak = tl.maximum(tl.max(values, 0), FLOOR)
    total = tl.sum(tl.exp(values - peak), 0)
    return peak + tl.log(tl.where(total < 1.0, 1.0, total))  # `maximum` would hide a NaN.


@triton.jit
def _scores(
    logits: tl.tensor, bias: tl.tensor, tokens: tl.tensor, VOCABULARY: tl.constexpr
) -> tl.tensor:
    # Both arrays are padded to whole chunks, so that these loads need no mask and can be wide.
    return tl.where(tokens < VOCABULARY, tl.load(logits + tokens) + tl.load(bias + tokens), NEVER)


@triton.jit
def summarize(
    logits: tl.tensor,  # [rows, CHUNKS * CHUNK]
    bias: tl.tensor,
    allowed: tl.tensor,
    summary: tl.tensor,  # [rows, 3, CHUNKS]: the peak, and log-sums with and without the bans.
    VOCABULARY: tl.constexpr,
    CHUNK: tl.constexpr,
    CHUNKS: tl.constexpr,
) -> None:
    """Writes each chunk's peak and log-sums. There is one program for each chunk of each row."""
    chunk, row = tl.program_id(0) % CHUNKS, (tl.program_id(0) // CHUNKS).to(tl.int64)
    tokens = chunk * CHUNK + tl.arange(0, CHUNK)
    logits += row * CHUNKS * CHUNK
    kept = _scores(logits, allowed, tokens, VOCABULARY)
    summary += row * 3 * CHUNKS + chunk
    tl.store(summary, tl.max(kept, 0))
    tl.store(summary + CHUNKS, _log_sum(kept))
    tl.store(summary + 2 * CHUNKS, _log_sum(_scores(logits, bias, tokens, VOCABULARY)))


@triton.jit
def _penalize(
    logits: tl.tensor,
    allowed: tl.tensor,
    slots: tl.tensor,  # The row's part of the table.
    slot_tokens: tl.tensor,
    last: tl.tensor,
    penalty: tl.tensor,
    size: tl.tensor,
    offset: tl.tensor,
    HISTORY: tl.constexpr,
) -> None:
    """Writes the repetition penalty and the ban on repeated n-grams into one row of logits."""
    steps = tl.arange(0, HISTORY)
    past = steps <= last
    history = tl.load(slot_tokens + tl.load(slots + steps, mask=past, other=0), mask=past, other=0)
    added = tl.load(allowed + history)
    seen = tl.load(logits + history) + added - offset
    penalized = tl.where(seen < 0, seen * penalty, seen / penalty) + offset
    tl.debug_barrier()  # A token may occur twice: all must read it before any writes it.
    usable = added > NEVER
    tl.store(logits + history, penalized - tl.where(usable, added, 0.0), mask=past & usable)

    # history[j] is banned if the n - 1 tokens before it are the last n - 1.
    repeats = past & (steps >= tl.where(size > 0, size - 1, HISTORY))
    back = tl.full([], 1, tl.int64)
    while (back < size) & (back <= last):
        before = tl.load(slots + steps - back, mask=repeats, other=0)
        wanted = tl.load(slot_tokens + tl.load(slots + last + 1 - back))
        repeats &= tl.load(slot_tokens + before, mask=repeats, other=0) == wanted
        back += 1
    tl.debug_barrier()
    tl.store(logits + history, NEVER, mask=repeats)
    tl.debug_barrier()


@triton.jit
def pick(
    logits: tl.tensor,
    allowed: tl.tensor,
    summary: tl.tensor,
    counts: tl.tensor,  # These four are the fields of `kernels.RowSettings`,
    ngram_sizes: tl.tensor,
    penalties: tl.tensor,
    end_bans: tl.tensor,
    table: tl.tensor,  # and these three those of `kernels.AttendedSlots`.
    starts: tl.tensor,
    positions: tl.tensor,
    slot_tokens: tl.tensor,
    output: tl.tensor,  # [rows, 2, CANDIDATES]
    END: tl.constexpr,
    RENORMALIZE: tl.constexpr,
    CANDIDATES: tl.constexpr,
    HISTORY: tl.constexpr,  # max_length, up to a power of two.
    VOCABULARY: tl.constexpr,
    CHUNK: tl.constexpr,
    CHUNKS: tl.constexpr,
    LANES: tl.constexpr,  # CHUNKS, up to a power of two.
) -> None:
    """Applies a row's penalties and writes its best tokens. There is one program for each row."""
    row = tl.program_id(0).to(tl.int64)
    logits += row * CHUNKS * CHUNK
    chunks, within = tl.arange(0, LANES), tl.arange(0, CHUNK)
    summaries = summary + row * 3 * CHUNKS + chunks
    peaks = tl.load(summaries, mask=chunks < CHUNKS, other=NEVER)
    sums = tl.load(summaries + CHUNKS, mask=chunks < CHUNKS, other=NEVER)
    count, size, penalty = (
        tl.load(counts + row),
        tl.load(ngram_sizes + row),
        tl.load(penalties + row),
    )
    whole = _log_sum(tl.load(summaries + 2 * CHUNKS, mask=chunks < CHUNKS, other=NEVER))
    offset = tl.where(count > 1, whole, 0.0)

    bans_end = tl.load(end_bans + row) > 0
    if (size > 0) | (penalty != 1) | bans_end:
        slots, last = table + tl.load(starts + row), tl.load(positions + row)
        _penalize(logits, allowed, slots, slot_tokens, last, penalty, size, offset, HISTORY)
        tl.store(logits + END, NEVER, mask=bans_end)
        tl.debug_barrier()
        for index in range(CHUNKS):
            edited = _scores(logits, allowed, index * CHUNK + within, VOCABULARY)
            peaks = tl.where(chunks == index, tl.max(edited, 0), peaks)
            sums = tl.where(chunks == index, _log_sum(edited), sums)
    if RENORMALIZE:
        offset = _log_sum(sums)
    offset += 0.0 * whole  # NaN if any logit has overflowed, and so are the row's scores.

    # Tokens come out by falling score and then rising id, so what follows the last one is new.
    last_score, last_token = tl.full([], float("inf"), tl.float32), tl.full([], -1, tl.int32)
    rank = tl.zeros([], tl.int64)
    while rank < count:
        chunk = tl.minimum(tl.argmax(peaks, 0), CHUNKS - 1)
        tokens = chunk * CHUNK + within
        scores = _scores(logits, allowed, tokens, VOCABULARY)
        new = (scores < last_score) | ((scores == last_score) & (tokens > last_token))
        scores = tl.where(new, scores, NEVER)
        last_score = tl.max(scores, 0)
        last_token = tl.minimum(chunk * CHUNK + tl.argmax(scores, 0), VOCABULARY - 1)
        runner_up = tl.max(tl.where(tokens == last_token, NEVER, scores), 0)
        peaks = tl.where(chunks == chunk, runner_up, peaks)
        where = output + row * 2 * CANDIDATES + rank
        tl.store(where, last_token)
        tl.store(where + CANDIDATES, (last_score - offset).to(tl.int32, bitcast=True))
        rank += 1
