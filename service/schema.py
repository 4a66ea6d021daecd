"""Requests and results: the same classes for HTTP, the command line and Python."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from dragoman.service.errors import Code, TranslationError, quoted

Format = Literal["text", "html", "xml", "markdown", "raw"]
Split = Literal["sentences", "paragraphs", "lines"]
AlignmentKind = bool | Literal["words"]
Term = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^\S([^\n\r]*\S)?$")]
MAX_GLOSSARY_TERMS = 10_000
MAX_GLOSSARY_IDS = 5
MAX_EXCLUDED = 100
MARKUP_MARKS = {"html": "<", "xml": "<", "markdown": "<*`["}
Texts = str | Annotated[list[str], Field(fail_fast=True)]


def listed(texts: str | list[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else texts


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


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
    alternatives: int = Field(default=0, ge=0, description="How many further translations to list.")
    target_prefix: str = Field(
        default="", max_length=2000, description="The first sentence's translation starts with it."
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
        return self


class TranslateRequest(Options):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"text": ["Are you OK?"], "target": "de"}]}
    )

    text: Texts

    @property
    def texts(self) -> list[str]:
        return listed(self.text)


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
    findings = [(f["loc"], f["type"]) for f in error.errors(include_input=False)]
    if (("format",), "literal_error") in findings:
        offered = ", ".join(get_args(Format))
        return TranslationError("unsupported_format", f"format must be one of: {offered}.")
    return TranslationError("invalid_request", explain(error))


def explain(error: ValidationError) -> str:
    """One line for pydantic's findings. It names fields but never repeats their values."""
    findings = []
    for finding in error.errors(include_input=False, include_url=False)[:5]:
        message = finding["msg"].removeprefix("Value error, ")
        if finding["type"] == "extra_forbidden":
            findings.append(f"{quoted(finding['loc'][-1])} is not a known field")
        elif finding["loc"]:
            findings.append(f"{finding['loc'][0]}: {message}")
        else:
            findings.append(message)
    return "; ".join(dict.fromkeys(findings)) + "."


def _optional(description: str | None = None) -> Any:
    return Field(default=None, description=description, exclude_if=lambda value: value is None)


class Notice(BaseModel):
    """Something in a translation that the user should check."""

    code: str
    message: str
    where: str | None = _optional("The key, line or cue of the source that it concerns.")

    def as_line(self) -> str:
        return f"{self.where}: {self.message}" if self.where else self.message


class Alignment(BaseModel):
    source_tokens: list[str]
    target_tokens: list[str]
    weights: list[list[float]] = Field(description="A row for each target token; each sums to 1.")


class Alternative(BaseModel):
    text: str
    score: float = Field(description="Beam search's score: the mean over the text's sentences.")
    alignment: list[Alignment] | None = _optional("If `alignment` is `words`.")


class Translation(BaseModel):
    text: str
    source: str
    models: list[str]
    finish_reason: Literal["stop", "length"]
    warnings: list[Notice]
    alignment: list[Alignment] | None = _optional()
    alternatives: list[Alternative] | None = _optional()
    source_confidence: float | None = _optional("If `source` was detected.")


class Usage(BaseModel):
    input_tokens: int = 0
    cached_input_tokens: int = Field(default=0, description="Those that skipped the encoder.")
    output_tokens: int = 0


class Timing(BaseModel):
    queue_ms: float = Field(description="Waiting, until the first sentence joined the batch.")
    encode_ms: float = Field(description="This request's share of the encoder's time.")
    first_token_ms: float = Field(description="Until the model produced its first token.")
    total_ms: float


class Reply(BaseModel):
    translations: list[Translation]
    usage: Usage
    timing: Timing


class Delta(BaseModel):
    """More text for `translations[index]`. It is never taken back."""

    index: int
    text: str


class Token(BaseModel):
    """A token that the model has settled on for `translations[index]`."""

    index: int
    id: int
    token: str
    log_probability: float


class Progress(BaseModel):
    sentences_done: int
    sentences: int


class Counts(BaseModel):
    """Of a message file's messages."""

    new: int = 0
    changed: int = Field(default=0, description="Ours, and translated again.")
    kept: int = 0
    stale: int = Field(default=0, description="A person's, kept though the source differs.")


class ReviewItem(BaseModel):
    where: str
    source: str
    translation: str
    state: Literal["translated", "kept", "stale", "new", "changed"] = Field(
        description="The last two are still to be translated, and come only from a check."
    )
    score: float | None = Field(
        default=None, description="A token's mean log-probability, in the worst sentence."
    )
    warnings: list[str] = []


class FileReport(BaseModel):
    warnings: list[Notice]
    record: str | None = Field(description="For a message file: to send with its next update.")
    counts: Counts
    review: list[ReviewItem] = Field(description="What is stale; with `review`, also what is ours.")


class FileReply(FileReport):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    content: bytes


JobState = Literal["queued", "running", "done", "failed"]


class JobError(BaseModel):
    code: Code
    message: str


class Job(BaseModel):
    id: str
    state: JobState
    name: str = Field(description="The uploaded file's.")
    target: str
    sentences_done: int
    sentences: int = Field(description="0 until the file has been parsed.")
    characters: int = Field(description="What it counts towards the key's usage, once it is done.")
    warnings: list[Notice]
    error: JobError | None = Field(description="Why it has failed, or why it has to wait.")
    created: datetime
    expires: datetime | None = Field(description="When it is deleted; set once it has finished.")


class KeyUsage(BaseModel):
    key: str = Field(description="Its name, or `unnamed`.")
    month: str = Field(description="As 2026-12, in UTC.")
    characters: int
    requests: int
    monthly_characters: int | None = Field(description="Its quota, if it has one.")


class Detection(BaseModel):
    language: str
    confidence: float


class Detections(BaseModel):
    detections: list[Detection]


class ScoredToken(BaseModel):
    token: str
    log_probability: float


class Score(BaseModel):
    log_probability: float
    tokens: list[ScoredToken]
    warnings: list[Notice]


class Scores(BaseModel):
    scores: list[Score]


ModelState = Literal["loaded", "loading", "on_disk", "available"]


class ModelInfo(BaseModel):
    name: str
    family: str
    licence: str | None = Field(description="Where it is known.")
    state: ModelState = Field(description="`available` ones are downloaded at their first use.")
    device: str
    precision: str
    backend: str
    kernels: str
    notices: list[str] = Field(description="Why a faster way to run it is not in use.")


class Language(BaseModel):
    code: str
    name: str
    targets: list[str]
