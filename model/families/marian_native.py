"""Reads Marian's own models: NumPy's .npz, and the .bin that Firefox ships.

A file holds its configuration and weights. SentencePiece vocabularies lie beside it.
"""

import gzip
import io
import math
import mmap
import re
import struct
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml
from numpy.typing import NDArray

from dragoman.model.checkpoint import Checkpoint, Frame, Task
from dragoman.model.errors import ModelError
from dragoman.model.spec import (
    STACKS,
    Activation,
    Floats,
    SearchOptions,
    Spec,
    TokenRules,
    Weights,
    paper_spec,
)
from dragoman.model.storage import reading
from dragoman.model.tokenizer import PieceTokenizer, Tokenizer
from dragoman.model.vocabulary import Subwords, read_sentencepiece

CONFIG = "special:model.yml"
MODEL_FILE = re.compile(r".*\.(npz|bin)(\.gz)?")
# What else lies in such folders: shortlists, quality estimators, optimisers' state, and the hub's.
OTHER_FILE = re.compile(r"lex\.|quality|pytorch_model|training_args|.*\.optimizer\.")
PAIR = re.compile(r"\.([a-z]{2})([a-z]{2})\.")  # As in model.ende.intgemm.alphas.bin.
# With byte fallback a model could write control characters, which Marian never lets it.
CONTROL_BYTES = [f"<0x{byte:02X}>" for byte in range(32)]
ZEROS = "zeros"  # Our name for the bias that the recurrent cell's input lacks.

# The implemented values of each key of the configuration. The first is Marian's default.
IMPLEMENTED: dict[str, tuple[object, ...]] = {
    "type": ("transformer",),
    "transformer-decoder-autoreg": ("self-attention", "rnn"),
    "transformer-ffn-activation": ("swish", "relu"),  # Its gelu is an approximation of its own.
    "transformer-ffn-depth": (2,),
    "transformer-decoder-ffn-depth": (0, 2),
    # A letter for each operation: dropout, add, norm.
    "transformer-preprocess": ("", "d"),
    "transformer-postprocess": ("dan", "an"),
    "transformer-postprocess-emb": ("d", ""),
    "transformer-postprocess-top": ("",),
    "transformer-attention-mask": ("default",),
    "transformer-tied-layers": ([],),
    "transformer-no-projection": (False,),
    "transformer-no-affine": (False,),
    "transformer-no-bias": (False,),
    "transformer-pool": (False,),
    "transformer-train-position-embeddings": (False,),
    "transformer-disable-position-embeddings": (False,),
    "factors-dim-emb": (0,),
    "lemma-dim-emb": (0,),
    "lemma-dependency": ("",),
    "right-left": (False,),
    "ulr": (False,),
}
IMPLEMENTED_IF_RECURRENT: dict[str, tuple[object, ...]] = {
    "dec-cell": ("ssru",),
    "transformer-rnn-projection": (False,),
    "layer-normalization": (False,),
}
ACTIVATIONS: dict[str, Activation] = {"swish": "silu", "relu": "relu"}
# Half of this is the longest sentence that is not cut, and Firefox cuts at 128 tokens.
RECURRENT_MAX_LENGTH = 256

Items = dict[str, Callable[[], NDArray[Any]]]

BINARY_VERSION = 1  # Of the .bin format. The types of its tensors follow.
FLOAT32, INT8 = 0x0404, 0x0101
QUANTIZED = (0x4101, 0x10001)  # As Mozilla's Marian numbers it, and as the original does.


def find_model_file(path: Path) -> Path | None:
    """Returns the model file at this path or in this folder, or None.

    Of a folder's two kinds the .npz is taken, whose weights are not rounded.
    """
    if path.is_file():
        if not MODEL_FILE.fullmatch(path.name) or OTHER_FILE.match(path.name):
            raise ModelError(f"{path} is not Marian's .npz or .bin; give the model's folder.")
        return path
    names = sorted(file.name for file in path.glob("*") if MODEL_FILE.fullmatch(file.name))
    models = [name for name in names if not OTHER_FILE.match(name)]
    best = _without_copies([name for name in models if ".npz" in name] or models)
    if len(best) > 1:
        raise ModelError(f"{path} has several models, {' and '.join(best[:2])}; give one file.")
    return path / best[0] if best else None


