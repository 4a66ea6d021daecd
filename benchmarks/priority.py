"""What a backfill costs short live requests, at normal and at low priority."""

import itertools
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks import common
from tests.support.server import LiveServer, wait_until


def backfill(server, lines, options, size, stop):
    """Sends batches until it is stopped, and returns the sentences that were translated."""
    endless, sentences = itertools.cycle(lines), 0
    while not stop.is_set():
        server.translate(list(itertools.islice(endless, size)), **options)
        sentences += size
    return sentences


def live(server, lines, options, size, until):
    """Sends one small request after another, and returns the milliseconds that each took."""
    endless, waits = itertools.cycle(lines), []
    while (began := time.perf_counter()) < until:
        server.translate(list(itertools.islice(endless, size)), **options)
        waits.append(1000 * (time.perf_counter() - began))
    return waits


def measure(server, lines, arguments, priority, size):
    """Prints a row for live requests of this size, beside a backfill unless `priority` is None."""
    options, stop = {"target": arguments.to, "beam_size": 1}, threading.Event()
    bulk = (server, lines, options | {"priority": priority}, arguments.batch, stop)
    with ThreadPoolExecutor(arguments.clients + arguments.backfills) as pool:
        began = time.perf_counter()
        fills = [pool.submit(backfill, *bulk) for _ in range(arguments.backfills) if priority]
        try:
            if fills:
                wait_until(lambda: server.metric("sentences_running"))
            until = time.perf_counter() + arguments.seconds
            clients = [
                pool.submit(live, server, lines[first :: arguments.clients], options, size, until)
                for first in range(arguments.clients)
            ]
            waits = sorted(wait for client in clients for wait in client.result())
            answered = len(waits) * size * arguments.clients / (sum(waits) / 1000)
        finally:
            stop.set()
        filled = sum(fill.result() for fill in fills) / (time.perf_counter() - began)
    print(
        f"| {size} | {priority or 'none'} | {statistics.median(waits):.0f} "
        f"| {waits[int(0.95 * len(waits))]:.0f} | {answered:.0f} "
        f"| {filled:.0f} |"
    )


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--seconds", type=float, default=15, help="for each row")
    parser.add_argument("--clients", type=int, default=2, help="that send live requests")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 50], help="of live requests")
    parser.add_argument("--backfills", type=int, default=8, help="batches in flight")
    parser.add_argument("--batch", type=int, default=100, help="sentences in each")
    arguments = parser.parse_args()
    lines = common.read_lines(arguments.source)
    # Without the cache, a sentence that comes round again costs what a new one does.
    with LiveServer(arguments.model, "--memory-cache-mb", 0, "--no-access-log") as server:
        print("| Texts | Backfill | Median ms | p95 ms | Live texts/s | Backfill's texts/s |")
        print("|---|---|---|---|---|---|")
        for size, priority in itertools.product(arguments.sizes, (None, "normal", "low")):
            measure(server, lines, arguments, priority, size)


if __name__ == "__main__":
    main()
