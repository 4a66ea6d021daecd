"""Times this installation against another of Dragoman, through HTTP, in alternating runs."""

import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks import common, machine
from benchmarks.cpu import LOADS, spread
from benchmarks.resources import peak_megabytes
from tests.support.checkpoints import fill_with_random_weights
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
    parser.add_argument("--scale", type=float, default=1, help="more or fewer sentences a round")
    parser.add_argument("--per-request", type=int, default=1, help="sentences, with many clients")
    parser.add_argument("--kernels", default="auto", help="a narrower build than the best")
    parser.add_argument("--preview-rank", type=int, help="for random weights, which fail the check")
    parser.add_argument(
        "--random-weights",
        type=int,
        metavar="TOKENS",
        help="give the model folder random weights, and every output this length",
    )
    arguments = parser.parse_args()
    flags = ["--device", "cpu", "--memory-cache-mb", 0, "--kernels", arguments.kernels]
    forced = [] if arguments.preview_rank is None else ["--preview-rank", arguments.preview_rank]

    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        model = arguments.model
        if arguments.random_weights:
            model = fill_with_random_weights(Path(model), Path(scratch, "model"))
        workload = common.Workload(model, arguments.to, arguments.random_weights)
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
