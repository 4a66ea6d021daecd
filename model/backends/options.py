"""What an operator can choose about a back end, and the sizes that follow from it."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from dragoman.model.interface import Capacity
from dragoman.model.resources import available_cores
from dragoman.model.spec import Spec

Precision: TypeAlias = Literal["auto", "float32", "bfloat16", "float16", "int8"]
MEGABYTE = 2**20

# Slots set aside for each row: a news sentence and its length cap, with room to spare.
SLOTS_PER_ROW = 200
NARROW_WIDTH = 384


@dataclass(frozen=True, kw_only=True)
class BackendOptions:
    """What an operator can choose about a back end. None leaves a size to the back end."""

    device: str = "auto"
    precision: Precision = "auto"
    threads: int | None = None
    max_batch_rows: int | None = None
    max_beams: int = 16
    kv_cache_mb: int | None = None
    kv_precision: Literal["auto", "float32"] = "auto"
    screen_output: bool = True
    preview_rank: int | None = None
    kernels: str = "auto"

    @property
    def thread_count(self) -> int:
        return self.threads or available_cores()

    def capacity(
        self, spec: Spec, number_bytes: int, rows: int, source_tokens: int, lanes: int = 1
    ) -> Capacity:
        """Applies these options to the sizes that the back end prefers."""
        rows = max(self.max_batch_rows or rows, self.max_beams)
        slots = rows * lanes * SLOTS_PER_ROW
        if self.kv_cache_mb:
            slots = self.kv_cache_mb * MEGABYTE // slot_bytes(spec, number_bytes)
        return Capacity(
            rows=rows,
            slots=max(slots, self.fewest_slots(spec)),
            source_tokens=max(source_tokens, spec.max_length),
            beams=self.max_beams,
            lanes=lanes,
        )

    def cpu_capacity(self, spec: Spec, number_bytes: int) -> Capacity:
        # Beyond some 30 rows a thread a step gets no cheaper by the row, only slower. A narrow
        # model's step is so short that Python's share of it counts, so it gets twice as many.
        threads, factor = self.thread_count, 2 if spec.width <= NARROW_WIDTH else 1
        rows, source_tokens = factor * max(128, 32 * threads), factor * 128 * threads
        return self.capacity(spec, number_bytes, rows, source_tokens)

    def fewest_slots(self, spec: Spec) -> int:
        """Returns the slots of the largest sentence allowed, which an idle server never refuses."""
        return spec.max_length + self.max_beams * (spec.max_length + 1)


def slot_bytes(spec: Spec, number_bytes: int) -> int:
    return spec.decoder_layers * 2 * spec.inner * number_bytes
