"""Marian's own files with random weights, written without any of the product's code."""

import gzip
import struct

import numpy as np
import sentencepiece
import yaml

from tests.support.checkpoints import train_pieces

# Width, hidden, heads, encoder layers, decoder layers.
SMALL = (48, 96, 2, 2, 2)
SHAPES = {
    "tiny": (256, 1536, 8, 6, 2),
    "base-memory": (384, 1536, 8, 6, 4),
    "base": (512, 2048, 8, 6, 2),
}


def small_vocabulary(**more):
    return train_pieces(eos_id=0, unk_id=1, bos_id=-1, **more)


def configuration(shape, sizes, is_recurrent):
    width, hidden, heads, encoder_layers, decoder_layers = shape
    return {
        "type": "transformer",
        "dec-cell": "ssru",
        "dec-depth": decoder_layers,
        "dim-emb": width,
        "dim-vocabs": [sizes[0], sizes[-1]],
        "enc-depth": encoder_layers,
        "tied-embeddings": True,
        "tied-embeddings-all": len(sizes) == 1,
        "tied-embeddings-src": False,
        "transformer-decoder-autoreg": "rnn" if is_recurrent else "self-attention",
        "transformer-dim-ffn": hidden,
        "transformer-ffn-activation": "relu" if is_recurrent else "swish",
        "transformer-ffn-depth": 2,
        "transformer-guided-alignment-layer": "last",
        "transformer-heads": heads,
        "transformer-postprocess": "dan",
        "transformer-postprocess-emb": "d",
        "transformer-preprocess": "",
        "version": "v1.12.14",
    }


def random_items(shape, sizes, is_recurrent=True, seed=0, ending=3.0, unknown=9.0, **changes):
    """`sizes` has one vocabulary's, or two. The last two are those tokens' biases."""
    (width, hidden, _, *depths), chance, items = shape, np.random.default_rng(seed), {}

    def normal(scale, *dimensions):
        return chance.standard_normal(dimensions, np.float32) * np.float32(scale)

    def linear(block, letter, inputs=width, outputs=width):
        items[f"{block}_W{letter}"] = normal(inputs**-0.5, inputs, outputs)
        items[f"{block}_b{letter}"] = normal(0.1, 1, outputs)

    def norm(block):  # Mixed signs keep a tied output from echoing its input.
        items[f"{block}_ln_scale"] = np.sign(normal(1, 1, width)) + normal(0.1, 1, width)
        items[f"{block}_ln_bias"] = normal(0.1, 1, width)

    tables = ["Wemb"] if len(sizes) == 1 else ["encoder_Wemb", "decoder_Wemb"]
    for name, size in zip(tables, sizes, strict=True):
        items[name] = normal(2.5 * width**-0.5, size, width)
    if changes.get("tied-embeddings") is False:
        items["decoder_ff_logit_out_Wt"] = normal(2.5 * width**-0.5, sizes[-1], width)
    items["decoder_ff_logit_out_b"] = normal(0.3, 1, sizes[-1])
    items["decoder_ff_logit_out_b"][0, :2] = ending, unknown  # By default its ban matters.
    for stack, depth in zip(("encoder", "decoder"), depths, strict=True):
        for layer in (f"{stack}_l{number + 1}" for number in range(depth)):
            attentions = ["self"] if stack == "encoder" else ["self", "context"][is_recurrent:]
            for block in attentions:
                for letter in "qkvo":
                    linear(f"{layer}_{block}", letter)
                norm(f"{layer}_{block}_Wo")
            if "self" not in attentions:
                items[f"{layer}_rnn_W"] = normal(width**-0.5, width, width)
                linear(f"{layer}_rnn", "f")
                norm(f"{layer}_rnn_ffn")
            linear(f"{layer}_ffn", "1", width, hidden)
            linear(f"{layer}_ffn", "2", hidden, width)
            norm(f"{layer}_ffn_ffn")
    text = yaml.safe_dump(configuration(shape, sizes, is_recurrent) | changes)
    return items | {"special:model.yml": np.frombuffer(text.encode() + b"\0", np.int8)}


def as_binary(items):
    """As Firefox ships them: matrices in eight bits, each with a scale for its activations."""
    records = []
    for name, values in items.items():
        if values.dtype == np.int8:
            records.append((name, 0x0101, values.shape, values.tobytes()))
        elif values.shape[0] == 1:
            records.append((name, 0x0404, values.shape, values.tobytes()))
        else:
            scale = np.float32(127 / abs(values).max())
            levels = np.rint(values * scale).astype(np.int8)
            stored = levels if name.endswith("Wemb") else levels.T
            records.append((name, 0x4101, values.shape, stored.tobytes() + scale.tobytes()))
            if name != "encoder_Wemb":  # It is only looked up, never multiplied.
                records.append((f"{name}_QuantMultA", 0x0404, (1, 1), np.float32(20).tobytes()))
    records.append(("none_QuantMultA", 0x0404, (1, 1), np.float32(20).tobytes()))
    records = [(*rest, data + bytes(-len(data) % 256)) for *rest, data in records]
    head = struct.pack("<2Q", 1, len(records))
    for name, kind, shape, data in records:
        head += struct.pack("<4Q", len(name) + 1, kind, len(shape), len(data))
    head += b"".join(name.encode() + b"\0" for name, *_ in records)
    head += b"".join(struct.pack(f"<{len(shape)}i", *shape) for _, _, shape, _ in records)
    padding = -(len(head) + 8) % 256
    return b"".join([head, struct.pack("<Q", padding), bytes(padding), *(r[3] for r in records)])


def make_native(folder, shape=SMALL, vocabularies=None, files=("model.ende.npz",), **more):
    """Each of the files is written as its name says, and the vocabularies like the first."""
    folder.mkdir(parents=True)
    vocabularies = vocabularies or [small_vocabulary()]
    sizes = [len(sentencepiece.SentencePieceProcessor(model_proto=one)) for one in vocabularies]
    items = random_items(shape, sizes, **more)

    def write(name, content):
        (folder / name).write_bytes(gzip.compress(content, 1) if name.endswith(".gz") else content)

    for name in files:
        np.savez(folder / name, **items) if name.endswith(".npz") else write(name, as_binary(items))
    names = ["vocab"] if len(vocabularies) == 1 else ["srcvocab", "trgvocab"]
    for name, content in zip(names, vocabularies, strict=True):
        write(f"{name}.spm{'.gz' * files[0].endswith('.gz')}", content)
    return folder
