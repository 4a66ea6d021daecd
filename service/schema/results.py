"""What a caller gets back."""

from datetime import datetime
from http import HTTPStatus
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from dragoman.service.errors import STATUSES, Code, TranslationError

# The warnings which mean that a sentence's translation is not whole.
UNFINISHED = frozenset({"length", "repetition", "empty_translation"})


def _optional(description: str) -> Any:
    return Field(default=None, description=description, exclude_if=lambda value: value is None)


class Problem(BaseModel):
    """An error, as an RFC 9457 problem document."""

    type: str = Field(
        default="about:blank", description="The problem's type, which is always `about:blank`."
    )
    title: str = Field(description="The name of the HTTP status.")
    status: int = Field(description="The HTTP status.")
    detail: str = Field(description="The cause, in words that may change between releases.")
    code: Code = Field(description="A stable name for the kind of error.")

    @classmethod
    def of(cls, error: TranslationError) -> Self:
        status = HTTPStatus(STATUSES[error.code])
        return cls(title=status.phrase, status=status.value, detail=str(error), code=error.code)


class Notice(BaseModel):
    """A warning: something in a translation that the user should check."""

    code: str = Field(description="A stable name for the kind of warning.")
    message: str = Field(description="What was found, in words.")
    where: str | None = _optional(
        "The line, key, cue, paragraph, slide or cell of the source, if the warning concerns one "
        "place."
    )

    def as_line(self) -> str:
        return f"{self.where}: {self.message}" if self.where else self.message


class Alignment(BaseModel):
    """The cross-attention between one model input and its translation."""

    source_tokens: list[str] = Field(description="The tokens or words of the source.")
    target_tokens: list[str] = Field(description="The tokens or words of the translation.")
    weights: list[list[float]] = Field(
        description="A row for each target token, with a weight for each source token. Each row "
        "sums to 1."
    )
    warnings: list[Notice] | None = _optional("The warnings of this sentence, if it has any.")


class Alternative(BaseModel):
    """Another translation of the same text."""

    text: str = Field(description="The translated text.")
    score: float = Field(
        description="Beam search's length-normalised log-probability, averaged over the text's "
        "sentences."
    )
    alignment: list[Alignment] | None = _optional(
        "This alternative's alignment, if the request's `alignment` is `words`."
    )


class Translation(BaseModel):
    """The result for one text."""

    text: str = Field(description="The translated text.")
    source: str = Field(description="The source language, as given or as detected.")
    models: list[str] = Field(
        description="The models that translated the text: one, or two for a pivot through English."
    )
    model_versions: list[str] = Field(default=[], description="The version of each of `models`.")
    finish_reason: Literal["stop", "length", "error"] = Field(
        description="`length` means that a sentence reached `max_new_tokens`, and `error` that "
        "the text has an `error`. Otherwise it is `stop`."
    )
    warnings: list[Notice] = Field(description="What the user should check in this translation.")
    score: float | None = Field(
        default=None,
        description="The mean log-probability of a token in the worst sentence. Below -0.6 the "
        "translation is doubtful. It is null if the text needed no model.",
    )
    exact_match: bool | None = _optional(
        "Whether the whole translation was taken unchanged from approved translations. It is "
        "present if the request had any."
    )
    alignment: list[Alignment] | None = _optional(
        "An alignment for each model input, if the request asked for `alignment`."
    )
    alternatives: list[Alternative] | None = _optional(
        "Other translations, best first, if the request asked for `alternatives`."
    )
    source_confidence: float | None = _optional(
        "The detector's confidence from 0 to 1, if `source` was detected."
    )
    error: Problem | None = _optional(
        "Why this text has no translation, if it failed in a request with `partial`."
    )


class Usage(BaseModel):
    """The tokens of a request, with prefixes, end tokens and every attempt at a sentence."""

    input_tokens: int = Field(default=0, description="The tokens that the models read.")
    cached_input_tokens: int = Field(
        default=0,
        description="The input tokens that skipped the encoder, because the same key had sent the "
        "same sentence before.",
    )
    output_tokens: int = Field(default=0, description="The tokens that the models wrote.")


