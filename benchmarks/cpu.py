"""Times Dragoman, through HTTP with one unseen sentence a request, against CTranslate2's best int8
setting and transformers, both in process. The sides alternate, and medians are reported.
"""

import statistics
import tempfile
from pathlib import Path

from benchmarks import common, machine
from benchmarks.peers import CTranslate2, Transformers, convert_for_ctranslate2
from dragoman.model.resources import available_cores
from tests.support.checkpoints import fill_with_random_weights
from tests.support.server import LiveServer

CORES = available_cores()
# Name, beam size, clients, sentences in a round, and CTranslate2's replicas and batch sizes to try.
LOADS = [
    ("Greedy, 128 clients", 1, 128, 660, [(CORES, 16), (CORES, 32), (CORES, 64), (1, 64)]),
    ("Beam 4, 64 clients", 4, 64, 256, [(CORES, 8), (CORES, 16), (CORES, 32), (1, 32)]),
    ("One client, greedy", 1, 1, 48, [(1, 1)]),
]


def spread(count, total, offset):
    """`count` line numbers from all over the file; each offset gives others while it can."""
    stride = max(1, total // count)
    return list(range(offset % stride, total, stride))[:count]


def best_ctranslate2(workload, converted, texts, beam_size, settings):
    tried = []
    for replicas, batch_size in settings:
        # One client has no use for replicas, but one thread may beat several.
        for threads in {CORES // replicas, 1 if batch_size == 1 else CORES // replicas}:
            peer = CTranslate2(
                workload,
                converted,
                compute_type="int8",
                inter_threads=replicas,
                intra_threads=threads,
            )
            peer.translate(texts[:2], beam_size, batch_size)
            seconds = peer.translate(texts, beam_size, batch_size)[1]
            label = f"{replicas} x {threads} threads, batch {batch_size}"
            print(f"  CTranslate2 {label}: {len(texts) / seconds:.1f}/s", flush=True)
            tried.append((seconds, label, peer, batch_size))
    return min(tried, key=lambda trial: trial[0])[1:]


def compare(arguments, workload, converted, load):
    name, beam_size, clients, count, settings = load
    per_request = arguments.per_request if clients > 1 else 1
    lines = common.read_lines(arguments.source)
    count = int(count * arguments.scale)
    trial = [lines[index] for index in spread(count // 2, len(lines), 0)]
    label, peer, batch_size = best_ctranslate2(workload, converted, trial, beam_size, settings)

    rates, texts, used = {"ours": [], "peer": []}, {"ours": [], "peer": []}, []
    flags = ["--device", "cpu", "--memory-cache-mb", 0, "--kernels", arguments.kernels]
    if arguments.preview_rank is not None:
        flags += ["--preview-rank", arguments.preview_rank]
    with LiveServer(workload.folder, *flags) as server:
        for offset in range(arguments.rounds):
            numbers = spread(count, len(lines), offset)
            sources = [lines[index] for index in numbers]
            requests = workload.requests(sources, beam_size, per_request)
            summary, replies = common.put_under_load(server.url, requests, clients)
            translated, seconds = peer.translate(sources, beam_size, batch_size)
            rates["ours"].append(summary["requests_per_second"] * len(sources) / len(requests))
            rates["peer"].append(len(sources) / seconds)
            texts["ours"] += common.texts_of(replies)
            texts["peer"] += translated
            used += numbers
            print(
                f"  {name}: {rates['ours'][-1]:.1f}/s against {rates['peer'][-1]:.1f}/s", flush=True
            )

    ours, theirs = statistics.median(rates["ours"]), statistics.median(rates["peer"])
    row = [name, f"{ours:.1f}", f"{theirs:.1f} ({label})", f"{ours / theirs:.2f}", "-", "-"]
    if not arguments.skip_transformers:
        few = [lines[index] for index in spread(count // 8, len(lines), 0)]
        seconds = Transformers(workload).translate(few, beam_size, min(clients, 16))[1]
        row[4] = f"{len(few) / seconds:.1f}"
    if arguments.reference:
        references = common.read_lines(arguments.reference)
        scores = [common.chrf(side, [references[i] for i in used]) for side in texts.values()]
        row[5] = "{:.1f} and {:.1f}".format(*scores)
    return row


def add_workload_flags(parser):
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


def make_workload(arguments, scratch):
    """Returns the workload that those flags ask for. Random weights are written into `scratch`."""
    model = arguments.model
    if arguments.random_weights:
        model = fill_with_random_weights(Path(model), Path(scratch, "model"))
    return common.Workload(model, arguments.to, arguments.random_weights)


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--reference", type=Path, help="their translations, for chrF")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--skip-transformers", action="store_true")
    add_workload_flags(parser)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        workload = make_workload(arguments, scratch)
        converted = convert_for_ctranslate2(workload.folder, Path(scratch, "converted"))
        rows = [compare(arguments, workload, converted, load) for load in LOADS]
    print(f"\nSentences a second on {CORES} cores of {machine.processor()}\n")
    header = ["Load", "Dragoman", "CTranslate2 int8", "Ratio", "transformers", "chrF, ours and its"]
    common.print_table(header, rows)


if __name__ == "__main__":
    main()