def find_vocabularies(model: Path) -> tuple[Path, Path]:
    """Returns the source's and the target's vocabulary, which may be one file."""
    folder = model.parent
    names = _without_copies(sorted(f.name for p in ("*.spm", "*.spm.gz") for f in folder.glob(p)))
    if pair := PAIR.search(model.name):  # One folder may hold several directions.
        names = [name for name in names if pair[0] in name] or names
    sources = [name for name in names if re.search("src|source", name)]
    targets = [name for name in names if re.search("trg|tgt|target", name)]
    if len(names) == 1 and not sources and not targets:
        return folder / names[0], folder / names[0]
    if len(sources) == len(targets) == 1:
        return folder / sources[0], folder / targets[0]
    raise ModelError(
        f"{model} needs one vocab.spm beside it, or srcvocab.spm and trgvocab.spm; there "
        f"is {' and '.join(names[:3]) or 'none'}."
    )


def _without_copies(names: list[str]) -> list[str]:
    """Drops each .gz whose content is there too, as `gunzip -k` leaves it."""
    return [name for name in names if not (name.endswith(".gz") and name[:-3] in names)]


class MarianNative(Checkpoint):
    """A model in one of Marian's own files."""

    family = "marian-native"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        if CONFIG not in (items := _read_items(path)):
            raise ModelError(f"{path} is not one of Marian's models: it has no {CONFIG}.")
        text = items[CONFIG]().tobytes().partition(b"\0")[0]
        with reading(path):
            self._config = dict(yaml.safe_load(text))
        self.spec = _spec_of(self._config, path)
        self._vocabularies = find_vocabularies(path)
        self._target_splitter = read_sentencepiece(self._vocabularies[1])
        self.rules = self._read_rules()

    def _read_rules(self) -> TokenRules:
        splitter = self._target_splitter
        self._check_size(self._vocabularies[1], len(splitter), self.spec.target_vocabulary)
        unknown, end = splitter.unk_id(), splitter.eos_id()
        banned = {unknown, *map(splitter.piece_to_id, CONTROL_BYTES)}
        # No start token is ever read. This one stands in, as penalties cannot matter to it.
        return TokenRules(start=unknown, end=end, banned=tuple(sorted(banned)))

    def _read_tokenizer(self) -> Tokenizer:
        source_file, target_file = self._vocabularies
        target = Subwords(self._target_splitter)
        source = target if source_file == target_file else Subwords(source_file)
        self._check_size(source_file, len(source.vocabulary), self.spec.source_vocabulary)
        return PieceTokenizer(source, target)

    def _check_size(self, vocabulary: Path, pieces: int, expected: int) -> None:
        if pieces != expected:
            raise ModelError(
                f"{vocabulary} has {pieces} pieces, but {self.path.name} was trained with "
                f"{expected}; give it its own SentencePiece vocabulary."
            )

    def read_tasks(self) -> list[Task]:
        pair = PAIR.search(self.path.name)
        # A distilled model gains nothing from beams, and Firefox uses none.
        search = SearchOptions(beam_size=1 if self.spec.recurrent_decoder else 4)
        return [
            Task(
                target=target, sources={source: Frame()}, search=search, opening=(self.rules.start,)
            )
            for source, target in [*([pair.groups()] if pair else []), ("", "")]
        ]

    def _open_tensors(self) -> Weights:
        items = _read_items(self.path)

        def read(name: str) -> Floats:
            values = np.asarray(items[name](), np.float32)
            if name.endswith(("Wemb", "_Wt")):
                return values
            return values.reshape(-1) if values.shape[:1] == (1,) else values.T

        stored: Weights = {name: partial(read, name) for name in items}
        return stored | {ZEROS: lambda: np.zeros(self.spec.width, np.float32)}

    def weight_sources(self, stored: Weights) -> dict[str, Sequence[str]]:
        config = self._config
        ties_all = config.get("tied-embeddings-all")
        found: dict[str, Sequence[str]] = {"source_embedding.weight": ["Wemb"]}
        if not (ties_all or config.get("tied-embeddings-src")):
            found["source_embedding.weight"] = ["encoder_Wemb"]
            found["target_embedding.weight"] = ["decoder_Wemb"]
        if not (ties_all or config.get("tied-embeddings")):
            name = "decoder_ff_logit_out_W"  # Newer files have it transposed.
            found["output.weight"] = [name if name in stored else f"{name}t"]
        found["output.bias"] = [] if config.get("output-omit-bias") else ["decoder_ff_logit_out_b"]
        for stack in STACKS:
            for index in range(self.spec.layers(stack)):
                own, theirs = f"{stack}.layers.{index}", f"{stack}_l{index + 1}"
                for name, parts in _layer_sources(stack, self.spec.is_recurrent(stack)).items():
                    found[f"{own}.{name}"] = [p if p == ZEROS else f"{theirs}_{p}" for p in parts]
        return found


