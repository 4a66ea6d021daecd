"""Requests and results: the same classes for HTTP, the command line and Python."""

from typing import Annotated, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from dragoman.service.errors import TranslationError, explain

Format = Literal["text", "html", "xml", "markdown", "raw"]
Split = Literal["sentences", "paragraphs", "lines"]
Term = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^\S([^\n\r]*\S)?$")]
MAX_GLOSSARY_TERMS = 10_000


class Options(BaseModel):
    """How to translate. Search settings that are left out are the checkpoint's own."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)

    target: str = Field(max_length=64, description="A language tag, such as `de`.")
    source: str | None = Field(
        default=None, max_length=64, description="By default the model's only source language."
    )
    model: str | None = Field(default=None, description="One of the names in `/v1/models`.")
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
    alignment: bool = Field(default=False, description="Adds each sentence's cross-attention.")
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

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.format == "raw" and self.glossary:
            raise ValueError("the format raw takes no glossary")
        if self.format != "text" and self.split != "sentences":
            raise ValueError("split applies only to the format text")
        return self


class TranslateRequest(Options):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"text": ["Are you OK?"], "target": "de"}]}
    )

    text: str | Annotated[list[str], Field(fail_fast=True)]

    @property
    def texts(self) -> list[str]:
        return [self.text] if isinstance(self.text, str) else self.text


def refusal(error: ValidationError) -> TranslationError:
    if any(finding["loc"] == ("format",) for finding in error.errors(include_input=False)):
        offered = ", ".join(get_args(Format))
        return TranslationError("unsupported_format", f"format must be one of: {offered}.")
    return TranslationError("invalid_request", explain(error))


class Notice(BaseModel):
    """Something in a translation that the user should check."""

    code: str
    message: str


class Alignment(BaseModel):
    source_tokens: list[str]
    target_tokens: list[str]
    weights: list[list[float]] = Field(description="A row for each target token; each sums to 1.")


class Translation(BaseModel):
    text: str
    source: str
    models: list[str]
    finish_reason: Literal["stop", "length"]
    warnings: list[Notice]
    alignment: list[Alignment] | None = Field(default=None, exclude_if=lambda value: value is None)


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


class ModelInfo(BaseModel):
    name: str
    family: str
    device: str
    precision: str
    backend: str
    kernels: str
    notices: list[str] = Field(description="Why a faster way to run it is not in use.")


class Language(BaseModel):
    code: str
    name: str
    targets: list[str]
