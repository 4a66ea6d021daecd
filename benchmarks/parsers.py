"""How each format's processor time grows for ten times the input. Fails if any outgrows it."""

import argparse
import gc
import sys
import time

from tests.support.growth import GROWTH, KINDS, growing_documents, process

MOST_GROWTH = 30  # A quadratic cost gives a hundred.
TOO_SHORT_TO_COMPARE = 0.1  # Seconds.
ATTEMPTS = 3  # A busy machine can slow any one run.


def seconds_for(source):
    # Only a large input sets off a full collection, which walks all objects of the process.
    gc.disable()
    try:
        began = time.process_time()
        process(source)
        return time.process_time() - began
    finally:
        gc.enable()


def growth_of(document, characters):
    """Returns the larger input's time over the smaller's, or None if both are too quick."""
    small, large = document.of_size(characters), document.of_size(GROWTH * characters)
    for _ in range(ATTEMPTS):
        if (taken := seconds_for(large)) < TOO_SHORT_TO_COMPARE:
            return None
        if (growth := taken / seconds_for(small)) <= MOST_GROWTH:
            break
    return growth


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--formats", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--characters", type=int, default=4000, help="of the smaller input")
    arguments = parser.parse_args()
    failures = []
    for kind in arguments.formats:
        growths = {
            document.name: growth
            for document in growing_documents(kind)
            if (growth := growth_of(document, arguments.characters))
        }
        if growths:
            worst = max(growths, key=growths.get)
            print(f"{kind}: at most {growths[worst]:.1f} times as long, for {worst}", flush=True)
        else:
            print(f"{kind}: always under {TOO_SHORT_TO_COMPARE} s", flush=True)
        failures += (f"{kind}: {name}" for name, growth in growths.items() if growth > MOST_GROWTH)
    if failures:
        sys.exit("\n".join([f"These take over {MOST_GROWTH} times as long:", *failures]))


if __name__ == "__main__":
    main()
