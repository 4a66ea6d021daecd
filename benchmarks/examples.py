"""What a catalogue's other entries, as examples, do to the chrF and speed of its held-out ones."""

import argparse
import asyncio
import random
import statistics
import time
import uuid
from pathlib import Path

import polib

from benchmarks import common
from dragoman.service.pipeline import guiding
from dragoman.service.pipeline.pipeline import Pipeline
from dragoman.service.registry.catalogue import FALLBACK_MODEL
from dragoman.service.schema.requests import TranslateRequest
from dragoman.service.settings import Settings


def read_catalogue(path):
    """Returns the entries that are one line of 3 to 25 words, shuffled, each source once."""
    entries = (polib.mofile if path.suffix == ".mo" else polib.pofile)(str(path))
    pairs = {
        " ".join(entry.msgid.split()): " ".join(entry.msgstr.split())
        for entry in entries.translated_entries()
        if entry.msgstr.strip()
        and "\n" not in entry.msgid.strip()
        and 3 <= len(entry.msgid.split()) <= 25
    }
    shuffled = sorted(pairs.items())
    random.Random(0).shuffle(shuffled)
    return shuffled


async def translate(pipeline, held_out, target, memory):
    """Returns the chrF and the seconds of one request."""
    sources, references = map(list, zip(*held_out, strict=True))
    request = TranslateRequest(
        text=sources, source="en", target=target, translation_memory_id=memory
    )
    began = time.perf_counter()
    # Under a new tenant, the encoder's cache has nothing from earlier rounds.
    reply = await pipeline.translate(request, tenant=uuid.uuid4().hex)
    seconds = time.perf_counter() - began
    return common.chrf(common.texts_of([reply]), references), seconds


async def compare(pipeline, held_out, memories, arguments):
    """Prints the chrF with each memory, and its speed beside that without any in the same round."""
    rounds = [
        {
            name: await translate(pipeline, held_out, arguments.to, name)
            for name in (None, *memories)
        }
        for _ in range(arguments.rounds)
    ]
    print(f"  without examples: chrF {rounds[0][None][0]:.1f}")
    for name in memories:
        speed = statistics.median(one[None][1] / one[name][1] for one in rounds)
        print(f"  with {name} ones: chrF {rounds[0][name][0]:.1f}, speed {speed:.0%}", flush=True)


async def run(arguments):
    pipeline = Pipeline(Settings(model=[arguments.model], threads=arguments.threads))
    await pipeline.start()
    try:
        memories = ["its own"]
        if arguments.unrelated:
            memories.append("unrelated")
            await pipeline.memories.hold("unrelated", dict(read_catalogue(arguments.unrelated)))
        for path in arguments.catalogues:
            entries = read_catalogue(path)
            held_out, examples = entries[: arguments.held_out], entries[arguments.held_out :]
            print(f"{path.name}, {len(examples):,} examples")
            await pipeline.memories.hold("its own", dict(examples))
            await compare(pipeline, held_out, memories, arguments)
    finally:
        await pipeline.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("catalogues", type=Path, nargs="+", help=".po or .mo files")
    parser.add_argument("--model", default=FALLBACK_MODEL)
    parser.add_argument("--to", default="de")
    parser.add_argument("--held-out", type=int, default=200)
    parser.add_argument("--unrelated", type=Path, help="also take the examples from this one")
    parser.add_argument("--weight", type=float, default=guiding.EXAMPLE_WEIGHT)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    guiding.EXAMPLE_WEIGHT = arguments.weight
    asyncio.run(run(arguments))


if __name__ == "__main__":
    main()