class Timing(BaseModel):
    """Where a request's time went, in milliseconds."""

    queue_ms: float = Field(description="The wait until the first sentence joined the batch.")
    encode_ms: float = Field(description="This request's share of the encoder's time.")
    first_token_ms: float = Field(description="The time until the first decoding step had ended.")
    total_ms: float = Field(description="The time for the whole request.")


class Reply(BaseModel):
    """The answer to a request to translate. A stream sends it as its `done` event."""

    translations: list[Translation] = Field(
        description="A translation for each text, in the order of the request."
    )
    usage: Usage = Field(description="The tokens that the request took.")
    timing: Timing = Field(description="The time that the request took.")


class Delta(BaseModel):
    """More text for one translation of a stream. It is never taken back."""

    index: int = Field(description="The position of the text in the request, from 0.")
    text: str = Field(description="The text to append to that translation.")


class Token(BaseModel):
    """A token that the model has settled on, in a stream with `tokens`."""

    index: int = Field(description="The position of the text in the request, from 0.")
    id: int = Field(description="The token's id in the model's vocabulary.")
    token: str = Field(description="The token as the vocabulary spells it.")
    log_probability: float = Field(
        description="The token's log-probability. Under beam search it is the value after "
        "penalties."
    )


class Progress(BaseModel):
    """How far the translation of a file has come."""

    sentences_done: int = Field(description="The number of sentences translated so far.")
    sentences: int = Field(description="The number of sentences to translate.")


class Counts(BaseModel):
    """What an update did with a message file's messages."""

    new: int = Field(
        default=0, description="Messages that had no translation, and were translated."
    )
    changed: int = Field(
        default=0, description="Messages that Dragoman had translated before, and translated again."
    )
    kept: int = Field(default=0, description="Messages whose translation was up to date.")
    stale: int = Field(
        default=0,
        description="Messages whose translation a person wrote, and which was kept although the "
        "source differs.",
    )


class ReviewItem(BaseModel):
    """A message or passage for a person to review."""

    where: str = Field(description="Its key or place in the file.")
    source: str = Field(description="Its source text.")
    translation: str = Field(description="Its translation.")
    state: Literal["translated", "kept", "stale", "new", "changed"] = Field(
        description="What the update did with it. `new` and `changed` are still to be translated, "
        "and come only from `--check`."
    )
    score: float | None = Field(
        default=None,
        description="The mean log-probability of a token in the worst sentence, or null if it was "
        "not scored.",
    )
    warnings: list[str] = Field(default=[], description="The codes of its warnings.")


class FileReport(BaseModel):
    """What happened in the translation of a file."""

    warnings: list[Notice] = Field(
        description="What the user should check. With a `record`, this includes the warnings that "
        "it holds for the messages that stay."
    )
    models: list[str] = Field(default=[], description="The models that translated the file.")
    model_versions: list[str] = Field(default=[], description="The version of each of `models`.")
    record: str | None = Field(
        description="The new record of a message file. Send it with the file's next update."
    )
    counts: Counts = Field(description="How many messages were new, changed, kept and stale.")
    review: list[ReviewItem] = Field(
        description="The stale translations. If the request had `review`, Dragoman's own are "
        "listed too."
    )


