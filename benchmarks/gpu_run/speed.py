"""Times `dragoman serve` through HTTP with its default settings, beside `transformers`.

The checkpoint has a real shape and random weights, so every translation is cut to one length.
"""

import argparse
import itertools
import multiprocessing
import statistics
import tempfile
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from pathlib import Path
from typing import NamedTuple

import torch
import uvloop

from benchmarks import common
from benchmarks.gpu_run.results import check, record
from benchmarks.gpu_run.servers import on_device, processes_by_role, show_log
from benchmarks.peers import Transformers
from dragoman.service.cli.bench import LoadGenerator
from dragoman.service.cli.remote import RemoteTranslator
from tests.support import checkpoints
from tests.support.server import LiveServer


class Scale(NamedTuple):
    shape: dict
    vocabulary: int
    words: tuple[int, int]  # Of a source; nearly each is a token.
    tokens: int  # Of a translation.
    streams: int
    sentences: int  # In a round of a load.
    rounds: int
    senders: int  # Processes: one cannot send single sentences as fast as a GPU answers.
    peer_batches: tuple[int, ...]


# A news sentence has about 35 tokens, and its translation 38.
FULL = Scale(checkpoints.OPUS_BASE, 65001, (16, 46), 38, 50, 24_576, 3, 4, (256, 512))
QUICK = Scale(checkpoints.TINY_MARIAN, 1000, (2, 6), 4, 4, 512, 1, 2, (16,))
BEAMS = 4
# The format, sentences a request, and clients.
LOADS = {
    "raw_batches": ("raw", 64, 32),
    "text_batches": ("text", 64, 32),
    "single_sentences": ("text", 1, 512),
}
_seeds = itertools.count()


def requests_for(workload, scale, seed, count, beams, text_format, per_request):
    """Each seed gives other sentences, so that none is found in the memory cache."""
    requests = workload.requests(
        checkpoints.sentences(count, seed, scale.words), beams, per_request
    )
    changes = {"format": text_format, "source": "en"}
    return [request.model_copy(update=changes) for request in requests]


def send(url, requests, clients, start):
    """In a sender's process: waits at the barrier `start`, and returns the load's summary."""

    async def run():
        translator = RemoteTranslator(url, None)
        await translator.start()
        try:
            start.wait()
            return await LoadGenerator(translator, requests).with_clients(clients)
        finally:
            await translator.close()

    return uvloop.run(run())


def idle_share_until_done(futures, device):
    """Returns the share of the time in which, by the driver's readings, no kernel ran."""
    percents = []
    while not wait(futures, timeout=0.1, return_when=FIRST_COMPLETED).done:
        if device != "cpu":
            percents.append(torch.cuda.utilization(device))
    # A reading covers the moments before it, so the first few are still of the idle server.
    return round(1 - statistics.mean(percents[5:]) / 100, 3) if percents[5:] else None


def cpu_seconds(server):
    roles = processes_by_role(server).items()
    return {role: [sum(one.cpu_times()[:2]) for one in processes] for role, processes in roles}


def one_round(server, senders, manager, shares, clients, device):
    """Sends each share of the requests from a process of its own, all at once."""
    start = manager.Barrier(len(shares) + 1)
    clients_each = clients // len(shares)
    sending = [senders.submit(send, server.url, share, clients_each, start) for share in shares]
    before = cpu_seconds(server)
    start.wait()
    idle_share = idle_share_until_done(sending, device)
    summaries = [one.result() for one in sending]
    seconds = max(summary["seconds"] for summary in summaries)
    tokens = sum(summary["output_tokens_per_second"] * summary["seconds"] for summary in summaries)
    used = {
        role: [round(b - a, 2) for a, b in zip(before[role], after, strict=True)]
        for role, after in cpu_seconds(server).items()
        if role != "parser"  # They come and go.
    }
    return {
        "tokens_per_second": round(tokens / seconds),
        "requests_per_second": round(sum(summary["requests"] for summary in summaries) / seconds),
        "seconds": seconds,
        "device_idle_share": idle_share,
        "cpu_seconds": used,
        "errors": sum((Counter(summary["errors"]) for summary in summaries), Counter()),
    }