def _layer_sources(stack: str, is_recurrent: bool) -> dict[str, list[str]]:
    """Maps the weights of one of our layers to the endings of Marian's names."""
    found: dict[str, list[str]] = {}

    def linear(name: str, block: str, letters: str) -> None:
        found[f"{name}.weight"] = [f"{block}_W{letter}" for letter in letters]
        found[f"{name}.bias"] = [f"{block}_b{letter}" for letter in letters]

    def norm(name: str, block: str) -> None:
        found[f"{name}.norm.weight"] = [f"{block}_ln_scale"]
        found[f"{name}.norm.bias"] = [f"{block}_ln_bias"]

    if is_recurrent:
        found["self_attention.input.weight"] = ["rnn_W", "rnn_Wf"]
        found["self_attention.input.bias"] = [ZEROS, "rnn_bf"]
        norm("self_attention", "rnn_ffn")
    else:
        linear("self_attention.input", "self", "qkv")
        linear("self_attention.output", "self", "o")
        norm("self_attention", "self_Wo")
    if stack == "decoder":
        linear("cross_attention.input", "context", "q")
        linear("memory", "context", "kv")
        linear("cross_attention.output", "context", "o")
        norm("cross_attention", "context_Wo")
    linear("feed_forward.input", "ffn", "1")
    linear("feed_forward.output", "ffn", "2")
    norm("feed_forward", "ffn_ffn")
    return found


def _spec_of(config: dict[str, Any], path: Path) -> Spec:
    """Turns a file's configuration into a spec, and refuses by name what is not implemented."""
    is_recurrent = config.get("transformer-decoder-autoreg") == "rnn"
    implemented = IMPLEMENTED | (IMPLEMENTED_IF_RECURRENT if is_recurrent else {})
    config = {key: values[0] for key, values in implemented.items()} | config
    for key, values in implemented.items():
        if config[key] not in values:
            raise ModelError(
                f"{path} has {key}: {config[key]!r}, which is not supported; only "
                f"{' or '.join(map(repr, values))} is."
            )

    def size(key: str, value: object) -> int:
        if not isinstance(value, int) or value < 1:
            raise ModelError(f"{path} has no usable {key} in its configuration.")
        return value

    keys = ("dim-emb", "transformer-heads", "enc-depth", "dec-depth", "transformer-dim-ffn")
    width, heads, encoder_layers, decoder_layers, hidden = (size(k, config.get(k)) for k in keys)
    if width % heads:
        raise ModelError(f"In {path}, dim-emb is no multiple of transformer-heads.")
    vocabularies = config.get("dim-vocabs")
    if not isinstance(vocabularies, list) or len(vocabularies) != 2:
        raise ModelError(f"{path} does not have one source and one target in dim-vocabs.")
    aligning_layer = config.get("transformer-guided-alignment-layer", "last")
    return paper_spec(
        source_vocabulary=size("dim-vocabs", vocabularies[0]),
        target_vocabulary=size("dim-vocabs", vocabularies[1]),
        max_length=RECURRENT_MAX_LENGTH if is_recurrent else 512,
        width=width,
        heads=heads,
        encoder_layers=encoder_layers,
        decoder_layers=decoder_layers,
        encoder_hidden=hidden,
        decoder_hidden=size(
            "transformer-decoder-dim-ffn", config.get("transformer-decoder-dim-ffn") or hidden
        ),
        activation=ACTIVATIONS[str(config["transformer-ffn-activation"])],
        pre_norm=False,
        norm_epsilon=1e-6,
        positions="marian",
        recurrent_decoder=is_recurrent,
        starts_from_zeros=True,
        # A file does not say whether that head was trained. In all of Firefox's it was.
        has_alignment_head=is_recurrent and aligning_layer == "last",
    )


