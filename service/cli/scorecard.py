"""The scoring of `dragoman eval`: reads the references, scores against them, and reports."""

import heapq
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel
from rich.cells import cell_len

from dragoman.model.metrics import (
    FEWEST_LINES_TO_TEST,
    Estimate,
    chrf_by_line,
    compare,
    metrics_for,
)
from dragoman.service.cli.common import printable
from dragoman.service.errors import TranslationError
from dragoman.service.formats.charsets import decode
from dragoman.service.schema.results import Translation

MAX_LINES, MAX_MEGABYTES = 100_000, 50  # Of each file. Scoring holds all lines in memory.
SIGNIFICANCE_LEVEL = 0.05


class AlignedTexts(NamedTuple):
    """A source and its references, as lists of equal length. A blank line is an empty string."""

    sources: list[str]
    references: list[list[str]]  # [file, line]
    doubts: list[str]  # What may distort the scores, for the user to check.


class _LineFile(NamedTuple):
    path: Path
    lines: list[str]

    @property
    def length(self) -> int:
        """Returns the number of its last line with text."""
        return max(number for number, line in enumerate(self.lines, 1) if line)


def read_aligned(
    source_path: Path,
    reference_paths: Sequence[Path],
    source_language: str | None = None,
    target_language: str | None = None,
) -> AlignedTexts:
    """Reads the files, and refuses those whose lines cannot be paired."""
    source = _read_lines(source_path, source_language)
    references = [_read_lines(path, target_language) for path in reference_paths]
    files = [source, *references]
    for reference in references:
        # Blank lines at the end make no difference.
        if len(reference.lines) != len(source.lines) and reference.length != source.length:
            raise TranslationError(
                "invalid_request",
                f"{source.path} has {source.length} lines and {reference.path} has "
                f"{reference.length}; each line needs its translation on the same line.",
            )
    length = max(file.length for file in files)
    columns = [file.lines[:length] + [""] * (length - len(file.lines)) for file in files]
    return AlignedTexts(columns[0], columns[1:], [*_doubts(source, references)])


def _composed(text: str) -> str:
    """Returns the text in NFC. An accent that is saved apart from its letter would not match."""
    return unicodedata.normalize("NFC", text)


def _read_lines(path: Path, language: str | None) -> _LineFile:
    most_bytes = MAX_MEGABYTES * 10**6
    with path.open("rb") as file:  # It may be a pipe, which has no size.
        content = file.read(most_bytes + 1)
    if len(content) > most_bytes:
        raise _too_large(path, f"{MAX_MEGABYTES} MB")
    text = decode(content, str(path), [language])
    if "\0" in text:
        raise TranslationError("invalid_request", f"{path} is not plain text; save it as UTF-8.")
    # Not `splitlines`: to sacreBLEU and `wc`, a form feed or U+2028 is part of its line.
    line_end = "\n" if "\n" in text else "\r"
    parts = text.removesuffix(line_end).split(line_end, MAX_LINES)
    if len(parts) > MAX_LINES and parts[-1].strip():
        raise _too_large(path, f"{MAX_LINES:,} lines")
    # Files that were joined have a byte-order mark where each began.
    lines = [_composed(part.removeprefix("\ufeff").strip()) for part in parts]
    if not any(lines):
        raise TranslationError("invalid_request", f"{path} holds no text.")
    return _LineFile(path, lines)


def _too_large(path: Path, limit: str) -> TranslationError:
    return TranslationError("too_large", f"{path} has over {limit}; evaluate a sample of it.")


def _doubts(source: _LineFile, references: Sequence[_LineFile]) -> Iterator[str]:
    for reference in references:
        pairs = enumerate(zip(source.lines, reference.lines, strict=False), 1)
        if unmatched := [number for number, (one, other) in pairs if bool(one) != bool(other)]:
            yield (
                f"Line {unmatched[0]} is blank in only one of {source.path} and {reference.path} "
                f"({len(unmatched)} in all); check that their lines belong together."
            )


class SystemOutput(NamedTuple):
    """What one system made of the source."""

    name: str
    models: list[str]
    translations: dict[int, Translation]  # By the line's index. A blank line has none.
    output_tokens: int
    seconds: float


class PoorLine(BaseModel):
    """One of a system's worst translations."""

    line: int
    chrf: float
    source: str
    reference: str
    translation: str
    warnings: list[str]


class SystemScores(BaseModel):
    """One system's scores, warnings and speed. Its p-values are against the first system."""

    name: str
    models: list[str]
    chrf: float
    chrf_margin: float | None
    chrf_p_value: float | None
    chrf_significant: bool | None
    bleu: float
    bleu_margin: float | None
    bleu_p_value: float | None
    bleu_significant: bool | None
    warned_share: float
    warnings: dict[str, float]  # By code, the share of lines that have it; commonest first.
    seconds: float
    lines_per_second: float
    output_tokens_per_second: float
    worst: list[PoorLine]
    translations: list[str]


class Scorecard(BaseModel):
    """All that `dragoman eval` reports. As JSON, it is the output of `--json`."""

    lines: int  # That have text to translate.
    signatures: dict[str, str]
    systems: list[SystemScores]


