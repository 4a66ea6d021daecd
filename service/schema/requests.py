"""What a caller may ask for, and the errors for what it may not."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from dragoman.service.errors import TranslationError, quoted

Format = Literal["text", "html", "xml", "markdown", "raw"]
Split = Literal["sentences", "paragraphs", "lines"]
AlignmentKind = bool | Literal["words"]
Term = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^\S([^\n\r]*\S)?$")]
Finding = Mapping[str, Any]  # One of pydantic's.
MAX_GLOSSARY_TERMS = 10_000
MAX_GLOSSARY_IDS = 5
MAX_EXCLUDED = 100
MAX_BIASED_TOKENS = 300
MAX_BIAS = 100
MAX_EXAMPLES = 5000
MAX_EXAMPLE_LENGTH = 2000
MAX_PREVIOUS = 10_000
MARKUP_MARKS = {"html": "<", "xml": "<", "markdown": "<*`["}
Texts = str | Annotated[list[str], Field(fail_fast=True)]


def listed(texts: str | list[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else texts


def _as_token_id(key: object) -> object:
    """Reads the key of a JSON object, which is always a string, as a number."""
    if not isinstance(key, str):
        return key
    if not (key.isascii() and key.isdecimal() and len(key) < 10):
        raise ValueError("each key must be a token's id, a whole number from 0")
    return int(key)


TokenId = Annotated[int, Field(ge=0), BeforeValidator(_as_token_id)]
Bias = Annotated[float, Field(ge=-MAX_BIAS, le=MAX_BIAS)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class ApprovedPair(Strict):
    """An approved translation."""

    source: str = Field(max_length=MAX_EXAMPLE_LENGTH)
    target: str = Field(max_length=MAX_EXAMPLE_LENGTH)

    @model_validator(mode="before")
    @classmethod
    def _check_sides(cls, given: object) -> object:
        if isinstance(given, dict):
            sides = given.get("source"), given.get("target")
            if not all(isinstance(side, str) and side.strip() for side in sides):
                raise ValueError("each needs a source and a target, as text that is not blank")
        return given


class Pair(Strict):
    target: str = Field(max_length=64, description="A language tag, such as `de`.")
    source: str | None = Field(
        default=None, max_length=64, description="Without it, or with `auto`, it is detected."
    )
    model: str | None = Field(default=None, description="One of the names in `/v1/models`.")


class Options(Pair):
    """How to translate. Search settings that are left out are the checkpoint's own."""

    format: Format = Field(
        default="text",
        description="`text` is split into sentences and keeps its whitespace; with `raw` each "
        "text is one model input.",
    )
    split: Split = Field(
        default="sentences",
        description="With `paragraphs` single line breaks are soft wraps; with `lines` each line "
        "is one sentence.",
    )
    glossary: dict[Term, Term] = Field(
        default_factory=dict,
        max_length=MAX_GLOSSARY_TERMS,
        description="Source terms and their translations.",
    )
    glossary_id: str | Annotated[list[str], Field(max_length=MAX_GLOSSARY_IDS)] | None = Field(
        default=None, description="A stored glossary, or several, of which the first counts most."
    )
    examples: list[ApprovedPair] = Field(
        default=[],
        max_length=MAX_EXAMPLES,
        fail_fast=True,
        description="Approved translations. An exact match is returned; near ones are followed.",
    )
    previous: str = Field(
        default="",
        max_length=MAX_PREVIOUS,
        description="The translation last shown for an earlier form of this text, to keep to.",
    )
    unfinished: bool = Field(
        default=False, description="The text is still growing, so its last words are held back."
    )
    alignment: AlignmentKind = Field(
        default=False, description="Adds each sentence's cross-attention, between tokens or words."
    )
    beam_size: int | None = Field(default=None, ge=1, description="1 is greedy search.")
    length_penalty: float | None = Field(
        default=None, ge=-10, le=10, description="Higher values favour longer translations."
    )
    repetition_penalty: float | None = Field(
        default=None, ge=0.01, le=100, description="Values above 1 discourage repeated tokens."
    )
    no_repeat_ngram_size: int | None = Field(
        default=None, ge=0, le=64, description="No run of this many tokens occurs twice."
    )
    max_new_tokens: int | None = Field(
        default=None,
        ge=1,
        description="For each sentence; by default three times the source's tokens plus 16.",
    )
    temperature: float | None = Field(
        default=None, ge=0, le=100, description="Samples; 0 always takes the likeliest token."
    )
    top_k: int | None = Field(
        default=None, ge=0, le=10**6, description="Samples among this many tokens; 0 is all."
    )
    top_p: float | None = Field(
        default=None, gt=0, le=1, description="Samples among the likeliest tokens with this sum."
    )
    seed: int | None = Field(default=None, ge=0, lt=2**64, description="Samples, repeatably.")
    logit_bias: dict[TokenId, Bias] = Field(
        default_factory=dict,
        max_length=MAX_BIASED_TOKENS,
        description="What is added to the logits of these token ids; -100 bans a token.",
    )
    alternatives: int = Field(default=0, ge=0, description="How many further translations to list.")
    target_prefix: str = Field(
        default="", max_length=2000, description="The translation starts with it."
    )
    tokens: bool = Field(default=False, description="Adds `token` events to a stream.")

    @property
    def samples(self) -> bool:
        return (self.temperature, self.top_k, self.top_p, self.seed) != (None,) * 4

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.samples and (self.beam_size or 1) > 1:
            raise ValueError("temperature, top_k, top_p and seed sample, which takes one beam")
        if any(mark in self.target_prefix for mark in MARKUP_MARKS.get(self.format, "")):
            raise ValueError("target_prefix is plain text, without markup")
        if self.format == "raw" and (self.glossary or self.glossary_id):
            raise ValueError("the format raw takes no glossary")
        if self.format != "text" and self.split != "sentences":
            raise ValueError("split applies only to the format text")
        if (self.previous or self.unfinished) and (self.format != "text" or self.target_prefix):
            raise ValueError("previous and unfinished need the format text, and no target_prefix")
        if self.unfinished and (self.alternatives or self.alignment or self.tokens):
            raise ValueError("an unfinished text has no alternatives, alignment or tokens")
        return self


