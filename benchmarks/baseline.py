"""Times this installation against another of Dragoman, through HTTP, in alternating runs."""

import statistics
import sys
import tempfile
import time
from contextlib import ExitStack

from benchmarks import common, machine
from benchmarks.cpu import LOADS, add_workload_flags, make_workload, spread
from benchmarks.resources import peak_megabytes
from tests.support.server import COMMAND, LiveServer


def compare(arguments, workload, servers, load):
    """A table's row: each side's median rate, and the median and range of the rounds' ratios."""
    name, beam_size, clients, count, _ = load
    per_request = arguments.per_request if clients > 1 else 1
    lines, rates = common.read_lines(arguments.source), {server: [] for server in servers}
    for offset in range(arguments.rounds):
        sources = [lines[i] for i in spread(int(count * arguments.scale), len(lines), offset)]
        requests = workload.requests(sources, beam_size, per_request)
        for server in servers[:: -1 if offset % 2 else 1]:
            summary, _ = common.put_under_load(server.url, requests, clients)
            rates[server].append(summary["requests_per_second"] * len(sources) / len(requests))
    ratios = [ours / theirs for theirs, ours in zip(*rates.values(), strict=True)]
    medians = [f"{statistics.median(own):.1f}" for own in rates.values()]
    ratio = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
    return [name, *medians, ratio]


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--baseline", required=True, help="the other installation's python")
    parser.add_argument("--rounds", type=int, default=5)
    add_workload_flags(parser)
    arguments = parser.parse_args()
    flags = ["--device", "cpu", "--memory-cache-mb", 0, "--kernels", arguments.kernels]
    forced = [] if arguments.preview_rank is None else ["--preview-rank", arguments.preview_rank]

    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        workload = make_workload(arguments, scratch)
        servers, ready = [], []
        for python, own in ((arguments.baseline, []), (sys.executable, forced)):
            began = time.monotonic()
            server = LiveServer(workload.folder, *flags, *own, command=[python, *COMMAND[1:]])
            servers.append(stack.enter_context(server))
            ready.append(time.monotonic() - began)
        rows = [compare(arguments, workload, servers, load) for load in LOADS]
        peaks = [peak_megabytes(server) for server in servers]
    for name, (before, after) in {"Seconds until ready": ready, "Peak MB": peaks}.items():
        rows.append([name, f"{before:.1f}", f"{after:.1f}", f"{after / before:.2f}"])
    print(f"Sentences a second on {machine.processor()}\n")
    common.print_table(["Load", "Baseline", "Here", "Ratio"], rows)


if __name__ == "__main__":
    main()
