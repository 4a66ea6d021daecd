"""Every setting, once: each field is a flag of `serve`, a variable and a key in `--config`."""

import re
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from dragoman.model.backends.options import MEGABYTE, BackendOptions, Precision
from dragoman.model.hub import Hub

DEFAULT_PORT = 8000
FIREFOX_URL = (
    "https://storage.googleapis.com/moz-fx-translations-data--303e-prod-translations-data"
    "/db/models.json"
)


def _split_commas(value: object) -> object:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return value


def is_service_link(port: object) -> bool:
    """Whether it is the tcp://... that Kubernetes sets in pods beside a Service of our name."""
    return isinstance(port, str) and port.startswith("tcp://")


Strings = Annotated[list[str], NoDecode, BeforeValidator(_split_commas)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="DRAGOMAN_", env_ignore_empty=True, frozen=True)

    config: Path | None = Field(
        default=None, description="A TOML file of these settings. Flags and variables win."
    )
    model: Strings = Field(
        default=[],
        description="A name on the Hugging Face hub, a folder or a file.",
    )
    pair: Strings = Field(
        default=[],
        description="A pair such as en:zh, for which a model is picked from the catalogue.",
    )
    languages: Strings = Field(
        default=[],
        description="As en,de,ja or all: every direction, each loaded at its first use. "
        "With no model named, all of Firefox's are served.",
    )
    firefox_url: str = Field(
        default=FIREFOX_URL, description="Mozilla's models.json, or a copy: an address or a file."
    )
    max_models_mb: int | None = Field(
        default=None, ge=1, description="Beyond this, the least recently used model is unloaded."
    )
    model_timeout: float = Field(
        default=60, gt=0, description="Seconds that a request waits for a model before a 503."
    )
    beam_size: int | None = Field(
        default=None, ge=1, description="For requests that give none; by default the model's own."
    )
    revision: str | None = Field(default=None, description="A commit, tag or branch on the hub.")
    offline: bool = Field(default=False, description="Never download; use what is on disk.")
    host: str = Field(default="127.0.0.1", description="The address to listen on.")
    port: int = Field(default=DEFAULT_PORT, ge=0, le=65535, description="The port to listen on.")
    tls_cert: Path | None = Field(
        default=None, description="Serve HTTPS with this PEM certificate and its chain."
    )
    tls_key: Path | None = Field(default=None, description="Its private key, as PEM.")
    workers: int | None = Field(
        default=None, ge=1, le=64, description="HTTP processes; by default 1, or more on a GPU."
    )
    root_path: str = Field(
        default="", pattern=r"^(/[^/\s]+)*$", description="The prefix that a proxy strips, as /mt."
    )
    public_url: str | None = Field(
        default=None, pattern=r"^https?://\S+$", description="The server's address, for downloads."
    )
    files_dir: Path | None = Field(
        default=None, description="Where translated files wait; replicas must share it."
    )
    files_expiry: float = Field(default=1800, gt=0, description="Seconds for which they wait.")
    max_files_mb: int = Field(
        default=1000, ge=1, description="Beyond this, /translate_file gets 429."
    )
    database: str | None = Field(
        default=None, repr=False, description="A URL of SQLite or PostgreSQL; by default a file."
    )
    job_expiry: float = Field(
        default=86400, gt=0, le=10**9, description="Seconds for which a finished job is kept."
    )
    max_jobs_mb: int = Field(default=1000, ge=1, description="Beyond this, new jobs get 429.")
    api_key: Strings = Field(default=[], repr=False, description="A key that clients must send.")
    api_key_file: Path | None = Field(default=None, description="A file of keys, one on each line.")
    keys: Path | None = Field(
        default=None, description="A TOML file of named keys, read again when it changes."
    )
    metrics_key: str | None = Field(
        default=None, repr=False, description="The only key to which /metrics shows keys' names."
    )
    rate_limit: str | None = Field(
        default=None, description="Translation requests for each key, as 600/minute."
    )
    cors_origin: Strings = Field(
        default=[], description="An origin whose pages may call the server, or *."
    )
    allow_host: Strings = Field(
        default=[], description="A name that a server without keys answers to, or *."
    )
    log_format: Literal["auto", "json", "text"] = Field(
        default="auto", description="auto is text on a terminal and JSON elsewhere."
    )
    access_log: bool = Field(default=True, description="Log a line for each API request.")

    device: str = Field(default="auto", description="auto, cpu, cuda or cuda:N.")
    precision: Precision = Field(
        default="auto", description="auto is int8 on a CPU and a 16-bit float on a GPU."
    )
    threads: int | None = Field(
        default=None, ge=1, le=1024, description="By default the cores that CPU limits allow."
    )
    kernels: str = Field(default="auto", description="Kernels by name instead of the fastest.")
    kv_precision: Literal["auto", "float32"] = Field(
        default="auto", description="With int8, auto stores keys and values in int8 too."
    )
    screen_output: bool = Field(
        default=True, description="With int8, estimate logits in four bits and refine the best."
    )
    preview_rank: int | None = Field(
        default=None, ge=0, description="Force this rank on the output layer's preview; 0 for none."
    )
    max_batch_rows: int | None = Field(
        default=None, ge=1, le=65536, description="Sentences times beams in one step."
    )
    kv_cache_mb: int | None = Field(
        default=None, ge=1, description="Room for the keys and values of running sentences."
    )
    memory_cache_mb: int = Field(
        default=64, ge=0, description="Room for encoded sources, kept across requests."
    )

    max_body_mb: int = Field(default=10, ge=1, description="The largest request body.")
    max_document_mb: int = Field(
        default=50, ge=1, description="The largest office document or e-book that is uploaded."
    )
    max_texts: int = Field(default=10_000, ge=1, description="Texts in one request.")
    max_sentences: int = Field(default=20_000, ge=1, description="Sentences in one request.")
    max_markup_depth: int = Field(default=500, ge=1, le=800, description="Nested elements.")
    max_markup_tokens: int = Field(
        default=500_000, ge=1, description="Tags, cells, keys and the like in one request."
    )
    max_parser_mb: int = Field(
        default=350, ge=100, description="Memory for parsing or writing one request's documents."
    )
    max_parser_seconds: float = Field(
        default=60, gt=0, le=86400, description="Processor time for either."
    )
    max_beams: int = Field(default=16, ge=1, le=256, description="The largest beam_size.")
    max_requests_in_flight: int = Field(
        default=512, ge=1, description="Beyond this many, requests get 429."
    )
    max_sentences_in_flight: int = Field(
        default=40_000, ge=1, description="Beyond this many, requests get 429."
    )
    max_mb_in_flight: int = Field(
        default=100, ge=1, description="Beyond this much in request bodies, requests get 429."
    )
    deadline: float | None = Field(
        default=None, gt=0, description="Seconds after which a request gets 504."
    )
    engine_timeout: float = Field(
        default=120, gt=0, description="Seconds of silence after which the engine has hung."
    )
    client_timeout: float = Field(
        default=30, gt=0, le=86400, description="Seconds that a client may stop sending or reading."
    )
    drain_delay: int = Field(
        default=0, ge=0, description="Seconds after SIGTERM in which requests are still accepted."
    )
    drain_timeout: int = Field(
        default=25, ge=0, description="Seconds that running requests then have to finish."
    )

    @field_validator("port", mode="before")
    @classmethod
    def _ignore_service_link(cls, value: object) -> object:
        return DEFAULT_PORT if is_service_link(value) else value

    @field_validator("cors_origin")
    @classmethod
    def _write_as_browsers_do(cls, origins: list[str]) -> list[str]:
        return [origin.lower().rstrip("/") for origin in origins]

    @field_validator("allow_host")
    @classmethod
    def _keep_host_names(cls, hosts: list[str]) -> list[str]:
        """Takes the name out of `Example.org:8000` or of a whole address."""
        names = []
        for host in hosts:
            name = urlsplit(host if "//" in host else f"//{host}").hostname or ""
            if not re.fullmatch(r"\*|[\w.:-]+", name, re.ASCII):
                raise ValueError(f"{host!r} is neither * nor a name such as mt.example.org")
            names.append(name.removesuffix("."))
        return names

    @model_validator(mode="after")
    def _check_beam_size(self) -> Self:
        if (self.beam_size or 0) > self.max_beams:
            raise ValueError(f"--beam-size is at most --max-beams, which is {self.max_beams}")
        return self

    @model_validator(mode="after")
    def _check_tls(self) -> Self:
        if bool(self.tls_cert) != bool(self.tls_key):
            raise ValueError("--tls-cert and --tls-key go together")
        return self

    @property
    def names_models(self) -> bool:
        """Whether the models are the user's choice, rather than the default."""
        return bool(self.model or self.pair or self.languages)

    def hub(self) -> Hub:
        """Returns the hub as these settings reach it. Its `offline` holds for every download."""
        from huggingface_hub.constants import HF_HUB_OFFLINE

        return Hub(revision=self.revision, offline=self.offline or HF_HUB_OFFLINE)

    def max_upload_bytes(self) -> int:
        """Returns the largest body that may hold a document, with room for its other fields."""
        return max(self.max_body_mb, self.max_document_mb + 1) * MEGABYTE

    def backend_options(self) -> BackendOptions:
        names = [field.name for field in fields(BackendOptions)]
        return BackendOptions(**{name: getattr(self, name) for name in names})
