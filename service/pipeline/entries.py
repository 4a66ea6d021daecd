"""Tells whether an entry of a message file is a translation of its source.

Nobody has approved it as an example, and it may be a marker such as "TODO", a note, or what an
earlier source meant. The limits are log-probabilities, chosen on Debian's catalogues.
"""

from statistics import fmean

from dragoman.service.languages.detection import Detector
from dragoman.service.pipeline.attempts import Calls
from dragoman.service.pipeline.weighing import Weighing
from dragoman.service.registry.served import Direction
from dragoman.service.text.checks import Evidence, find_faults

LEAST_SCORE = -3.5  # For a token, on average.
# What the source adds to a token on average, and to them all: a few gain that much by chance.
LEAST_GAIN, LEAST_TOTAL_GAIN = 1.5, 12.0


def is_translation(
    source: str, target: str, direction: Direction, detector: Detector
) -> Calls[bool]:
    """Whether an entry passes the checks of a model's own text, and the model can explain it."""
    # Capitals reach a model in sentence case.
    source, target = (text.capitalize() if text.isupper() else text for text in (source, target))
    languages = direction.source, direction.target
    detected = detector.check(target, *languages)
    if find_faults(Evidence(source, target, languages, detected=detected)):
        return False
    weighing = Weighing(direction, source, direction.tokenizer.encode_target(target))
    if not weighing.fits or fmean((yield from weighing.scores())) < LEAST_SCORE:
        return False
    gains = yield from weighing.gains()
    if fmean(gains) < LEAST_GAIN or sum(gains) < LEAST_TOTAL_GAIN:
        return False
    return not (yield from weighing.has_stray_word())
