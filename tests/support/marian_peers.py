"""Marian itself and fxtranslate, each in a process of its own, as both crash on what they refuse.

python -m tests.support.marian_peers PEER MODEL SOURCE_VOCABULARY TARGET_VOCABULARY [FLAG...]

Sentences come as JSON on standard input. The translations and the seconds that they took go out.
"""

import json
import subprocess
import sys
import time
from pathlib import Path


def with_marian(model, source, target, *flags):
    import pymarian

    options = f"-m {model} -v {source} {target} --beam-size 1 --quiet --cpu-threads 1"
    return pymarian.Translator(f"{options} {' '.join(flags)}").translate


def with_fxtranslate(*files):
    import fxtranslate

    translator = fxtranslate.Translator(*(Path(file).read_bytes() for file in files))
    return lambda sentences: [*map(translator.translate, sentences)]


def run_peer(peer, model, sentences, *flags):
    vocabularies = sorted(model.parent.glob("*.spm"))
    command = [sys.executable, __file__, peer, model, vocabularies[0], vocabularies[-1], *flags]
    run = subprocess.run(
        command, input=json.dumps(sentences), capture_output=True, text=True, check=False
    )
    assert run.returncode == 0, run.stderr[-2000:]
    return json.loads(run.stdout)


if __name__ == "__main__":
    translate = {"marian": with_marian, "fxtranslate": with_fxtranslate}[sys.argv[1]](*sys.argv[2:])
    sentences = json.load(sys.stdin)
    translate(sentences[:1])
    began = time.perf_counter()
    json.dump([translate(sentences), time.perf_counter() - began], sys.stdout)
