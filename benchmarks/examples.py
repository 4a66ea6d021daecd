"""What a catalogue's other entries are worth, as examples, to the chrF of its held-out ones."""

import argparse
import random
from pathlib import Path

import polib

from benchmarks import common
from dragoman.service.library import Options, Translator
from dragoman.service.pipeline import guiding
from dragoman.service.registry.catalogue import FALLBACK_MODEL
from dragoman.service.schema.requests import MAX_EXAMPLES


def read_catalogue(path):
    """Returns the entries that are one line of 3 to 25 words, shuffled, each source once."""
    entries = (polib.mofile if path.suffix == ".mo" else polib.pofile)(str(path))
    pairs = {
        " ".join(entry.msgid.split()): " ".join(entry.msgstr.split())
        for entry in entries
        if entry.msgstr.strip()
        and "\n" not in entry.msgid.strip()
        and 3 <= len(entry.msgid.split()) <= 25
    }
    examples = [{"source": source, "target": target} for source, target in sorted(pairs.items())]
    random.Random(0).shuffle(examples)
    return examples


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("catalogues", type=Path, nargs="+", help=".po or .mo files")
    parser.add_argument("--model", default=FALLBACK_MODEL)
    parser.add_argument("--to", default="de")
    parser.add_argument("--held-out", type=int, default=100)
    parser.add_argument("--unrelated", type=Path, help="also take the examples from this one")
    parser.add_argument("--weights", type=float, nargs="+", default=[guiding.EXAMPLE_WEIGHT])
    arguments = parser.parse_args()
    with Translator(arguments.model, device="cpu", threads=1) as translator:

        def score(held_out, examples):
            options = Options(source="en", target=arguments.to, examples=examples[:MAX_EXAMPLES])
            reply = translator.translate([one["source"] for one in held_out], options)
            chrf = common.chrf(common.texts_of([reply]), [one["target"] for one in held_out])
            return f"{chrf:.1f}"

        for path in arguments.catalogues:
            entries = read_catalogue(path)
            held_out, examples = entries[: arguments.held_out], entries[arguments.held_out :]
            line = f"{path.name}, {len(examples)} examples: without {score(held_out, [])}"
            for guiding.EXAMPLE_WEIGHT in arguments.weights:
                line += f", weight {guiding.EXAMPLE_WEIGHT} {score(held_out, examples)}"
            if arguments.unrelated:
                line += f", unrelated {score(held_out, read_catalogue(arguments.unrelated))}"
            print(line, flush=True)


if __name__ == "__main__":
    main()
