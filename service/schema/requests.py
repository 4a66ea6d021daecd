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
    """An approved translation, for the model to follow."""

    source: str = Field(
        max_length=MAX_EXAMPLE_LENGTH, description="The text in the source language."
    )
    target: str = Field(max_length=MAX_EXAMPLE_LENGTH, description="Its approved translation.")

    @model_validator(mode="before")
    @classmethod
    def _check_sides(cls, given: object) -> object:
        if isinstance(given, dict):
            sides = given.get("source"), given.get("target")
            if not all(isinstance(side, str) and side.strip() for side in sides):
                raise ValueError("each needs a source and a target, as text that is not blank")
        return given


class Pair(Strict):
    target: str = Field(
        max_length=64, description="The language to translate into, as a tag such as `de`."
    )
    source: str | None = Field(
        default=None,
        max_length=64,
        description="The language of the text, as a tag such as `en`. Without it, or with `auto`, "
        "each text's language is detected.",
    )
    model: str | None = Field(
        default=None,
        description="One of the names in `/v1/models`. By default the server picks a model for "
        "the pair.",
    )


class Options(Pair):
    """How to translate. Search settings that are left out are the checkpoint's own."""

    format: Format = Field(
        default="text",
        description="How each text is read. `text` is split into sentences and keeps its "
        "whitespace. `html`, `xml` and `markdown` keep their markup. With `raw`, each text is one "
        "model input, and is neither split nor checked.",
    )
    split: Split = Field(
        default="sentences",
        description="How the format `text` is split. With `sentences`, a line break also ends a "
        "sentence. With `paragraphs`, single line breaks are soft wraps and are joined, also "
        "across hyphens and a mail's `>`. With `lines`, each line is one sentence.",
    )
    glossary: dict[Term, Term] = Field(
        default_factory=dict,
        max_length=MAX_GLOSSARY_TERMS,
        description='Source terms and the translations that they must get, as `{"source term": '
        '"target term"}`. A term has up to 200 characters.',
    )
    glossary_id: str | Annotated[list[str], Field(max_length=MAX_GLOSSARY_IDS)] | None = Field(
        default=None,
        description="The id of a stored glossary, or a list of ids. If several glossaries have a "
        "term, the first one counts.",
    )
    examples: list[ApprovedPair] = Field(
        default=[],
        max_length=MAX_EXAMPLES,
        fail_fast=True,
        description="Approved translations. An exact match is returned as it stands, and near "
        "matches steer the wording. The reply then has `exact_match`.",
    )
    translation_memory_id: str | None = Field(
        default=None,
        description="A stored translation memory, whose examples are followed too. Without "
        "`source`, its source language is taken.",
    )
    previous: str = Field(
        default="",
        max_length=MAX_PREVIOUS,
        description="The translation last shown for an earlier form of this text. The new "
        "translation keeps to it unless the model clearly disagrees. It needs one text of the "
        "format `text`, and is refused with a file.",
    )
    unfinished: bool = Field(
        default=False,
        description="Says that the text is still growing, so the last words of its translation "
        "are held back. It needs the format `text`, and is refused with a file.",
    )
    alignment: AlignmentKind = Field(
        default=False,
        description="Adds `alignment` to each translation: the cross-attention of each model "
        "input. With `true` it is between tokens, and stand-ins for protected spans show as the "
        "model saw them. With `words`, tokens are joined into words (except in scripts without "
        "spaces), protected spans show as written, and each alternative has its own alignment. "
        "The two alignments of a pivot are then joined into one, where their English words match "
        "in number.",
    )
    beam_size: int | None = Field(
        default=None,
        ge=1,
        description="The number of beams, up to `--max-beams`. 1 is greedy search, which is the "
        "fastest. The default is `--beam-size`, or else the model's own.",
    )
    length_penalty: float | None = Field(
        default=None,
        ge=-10,
        le=10,
        description="Higher values make beam search favour longer translations. The default is "
        "the model's own.",
    )
    repetition_penalty: float | None = Field(
        default=None,
        ge=0.01,
        le=100,
        description="Values above 1 discourage tokens that have already occurred. The default is "
        "the model's own.",
    )
    no_repeat_ngram_size: int | None = Field(
        default=None,
        ge=0,
        le=64,
        description="Forbids any run of this many tokens to occur twice; 0 forbids none. The "
        "default is the model's own.",
    )
    max_new_tokens: int | None = Field(
        default=None,
        ge=1,
        description="The most tokens to generate for each sentence, up to the model's length. The "
        "default is three times the source's tokens plus 16. A language tag and `target_prefix` "
        "do not count.",
    )
    temperature: float | None = Field(
        default=None,
        ge=0,
        le=100,
        description="Turns on sampling, with this temperature; 0 always takes the likeliest "
        "token. Sampling takes one beam, and its default temperature is 1.",
    )
    top_k: int | None = Field(
        default=None,
        ge=0,
        le=10**6,
        description="Turns on sampling, among this many of the likeliest tokens. By default, and "
        "with 0, no token is left out.",
    )
    top_p: float | None = Field(
        default=None,
        gt=0,
        le=1,
        description="Turns on sampling, among the likeliest tokens whose probabilities add up to "
        "this. By default no token is left out.",
    )
    seed: int | None = Field(
        default=None,
        ge=0,
        lt=2**64,
        description="Turns on sampling, and makes it repeatable. A sentence's draws depend only "
        "on the sentence and the seed.",
    )
    logit_bias: dict[TokenId, Bias] = Field(
        default_factory=dict,
        max_length=MAX_BIASED_TOKENS,
        description="Maps token ids of the route's last model to a number from -100 to 100, which "
        'is added to that token\'s logit at every step. `{"1234": -100}` bans the token 1234. '
        "Scores leave the bias out, and `token` events show the ids.",
    )
    alternatives: int = Field(
        default=0,
        ge=0,
        description="Adds up to this many other translations of each text, best first. It must be "
        "below `--max-beams`.",
    )
    target_prefix: str = Field(
        default="",
        max_length=2000,
        description="Plain text with which each text's translation starts. It gets no `token` "
        "events. If it has several sentences, they are matched in order with the source's, and "
        "the source's spacing stands between them.",
    )
    tokens: bool = Field(
        default=False, description="In a stream, adds a `token` event for each token."
    )
    whole_sentences: bool = Field(
        default=False,
        description="In a stream, sends each sentence once it has been checked and repaired, "
        "instead of token by token. The text is then the same as without a stream.",
    )

    @property
    def has_examples(self) -> bool:
        return bool(self.examples or self.translation_memory_id)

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
    """Texts to translate, and how to translate them."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"text": ["Are you OK?"], "target": "de"}]}
    )

    text: Texts = Field(
        description="A text, or a list of texts. The reply's `translations` is always a list, in "
        "the same order."
    )
    partial: bool = Field(
        default=False,
        description="Answers the other texts when one text cannot be translated. That text's "
        "translation then has an `error`. Without this field, the whole request is refused.",
    )
    priority: Literal["normal", "low"] = Field(
        default="normal",
        description="A request with `low` gives way to other requests, and takes only the "
        "capacity that they leave.",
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

    force: bool = Field(
        default=False,
        description="Translates again all the text in `existing` that Dragoman wrote and nobody "
        "has edited.",
    )
    exclude: list[Annotated[str, Field(max_length=200)]] = Field(
        default=[],
        max_length=MAX_EXCLUDED,
        description="Globs of the keys to leave alone, such as `date.*`. Repeat the field for "
        "each glob.",
    )
    anchors: list[str] = Field(
        default=[],
        description="The ids of a Markdown file's headings to which other files link. Repeat the "
        "field for each id.",
    )
    review: bool = Field(
        default=False,
        description="Lists and scores Dragoman's translations, in the stream's `done` event or in "
        "a job's report.",
    )
    own_examples: bool = Field(
        default=True,
        description="Makes new translations follow the entries that people wrote in `existing`.",
    )


class DetectRequest(Strict):
    """Texts whose languages are to be detected."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"text": "Are you OK?"}]})

    text: Texts = Field(description="A text, or a list of texts.")


class ScoreRequest(Pair):
    """Texts with given translations, which the model is to score."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"text": "Are you OK?", "translation": "Sind Sie OK?", "target": "de"}]
        }
    )

    text: Texts = Field(
        description="A source text, or a list of them. Each is one model input, as with the "
        "format `raw`."
    )
    translation: Texts = Field(
        description="The translation to score, or a list with one for each text."
    )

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
