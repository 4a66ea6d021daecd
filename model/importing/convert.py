"""Maps a state dict and its config onto our spec, weights and vocabularies, and checks them."""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from dragoman.model.backends import load_backend
from dragoman.model.backends.options import BackendOptions
from dragoman.model.checkpoint import Checkpoint
from dragoman.model.errors import ModelError
from dragoman.model.families.own import Own, own_config
from dragoman.model.importing.config import Config, SideConfig
from dragoman.model.importing.state import State
from dragoman.model.saving import check_unused, write_config, write_json, write_tensors
from dragoman.model.search.batch import run_all
from dragoman.model.search.group import Search
from dragoman.model.search.query import Query
from dragoman.model.spec import STACKS, Floats, Opening, SearchOptions, Spec, paper_spec, shapes
from dragoman.model.storage import WEIGHT_FILES, claimed, reading
from dragoman.model.vocabulary import NO_TOKEN, read_sentencepiece


def convert(
    state: State,
    config: Config,
    files: Path,
    read_text: Callable[[Path], str],
    samples: Sequence[tuple[int, str, str]],
    output: Path,
) -> None:
    """Writes a model folder from a state dict, and checks it against the samples.

    `files` is where the config's paths start. A failed import leaves nothing in `output`.
    """
    spec = _spec(state, config)
    with claimed(output), _staging(output) as folder:
        sides = []
        for stem, rows in (("source", spec.source_vocabulary), ("target", spec.target_vocabulary)):
            side = getattr(config, stem)
            sides.append(_write_side(folder / stem, side, files / side.vocabulary, rows, read_text))
        if None in (sides[1]["start"], sides[1]["end"]):
            raise ModelError("The target needs the ids start and end.")
        write_tensors(folder / WEIGHT_FILES[0], _weights(state, config, spec))
        pairs = [f"{config.source.language}:{config.target.language}"]
        write_config(folder, own_config(spec, sides[0], sides[1], beams=1), pairs=pairs)
        _verify(Own(folder), samples)


@contextmanager
def _staging(output: Path) -> Iterator[Path]:
    """Gives a folder whose files move to `output` if all goes well.

    It lies within `output`, as a move on one disk needs no room.
    """
    check_unused(output)
    with tempfile.TemporaryDirectory(prefix=".partial", dir=output) as name:
        yield Path(name)
        for file in sorted(Path(name).iterdir(), key=lambda file: file.name == "config.json"):
            file.rename(output / file.name)


def _tensor(state: State, name: str) -> Floats:
    """Returns a table [rows, width], by the name of a weight or of its module."""
    found = state.tensors.get(name, state.tensors.get(f"{name}.weight"))
    if found is None or found.ndim < 2 or found.shape[-1] != state.width:
        names = ", ".join(state.others)
        raise ModelError(f"There is no {name} of width {state.width}; the choice is among {names}.")
    return found.reshape(-1, state.width)


def _spec(state: State, config: Config) -> Spec:
    if state.width % config.heads or (state.width % 2 and config.positions != "table"):
        raise ModelError(f"The width {state.width} does not suit these heads and positions.")
    scale = config.embedding_scale
    return paper_spec(
        source_vocabulary=len(_tensor(state, config.source.embedding)),
        target_vocabulary=len(_tensor(state, config.target.embedding)),
        max_length=config.max_length,
        width=state.width,
        heads=config.heads,
        **{f"{stack}_layers": state.layers(stack) for stack in STACKS},
        **{f"{stack}_hidden": state.hidden(stack) for stack in STACKS},
        pre_norm=config.norm_first,
        final_norm=state.final_norm,
        activation=config.activation,
        norm_epsilon=config.layer_norm_eps,
        positions="learned" if config.positions == "table" else config.positions,
        embedding_scale=state.width**0.5 if scale == "sqrt" else scale,
    )


