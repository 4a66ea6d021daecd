"""Prints the dependencies of the serving-only image: all but those for training and for a GPU."""

import re
import tomllib
from pathlib import Path

LEFT_OUT = {"torch", "matplotlib", "sacrebleu"}

project = tomllib.loads(Path(__file__).parents[1].joinpath("pyproject.toml").read_text())["project"]
for requirement in project["dependencies"]:
    if re.split(r"[^\w-]", requirement)[0] not in LEFT_OUT:
        print(requirement)
