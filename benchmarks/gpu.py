"""Times Dragoman on a GPU, through HTTP, beside its own eager step, transformers, and CTranslate2
where that runs. Checkpoints have real shapes and random weights, so lengths are forced.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import torch

from benchmarks import common
from benchmarks.peers import CTranslate2, Transformers, convert_for_ctranslate2
from tests.support import checkpoints
from tests.support.server import LiveServer

SHAPES = {
    "opus-base": (checkpoints.make_marian, checkpoints.OPUS_BASE, 65001),
    "opus-big": (checkpoints.make_marian, checkpoints.OPUS_BIG, 53017),
    "t5-small": (checkpoints.make_t5, checkpoints.T5_SMALL, 32128),
}
TOKENS = 38  # A news sentence has about this many, and its source about 35.
WORDS = (16, 46)
REQUEST_SENTENCES = 64
BULK_CLIENTS = 32
ROUNDS = 3


def new_sentences(count, seeds=iter(range(10**6))):  # noqa: B008
    return checkpoints.sentences(count, next(seeds), WORDS)


def ours(workload, kernels, bulk_requests):
    """Milliseconds a token for one streaming client, and target tokens a second in bulk."""

    def measure(texts, beam_size, clients, stream):
        requests = workload.requests(texts, beam_size)
        summary = common.put_under_load(server.url, requests, clients, stream=stream)[0]
        assert summary["cached_input_tokens"] == 0
        return summary["output_tokens_per_second"]

    def bulk_texts():
        return [new_sentences(REQUEST_SENTENCES) for _ in range(bulk_requests)]

    with LiveServer(workload.folder, "--device", "cuda", "--kernels", kernels) as server:
        [model] = server.client.get("/v1/models").json()["models"]
        assert not model["notices"], model["notices"]
        single = [measure(new_sentences(bulk_requests // 4), 1, 1, True) for _ in range(ROUNDS)]
        bulk = [measure(bulk_texts(), 4, BULK_CLIENTS, False) for _ in range(ROUNDS)]
    return 1000 / statistics.median(single), statistics.median(bulk)


def theirs(peer, batch_sizes):
    """The same two figures, in process, with the best of the batch sizes."""

    def rate(count, beam_size, batch_size):
        return count * TOKENS / peer.translate(new_sentences(count), beam_size, batch_size)[1]

    single = statistics.median(rate(4, 1, 1) for _ in range(ROUNDS))
    best = max(batch_sizes, key=lambda size: rate(2 * size, 4, size))
    return 1000 / single, statistics.median(rate(2 * best, 4, best) for _ in range(ROUNDS))


def ctranslate2(workload, scratch, precision):
    converted = convert_for_ctranslate2(workload, scratch / "converted")
    results = [
        theirs(
            CTranslate2(
                workload, converted, device="cuda", compute_type=precision, inter_threads=n
            ),
            (64, 256, 512),
        )
        for n in (1, 2)
    ]
    return min(single for single, _ in results), max(bulk for _, bulk in results)


def compare(name, scratch, only_ours):
    make, shape, vocabulary = SHAPES[name]
    workload = common.Workload(make(scratch / name, shape, vocabulary, lively=False), "de", TOKENS)
    precision = "bfloat16" if name == "t5-small" else "float16"
    yield "Dragoman", *ours(workload, "auto", 192)
    if only_ours:
        return
    yield "Dragoman, eager", *ours(workload, "pytorch", 16)
    peer = Transformers(workload, "cuda", getattr(torch, precision))
    yield "transformers", *theirs(peer, (64, 256))
    try:
        yield "CTranslate2", *ctranslate2(workload, scratch, precision)
    except (ImportError, RuntimeError, ValueError) as error:
        print(f"CTranslate2 does not run here: {error}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--only-ours", action="store_true")
    arguments = parser.parse_args()
    rows = []
    for name in arguments.shapes:
        with tempfile.TemporaryDirectory() as scratch:
            for engine, single, bulk in compare(name, Path(scratch), arguments.only_ours):
                rows.append([name, engine, f"{single:.3f}", f"{bulk:,.0f}"])
                print(*rows[-1], flush=True)
    print(f"\n{torch.cuda.get_device_name()}, torch {torch.__version__}, {common.processor()}\n")
    common.print_table(
        ["Shape", "Engine", "One client, ms a token", "Beam 4, tokens a second"], rows
    )


if __name__ == "__main__":
    main()
