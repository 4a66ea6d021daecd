"""Gives a model the preview of its output layer (csrc/preview.h) at the lowest rank that is right.

The factors are fitted to most of a rehearsal, and checked against the exact layer on the rest.
"""

import math
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from dragoman.model.backends.native.low_rank import fit_factors
from dragoman.model.backends.native.rehearsal import (
    CANDIDATES,
    SENTENCES,
    BareModel,
    Prompt,
    Rehearsal,
    rehearse,
)
from dragoman.model.backends.options import BackendOptions
from dragoman.model.errors import ModelError
from dragoman.model.spec import Floats, Spec, shapes

RANK_STEP = 32
REFINED = 256  # At least so many tokens of each row are computed exactly.
FEWEST_TOKENS = 4096  # A smaller output layer costs less than choosing among its estimates.
# The rehearsal takes time by the weights that a token passes. This keeps it to about a second.
MOST_WEIGHTS = 100_000_000
MOST_PROMPTS = 4  # With more, too few positions are left to check each target.
HELD_OUT = SENTENCES // 4
# Distinct candidates in each target's check. A model that repeats itself would pass at any rank.
FEWEST_CHECKED = 200
TRIAL_LIFT, MOST_LIFT = 0.5, 1.0
UNUSED = "The output layer has no low-rank preview"


class PreviewVerdict(NamedTuple):
    """What a model's description says about its preview."""

    notices: tuple[str, ...] = ()
    details: tuple[str, ...] = ()


class PreviewErrors(NamedTuple):
    """How far the preview is from the exact layer."""

    missed: float  # The share of the exact candidates that it does not offer.
    score: float  # The mean error of the best one's log-probability.

    def is_within(self, limits: "PreviewErrors") -> bool:
        return self.missed <= limits.missed and self.score <= limits.score


# On news, t5-small misses twice the share of candidates that it misses here, and the very best
# token ten times less often than that. One target has few positions, so chance gets more room.
LIMITS, LIMITS_FOR_ONE_TARGET = PreviewErrors(0.005, 0.025), PreviewErrors(0.015, 0.05)


def add_preview(
    model: BareModel,
    output_rows: Floats,
    read_prompts: Callable[[], Sequence[Prompt]],
    options: BackendOptions,
) -> PreviewVerdict:
    """Fits, checks and installs the preview, or says why the model goes without one.

    A rank that the options name is installed whatever the check finds.
    """
    spec, forced = model.spec, options.preview_rank
    if forced == 0 or not options.screen_output:
        return PreviewVerdict()
    if forced and forced > min(spec.width, len(output_rows)):
        raise ModelError(f"--preview-rank {forced} is more than this model's output layer has.")
    ranks = [forced] if forced else _ranks_to_try(spec.width)
    if not forced and (spec.target_vocabulary < FEWEST_TOKENS or not ranks):
        return PreviewVerdict()
    if not forced and _weights_in_use(spec) > MOST_WEIGHTS:
        return PreviewVerdict(
            details=(f"{UNUSED}: for a model this large, fitting one takes too long.",)
        )
    prompts = read_prompts()
    if not forced and len(prompts) > MOST_PROMPTS:
        return PreviewVerdict(
            details=(f"{UNUSED}: the model has too many targets to check them all.",)
        )

    rehearsal = rehearse(model, prompts)
    if not np.isfinite(rehearsal.scores[:, 0]).all():
        return PreviewVerdict(
            notices=(f"{UNUSED}: the model overflowed while it was being fitted.",)
        )
    is_held_out = rehearsal.sentences < HELD_OUT
    held_out = rehearsal.where(is_held_out)
    targets = [held_out.sentences % len(prompts) == index for index in range(len(prompts))]
    if not forced and min(len(np.unique(held_out.tokens[own])) for own in targets) < FEWEST_CHECKED:
        return PreviewVerdict(
            notices=(f"{UNUSED}: the model wrote too few distinct words to check one.",)
        )
    factors = fit_factors(model, rehearsal.states[~is_held_out], output_rows, ranks[-1])
    for rank in ranks:
        model.call("set_preview", *factors, rank, REFINED)
        _fit_lift(model, held_out)
        model.pause()
        missed, score = _errors_by_position(model, held_out)
        errors, *by_target = (
            PreviewErrors(fmean(missed[own]), fmean(abs(score[own])))
            for own in (slice(None), *([] if forced else targets))
        )
        found = f"rank {rank}, and misses {errors.missed:.2%} of the best tokens in its check"
        is_even = all(own.is_within(LIMITS_FOR_ONE_TARGET) for own in by_target)
        if forced or (errors.is_within(LIMITS) and is_even):
            return PreviewVerdict(details=(f"The output layer's preview has {found}.",))
    model.call("set_preview", None, None, None, 0, 0)
    cause = f"up to rank {ranks[-1]}, none was close enough to the exact layer"
    return PreviewVerdict(
        notices=(f"{UNUSED}: {cause}. Translations are as good, and come more slowly.",)
    )


def _ranks_to_try(width: int) -> list[int]:
    """Returns the ranks from a quarter to half of the width: less is risky, more gains little."""
    lowest = max(2, math.ceil(width / 4 / RANK_STEP)) * RANK_STEP
    return [*range(lowest, width // 2 + 1, RANK_STEP)]


def _fit_lift(model: BareModel, exact: Rehearsal) -> None:
    """Lifts the tokens that are only estimated, until log-probabilities are right on average.

    It matters after training with label smoothing, which leaves them a tenth of the probability.
    """

    def mean_error(lift: float) -> float:
        model.call("set_preview_lift", lift)
        return fmean(_errors_by_position(model, exact)[1])

    without, with_trial = mean_error(0), mean_error(TRIAL_LIFT)
    lift = TRIAL_LIFT * without / (without - with_trial) if without > max(0, with_trial) else 0
    model.call("set_preview_lift", min(lift, MOST_LIFT))


def _errors_by_position(model: BareModel, exact: Rehearsal) -> tuple[Floats, Floats]:
    """Returns the share of candidates missed, and the best one's signed error, by position."""
    tokens, scores = np.empty_like(exact.tokens), np.empty_like(exact.scores)
    for first in range(0, len(tokens), model.capacity.rows):
        some = slice(first, first + model.capacity.rows)
        states = exact.states[some]
        model.call("try_preview", states, len(states), tokens[some], scores[some], CANDIDATES)
    is_offered = (exact.tokens[:, :, None] == tokens[:, None]).any(axis=2)
    # A step also computes its source's tokens. Where one was needed, the scores here say nothing.
    missed = (~is_offered & ~exact.in_source).mean(axis=1)
    return missed, (scores - exact.scores)[:, 0] * is_offered.all(axis=1)


def _weights_in_use(spec: Spec) -> int:
    """Counts the weights that are multiplied for one source token and one target token."""
    return sum(math.prod(shape) for name, shape in shapes(spec).items() if "embedding" not in name)
