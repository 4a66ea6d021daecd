"""What a caller gets back."""

from datetime import datetime
from http import HTTPStatus
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from dragoman.service.errors import STATUSES, Code, TranslationError

# The warnings which mean that a sentence's translation is not whole.
UNFINISHED = frozenset({"length", "repetition", "empty_translation"})


def _optional(description: str | None = None) -> Any:
    return Field(default=None, description=description, exclude_if=lambda value: value is None)


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    code: Code

    @classmethod
    def of(cls, error: TranslationError) -> Self:
        status = HTTPStatus(STATUSES[error.code])
        return cls(title=status.phrase, status=status.value, detail=str(error), code=error.code)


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
    warnings: list[Notice] | None = _optional("Those of its sentence, if it has any.")


class Alternative(BaseModel):
    text: str
    score: float = Field(description="Beam search's score: the mean over the text's sentences.")
    alignment: list[Alignment] | None = _optional("If `alignment` is `words`.")


class Translation(BaseModel):
    text: str
    source: str
    models: list[str]
    model_versions: list[str] = Field(default=[], description="The version of each of `models`.")
    finish_reason: Literal["stop", "length", "error"]
    warnings: list[Notice]
    score: float | None = Field(
        default=None,
        description="A token's mean log-probability, in the worst sentence; null if none needed "
        "a model.",
    )
    exact_match: bool | None = _optional("With `examples`: all of it is theirs, as they stand.")
    alignment: list[Alignment] | None = _optional()
    alternatives: list[Alternative] | None = _optional()
    source_confidence: float | None = _optional("If `source` was detected.")
    error: Problem | None = _optional("With `partial`: why this text has no translation.")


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
    models: list[str] = []
    model_versions: list[str] = Field(default=[], description="The version of each of `models`.")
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
    version: str | None = Field(
        default=None, description="A short digest of its files and settings, from its first load."
    )
    family: str
    licence: str | None = Field(description="Where it is known.")
    state: ModelState = Field(description="`available` ones are downloaded at their first use.")
    device: str
    precision: str
    backend: str
    kernels: str
    notices: list[str] = Field(description="Why a better model or a faster way is not in use.")


class Language(BaseModel):
    code: str
    name: str
    targets: list[str]
