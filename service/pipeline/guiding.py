"""Makes the guides by which a request steers its searches."""

from collections.abc import Mapping

from dragoman.model.search.query import BAN, Guide
from dragoman.service.errors import TranslationError
from dragoman.service.registry.served import Direction
from dragoman.service.schema.requests import MAX_BIAS


def bias_guide(logit_bias: Mapping[int, float], direction: Direction) -> Guide | None:
    """Returns the guide for `logit_bias`, and refuses a token that the model does not have."""
    if not logit_bias:
        return None
    model = direction.model
    if max(logit_bias) >= (size := model.checkpoint.spec.target_vocabulary):
        message = f"logit_bias: the token ids of {model.name} are from 0 to {size - 1}."
        raise TranslationError("invalid_request", message)
    return {(): {token: BAN if bias == -MAX_BIAS else bias for token, bias in logit_bias.items()}}