class FileReply(FileReport):
    """A translated file with its report. A file's stream sends it as its `done` event."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    content: bytes = Field(description="The translated file, in URL-safe base64.")


JobState = Literal["queued", "running", "done", "failed"]


class JobError(BaseModel):
    """Why a job has failed or has to wait."""

    code: Code = Field(description="A stable name for the kind of error.")
    message: str = Field(description="The cause, in words.")


class Job(BaseModel):
    """A file that is translated in the background."""

    id: str = Field(description="The job's id, for the routes under `/v1/jobs`.")
    state: JobState = Field(
        description="The job's state. Its result can be fetched once it is `done`."
    )
    name: str = Field(description="The name of the uploaded file.")
    target: str = Field(description="The target language.")
    sentences_done: int = Field(description="The number of sentences translated so far.")
    sentences: int = Field(
        description="The number of sentences to translate. It is 0 until the file has been parsed."
    )
    characters: int = Field(
        description="The characters that the job counts towards the key's usage, once it is done."
    )
    warnings: list[Notice] = Field(description="What the user should check in the result.")
    error: JobError | None = Field(description="Why the job has failed, or why it has to wait.")
    created: datetime = Field(description="When the job was accepted.")
    expires: datetime | None = Field(
        description="When the job will be deleted. It is null until the job has finished."
    )


class KeyUsage(BaseModel):
    """What the caller's key has used this month."""

    key: str = Field(description="The key's name, or `unnamed`.")
    month: str = Field(description="The month in UTC, such as `2026-12`.")
    characters: int = Field(description="The characters that count towards the quota.")
    requests: int = Field(description="The number of answered requests.")
    monthly_characters: int | None = Field(description="The key's quota, or null if it has none.")


class Detection(BaseModel):
    """The detected language of one text."""

    language: str = Field(description="The language's tag, or `und` for a text without words.")
    confidence: float = Field(description="The detector's confidence, from 0 to 1.")


class Detections(BaseModel):
    """The answer to a request to detect languages."""

    detections: list[Detection] = Field(
        description="A detection for each text, in the order of the request."
    )


class ScoredToken(BaseModel):
    """One token of a scored translation."""

    token: str = Field(description="The token as the vocabulary spells it.")
    log_probability: float = Field(description="The token's log-probability.")


class Score(BaseModel):
    """How likely the model finds one translation."""

    log_probability: float = Field(description="The log-probability of the whole translation.")
    tokens: list[ScoredToken] = Field(
        description="Each token with its own log-probability, including the end token."
    )
    warnings: list[Notice] = Field(
        description="Has a warning if the model cannot spell part of either text."
    )


class Scores(BaseModel):
    """The answer to a request to score translations."""

    scores: list[Score] = Field(
        description="A score for each translation, in the order of the request."
    )


ModelState = Literal["loaded", "loading", "on_disk", "available"]


class Download(BaseModel):
    """How far the download of a model's weights has come. Each of several files counts from 0."""

    bytes_done: int = Field(description="How many bytes of the file have arrived.")
    bytes: int | None = Field(description="The file's size. It is null if its source gives none.")


class ModelInfo(BaseModel):
    """A model that the server offers."""

    name: str = Field(description="The name by which a request's `model` selects it.")
    version: str | None = Field(
        default=None,
        description="A short digest of the model's files and settings. It is null until the first "
        "load.",
    )
    family: str = Field(description="The model's family, which decides how its files are read.")
    licence: str | None = Field(description="The model's licence, where it is known.")
    state: ModelState = Field(
        description="Whether the model is loaded. A model that is `available` is downloaded at "
        "its first use."
    )
    download: Download | None = _optional(
        "The progress of the model's download. It is present only while there is one."
    )
    device: str = Field(description="The device that the model runs on.")
    precision: str = Field(description="The number format that the model runs in.")
    backend: str = Field(
        description="`native` for the C++ back end, or `pytorch`. It is `auto` until the first "
        "load."
    )
    kernels: str = Field(
        description="The name of the kernels in use, as for `--kernels`. It is `auto` until the "
        "first load."
    )
    notices: list[str] = Field(
        description="Why a better model or a faster way to run this one is not in use."
    )


class Language(BaseModel):
    """A language that the server offers."""

    code: str = Field(description="The language's tag.")
    name: str = Field(description="The language's name in English.")
    targets: list[str] = Field(
        description="The tags of the languages that it can be translated into."
    )
