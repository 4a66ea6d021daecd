"""From the configuration within one of Marian's own model files to a spec."""

from pathlib import Path
from typing import Any

from dragoman.model.errors import ModelError
from dragoman.model.spec import Activation, Spec, paper_spec

# The values that are implemented. The first is Marian's default, for files that lack the key.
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


def spec_of(config: dict[str, Any], path: Path) -> Spec:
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
