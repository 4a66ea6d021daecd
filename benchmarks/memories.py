"""What a large translation memory costs: to store, to index, to search, and to other clients."""

import argparse
import asyncio
import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.sax.saxutils import escape

import httpx
import psutil

from benchmarks.examples import read_catalogue
from dragoman.service.concurrency import Slices
from dragoman.service.pipeline.memories import TranslationMemories
from dragoman.service.registry.catalogue import FALLBACK_MODEL
from dragoman.service.schema.requests import Options
from dragoman.service.store.store import Store
from dragoman.service.text.examples import ExampleIndex, Examples
from dragoman.service.text.syntaxes import MESSAGE
from tests.support.server import LiveServer

SOUGHT = 500


def spliced(entries, count):
    """Returns so many pairs: the entries, and then halves of two of them joined."""
    pairs, draw = dict(entries), random.Random(0)
    while len(pairs) < count:
        first, second = draw.sample(entries, 2)
        sides = [(a.split(), b.split()) for a, b in zip(first, second, strict=True)]
        source, target = (" ".join(a[: len(a) // 2] + b[len(b) // 2 :]) for a, b in sides)
        pairs.setdefault(source, target)
    return dict(draw.sample([*pairs.items()], count))


def as_tmx(pairs):
    unit = '<tu><tuv xml:lang="en"><seg>{}</seg></tuv><tuv xml:lang="de"><seg>{}</seg></tuv></tu>\n'
    units = "".join(unit.format(*map(escape, pair)) for pair in pairs.items())
    return f'<tmx><header srclang="en"/><body>{units}</body></tmx>'.encode()


def search(pairs, sentences):
    """Prints the time of a search, and how often it finds an example as near as the nearest."""

    async def shortlisted():
        memories = TranslationMemories(Store(None), Slices())
        await memories.hold("all", pairs)
        return await memories.index_for(Options(target="de", translation_memory_id="all"), None)

    plain = ExampleIndex()
    list(plain.add(pairs.items()))
    best = {}
    for name, index in {"shortlist": asyncio.run(shortlisted()), "each in turn": plain}.items():
        examples, times, best[name] = Examples(index), [], []
        for sentence in sentences:
            began = time.perf_counter()
            found = examples.nearest(sentence, "en", MESSAGE)
            times.append(1000 * (time.perf_counter() - began))
            best[name].append(found[0].similarity if found else 0)
        slow = statistics.quantiles(times, n=100)[-1]
        print(f"{name}: {statistics.fmean(times):.1f} ms a sentence, p99 {slow:.1f} ms")
    found = [ours >= nearest for ours, nearest in zip(*best.values(), strict=True) if nearest]
    print(f"the shortlist has the nearest example for {statistics.fmean(found):.1%}")


def beside_a_client(server, name, request):
    """Makes a request, and prints its time and the longest that another client waited."""
    waits, began = [], time.perf_counter()
    with ThreadPoolExecutor() as threads, httpx.Client(base_url=server.url) as other:
        running = threads.submit(request)
        while not running.done():
            waits.append(other.get("/healthz").elapsed.total_seconds())
            time.sleep(0.005)
    seconds, longest = time.perf_counter() - began, 1000 * max(waits, default=0)
    print(f"{name}: {seconds:.2f} s; another client waited at most {longest:.0f} ms")
    return running.result().raise_for_status()


def serve(pairs, model):
    route, file = "/v1/translation-memories", {"file": ("all.tmx", content := as_tmx(pairs))}
    with LiveServer(model, "--threads=1", "--max-document-mb=200") as server:
        server.translate("Hello.")
        name = f"storing {len(content) / 1e6:.0f} MB of TMX"
        id = beside_a_client(server, name, lambda: server.client.post(route, files=file))
        id = id.json()["id"]
        before = (process := psutil.Process(server.process.pid)).memory_info().rss
        beside_a_client(server, "first use", lambda: server.post("Hi.", translation_memory_id=id))
        print(f"its index takes {(process.memory_info().rss - before) / 1e6:.0f} MB")
        one = {"examples": [{"source": "One more.", "target": "Noch eins."}]}
        adding = f"{route}/{id}/examples"
        beside_a_client(server, "adding one", lambda: server.client.post(adding, json=one))
        beside_a_client(server, "fetching it", lambda: server.client.get(f"{route}/{id}"))
        beside_a_client(server, "deleting it", lambda: server.client.delete(f"{route}/{id}"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("catalogues", type=Path, nargs="+", help="German .po or .mo files")
    parser.add_argument("--examples", type=int, default=200_000)
    parser.add_argument("--model", default=FALLBACK_MODEL)
    arguments = parser.parse_args()
    entries = [entry for path in arguments.catalogues for entry in read_catalogue(path)]
    random.Random(0).shuffle(entries)
    pairs = spliced(entries[SOUGHT:], arguments.examples)
    print(f"{len(pairs):,} examples, from {len(entries) - SOUGHT:,} entries")
    search(pairs, [source for source, _ in entries[:SOUGHT]])
    serve(pairs, arguments.model)


if __name__ == "__main__":
    main()
