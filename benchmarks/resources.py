"""Start-up time, idle CPU, peak memory under load, and how cost grows with a request's size."""

import re
import time
from pathlib import Path

from benchmarks import common
from tests.support.server import LiveServer


def peak_megabytes(server):
    """Each process's own peak, added up, so an upper bound."""
    statuses = [Path(f"/proc/{process.pid}/status").read_text() for process in server.processes]
    return sum(int(re.search(r"VmHWM:\s+(\d+)", status)[1]) for status in statuses) // 1024


def cpu_seconds(server):
    return sum(sum(process.cpu_times()[:2]) for process in server.processes)


def main():
    arguments = common.parser(__doc__).parse_args()
    workload = common.Workload(arguments.model, arguments.to)
    lines = common.read_lines(arguments.source)

    began = time.perf_counter()
    with LiveServer(arguments.model, "--device", "cpu") as server:
        print(f"Ready after {time.perf_counter() - began:.1f} s, {peak_megabytes(server)} MB")
        common.put_under_load(server.url, workload.requests(lines[:1000], 1), 128)
        common.put_under_load(server.url, workload.requests(lines[1000:1200], 4), 64)
        print(f"Peak after greedy and beam loads: {peak_megabytes(server)} MB")
        time.sleep(1)
        used = cpu_seconds(server)
        time.sleep(5)
        print(f"Idle: {(cpu_seconds(server) - used) / 5:.2%} of a core", flush=True)

    # The same thousand sentences, ten times over, with the cache off: equal work for each.
    short = sorted(lines, key=len)[:1000]
    with LiveServer(arguments.model, "--device", "cpu", "--memory-cache-mb", 0) as server:
        for texts in (short, short * 10):
            summary, _ = common.put_under_load(
                server.url, workload.requests(texts, 1, len(texts)), 1
            )
            print(
                f"One request of {len(texts)} sentences: {summary['seconds']:.1f} s, "
                f"peak {peak_megabytes(server)} MB",
                flush=True,
            )


if __name__ == "__main__":
    main()