def _weights(state: State, config: Config, spec: Spec) -> dict[str, Floats]:
    """Returns the tensors under our names, and refuses any that is unused or does not fit."""
    named = {
        "source_embedding.weight": config.source.embedding,
        "target_embedding.weight": config.target.embedding,
        "output.weight": config.output,
    }
    if config.positions == "table":
        if not (config.source.position_table and config.target.position_table):
            raise ModelError('With positions = "table", give each side its position_table.')
        named["encoder.positions.weight"] = config.source.position_table
        named["decoder.positions.weight"] = config.target.position_table
    weights = {ours: _tensor(state, theirs) for ours, theirs in named.items()}
    bias = f"{config.output.removesuffix('.weight')}.bias"
    used = {
        bias,
        *config.ignore,
        *(name + end for name in named.values() for end in ("", ".weight")),
    }
    if unused := [name for name in state.others if name not in used]:
        raise ModelError(
            f"The config makes no use of {', '.join(unused)}. List under ignore what plays no "
            "part; a model with further layers cannot be imported."
        )

    expected = shapes(spec)
    for ours, theirs in (state.stacks | {"output.bias": bias}).items():
        if (values := state.tensors.get(theirs)) is None:
            if ours.endswith("weight"):
                raise ModelError(f"The state dict lacks {theirs}.")
            values = np.zeros(expected[ours], np.float32)  # It was built with bias=False.
        elif "multihead_attn.in_proj" in theirs:
            values = values[spec.width :] if ".memory." in ours else values[: spec.width]
        weights[ours] = values
    for name, values in weights.items():
        weights[name] = values[: spec.max_length] if "positions" in name else values
        if weights[name].shape != expected[name]:
            raise ModelError(
                f"{(named | state.stacks).get(name, bias)} has the shape {list(values.shape)}, "
                f"but the config calls for {list(expected[name])}; check its names and max_length."
            )
    # What is tied is stored once.
    for name, twin in (("output", "target_embedding"), ("target_embedding", "source_embedding")):
        if np.array_equal(weights[f"{name}.weight"], weights[f"{twin}.weight"]):
            del weights[f"{name}.weight"]
    return weights


def _write_side(
    stem: Path, side: SideConfig, path: Path, rows: int, read_text: Callable[[Path], str]
) -> dict[str, Any]:
    """Writes one side's vocabulary, and returns its part of our config."""
    given = side.model_dump(include={"unknown", "start", "end", "padding"})
    ids = {name: None if value is False else value for name, value in given.items()}
    if side.kind == "sentencepiece":
        last = len(read_sentencepiece(path)) - 1
        shutil.copyfile(path, stem.with_suffix(".spm"))
    else:
        vocabulary = _vocabulary(read_text(path), path)
        last = max(vocabulary.values())
        write_json(stem.with_suffix(".json"), vocabulary)
    if (last := max([last, *filter(None, ids.values())])) >= rows:
        raise ModelError(
            f"The {stem.name} has ids up to {last}, but {side.embedding} has {rows} rows; check "
            "its vocabulary, its ids and its embedding."
        )
    if ids["unknown"] is None:
        ids["unknown"] = NO_TOKEN
    pattern = side.pattern if side.kind == "words" else None
    return {"kind": side.kind, "pattern": pattern, "lowercase": bool(side.lowercase), **ids}


def _vocabulary(text: str, path: Path) -> dict[str, int]:
    """Reads a map from tokens to ids, from JSON or from a token on each line."""
    with reading(path):
        if path.suffix.lower() == ".json":
            listed = json.loads(text)
        else:  # A count may follow the token, after a tab.
            lines = text.replace("\r\n", "\n").rstrip("\n").split("\n")
            listed = [line.partition("\t")[0] for line in lines]
        pairs = listed.items() if isinstance(listed, dict) else enumerate(listed)
        vocabulary: dict[Any, int] = dict(
            (a, b) if isinstance(b, int) else (b, int(a)) for a, b in pairs
        )
        if not vocabulary or not all(isinstance(t, str) and i >= 0 for t, i in vocabulary.items()):
            raise ValueError("it does not map tokens to ids")
    return vocabulary


def _verify(checkpoint: Checkpoint, samples: Sequence[tuple[int, str, str]]) -> None:
    """Checks that the folder, run as it is served, translates as the original model does.

    Each sample is a line number, an input, and greedy search's output, apart from spaces.
    """
    if not samples:
        return
    spec, rules, tokenizer = checkpoint.spec, checkpoint.rules, checkpoint.tokenizer
    [task], searches = checkpoint.read_tasks(), []
    for line, text, expected in samples:
        source = np.array([*task.sources[""].before, *tokenizer.encode(text)], np.int32)
        if len(source) > spec.max_length:
            raise ModelError(f"The sample on line {line} is longer than max_length.")
        limit = min(spec.max_length, 2 * len(tokenizer.encode_target(expected)) + 8)
        query = Query(
            source=source.tobytes(),
            options=SearchOptions(),
            opening=Opening(task.opening),
            max_new_tokens=limit,
        )
        searches.append(Search(query))
    backend = load_backend(checkpoint, BackendOptions(device="cpu", precision="float32", threads=1))
    results, wrong = run_all(backend, spec, rules, searches), []
    for (line, _, expected), ids in zip(samples, results, strict=True):
        found = tokenizer.decode(ids)
        same_ids = ids == [*tokenizer.encode_target(expected), rules.end]
        if not same_ids and "".join(found.split()) != "".join(expected.split()):
            wrong.append(f"line {line} gives {found!r}, not {expected!r}")
    if wrong:
        raise ModelError(
            f"{len(wrong)} of {len(samples)} samples differ: {wrong[0]}. Check heads, norm_first, "
            "activation, embedding_scale, positions, and the ids."
        )
