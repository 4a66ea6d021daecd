"""Turns a model's name into a folder on disk, by downloading it from the hub if need be."""

import logging
import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from dragoman.model import pace
from dragoman.model.errors import ModelError
from dragoman.model.families import ctranslate2, family_of
from dragoman.model.families.ctranslate2_text import VOCABULARIES
from dragoman.model.families.marian_native import MODEL_FILE
from dragoman.model.storage import WEIGHT_FILES, claimed, tensor_files

log = logging.getLogger(__name__)

FORBIDDEN = "--offline forbids a download, as does HF_HUB_OFFLINE"
WEIGHTS = (*WEIGHT_FILES, ctranslate2.WEIGHTS)
T = TypeVar("T")
# It is told how many bytes of a file of weights have come, and the file's size if that is known.
OnProgress: TypeAlias = Callable[[int, int | None], None]

# The library has one HTTP client, which a program that imports Dragoman may use as well.
_is_ours = ContextVar("is_ours", default=False)
_on_progress = ContextVar[OnProgress | None]("on_progress", default=None)


@dataclass(frozen=True)
class Hub:
    """Finds and downloads models of the Hugging Face hub, at one revision."""

    revision: str | None = None
    offline: bool = False
    on_progress: OnProgress | None = None

    def locate(self, model: str) -> Path:
        """Returns the folder or file of that name, or else downloads it from the hub, once."""
        if Path(model).exists():
            return Path(model)
        if MODEL_FILE.fullmatch(model) or model.endswith(ctranslate2.PACKAGE_SUFFIX):
            raise ModelError(f"There is no file {model}.")
        return self.find_cached(model) or self.download(model)

    def download(self, model: str, staging: Path | None = None) -> Path:
        """Fetches only the files that serving needs, into `staging` or else the hub's cache."""
        if self.offline:
            raise ModelError(
                f"{model} is not on disk and {FORBIDDEN}; give the folder that "
                "`dragoman download --output` made."
            )
        log.info("Downloading %s from the hub.", model)
        try:
            return self._fetch(model, staging)
        except ModelError:
            raise
        except Exception as error:  # The hub passes on its HTTP library's errors as they are.
            raise ModelError(_explain(model, error)) from error

    def export(self, model: str, output: Path) -> None:
        """Downloads into a plain folder, which has its config.json only once it is whole."""
        with claimed(output):
            self._export(model, output)

    def _export(self, model: str, output: Path) -> None:
        staging = self.download(model, output / ".partial")
        config = output / "config.json"
        # CTranslate2's configs are much alike, so there the vocabularies tell models apart.
        if any(
            (output / name).exists() and not _are_equal(output / name, staging / name)
            for name in (config.name, *VOCABULARIES)
        ):
            shutil.rmtree(staging)
            raise ModelError(f"{output} already holds another model; choose an empty folder.")
        config.unlink(missing_ok=True)
        for file in sorted(staging.iterdir(), key=lambda file: file.name == config.name):
            if file.is_file():
                file.replace(output / file.name)
        shutil.rmtree(staging)

    def _fetch(self, model: str, staging: Path | None) -> Path:
        from huggingface_hub import hf_hub_download, list_repo_files

        def fetch(name: str, on_progress: OnProgress | None = None) -> Path:
            download = partial(hf_hub_download, revision=self.revision, local_dir=staging)
            return Path(_paced(lambda: download(model, name), model, on_progress))

        offered = _paced(lambda: list_repo_files(model, revision=self.revision), model)
        weights = next((name for name in WEIGHTS if name in offered), None)
        if weights is None or "config.json" not in offered:
            raise ModelError(f"{model} needs config.json and weights such as {WEIGHT_FILES[0]}.")
        # An unsupported model is refused before its weights are fetched. Those come last, and each
        # file appears atomically, so a folder that has all its weights is complete.
        folder = fetch("config.json").parent
        is_converted = weights == ctranslate2.WEIGHTS
        for name in ctranslate2.FILES if is_converted else family_of(folder).files:
            if name in offered:
                fetch(name)
        path = fetch(weights, self.on_progress)
        for file in tensor_files(path):
            if file != path:
                fetch(file.name, self.on_progress)
        return path.parent

    def find_cached(self, model: str) -> Path | None:
        """Returns the model's folder in the hub's cache, if all its weights are there."""
        from huggingface_hub import errors, try_to_load_from_cache

        try:
            found = [
                try_to_load_from_cache(model, name, revision=self.revision) for name in WEIGHTS
            ]
        except errors.HFValidationError:
            raise ModelError(
                f"There is no folder or file {model}, nor is it a name on the hub."
            ) from None
        for path in (Path(path) for path in found if isinstance(path, str)):
            if all(file.exists() for file in tensor_files(path)):
                return path.parent
        return None


def _are_equal(file: Path, other: Path) -> bool:
    return other.exists() and file.read_bytes() == other.read_bytes()


def _explain(model: str, error: Exception) -> str:
    """Turns a failed download's error into one line with a remedy."""
    response: Any = getattr(error, "response", None)
    if response is not None and response.status_code in (401, 403, 404):
        return (
            f"{model} is neither a folder nor a model that the hub offers you (HTTP "
            f"{response.status_code}); check name and revision, or set HF_TOKEN for a private one."
        )
    cause = str(error).partition("\n")[0] or type(error).__name__
    return f"{model} could not be downloaded ({cause}); try again, or give a model folder."


def _paced(call: Callable[[], T], what: str, on_progress: OnProgress | None = None) -> T:
    """Makes a call of the hub's library, and repeats it once if its response is too slow.

    By itself the library limits only silence, and not always.
    """
    from huggingface_hub import constants, get_session

    constants.HF_HUB_DISABLE_XET = True  # Its native downloads can be neither watched nor ended.

    def attempt() -> T:
        hooks = get_session().event_hooks
        if _watch_body not in hooks["response"]:
            hooks["request"].append(_limit_silence)
            hooks["response"].append(_watch_body)
        return call()

    token, progress_token = _is_ours.set(True), _on_progress.set(on_progress)
    try:
        return pace.retry_if_slow(attempt, what)
    finally:
        _is_ours.reset(token)
        _on_progress.reset(progress_token)


def _limit_silence(request: Any) -> None:
    """Gives our requests a timeout in each phase for which the library sets none."""
    if _is_ours.get():
        limits = request.extensions.get("timeout", {})
        request.extensions["timeout"] = {
            phase: seconds or pace.WINDOW_SECONDS for phase, seconds in limits.items()
        }


def _watch_body(response: Any) -> None:
    """Holds our responses to the least rate, and reports their progress.

    It counts below the library's own chunks, which are of ten megabytes.
    """
    if not _is_ours.get():
        return
    read_raw, watcher = response.iter_raw, pace.Pace()
    on_progress = _on_progress.get() if response.is_success else None  # Not a redirect's body.

    def iter_raw(*args: Any, **kwargs: Any) -> Iterator[bytes]:
        received, size = _extent(response.headers)
        for chunk in read_raw(*args, **kwargs):
            watcher.count(len(chunk))
            if on_progress:
                on_progress(received := received + len(chunk), size)
            yield chunk

    response.iter_raw = iter_raw


def _extent(headers: Mapping[str, str]) -> tuple[int, int | None]:
    """Returns where in its file a response starts, as it may resume one, and the file's size."""
    if resumed := re.fullmatch(r"bytes (\d+)-\d+/(\d+)", headers.get("Content-Range", "")):
        return int(resumed[1]), int(resumed[2])
    length = headers.get("Content-Length", "")
    return 0, int(length) if length.isdecimal() else None
