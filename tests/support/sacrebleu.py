"""The `sacrebleu` command, which judges our scores."""

import re
import subprocess
import sys


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def sacrebleu(*arguments):
    """Returns the paired test's (score, margin) and p-values, by system and then by metric."""
    flags = ["--paired-bs", "--width", "4", "--format", "text"]  # Its JSON fails on float32.
    command = [sys.executable, "-m", "sacrebleu", *map(str, arguments), *flags]
    table = subprocess.check_output(command, encoding="utf-8")
    scores = [(float(a), float(b)) for a, b in re.findall(r"([\d.]+) \(\S+ ± ([\d.]+)\)", table)]
    return scores, [*map(float, re.findall(r"\(p = ([\d.]+)\)", table))]


def rounded(*numbers):
    return tuple(round(number, 4) for number in numbers)