class _Header(NamedTuple):
    name_bytes: int
    kind: int
    rank: int
    data_bytes: int  # With padding.


def _read_items(path: Path) -> Items:
    """Opens a file's tensors by name, in their stored shapes. Quantised ones come as float32."""
    with reading(path):
        content: bytes | mmap.mmap
        if path.suffix == ".gz":
            content = gzip.decompress(path.read_bytes())
        else:
            with path.open("rb") as file:
                content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        if ".npz" in path.suffixes:
            archive = np.load(io.BytesIO(content) if path.suffix == ".gz" else path)
            items: Items = {name: partial(archive.__getitem__, name) for name in archive.files}
        else:
            items = _binary_items(memoryview(content))

    def read(name: str) -> NDArray[Any]:
        with reading(path):
            return items[name]()

    return {name: partial(read, name) for name in items}


def _binary_items(content: memoryview) -> Items:
    """Opens a .bin, which has all headers, all names, all shapes, padding, and then all data."""
    position = 0

    def take(size: int) -> memoryview:
        nonlocal position
        position += size
        if position > len(content):
            raise ValueError("it is cut short")
        return content[position - size : position]

    version, count = struct.unpack("<2Q", take(16))
    if version != BINARY_VERSION:
        raise ValueError("it is not one of Marian's binary models")
    headers = [_Header(*fields) for fields in struct.iter_unpack("<4Q", take(32 * count))]
    names = [bytes(take(header.name_bytes)).rstrip(b"\0").decode() for header in headers]
    shapes = [struct.unpack(f"<{header.rank}i", take(4 * header.rank)) for header in headers]
    take(*struct.unpack("<Q", take(8)))
    return {
        name: partial(_decode, name, header.kind, shape, take(header.data_bytes))
        for name, header, shape in zip(names, headers, shapes, strict=True)
    }


def _decode(name: str, kind: int, shape: tuple[int, ...], data: memoryview) -> NDArray[Any]:
    count = math.prod(shape)
    if kind in (FLOAT32, INT8):
        stored = np.frombuffer(data, "<f4" if kind == FLOAT32 else np.int8, count)
        return stored.reshape(shape).copy()  # A view would change if the file were overwritten.
    if kind not in QUANTIZED:
        raise ValueError(f"{name} has the type {kind:#x}, which is neither float32 nor intgemm8")
    # One scale for the whole matrix follows its levels.
    levels, [scale] = np.frombuffer(data, np.int8, count), struct.unpack_from("<f", data, count)
    values: NDArray[np.float32] = np.multiply(levels, 1 / scale, dtype=np.float32)
    # Whatever its shape says, all but an embedding are stored transposed.
    return values.reshape(shape) if name.endswith("Wemb") else values.reshape(shape[::-1]).T
