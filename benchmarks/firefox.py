"""Times Firefox's base-memory shape beside Marian, fxtranslate and our own OPUS-MT shape.

Weights are random, so sources and outputs are cut to fixed lengths. It also goes round 40
directions under a limit on memory. `make test-slow` installs the two peers.
"""

import argparse
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import common
from benchmarks.resources import peak_megabytes
from dragoman.model.families import open_checkpoint
from dragoman.model.resources import available_cores
from dragoman.service.schema.requests import TranslateRequest
from tests.support import checkpoints, marian
from tests.support.firefox import Mirror
from tests.support.marian_peers import run_peer
from tests.support.server import LiveServer

BINARY = "model.ende.intgemm.alphas.bin"
LANGUAGES = "ar bg ca cs de es et fi fr is it ja ko lt lv nl pl pt ru sk".split()  # noqa: SIM905
# Source and target tokens. fxtranslate cannot be told a length: it stops at twice the source and 4.
LENGTHS = [(30, 30), (18, 40)]
MARIAN_SETTINGS = [
    f"--mini-batch {batch} --workspace 512 {arithmetic}"
    for batch in (32, 128)
    for arithmetic in ("", "--optimize --gemm-type packed8")
]


def cut_to(tokens, lines, model):
    """The lines that can be cut to just that many tokens, with their end."""
    tokenizer = open_checkpoint(model).tokenizer
    cut = (tokenizer.decode(tokenizer.encode(line)[: tokens - 1]) for line in lines)
    return [line for line in cut if len(tokenizer.encode(line)) == tokens]


def ours(server, lines, tokens):
    """Sentences a second."""
    fields = {
        "source": "en",
        "target": "de",
        "format": "raw",
        "beam_size": 1,
        "max_new_tokens": tokens,
    }
    requests = [TranslateRequest(text=group, **fields) for group in common.in_groups(lines, 64)]
    return common.put_under_load(server.url, requests, 8)[0]["output_tokens_per_second"] / tokens


def theirs(peer, model, lines, *flags):
    """Likewise, with a process on each core."""
    cores = available_cores()
    with ThreadPoolExecutor(cores) as pool:
        runs = pool.map(lambda own: run_peer(peer, model, lines[own::cores], *flags), range(cores))
        return len(lines) / max(seconds for _, seconds in runs)


def compare(folder, opus, lines, lengths, arguments):
    source, target = lengths
    lines = cut_to(source, lines, folder)[:768]
    made_up = cut_to(source, checkpoints.sentences(len(lines), words=(40, 41)), opus)
    marian_rate = partial(theirs, "marian", folder / "model.npz")
    length = f"--max-length-factor {target / source - 0.001}"
    best = max(MARIAN_SETTINGS, key=lambda flags: marian_rate(lines[:256], length, flags))
    flags = "--memory-cache-mb", 0, "--preview-rank"
    with (
        LiveServer(folder / BINARY, *flags, arguments.preview_rank) as small,
        LiveServer(folder / BINARY, *flags, 0) as unpreviewed,
        LiveServer(opus, *flags, arguments.preview_rank) as large,
    ):
        sides = {
            "Dragoman": partial(ours, small, lines, target),
            "Dragoman, no preview": partial(ours, unpreviewed, lines, target),
            "Dragoman, OPUS-MT's shape": partial(ours, large, made_up[:384], target),
            f"Marian, {best}": partial(marian_rate, lines[:512], length, best),
        }
        if target == 2 * source + 4:
            sides["fxtranslate"] = partial(theirs, "fxtranslate", folder / BINARY, lines[:96])
        rates = np.array([[side() for side in sides.values()] for _ in range(arguments.rounds)])
    medians, ratios = np.median(rates, axis=0), np.median(rates[:, :1] / rates, axis=0)
    rows = [
        [name, f"{a:.0f}", f"{b:.2f}"] for name, a, b in zip(sides, medians, ratios, strict=True)
    ]
    common.print_table([f"{source} to {target} tokens", "Sentences a second", "Ours over it"], rows)


def go_round(folder, lines, limit):
    """The peak of all processes' memory, and the seconds that a load from disk takes."""
    model, vocabulary = (folder / BINARY).read_bytes(), (folder / "vocab.spm").read_bytes()
    pairs = [pair for one in LANGUAGES for pair in ((one, "en"), ("en", one))]
    with Mirror() as mirror, tempfile.TemporaryDirectory() as home:
        for pair in pairs:
            mirror.add("-".join(pair), model, [vocabulary])
        flags = "--languages", "all", "--firefox-url", mirror.url, "--max-models-mb", limit
        began = time.monotonic()
        with LiveServer(None, *flags, env={"HF_HOME": home}) as server:
            ready, waits = time.monotonic() - began, []
            for source, target in pairs * 2:
                options = {"source": source, "target": target, "format": "raw"}
                began = time.monotonic()
                server.translate("Hello.", max_new_tokens=1, **options)
                waits.append(time.monotonic() - began)
                server.translate(lines[:128], max_new_tokens=38, **options)
            peak = peak_megabytes(server)
            loaded = server.metric("model_state", state="loaded")
    from_disk = waits[len(pairs) :]
    print(f"Ready in {ready:.1f} s. Twice round {len(pairs)} directions, 128 sentences each:")
    print(f"{peak:.0f} MB at the peak, with {loaded:.0f} models within {limit} MB.")
    print(
        f"A first request takes {statistics.median(waits[: len(pairs)]):.2f} s with the download,"
    )
    print(f"and from disk {statistics.median(from_disk):.2f} s; at worst {max(from_disk):.2f} s.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", type=Path, required=True, help="sentences, one on each line")
    parser.add_argument(
        "--vocabulary", type=Path, required=True, help="one of Firefox's .spm files"
    )
    parser.add_argument("--rounds", type=int, default=3, help="0 leaves out the comparison")
    parser.add_argument(
        "--preview-rank", type=int, default=128, help="as random weights have none; t5-small's"
    )
    parser.add_argument("--max-models-mb", type=int, default=512, help="0 leaves out going round")
    arguments = parser.parse_args()
    lines, vocabularies = common.read_lines(arguments.source), [arguments.vocabulary.read_bytes()]
    with tempfile.TemporaryDirectory() as scratch:
        shape, files = marian.SHAPES["base-memory"], ["model.npz", BINARY]
        folder = marian.make_native(
            Path(scratch, "firefox"), shape, vocabularies, files, ending=-99
        )
        if arguments.rounds:
            opus = checkpoints.make_marian(
                Path(scratch, "opus"), checkpoints.OPUS_BASE, 65001, lively=False
            )
            for lengths in LENGTHS:
                compare(folder, opus, lines, lengths, arguments)
        if arguments.max_models_mb:
            go_round(folder, lines, arguments.max_models_mb)


if __name__ == "__main__":
    main()
