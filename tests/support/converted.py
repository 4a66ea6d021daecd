"""Models in CTranslate2's format, written by its own converters and specs."""

import json
import shutil
import struct
import zipfile

import numpy as np
from ctranslate2 import specs
from ctranslate2.converters import TransformersConverter
from ctranslate2.specs.model_spec import visit_spec
from sentencepiece import SentencePieceProcessor

from tests.support.checkpoints import train_pieces

TOKENIZERS = (
    *("source.spm", "target.spm", "spiece.model", "sentencepiece.bpe.model"),
    *("tokenizer.json", "tokenizer_config.json"),
)
WIDTH, HIDDEN = 32, 48


class Converter(TransformersConverter):
    def load_model(self, *arguments, **options):
        """Gives mBART the setting that its published configs have."""
        model = super().load_model(*arguments, **options)
        if model.config.model_type == "mbart":
            model.config.normalize_before = True
        return model

    def load_tokenizer(self, *arguments, **options):
        """Puts M2M100's tags into its vocabulary, as `transformers` did before version 5."""
        tokenizer = super().load_tokenizer(*arguments, **options)
        vocabulary = tokenizer.get_vocab() | getattr(tokenizer, "lang_token_to_id", {})
        if "<s>" in vocabulary:  # mBART-50's tokenizer no longer names it.
            tokenizer.bos_token = "<s>"
        tokenizer.get_vocab = lambda: vocabulary
        return tokenizer


def convert(original, folder, quantization=None, tokenizers=TOKENIZERS):
    """Converts a folder of `transformers`, and copies its tokenizers."""
    Converter(str(original)).convert(str(folder), quantization=quantization)
    for name in tokenizers:
        if (original / name).exists():
            shutil.copyfile(original / name, folder / name)
    return folder


def make_opennmt(folder, splitter, quantization=None, change=None, biases=True, **settings):
    """Writes a model as OpenNMT's: two vocabularies in orders of their own, and random weights.

    `settings` are those of `TransformerSpec.from_config`, and `change` may alter the spec.
    """
    chance = np.random.default_rng(0)
    own = SentencePieceProcessor(model_proto=splitter)
    pieces = [own.id_to_piece(i) for i in range(3, len(own))]
    source, target = (
        ["<unk>", "<blank>", "<s>", "</s>", *map(str, chance.permutation(pieces))] for _ in "st"
    )
    size = len(source)
    spec = specs.TransformerSpec.from_config((3, 2), 4, **settings)

    def normal(*shape, scale=1.0):
        return chance.normal(0, scale, shape).astype(np.float32)

    def fill(part, name, _):
        path, _, kind = name.rpartition("/")
        if kind == "gamma":
            part.gamma = np.sign(normal(WIDTH)) * (1 + normal(WIDTH, scale=0.1))
        elif kind == "beta":
            part.beta = normal(WIDTH, scale=0.1)
        elif kind in ("relative_position_keys", "relative_position_values"):
            setattr(part, kind, normal(9, WIDTH // 4))
        elif kind == "weight" and "embeddings" in path:
            part.weight = normal(size, WIDTH, scale=0.3)
        elif kind == "weight":
            outputs, inputs = {
                "self_attention/linear_0": (3 * WIDTH, WIDTH),
                "attention/linear_1": (2 * WIDTH, WIDTH),
                "ffn/linear_0": (HIDDEN, WIDTH),
                "ffn/linear_0_noact": (HIDDEN, WIDTH),
                "ffn/linear_1": (WIDTH, HIDDEN),
                "decoder/projection": (size, WIDTH),
            }.get("/".join(path.split("/")[-2:]), (WIDTH, WIDTH))
            part.weight = normal(outputs, inputs, scale=inputs**-0.5 * (1 + 2 * (outputs == size)))
            if biases or outputs == size:
                part.bias = normal(outputs, scale=0.1)

    visit_spec(spec, fill)
    spec.decoder.projection.bias[3] = 4  # So that sentences end at varied times.
    spec.register_source_vocabulary(source)
    spec.register_target_vocabulary(target)
    if change:
        change(spec)
    spec.validate()
    spec.optimize(quantization)
    folder.mkdir(parents=True)
    spec.save(str(folder))
    (folder / "sentencepiece.model").write_bytes(splitter)
    return folder


def make_splitter():
    return train_pieces(unk_id=0, bos_id=1, eos_id=2)


def pack_for_argos(folder, package, method=zipfile.ZIP_DEFLATED, **metadata):
    with zipfile.ZipFile(package, "w", method) as archive:
        archive.writestr(
            "en_de/metadata.json", json.dumps({"from_code": "en", "to_code": "de"} | metadata)
        )
        for file in sorted(folder.iterdir()):
            archive.write(file, f"en_de/{'' if file.suffix == '.model' else 'model/'}{file.name}")
    return package


def write_old_file(path, variables, version, kind, revision):
    """Writes arrays by name as a `model.bin` of version 2 to 5."""

    def string(text):
        return struct.pack("<H", len(text) + 1) + text.encode() + b"\0"

    parts = [struct.pack("<I", version), string(kind), struct.pack("<2I", revision, len(variables))]
    for name, values in variables.items():
        number = ["float32", "int8", "int16"].index(values.dtype.name)
        sizes = (number, values.nbytes) if version >= 4 else (values.itemsize, values.size)
        header = struct.pack(f"<B{values.ndim}IBI", values.ndim, *values.shape, *sizes)
        parts += [string(name), header, values.tobytes()]
    path.write_bytes(b"".join(parts) + (struct.pack("<I", 0) if version >= 3 else b""))
