"""Writes files safely, and reads a model folder's, naming the one that is missing or damaged."""

import errno
import fcntl
import json
import os
import secrets
import stat
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open

from dragoman.model.errors import MissingFileError, ModelError
from dragoman.model.spec import Floats, Weights

# In order of preference; a repository often holds the same weights in several formats.
WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
PARTIAL_DIGITS = 16  # In the name of a file that is being written.


@contextmanager
def reading(path: Path, part: str = "") -> Iterator[None]:
    """Turns a failure to read the file, or this part of it, into a `ModelError` that names it."""
    if not path.exists():
        raise MissingFileError(f"{path} is missing; copy or download the whole model folder.")
    try:
        yield
    except (MemoryError, ModuleNotFoundError):
        raise
    except Exception as error:  # The tokenizer and tensor libraries raise no narrower kind.
        cause = str(error).partition("\n")[0]
        raise ModelError(
            f"{path / part} cannot be read ({cause}); copy or download it again."
        ) from error


@contextmanager
def locked(folder: Path, wait: bool = False) -> Iterator[None]:
    """Keeps other runs from writing to the folder. The lock leaves no file, even after a crash."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            message = f"Another run is writing to {folder}; let it end, or choose another --output."
            raise ModelError(message) from None
        except OSError:
            pass  # Some network file systems have no locks on folders.
        yield
    finally:
        os.close(descriptor)


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Makes the folder and locks it. If it is new and nothing is written, it goes again."""
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        for left_by_a_crash in folder.glob(f".{'[0-9a-f]' * PARTIAL_DIGITS}.partial"):
            left_by_a_crash.unlink()
        if (staging := folder / ".partial").is_symlink():  # Where a download can be resumed from.
            raise ModelError(f"{staging} is a link, and nothing is written through one; remove it.")
        try:
            yield
        finally:
            if is_new and not any(folder.iterdir()):
                folder.rmdir()


@contextmanager
def replacing(path: Path, new_mode: int = 0o666) -> Iterator[Path]:
    """Gives an empty file to write to, which then takes the place of `path`.

    All that is written for users goes through here. A reader, also after a crash, sees the old
    file or the new one. The new one has the old one's mode and, where we may give it, its owner;
    if there was none, it has `new_mode` less the umask.
    """
    old = status_of_regular_file(path)
    # Nobody can foresee the name, and O_EXCL follows no link.
    unfinished = path.with_name(f".{secrets.token_hex(PARTIAL_DIGITS // 2)}.partial")
    try:
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        os.close(os.open(unfinished, flags, 0o600 if old else new_mode | stat.S_IWUSR))
        try:
            like = old or unfinished.stat()  # A library may put a file of its own under the name.
            yield unfinished
            _finish(unfinished, like)
            unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)
    except OSError as error:
        if error.errno and str(error.filename or unfinished) == str(unfinished):
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from None
        raise


def write_file(path: Path, content: bytes) -> None:
    with replacing(path) as unfinished:
        unfinished.write_bytes(content)


def status_of_regular_file(path: Path) -> os.stat_result | None:
    """Returns the file's status, or None if there is no file.

    Anything but a regular file is refused: a link that came with a checkout could lead to any of
    the user's files.
    """
    try:
        status = path.lstat()
    except FileNotFoundError:
        return None
    if stat.S_ISLNK(status.st_mode):
        cause = f"It is a link to {path.readlink()}, and was left alone; remove it or name its file"
        raise OSError(errno.ELOOP, cause, str(path))
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "It is no regular file, and was left alone", str(path))
    return status


def _finish(path: Path, like: os.stat_result) -> None:
    """Gives the file an owner and a mode, and waits until it is on the disk."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
    try:
        # Only root may give a file away, and some file systems have neither owners nor modes.
        for owner, group in ((-1, like.st_gid), (like.st_uid, -1)):
            with suppress(OSError):
                os.fchown(descriptor, owner, group)
        with suppress(OSError):
            os.fchmod(descriptor, stat.S_IMODE(like.st_mode))
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def read_json(path: Path, required: bool = True) -> dict[str, Any]:
    """Reads a JSON object. A missing file that is not `required` counts as an empty one."""
    if not required and not path.exists():
        return {}
    with reading(path):
        return dict(json.loads(path.read_bytes()))


def tensor_files(weights: Path) -> list[Path]:
    """Returns the file itself, or the shards that it is the index of."""
    if weights.suffix != ".json":
        return [weights]
    with reading(weights):
        names = sorted(set(json.loads(weights.read_bytes())["weight_map"].values()))
        if any(Path(name).name != name for name in names):
            raise ValueError("it names files outside its folder")
    return [weights.parent / name for name in names]


def open_tensors(folder: Path) -> Weights:
    """Opens a folder's tensors, under the checkpoint's own names."""
    paths = [folder / name for name in WEIGHT_FILES]
    path = next((path for path in paths if path.exists()), paths[0])
    return {name: read for file in tensor_files(path) for name, read in open_file(file).items()}


def open_file(path: Path) -> Weights:
    """Opens the tensors of one safetensors or PyTorch file. Each is read as float32."""
    if path.suffix != ".safetensors":
        return _open_pickled(path)
    with reading(path), safe_open(path, "np") as file:
        return {name: partial(_read_safetensor, path, name) for name in file.keys()}  # noqa: SIM118


def _read_safetensor(path: Path, name: str) -> Floats:
    # The file is mapped anew for each tensor, so that pages already read leave our memory.
    with reading(path):
        with safe_open(path, "np") as file:
            if file.get_slice(name).get_dtype() != "BF16":
                return np.asarray(file.get_tensor(name), np.float32)
        return _read_bfloat16(path, name)


def _read_bfloat16(path: Path, name: str) -> Floats:
    """Reads a bfloat16 tensor as the upper halves of float32 values.

    NumPy has no such type, so the library would need torch.
    """
    with path.open("rb") as file:
        entry = json.loads(file.read(int.from_bytes(file.read(8), "little")))[name]
        start, end = entry["data_offsets"]
        halves = np.fromfile(file, "<u2", (end - start) // 2, offset=start)
    values: Floats = np.left_shift(halves, 16, dtype=np.uint32).view(np.float32)
    return values.reshape(entry["shape"])


def _open_pickled(path: Path) -> Weights:
    import torch  # Slow and large, and the int8 back end needs it for nothing else.

    with reading(path):
        tensors = dict(torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path)))

    def read(name: str) -> Floats:
        # A view of the mapped file would change if that were overwritten.
        return np.asarray(tensors[name].detach().to(torch.float32, copy=True).numpy())

    return {name: partial(read, name) for name in tensors}
