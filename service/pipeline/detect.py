"""Each text's likeliest languages, for a client that asks only that."""

from collections.abc import Sequence
from itertools import islice

from dragoman.service.concurrency import Steps
from dragoman.service.languages.detection import Detector, leads_for
from dragoman.service.registry.router import Router
from dragoman.service.schema.results import Detection
from dragoman.service.text.sample import sample_of

UNDETERMINED = Detection(language="und", confidence=0)


def detect(
    texts: Sequence[str], count: int, detector: Detector, router: Router
) -> Steps[list[list[Detection]]]:
    leads = leads_for(router.targets, (language.code for language in router.languages))
    found = []
    for text in texts:
        found.append(list(islice(detector.rank(sample_of([text]), leads), count)) or [UNDETERMINED])
        yield
    return found