def time_one_stream(server, workload, scale):
    """Records the medians for one greedy client, and returns its milliseconds a token."""
    for count in (2, scale.streams):  # The first two open the connection's worker's tokenizer.
        requests = requests_for(workload, scale, next(_seeds), count, 1, "text", 1)
        summary, _ = common.put_under_load(server.url, requests, clients=1, stream=True)
    first, total = summary["first_token_ms"]["p50"], summary["total_ms"]["p50"]
    each = (total - first) / (scale.tokens - 1)
    record("one_stream", {"first_token_ms": first, "ms_a_token": round(each, 3), "total_ms": total})
    return total / scale.tokens


def time_loads(server, workload, scale, device):
    """Records each load's median round, and returns its tokens a second by the load's name."""
    rates, forking = {}, multiprocessing.get_context("fork")  # Others would import torch again.
    with forking.Manager() as manager, ProcessPoolExecutor(scale.senders, forking) as senders:
        for name, (text_format, per_request, clients) in LOADS.items():
            count = scale.sentences // scale.senders
            if per_request == 1:
                count = max(count // 2, clients // scale.senders)  # These are the slowest.
            rounds = []
            for _ in range(scale.rounds):
                shares = [
                    requests_for(
                        workload, scale, next(_seeds), count, BEAMS, text_format, per_request
                    )
                    for _ in range(scale.senders)
                ]
                rounds.append(one_round(server, senders, manager, shares, clients, device))
            rounds.sort(key=lambda one: one["tokens_per_second"])
            median = rounds[len(rounds) // 2]
            record(
                name,
                median
                | {"tokens_per_second_in_all_rounds": [one["tokens_per_second"] for one in rounds]},
            )
            check(f"{name}: all were answered", not any(one["errors"] for one in rounds))
            rates[name] = median["tokens_per_second"]
    return rates


def time_transformers(workload, scale, device):
    """Records its best case: in process, on sorted batches, without tokenizing."""
    peer = Transformers(workload, device, torch.float32 if device == "cpu" else torch.float16)

    def rate(count, beams):
        sentences = checkpoints.sentences(count, next(_seeds), scale.words)
        return count * scale.tokens / peer.translate(sentences, beams, count)[1]

    # The best of several, as the first call of a size sets things up.
    single = max(rate(1, 1) for _ in range(4))
    bulk = max(rate(size, BEAMS) for size in scale.peer_batches for _ in range(2))
    record(
        "transformers", {"ms_a_token": round(1000 / single, 2), "tokens_per_second": round(bulk)}
    )
    return 1000 / single, bulk


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--quick", action="store_true", help="a tiny model and small loads")
    arguments = parser.parse_args()
    scale, device = QUICK if arguments.quick else FULL, arguments.device
    record("shape", "tiny" if arguments.quick else "opus-base")
    with tempfile.TemporaryDirectory() as scratch:
        folder = checkpoints.make_endless(Path(scratch, "model"), scale.shape, scale.vocabulary)
        workload = common.Workload(folder, "de", scale.tokens)
        with LiveServer(folder, *on_device(device)) as server:
            try:
                ours_a_token = time_one_stream(server, workload, scale)
                rates = time_loads(server, workload, scale, device)
            finally:
                show_log(server)
        theirs_a_token, their_rate = time_transformers(workload, scale, device)
    ratios = {"one_stream": theirs_a_token / ours_a_token}
    ratios |= {name: rate / their_rate for name, rate in rates.items()}
    record("our_speed_over_transformers", {name: round(ratio, 2) for name, ratio in ratios.items()})


if __name__ == "__main__":
    main()