def build_scorecard(
    runs: Sequence[SystemOutput], texts: AlignedTexts, language: str, worst: int
) -> Scorecard:
    """Scores the systems, of which the first is the baseline."""
    outputs = [_output_lines(run, len(texts.sources)) for run in runs]
    comparisons = {
        metric_name: compare(metric, outputs, texts.references)
        for metric_name, metric in metrics_for(language).items()
    }
    systems = []
    for number, (run, output) in enumerate(zip(runs, outputs, strict=True)):
        scores: dict[str, Any] = {}
        for metric_name, comparison in comparisons.items():
            scores |= _score_fields(metric_name, comparison.estimates[number])
        translations = run.translations.values()
        count = len(translations)
        codes = Counter(code for index in sorted(run.translations) for code in _codes(run, index))
        systems.append(
            SystemScores(
                name=run.name,
                models=run.models,
                **scores,
                warned_share=sum(bool(one.warnings) for one in translations) / count,
                warnings={code: lines / count for code, lines in codes.most_common()},
                seconds=run.seconds,
                lines_per_second=count / run.seconds,
                output_tokens_per_second=run.output_tokens / run.seconds,
                worst=_worst_lines(run, output, texts, worst),
                translations=output,
            )
        )
    return Scorecard(
        lines=sum(map(bool, texts.sources)),
        signatures={name: comparison.signature for name, comparison in comparisons.items()},
        systems=systems,
    )


def _output_lines(run: SystemOutput, length: int) -> list[str]:
    lines = [""] * length
    for index, translation in run.translations.items():
        lines[index] = _composed(translation.text).replace("\n", " ")
    return lines


def _codes(run: SystemOutput, index: int) -> list[str]:
    """Returns the codes of a line's warnings, each once."""
    return [*dict.fromkeys(warning.code for warning in run.translations[index].warnings)]


def _score_fields(metric: str, estimate: Estimate) -> dict[str, Any]:
    p_value = estimate.p_value
    return {
        metric: estimate.score,
        f"{metric}_margin": estimate.margin,
        f"{metric}_p_value": p_value,
        f"{metric}_significant": None if p_value is None else p_value < SIGNIFICANCE_LEVEL,
    }


def _worst_lines(
    run: SystemOutput, output: Sequence[str], texts: AlignedTexts, count: int
) -> list[PoorLine]:
    """Returns the lines of the lowest chrF, among those with both a source and a reference."""
    scores = chrf_by_line(output, texts.references)
    references = [next(filter(None, own), "") for own in zip(*texts.references, strict=True)]
    ranked = ((scores[index], index) for index in run.translations if references[index])
    return [
        PoorLine(
            line=index + 1,
            chrf=score,
            source=texts.sources[index],
            reference=references[index],
            translation=output[index],
            warnings=_codes(run, index),
        )
        for score, index in heapq.nsmallest(count, ranked)
    ]


def as_text(card: Scorecard) -> str:
    """Returns the scorecard for a terminal, with the scores last, where they stay in view."""
    sections = [
        *(_describe_worst(system) for system in card.systems),
        _describe_warnings(card.systems),
        _describe_scores(card.systems),
        _describe_differences(card.systems),
        [f"chrF: {card.signatures['chrf']}", f"BLEU: {card.signatures['bleu']}"],
    ]
    return "\n\n".join(filter(None, ("\n".join(map(printable, lines)) for lines in sections)))


def _describe_worst(system: SystemScores) -> Iterator[str]:
    if system.worst:
        yield f"Worst lines of {system.name}"
    for poor in system.worst:
        yield ", ".join([f"  Line {poor.line}: chrF {poor.chrf:.1f}", *poor.warnings])
        yield f"    source       {poor.source}"
        yield f"    reference    {poor.reference}"
        yield f"    translation  {poor.translation}"


def _describe_warnings(systems: Sequence[SystemScores]) -> Iterator[str]:
    for system in systems:
        if system.warnings:
            yield f"Lines with warnings from {system.name}"
            rows = [(f"  {code}", f"{share:.1%}") for code, share in system.warnings.items()]
            yield from _table(rows)


def _describe_scores(systems: Sequence[SystemScores]) -> Iterator[str]:
    rows = [
        (
            system.name,
            _with_margin(system.chrf, system.chrf_margin),
            _with_margin(system.bleu, system.bleu_margin),
            f"{system.warned_share:.1%}",
            f"{system.lines_per_second:.1f}",
            f"{system.output_tokens_per_second:.0f}",
        )
        for system in systems
    ]
    return _table([("System", "chrF", "BLEU", "Warned", "Lines/s", "Tokens/s"), *rows])


def _with_margin(score: float, margin: float | None) -> str:
    return f"{score:.1f}" if margin is None else f"{score:.1f} ± {margin:.1f}"


def _describe_differences(systems: Sequence[SystemScores]) -> Iterator[str]:
    first, *others = systems
    for other in others:
        yield f"{other.name} against {first.name}"
        chrf, bleu = other.chrf - first.chrf, other.bleu - first.bleu
        yield f"  chrF {chrf:+.1f}: {_verdict(other.chrf_significant, other.chrf_p_value)}"
        yield f"  BLEU {bleu:+.1f}: {_verdict(other.bleu_significant, other.bleu_p_value)}"


def _verdict(is_significant: bool | None, p_value: float | None) -> str:
    if is_significant is None:
        return f"a test of significance needs {FEWEST_LINES_TO_TEST} lines"
    return f"{'significant' if is_significant else 'not significant'} (p = {p_value:.3f})"


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Aligns a label and its numbers. Unlike Rich's tables it cuts no name to fit the terminal."""
    label_width, *widths = (max(map(cell_len, column)) for column in zip(*rows, strict=True))
    for label, *cells in rows:
        padded = label + " " * (label_width - cell_len(label))
        yield "  ".join([padded, *map(str.rjust, cells, widths)])
