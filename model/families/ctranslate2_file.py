"""Reads CTranslate2's `model.bin`: named variables, some of them quantised, and their aliases.

Every size in it is checked against the file's own before anything is read. A fault is a
`ValueError`, to which the caller adds the file's name.
"""

import math
import struct
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dragoman.model.spec import Floats

VERSIONS, REVISIONS = range(2, 7), range(2, 8)
# By the file's numbers for them. The last is bfloat16, which NumPy lacks.
TYPES = ("<f4", "i1", "<i2", "<i4", "<f2", "<u2")
TYPES_BY_SIZE = {4: "<f4", 2: "<i2", 1: "i1"}  # Before version 4.
# The names of encoder-decoder models, each with its heads where the file does not give them.
KINDS = {"TransformerSpec": 8, "TransformerBase": 8, "TransformerBig": 16}
MOST_VARIABLES = 20_000  # The largest translation models have some 2,000.


class StoredVariable(NamedTuple):
    """Where a variable's values are. Aliases of one variable are equal."""

    shape: tuple[int, ...]
    type: str
    offset: int

    @property
    def size(self) -> int:
        return math.prod(self.shape) * np.dtype(self.type).itemsize


class VariableIndex:
    """What a `model.bin` holds: the values of its settings, and the places of its weights."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        """Goes once through the file, from front to back."""
        self._file, self._size = file, size
        self.settings: dict[str, int | float] = {}
        self.tensors: dict[str, StoredVariable] = {}
        self._scales: dict[StoredVariable, StoredVariable] = {}

        if (version := self._number("I")) not in VERSIONS:
            raise ValueError(f"its version is {version}, and only 2 to 6 are known")
        self.kind = self._string()
        if (revision := self._number("I")) not in REVISIONS and self.kind in KINDS:
            raise ValueError(f"its revision is {revision}, and only 2 to 7 are known")
        for _ in range(self._count()):
            self._add_variable(version)
        for _ in range(self._count() if version >= 3 else 0):
            alias, name = self._string(), self._string()
            if name not in self.tensors:
                raise ValueError(f"{alias!r} stands for {name!r}, which it lacks")
            self.tensors[alias] = self.tensors[name]
        if file.read(1):
            raise ValueError("it goes on after its end")
        self._pair_scales()

    def read(self, file: IO[bytes], name: str) -> Floats:
        """Returns a tensor in float32, from any handle of the same file."""
        tensor = self.tensors[name]
        with np.errstate(all="ignore"):  # What is not finite is refused later, by its name.
            values = _values(file, tensor).astype(np.float32)
            if scale := self._scales.get(tensor):
                values /= _values(file, scale).astype(np.float32).reshape(-1, 1)
        return values

    def _add_variable(self, version: int) -> None:
        name = self._string()
        shape = tuple(self._number("I") for _ in range(self._number("B")))
        number, amount = self._number("B"), self._number("I")
        if not (kind := (dict(enumerate(TYPES)) if version >= 4 else TYPES_BY_SIZE).get(number)):
            raise ValueError(f"{name!r} has the unknown type {number}")
        variable = StoredVariable(shape, kind, self._file.tell())
        if not 0 < variable.size == (amount if version >= 4 else amount * number):
            raise ValueError(f"the size of {name!r} does not fit its shape")
        if variable.offset + variable.size > self._size:
            raise ValueError("it is cut short")
        if name in self.tensors or name in self.settings:
            raise ValueError(f"it has {name!r} twice")
        if shape or name.endswith("/weight_scale"):
            self.tensors[name] = variable
            self._file.seek(variable.offset + variable.size)
        else:
            self.settings[name] = _values(self._file, variable).item()

    def _pair_scales(self) -> None:
        """Takes the scales out of the tensors. An alias shares its variable's."""
        for name in [name for name in self.tensors if name.endswith("/weight_scale")]:
            scale, weight = self.tensors.pop(name), self.tensors.get(name.removesuffix("_scale"))
            if not weight or len(weight.shape) != 2 or scale.shape not in ((), weight.shape[:1]):
                raise ValueError(f"{name!r} fits no weight")
            self._scales[weight] = scale
        for name, tensor in self.tensors.items():
            if name.endswith("/weight") and ("i" in tensor.type) != (tensor in self._scales):
                raise ValueError(f"{name!r} must have a scale if, and only if, it is quantised")

    def _take(self, size: int) -> bytes:
        if len(content := self._file.read(size)) < size:
            raise ValueError("it is cut short")
        return content

    def _number(self, code: str) -> int:
        return int(struct.unpack(f"<{code}", self._take(struct.calcsize(f"<{code}")))[0])

    def _count(self) -> int:
        if (count := self._number("I")) > MOST_VARIABLES:
            raise ValueError(f"it claims {count} variables")
        return count

    def _string(self) -> str:
        name = self._take(self._number("H"))
        if len(name) > 200 or not name.endswith(b"\0") or not name.isascii():
            raise ValueError("a name in it is damaged")
        return name[:-1].decode()


def _values(file: IO[bytes], variable: StoredVariable) -> NDArray[Any]:
    file.seek(variable.offset)
    values = np.frombuffer(file.read(variable.size), variable.type)
    if variable.type == "<u2":  # The upper halves of float32 values.
        values = np.left_shift(values, 16, dtype=np.uint32).view(np.float32)
    return values.reshape(variable.shape)
