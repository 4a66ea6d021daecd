"""The rate and memory of `translate --lines`, beside the bulk rate of one large request.

The corpus repeats the source, which should have some thousands of lines. The cache of encoded
sources is off, so that repeats cost as much as new lines. Rates leave out the start-up.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

import psutil

from benchmarks import common
from dragoman.service.library import Options, Translator
from tests.support.server import COMMAND, LiveServer


def bulk_rate(arguments, lines):
    """Returns the lines a second of one request that holds them all."""
    options = Options(
        source=arguments.language,
        target=arguments.to,
        beam_size=arguments.beam_size,
        format=arguments.format,
    )
    with Translator(arguments.model, max_texts=len(lines), max_sentences=10**6) as translator:
        translator.translate(lines[:32], options)
        began = time.perf_counter()
        translator.translate(lines, options)
        return len(lines) / (time.perf_counter() - began)


def megabytes_of(process):
    total = 0
    with suppress(psutil.NoSuchProcess):
        for one in (process, *process.children(recursive=True)):
            total += one.memory_info().rss
    return total / 2**20


def run_command(arguments, lines, count, where):
    """Returns the command's lines a second, and its most memory in the first tenth and in all."""
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "source"), Path(folder, "output")
        with source.open("w", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in islice(cycle(lines), count))
        flags = ["--from", arguments.language, "--to", arguments.to, "--format", arguments.format]
        flags += ["--beam-size", str(arguments.beam_size), "--file", source, "--output", output]
        began, memory = None, []
        with Path(folder, "errors").open("w+") as errors:
            process = psutil.Popen(
                [*COMMAND, "translate", "--lines", *flags, *where],
                stdin=subprocess.DEVNULL,
                stderr=errors,
            )
            while process.poll() is None:
                if not began and output.exists() and output.stat().st_size:
                    began = time.time()  # Its first 32 lines, and part of the next ones, are done.
                if began:
                    memory.append(megabytes_of(process))
                time.sleep(0.5 if began else 0.02)
            if process.returncode:
                errors.seek(0)
                sys.exit(errors.read()[-1000:])
        with output.open("rb") as file:
            assert sum(1 for _ in file) == count
        rate = count / (output.stat().st_mtime - began)
        return rate, max(memory[: len(memory) // 10 + 1]), max(memory)


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--from", dest="language", default="en")
    parser.add_argument("--lines", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--bulk-lines", type=int, default=10_000)
    parser.add_argument("--beam-size", type=int, default=1)
    parser.add_argument("--format", default="text")
    parser.add_argument("--server", action="store_true", help="through a server that it starts")
    arguments = parser.parse_args()
    os.environ["DRAGOMAN_MEMORY_CACHE_MB"] = "0"
    lines = common.read_lines(arguments.source)
    bulk = bulk_rate(arguments, [*islice(cycle(lines), arguments.bulk_lines)])

    def row(count):
        if arguments.server:  # Then the memory is only the client's.
            with LiveServer(arguments.model) as server:
                rate, *memory = run_command(arguments, lines, count, ["--server", server.url])
        else:
            rate, *memory = run_command(arguments, lines, count, ["--model", arguments.model])
        shares = [f"{rate:,.0f}", f"{bulk:,.0f}", f"{rate / bulk:.0%}"]
        return [f"{count:,}", *shares, *(f"{megabytes:.0f}" for megabytes in memory)]

    header = ["Lines", "Lines a second", "In bulk", "Share", "MB in the first tenth", "MB at most"]
    common.print_table(header, [*map(row, arguments.lines)])


if __name__ == "__main__":
    main()
