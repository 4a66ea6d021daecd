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
# The headings in `--help` and the docs, each by the first field of `Settings` under it.
GROUP_STARTS = {
    "config": "General",
    "model": "Models",
    "host": "Network",
    "api_key": "Keys",
    "database": "Storage",
    "device": "Engine",
    "max_body_mb": "Limits",
    "deadline": "Timeouts",
}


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
        default=None,
        description="A TOML file that holds any of the other settings. Flags and variables "
        "override it.",
    )
    log_format: Literal["auto", "json", "text"] = Field(
        default="auto",
        description="The format of the log. `auto` means text on a terminal and JSON elsewhere.",
    )
    access_log: bool = Field(default=True, description="Logs a line for each API request.")

    model: Strings = Field(
        default=[],
        description="A model to serve: a name on the Hugging Face hub, a folder or a file. The "
        "model's own settings may follow, as in `models/v2;name=prod`.",
    )
    pair: Strings = Field(
        default=[],
        description="A language pair such as `en:zh`, for which a model is picked from the "
        "catalogue.",
    )
    languages: Strings = Field(
        default=[],
        description="Offers every direction among these languages, given as `en,de,ja` or `all`. "
        "Each model is loaded at its first use. If no model is named at all, all of Firefox's "
        "models are offered, or t5-small if their list is out of reach.",
    )
    firefox_url: str = Field(
        default=FIREFOX_URL,
        description="The address or path of Firefox's list of models, `models.json`. Set it to "
        "use a mirror.",
    )
    revision: str | None = Field(
        default=None,
        description="The commit, tag or branch to take from the Hugging Face hub. Firefox's "
        "models have no revisions.",
    )
    offline: bool = Field(
        default=False,
        description="Uses only the models on disk, and never downloads. `HF_HUB_OFFLINE=1` does "
        "the same.",
    )
    max_models_mb: int | None = Field(
        default=None,
        ge=1,
        description="The memory budget for loaded models, on the host and on the GPU separately. "
        "Beyond it, the least recently used idle model is unloaded. The default is half of each "
        "memory, but there is no limit if only `--model` and `--pair` name the models.",
    )
    model_timeout: float = Field(
        default=60,
        gt=0,
        description="The seconds that a request waits for its model to download and load before "
        "it gets 503.",
    )
    beam_size: int | None = Field(
        default=None,
        ge=1,
        description="The beam size for requests that give none, such as those of LibreTranslate's "
        "and DeepL's clients. The default is the model's own.",
    )

    host: str = Field(default="127.0.0.1", description="The address to listen on.")
    port: int = Field(default=DEFAULT_PORT, ge=0, le=65535, description="The port to listen on.")
    tls_cert: Path | None = Field(
        default=None,
        description="Serves HTTPS with this certificate: a PEM file with the certificate followed "
        "by its chain. It needs `--tls-key`.",
    )
    tls_key: Path | None = Field(
        default=None,
        description="The certificate's private key, as a PEM file without a passphrase.",
    )
    workers: int | None = Field(
        default=None,
        ge=1,
        le=64,
        description="The number of HTTP processes in front of the one engine. The default is 1 on "
        "a CPU. On a GPU it is two fewer than the cores, and at most 8.",
    )
    root_path: str = Field(
        default="",
        pattern=r"^(/[^/\s]+)*$",
        description="The path prefix that a reverse proxy strips, such as `/mt`.",
    )
    public_url: str | None = Field(
        default=None,
        pattern=r"^https?://\S+$",
        description="The server's address as clients see it, for the download links of "
        "`/translate_file`. By default it is the scheme and host that a proxy reports, or else "
        "those of the request, followed by the root path.",
    )
    cors_origin: Strings = Field(
        default=[],
        description="An origin whose web pages may call the server, or `*` for any origin.",
    )
    allow_host: Strings = Field(
        default=[],
        description="A host name that a server without keys answers to, or `*` for any name.",
    )

    api_key: Strings = Field(
        default=[],
        repr=False,
        description="A key that clients must send. Prefer the variable or `--api-key-file`, "
        "because flags show in `ps`.",
    )
    api_key_file: Path | None = Field(
        default=None,
        description="A file with one key on each line, in which `#` starts a comment line. The "
        "server reads it again when it changes.",
    )
    keys: Path | None = Field(
        default=None,
        description="A TOML file of named keys with their rate limits and quotas. The server "
        "reads it again when it changes.",
    )
    metrics_key: str | None = Field(
        default=None,
        repr=False,
        description="The only key to which `/metrics` shows the names of keys. It opens nothing "
        "else. By default any API key shows them.",
    )
    rate_limit: str | None = Field(
        default=None,
        description="Limits the requests to translate, detect or score, and new jobs, for each "
        "key on each replica. Write it as `600/minute` or `10/second;5000/day`. Without keys, all "
        "clients share the limit.",
    )

    database: str | None = Field(
        default=None,
        repr=False,
        description="The URL of the SQLite or PostgreSQL database that holds what clients store, "
        "their jobs and their usage. The default is the SQLite file "
        "`~/.local/share/dragoman/dragoman.db`.",
    )
    job_expiry: float = Field(
        default=86400,
        gt=0,
        le=10**9,
        description="The seconds for which a finished job and its result are kept.",
    )
    max_jobs_mb: int = Field(
        default=1000,
        ge=1,
        description="The most that the files of jobs may take in the database. Beyond it, new "
        "jobs get 429.",
    )
    files_dir: Path | None = Field(
        default=None,
        description="The folder where the results of `/translate_file` wait to be downloaded. "
        "Replicas must share it. The default is a folder among the system's temporary files.",
    )
    files_expiry: float = Field(
        default=1800,
        gt=0,
        description="The seconds for which a result of `/translate_file` can be downloaded.",
    )
    max_files_mb: int = Field(
        default=1000,
        ge=1,
        description="The most that waiting results may take in `--files-dir`. Beyond it, "
        "`/translate_file` gets 429.",
    )

    device: str = Field(
        default="auto",
        description="Where models run: `auto`, `cpu`, `cuda` or `cuda:N`. If `auto` takes the "
        "CPU, the log says why.",
    )
    precision: Precision = Field(
        default="auto",
        description="The number format of the model. `auto` means `int8` on a CPU and `float16` "
        "on a GPU. T5 overflows in `float16`, so it gets `bfloat16`, or `float32` on cards older "
        "than Ampere.",
    )
    threads: int | None = Field(
        default=None,
        ge=1,
        le=1024,
        description="The number of threads that run the model. The default is the number of cores "
        "in the affinity mask, cut to the container's CPU quota.",
    )
    kernels: str = Field(
        default="auto",
        description="Picks kernels by name instead of taking the fastest. With int8 the names are "
        "`avx512vnni`, `avxvnni`, `avx512`, `avx2`, `dotprod` and `portable`. On a GPU, `pytorch` "
        "turns CUDA graphs and Triton off, and `triton` refuses to start without them.",
    )
    kv_precision: Literal["auto", "float32"] = Field(
        default="auto",
        description="With int8, `auto` stores attention's keys and values in int8 too, and "
        "`float32` keeps them unrounded.",
    )
    screen_output: bool = Field(
        default=True,
        description="With int8, estimates the logits in four bits and refines only the best of "
        "them.",
    )
    preview_rank: int | None = Field(
        default=None,
        ge=0,
        description="With int8, forces this rank on the output layer's low-rank preview, whatever "
        "its accuracy check finds. 0 turns the preview off, as `--no-screen-output` does. The "
        "default is the lowest rank that passes the check.",
    )
    max_batch_rows: int | None = Field(
        default=None,
        ge=1,
        le=65536,
        description="The most rows (sentences times beams) in one step of one model. On a CPU the "
        "default is 32 for each thread and at least 128, and twice that for a model up to 384 "
        "wide. On a GPU it is up to 2,048, in each of three steps that overlap.",
    )
    kv_cache_mb: int | None = Field(
        default=None,
        ge=1,
        description="The memory for the keys and values of one model's running sentences. On a "
        "GPU, models of one shape share it. The default holds 200 tokens for each row, and takes "
        "at most a quarter of a GPU's memory. It is never less than the largest sentence needs.",
    )
    memory_cache_mb: int = Field(
        default=64,
        ge=0,
        description="The size of the cache that keeps the encoder's output across requests. "
        "Models get equal parts of it, and all the models of `--languages` count as at most "
        "eight.",
    )

    max_body_mb: int = Field(
        default=10,
        ge=1,
        description="The largest request body. An uploaded office document or TMX file has "
        "`--max-document-mb` instead.",
    )
    max_document_mb: int = Field(
        default=50,
        ge=1,
        description="The largest upload of an office document, e-book or TMX file.",
    )
    max_texts: int = Field(default=10_000, ge=1, description="The most texts in one request.")
    max_sentences: int = Field(
        default=20_000, ge=1, description="The most sentences in one request."
    )
    max_markup_depth: int = Field(
        default=500,
        ge=1,
        le=800,
        description="How deep elements may nest in markup. Markdown blocks nest at most 100 deep.",
    )
    max_markup_tokens: int = Field(
        default=500_000,
        ge=1,
        description="The most tags, table cells, keys and similar pieces of markup in one request.",
    )
    max_parser_mb: int = Field(
        default=350,
        ge=100,
        description="The most memory for parsing, or for writing, the documents of one request.",
    )
    max_parser_seconds: float = Field(
        default=60,
        gt=0,
        le=86400,
        description="The most CPU time for parsing, or for writing, the documents of one request.",
    )
    max_beams: int = Field(
        default=16, ge=1, le=256, description="The largest `beam_size` that a request may ask for."
    )
    max_requests_in_flight: int = Field(
        default=512,
        ge=1,
        description="The most requests in progress at once. Further requests get 429.",
    )
    max_sentences_in_flight: int = Field(
        default=40_000,
        ge=1,
        description="The most sentences in progress at once. Further requests get 429.",
    )
    max_mb_in_flight: int = Field(
        default=100,
        ge=1,
        description="The most that the bodies of requests in progress may add up to. Further "
        "requests get 429.",
    )

    deadline: float | None = Field(
        default=None,
        gt=0,
        description="The seconds after which an unfinished request gets 504. Jobs have no "
        "deadline, and by default requests have none either.",
    )
    client_timeout: float = Field(
        default=30,
        gt=0,
        le=86400,
        description="The seconds for which a client may stop sending or reading, and that it may "
        "take to send its headers.",
    )
    engine_timeout: float = Field(
        default=120,
        gt=0,
        description="The seconds of silence after which the engine counts as hung and is "
        "restarted. While it loads a model, it gets at least 600.",
    )
    drain_delay: int = Field(
        default=0,
        ge=0,
        description="The seconds after SIGTERM in which new requests are still accepted.",
    )
    drain_timeout: int = Field(
        default=25,
        ge=0,
        description="The seconds that running requests have to finish after `--drain-delay`.",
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


def group_of(name: str) -> str:
    """Returns the heading that a setting stands under."""
    names = list(Settings.model_fields)
    return next(GROUP_STARTS[one] for one in names[names.index(name) :: -1] if one in GROUP_STARTS)
