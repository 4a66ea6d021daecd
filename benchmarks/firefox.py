"""Times Firefox's base-memory shape beside Marian, fxtranslate and our own OPUS-MT shape.

Weights are random, so every output is forced to one length. It also goes round 40 directions under a
limit on memory. `make test-slow` installs the two peers.
"""

import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks import common
from tests.support.firefox import Mirror
from tests.support.marian_peers import run_peer
from tests.support.server import LiveServer

BINARY = "model.ende.intgemm.alphas.bin"
LANGUAGES = "ar bg ca cs de es et fi fr is it ja ko lt lv nl pl pt ru sk".split()  # noqa: SIM905
SOURCE_TOKENS = range(17, 22)


def ours(server, lines, tokens):
    requests = [
        common.TranslateRequest(
            text=[line], source="en", target="de", format="raw", beam_size=1, max_new_tokens=tokens
        )
        for line in lines
    ]
    return common.put_under_load(server.url, requests, 256)[0]["output_tokens_per_second"]


def in_two_processes(peer, model, lines, *flags):
    """Target tokens a second, with a process on each core."""
    with ThreadPoolExecutor(2) as pool:
        runs = [*pool.map(lambda half: run_peer(peer, model, lines[half::2], *flags), range(2))]
    return [text for texts, _ in runs for text in texts], max(seconds for _, seconds in runs)


def compare(folder, opus, lines, rounds):
    pass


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
