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
    "tiny": (checkpoints.make_marian, checkpoints.TINY_MARIAN, 30_000),  # To try this on a CPU.
}
TOKENS = 38  # A news sentence has about this many, and its source about 35.
WORDS = (16, 46)
# Each at beam 4: the format, sentences a request, and clients.
LOADS = {
    "`raw`, 64 a request": ("raw", 64, 32),
    "`text`, 64 a request": ("text", 64, 32),
    "`text`, one a request": ("text", 1, 500),
}
ROUNDS = 3


def new_sentences(count, seeds=iter(range(10**6))):  # noqa: B008
    return checkpoints.sentences(count, next(seeds), WORDS)


def ours(workload, device, kernels, sentences):
    """Milliseconds a token for one streaming client, then target tokens a second for each load."""

    def rate(count, beam_size, text_format, per_request, clients, stream=False):
        def once():
            requests = workload.requests(new_sentences(count), beam_size, per_request)
            changes = {"format": text_format, "source": "en"}
            requests = [request.model_copy(update=changes) for request in requests]
            summary = common.put_under_load(server.url, requests, clients, stream=stream)[0]
            return summary["output_tokens_per_second"]

        return statistics.median(once() for _ in range(ROUNDS))

    with LiveServer(workload.folder, "--device", device, "--kernels", kernels) as server:
        single = rate(max(sentences // 256, 4), 1, "raw", 1, 1, stream=True)
        return 1000 / single, *(rate(sentences, 4, *load) for load in LOADS.values())


def theirs(peer, batch_sizes):
    """The first two of those figures, in process, with the best of the batch sizes."""

    def rate(count, beam_size, batch_size):
        return count * TOKENS / peer.translate(new_sentences(count), beam_size, batch_size)[1]

    single = statistics.median(rate(4, 1, 1) for _ in range(ROUNDS))
    best = max(batch_sizes, key=lambda size: rate(2 * size, 4, size))
    return 1000 / single, statistics.median(rate(2 * best, 4, best) for _ in range(ROUNDS))


def ctranslate2(workload, scratch, device, precision):
    converted = convert_for_ctranslate2(workload, scratch / "converted")
    peers = (
        CTranslate2(workload, converted, device=device, compute_type=precision, inter_threads=n)
        for n in (1, 2)
    )
    results = [theirs(peer, (64, 256, 512)) for peer in peers]
    return min(single for single, _ in results), max(bulk for _, bulk in results)


def compare(name, scratch, arguments):
    make, shape, vocabulary = SHAPES[name]
    workload = common.Workload(make(scratch / name, shape, vocabulary, lively=False), "de", TOKENS)
    device, sentences = arguments.device, arguments.sentences
    precision, kernels = "bfloat16" if name == "t5-small" else "float16", "triton"
    if device == "cpu":
        precision, kernels = "float32", "auto"
    yield "Dragoman", *ours(workload, device, kernels, sentences)
    if arguments.only_ours:
        return
    if device != "cpu":
        yield "Dragoman, eager", *ours(workload, device, "pytorch", sentences // 12)
    peer = Transformers(workload, device, getattr(torch, precision))
    yield "transformers", *theirs(peer, (64, 256))
    try:
        yield "CTranslate2", *ctranslate2(workload, scratch, device, precision)
    except (ImportError, RuntimeError, ValueError) as error:
        print(f"CTranslate2 does not run here: {error}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES)[:-1])
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    parser.add_argument("--sentences", type=int, default=12_288, help="in each round of a load")
    parser.add_argument("--only-ours", action="store_true")
    arguments = parser.parse_args()
    rows = []
    for name in arguments.shapes:
        with tempfile.TemporaryDirectory() as scratch:
            for engine, single, *bulk in compare(name, Path(scratch), arguments):
                rates = [f"{rate:,.0f}" for rate in bulk] + [""] * (len(LOADS) - len(bulk))
                rows.append([name, engine, f"{single:.3f}", *rates])
                print(*rows[-1], flush=True)
    card = torch.cuda.get_device_name() if arguments.device == "cuda" else "No GPU"
    print(f"\n{card}, torch {torch.__version__}, {common.processor()}")
    print("The last columns are target tokens a second at beam 4.\n")
    common.print_table(["Shape", "Engine", "One client, ms a token", *LOADS], rows)


if __name__ == "__main__":
    main()
