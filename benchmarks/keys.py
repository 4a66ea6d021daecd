"""What one key's load costs another key's short request, in steps of the full batch.

The short request's own steps are its output tokens. A step's time is that of the batch while the
requests are measured, encoding included.
"""

import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx

from benchmarks import common
from tests.support.databases import KEYS, bearer
from tests.support.server import LiveServer, wait_until

SHORT = "Please restart the computer after the update has finished."
LARGE_REQUESTS, SENTENCES = 20, 1950  # Together nearly all of --max-sentences-in-flight.
ROUNDS = 30


def send_large_requests(server, pool, lines, options):
    def send():
        with suppress(httpx.TransportError):  # The server is killed under them.
            server.post((lines * SENTENCES)[:SENTENCES], headers=bearer("docs"), **options)

    for _ in range(LARGE_REQUESTS):
        pool.submit(send)
    return LARGE_REQUESTS * SENTENCES


def start_long_job(server, pool, lines, options):
    server.start_job("\n".join((lines * 10_000)[:10_000]), headers=bearer("docs"), **options)
    return 0  # A job takes none of the live requests' room.


LOADS = {"20 large requests": send_large_requests, "A long job": start_long_job}


def measure(server, options):
    """Each short request's seconds and tokens, a step's seconds, and its mean rows."""

    def batch():
        return [server.metric(f"batch_rows_{part}") for part in ("count", "sum")]

    (steps, rows), began, results = batch(), time.perf_counter(), []
    for _ in range(ROUNDS):
        sent = time.perf_counter()
        reply = server.translate(SHORT, headers=bearer("support"), **options)
        results.append((time.perf_counter() - sent, reply["usage"]["output_tokens"]))
    seconds, (more_steps, more_rows) = time.perf_counter() - began, batch()
    return results, seconds / (more_steps - steps), (more_rows - rows) / (more_steps - steps)


def main():
    arguments = common.parser(__doc__).parse_args()
    lines, options = common.read_lines(arguments.source), {"target": arguments.to, "beam_size": 1}
    table = []
    for name, load in LOADS.items():
        with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(LARGE_REQUESTS) as pool:
            (keys := Path(scratch, "keys.toml")).write_text(KEYS)
            with LiveServer(arguments.model, "--device", "cpu", "--keys", keys) as server:
                held = load(server, pool, lines, options)
                wait_until(lambda n=held: server.metric("sentences_in_flight") >= 0.9 * n, 300)
                wait_until(lambda: server.metric("sentences_waiting") > 1000)
                time.sleep(10)  # Until the sentences in the batch are of all ages.
                results, step, rows = measure(server, options)
                assert server.metric("sentences_waiting"), "The load ended too soon."
                server.process.kill()
        ratios = [seconds / (tokens * step) for seconds, tokens in results]
        figures = statistics.median(ratios), max(ratios)
        table.append([name, f"{rows:.0f}", f"{1000 * step:.1f}", *(f"{x:.2f}" for x in figures)])
    header = ["Behind", "Rows", "A step, ms", "Time over its own steps, median", "Worst"]
    common.print_table(header, table)


if __name__ == "__main__":
    main()
