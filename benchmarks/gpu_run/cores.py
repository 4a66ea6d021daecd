"""Times the int8 engine at 1 to 16 threads beside CTranslate2's CPU build, both in process.

The checkpoint has OPUS-MT's shape and random weights, so every translation is cut to one length.
"""

import argparse
import tempfile
import time
from pathlib import Path

import ctranslate2
import numpy as np
import transformers

from benchmarks.gpu_check.running import answer
from benchmarks.gpu_run.results import record
from benchmarks.peers import convert_for_ctranslate2
from dragoman.model.backends import load_backend
from dragoman.model.backends.options import BackendOptions
from dragoman.model.families import open_checkpoint
from dragoman.model.resources import available_cores
from dragoman.model.search.query import Query
from dragoman.model.spec import Opening, SearchOptions
from tests.support import checkpoints

THREADS = (1, 2, 4, 8, 16)
TOKENS, WORDS = 38, (16, 46)  # As in news.
# Beams, sentences for each thread, and the batch sizes that CTranslate2 may choose from.
BULK = {"greedy": (1, 64, (32, 64)), "beam_4": (4, 16, (8, 16))}
ONE_AT_A_TIME = 6


def our_seconds(checkpoint, backend, sources, beams):
    search, opening = SearchOptions(beam_size=beams), Opening((checkpoint.rules.start,))
    queries = [Query(np.array(one, np.int32).tobytes(), search, opening, TOKENS) for one in sources]
    began = time.perf_counter()
    updates = answer(checkpoint, backend, queries)
    seconds = time.perf_counter() - began
    assert [len(update.tokens) for update in updates] == [TOKENS] * len(sources)
    return seconds


def their_seconds(translator, pieces, beams, batch_size):
    """Times CTranslate2, which sorts the sentences into batches and shares these out itself."""
    lengths = {"min_decoding_length": TOKENS, "max_decoding_length": TOKENS}
    began = time.perf_counter()
    translator.translate_batch(pieces, beam_size=beams, max_batch_size=batch_size, **lengths)
    return time.perf_counter() - began


def compare(folder, converted, threads):
    """Returns sentences a second by load: ours, and CTranslate2's at the best setting tried."""
    checkpoint, tokenizer = (
        open_checkpoint(folder),
        transformers.AutoTokenizer.from_pretrained(folder),
    )
    backend = load_backend(
        checkpoint, BackendOptions(device="cpu", precision="int8", threads=threads)
    )
    record("kernels", backend.description.kernels)
    sources = tokenizer(checkpoints.sentences(64 * max(threads, 2), 0, WORDS)).input_ids
    pieces = [*map(tokenizer.convert_ids_to_tokens, sources)]
    our_seconds(checkpoint, backend, sources[:2], 1)  # To warm up.

    def peer(replicas, threads_each):
        translator = ctranslate2.Translator(
            converted, compute_type="int8", inter_threads=replicas, intra_threads=threads_each
        )
        their_seconds(translator, pieces[:replicas], 1, 1)
        return translator

    rates, replicas = {}, peer(threads, 1)
    for name, (beams, each, batch_sizes) in BULK.items():
        count = each * max(threads, 2)
        ours = our_seconds(checkpoint, backend, sources[:count], beams)
        theirs = min(their_seconds(replicas, pieces[:count], beams, size) for size in batch_sizes)
        rates[name] = count / ours, count / theirs
    ours = sum(our_seconds(checkpoint, backend, [one], 1) for one in sources[:ONE_AT_A_TIME])
    theirs = min(their_seconds(peer(1, n), pieces[:ONE_AT_A_TIME], 1, 1) for n in {1, threads})
    return rates | {"one_client": (ONE_AT_A_TIME / ours, ONE_AT_A_TIME / theirs)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tiny model")
    shape = (
        (checkpoints.TINY_MARIAN, 1000)
        if parser.parse_args().quick
        else (checkpoints.OPUS_BASE, 65001)
    )
    record("ctranslate2", ctranslate2.__version__)
    with tempfile.TemporaryDirectory() as scratch:
        folder = checkpoints.make_endless(Path(scratch, "model"), *shape)
        converted = convert_for_ctranslate2(folder, Path(scratch, "converted"))
        for threads in (count for count in THREADS if count <= available_cores()):
            rates = compare(folder, converted, threads).items()
            record(f"threads_{threads}", {name: as_figures(*pair) for name, pair in rates})


def as_figures(ours, theirs):
    return {
        "ours": round(ours, 1),
        "ctranslate2": round(theirs, 1),
        "ratio": round(ours / theirs, 2),
    }


if __name__ == "__main__":
    main()
