"""chrF and BLEU by sacreBLEU, and its test of whether two systems differ."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import langcodes
from sacrebleu.metrics.base import Metric
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF
from sacrebleu.significance import PairedTest, Result

# For scripts without spaces between words. sacreBLEU's others for them need packages or downloads.
BLEU_TOKENIZERS = {
    **dict.fromkeys(("Hans", "Hant"), "zh"),
    **dict.fromkeys(("Jpan", "Thai", "Khmr", "Laoo", "Mymr", "Tibt"), "char"),
}
# Resamples of a handful of lines hardly vary, which would make any difference look significant.
FEWEST_LINES_TO_TEST = 30
RESAMPLES = 1000
# sacreBLEU holds all resamples at once, in 80 bytes a line, so a large corpus gets fewer of them.
MOST_RESAMPLED_LINES = 10_000_000

References = Sequence[Sequence[str]]  # [reference, line]


class Estimate(NamedTuple):
    """A system's score by one metric. What too few lines cannot tell is None."""

    score: float
    margin: float | None  # Half the width of its 95% confidence interval.
    p_value: float | None  # Of its difference from the first system, which has none.


class MetricScores(NamedTuple):
    """All systems' scores by one metric."""

    signature: str
    estimates: list[Estimate]


def metrics_for(language: str) -> dict[str, Metric]:
    """Returns chrF, and BLEU with the tokenizer that suits the language's script."""
    script = langcodes.Language.get(language).maximize().script
    return {
        "chrf": CHRF(),
        "bleu": BLEU(tokenize=BLEU_TOKENIZERS.get(script or "", "13a"), force=True),
    }


def compare(
    metric: Metric, systems: Sequence[Sequence[str]], references: References
) -> MetricScores:
    """Scores each system's lines, and tests each against the first by paired bootstrap."""
    test = PairedTest(
        [(str(number), lines) for number, lines in enumerate(systems)],
        {"metric": metric},
        references,
        test_type="bs",
        n_samples=min(RESAMPLES, MOST_RESAMPLED_LINES // len(systems[0])),
    )
    signatures, columns = test()
    [(name, signature)] = signatures.items()
    results = cast(list[Result], columns[name])
    is_testable = sum(map(any, zip(*references, strict=True))) >= FEWEST_LINES_TO_TEST
    estimates = [
        Estimate(result.score, float(result.ci or 0), _p_value(result, results[0]))
        if is_testable
        else Estimate(result.score, None, None)
        for result in results
    ]
    return MetricScores(str(signature), estimates)


def _p_value(result: Result, baseline: Result) -> float | None:
    # sacreBLEU counts resamples that differ by more than the systems do. For equal systems there
    # are none, so it would report its lowest p-value.
    if result is not baseline and result.score == baseline.score:
        return 1.0
    return result.p_value


def chrf_by_line(lines: Sequence[str], references: References) -> list[float]:
    """Returns the chrF of each line against its own references."""
    chrf = CHRF()
    return [
        chrf.sentence_score(line, own).score for line, *own in zip(lines, *references, strict=True)
    ]