class TranslateRequest(Options):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"text": ["Are you OK?"], "target": "de"}]}
    )

    text: Texts
    partial: bool = Field(
        default=False, description="A text that cannot be translated gets `error` in its place."
    )
    priority: Literal["normal", "low"] = Field(
        default="normal", description="`low` takes only what other requests leave."
    )

    @property
    def texts(self) -> list[str]:
        return listed(self.text)

    @model_validator(mode="after")
    def _check_previous(self) -> Self:
        if self.previous and len(self.texts) != 1:
            raise ValueError("previous applies to one text")
        return self


class UpdateOptions(Strict):
    """How a file's existing translation is brought up to date."""

    force: bool = Field(default=False, description="Translates all of our own text again.")
    exclude: list[Annotated[str, Field(max_length=200)]] = Field(
        default=[], max_length=MAX_EXCLUDED, description="Globs of the keys to leave alone."
    )
    anchors: list[str] = Field(
        default=[], description="Ids of a Markdown file's headings to which other files link."
    )
    review: bool = Field(default=False, description="Lists and scores our translations.")
    own_examples: bool = Field(
        default=True, description="Follows the translations that people wrote in `existing`."
    )


class DetectRequest(Strict):
    model_config = ConfigDict(json_schema_extra={"examples": [{"text": "Are you OK?"}]})

    text: Texts


class ScoreRequest(Pair):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"text": "Are you OK?", "translation": "Sind Sie OK?", "target": "de"}]
        }
    )

    text: Texts
    translation: Texts

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if len(listed(self.text)) != len(listed(self.translation)):
            raise ValueError("text and translation must be equally many")
        return self


def build_request(**fields: Any) -> TranslateRequest:
    try:
        return TranslateRequest(**fields)
    except ValidationError as error:
        raise refusal(error) from None


def build_options(**fields: Any) -> Options:
    try:
        return Options(**fields)
    except ValidationError as error:
        raise refusal(error) from None


def refusal(error: ValidationError) -> TranslationError:
    return refusal_of(error.errors(include_input=False, include_url=False))


def refusal_of(findings: Sequence[Finding]) -> TranslationError:
    if any(one["loc"] == ("format",) and one["type"] == "literal_error" for one in findings):
        offered = ", ".join(get_args(Format))
        return TranslationError("unsupported_format", f"format must be one of: {offered}.")
    return TranslationError("invalid_request", _in_one_line(findings))


def explain(error: ValidationError) -> str:
    """Returns one line for pydantic's findings. It names fields but never repeats their values."""
    return _in_one_line(error.errors(include_input=False, include_url=False))


def _in_one_line(findings: Sequence[Finding]) -> str:
    lines = []
    for finding in findings[:5]:
        message = finding["msg"].removeprefix("Value error, ")
        if finding["type"] == "extra_forbidden":
            lines.append(f"{quoted(finding['loc'][-1])} is not a known field")
        elif finding["loc"]:
            lines.append(f"{finding['loc'][0]}: {message}")
        else:
            lines.append(message)
    return "; ".join(dict.fromkeys(lines)) + "."
