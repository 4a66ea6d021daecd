"""Maps CTranslate2's variables onto our spec and weights. What is left over is refused by name."""

import math
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path
from typing import NoReturn, TypeVar

from dragoman.model.errors import ModelError
from dragoman.model.families.ctranslate2_file import KINDS, VariableIndex
from dragoman.model.spec import STACKS, Activation, Spec, StackName, shapes

T = TypeVar("T")

ACTIVATIONS: dict[float, Activation] = {0: "relu", 1: "gelu_tanh", 2: "silu", 3: "gelu"}
SINUSOIDS = "sinusoids"  # Stands for the table of positions that a file leaves out.
LENGTH, MOST_LENGTH = 512, 1024  # Tokens: without a table of positions, and with a long one.
# Settings, by their names' last part, that are read elsewhere or change no translation.
UNDERSTOOD = {
    *("activation", "num_heads", "pre_norm", "scale_embeddings", "multiply_by_sqrt_depth"),
    *("queries_scale", "relative_attention_max_distance", "scale_outputs"),
    *("start_from_zero_embedding", "user_decoder_start_tokens", "layernorm_embedding"),
    *("with_source_bos", "with_source_eos", "with_target_bos"),
    *("alignment_heads", "alignment_layer", "embeddings_merge"),
}
# Settings that must be zero.
SWITCHED_OFF = {
    *("alibi", "alibi_use_positive_positions", "scale_alibi", "multi_query_attention"),
    *("layer_norm_use_residual", "sliding_window", "with_relative_position"),
}


class VariableLayout:
    """The `spec` that a file's variables describe, and the `sources` of each of its weights."""

    def __init__(self, index: VariableIndex, path: Path, epsilon: float | None) -> None:
        self._tensors, self._settings, self._path = index.tensors, index.settings, path
        if index.kind not in KINDS:
            raise ModelError(
                f"{path} holds a {index.kind!r}, which is not supported; only TransformerSpec, "
                "CTranslate2's encoder-decoder, is."
            )
        self.sources: dict[str, Sequence[str]] = {}
        self.spec = self._read_spec(KINDS[index.kind], epsilon)
        self._map_weights()
        self._refuse_the_rest()
        self._check_shapes()

    def _read_spec(self, usual_heads: int, epsilon: float | None) -> Spec:
        tensors, settings = self._tensors, self._settings
        source_vocabulary, width = self._matrix(self._embedding("encoder"))
        inner = self._matrix("encoder/layer_0/self_attention/linear_1/weight")[1]
        heads = self._of_stacks("num_heads", usual_heads)
        if not isinstance(heads, int) or heads < 1 or inner % heads:
            self._refuse(f"num_heads = {heads}")
        if (activation := self._of_stacks("activation", 0)) not in ACTIVATIONS:
            self._refuse(f"activation = {activation}")
        is_rms = "encoder/layer_0/ffn/layer_norm/beta" not in tensors
        buckets, distance = self._relative_positions()
        attentions = [
            name.removesuffix("linear_0/weight")
            for name in tensors
            if name.endswith("attention/linear_0/weight")
        ]
        scales = (settings.get(f"{a}queries_scale", (inner // heads) ** -0.5) for a in attentions)
        return Spec(
            source_vocabulary=source_vocabulary,
            target_vocabulary=self._matrix(self._embedding("decoder"))[0],
            max_length=min(MOST_LENGTH, *map(self._table_length, STACKS)),
            width=width,
            heads=heads,
            head_width=inner // heads,
            encoder_layers=self._count_layers("encoder"),
            decoder_layers=self._count_layers("decoder"),
            encoder_hidden=self._matrix("encoder/layer_0/ffn/linear_0/weight")[0],
            decoder_hidden=self._matrix("decoder/layer_0/ffn/linear_0/weight")[0],
            activation=ACTIVATIONS[activation],
            gated="encoder/layer_0/ffn/linear_0_noact/weight" in tensors,
            norm="rms" if is_rms else "layer",
            norm_epsilon=(1e-6 if is_rms else 1e-5) if epsilon is None else epsilon,
            pre_norm=bool(self._of_stacks("pre_norm", 1)),
            final_norm=self._stacks_have("layer_norm/gamma"),
            embedding_norm=self._stacks_have("layernorm_embedding/gamma"),
            biases=any(name.endswith("/bias") for name in tensors),
            starts_from_zeros=bool(settings.get("decoder/start_from_zero_embedding")),
            positions="relative" if buckets else "learned",
            relative_buckets=buckets,
            relative_distance=distance,
            embedding_scale=self._factor(
                "scale_embeddings", (self._embedding_scale(stack, width) for stack in STACKS)
            ),
            attention_scale=self._factor("queries_scale", scales),
            output_scale=self._factor("scale_outputs", [settings.get("decoder/scale_outputs", 1)]),
            fits_float16=not buckets,  # Those are T5's.
            aligns_when="read" if buckets else "predicted",
        )

    def _relative_positions(self) -> tuple[int, int]:
        """Returns T5's number of buckets and their greatest distance, or zeros."""
        if not self._stacks_have("layer_0/self_attention/relative_attention_bias"):
            return 0, 0
        buckets = self._matrix("encoder/layer_0/self_attention/relative_attention_bias")[0]
        key = "relative_attention_max_distance"
        distance = self._one(key, (v for k, v in self._settings.items() if k.endswith(key)))
        if not isinstance(distance, int) or not 2 <= buckets // 2 < distance:
            self._refuse(f"{key} = {distance} with {buckets} buckets")
        return buckets, distance

    def _embedding(self, stack: StackName) -> str:
        numbered = f"{stack}/embeddings_0/weight"
        return numbered if numbered in self._tensors else f"{stack}/embeddings/weight"

    def _embedding_scale(self, stack: StackName, width: int) -> float:
        """Returns the factor, which a file gives either as such or as a flag."""
        older = self._settings.get(f"{stack}/embeddings/multiply_by_sqrt_depth", 1)
        scale = self._settings.get(f"{stack}/scale_embeddings", older)
        return scale if isinstance(scale, float) else math.sqrt(width) if scale else 1.0

    def _table_length(self, stack: StackName) -> int:
        name = f"{stack}/position_encodings/encodings"
        return self._matrix(name)[0] if name in self._tensors else LENGTH

    def _count_layers(self, stack: StackName) -> int:
        layer = f"{stack}/layer_{{}}/ffn/linear_0/weight"
        return next(index for index in count() if layer.format(index) not in self._tensors)

    def _map_weights(self) -> None:
        spec, sources = self.spec, self.sources
        source, target = map(self._embedding, STACKS)
        sources["source_embedding.weight"] = [source]
        sources["target_embedding.weight"] = [target]
        self._map_linear("output", "decoder/projection")
        # Equal tensors are stored once, which shows what is tied.
        if self._tensors.get("decoder/projection/weight") == self._tensors[target]:
            del sources["output.weight"]
        if self._tensors[target] == self._tensors[source]:
            del sources["target_embedding.weight"]
        for stack in STACKS:
            if spec.positions == "relative":
                bias = f"{stack}/layer_0/self_attention/relative_attention_bias"
                sources[f"{stack}.relative_bias.weight"] = [bias]
            else:
                table = f"{stack}/position_encodings/encodings"
                is_stored = table in self._tensors or spec.width % 2 or spec.width < 4
                sources[f"{stack}.positions.weight"] = [table if is_stored else SINUSOIDS]
            if spec.embedding_norm:
                self._map_norm(f"{stack}.embedding_norm", f"{stack}/layernorm_embedding")
            if spec.final_norm:
                self._map_norm(f"{stack}.final_norm", f"{stack}/layer_norm")
            for index in range(spec.layers(stack)):
                self._map_layer(f"{stack}.layers.{index}", f"{stack}/layer_{index}")

    def _map_layer(self, ours: str, theirs: str) -> None:
        widening = ["linear_0", "linear_0_noact"] if self.spec.gated else ["linear_0"]
        sublayers = [
            ("self_attention", "self_attention", ["linear_0"], "linear_1"),
            ("feed_forward", "ffn", widening, "linear_1"),
        ]
        if ours.startswith("decoder"):
            sublayers.append(("cross_attention", "attention", ["linear_0"], "linear_2"))
            self._map_linear(f"{ours}.memory", f"{theirs}/attention/linear_1")
        for own, module, into, out in sublayers:
            self._map_norm(f"{ours}.{own}.norm", f"{theirs}/{module}/layer_norm")
            self._map_linear(f"{ours}.{own}.input", *(f"{theirs}/{module}/{one}" for one in into))
            self._map_linear(f"{ours}.{own}.output", f"{theirs}/{module}/{out}")

    def _map_linear(self, ours: str, *theirs: str) -> None:
        self.sources[f"{ours}.weight"] = [f"{part}/weight" for part in theirs]
        if self.spec.biases:
            biases = [f"{part}/bias" for part in theirs]
            self.sources[f"{ours}.bias"] = biases if self._tensors.keys() & biases else []

    def _map_norm(self, ours: str, theirs: str) -> None:
        self.sources[f"{ours}.weight"] = [f"{theirs}/gamma"]
        if self.spec.norm == "layer":
            self.sources[f"{ours}.bias"] = [f"{theirs}/beta"]

    def _refuse_the_rest(self) -> None:
        """Refuses each tensor that has no place in our Transformer, and each unknown setting."""
        used = {part for parts in self.sources.values() for part in parts}
        used |= {*map(self._embedding, STACKS), "decoder/projection/weight"}
        for name, tensor in self._tensors.items():
            shared = f"{name.partition('/')[0]}/layer_0/self_attention/relative_attention_bias"
            is_repeated = name.endswith("/self_attention/relative_attention_bias")
            if name not in used and not (is_repeated and tensor == self._tensors.get(shared)):
                self._refuse(repr(name))
        fixed = {"num_heads_kv": self.spec.heads, "head_dim": self.spec.head_width}
        fixed |= dict.fromkeys(SWITCHED_OFF, 0)
        for name, value in self._settings.items():
            if (key := name.rpartition("/")[2]) not in UNDERSTOOD and value != fixed.get(key):
                self._refuse(f"{name!r} = {value}")

    def _check_shapes(self) -> None:
        """Refuses weights that do not fit together, before any memory is taken for them."""
        for name, expected in shapes(self.spec).items():
            parts = [part for part in self.sources.get(name, ()) if part != SINUSOIDS]
            for part in parts:
                shape = self._shape(part)
                rows = expected[0] if name.endswith("positions.weight") else shape[0] * len(parts)
                if (rows, *shape[1:]) != expected:
                    raise ModelError(
                        f"{part} in {self._path} has the shape {shape}, which does not fit its "
                        "other weights; convert the model again."
                    )

    def _shape(self, name: str) -> tuple[int, ...]:
        if name not in self._tensors:
            raise ModelError(f"The weights in {self._path} lack {name}; convert the model again.")
        return self._tensors[name].shape

    def _matrix(self, name: str) -> tuple[int, ...]:
        if len(shape := self._shape(name)) != 2:
            raise ModelError(f"{name} in {self._path} is no matrix; convert the model again.")
        return shape

    def _stacks_have(self, name: str) -> bool:
        return self._one(name, (f"{stack}/{name}" in self._tensors for stack in STACKS))

    def _of_stacks(self, name: str, usual: int) -> float:
        """Returns a setting that each stack has or, in older files, the whole model."""
        shared = self._settings.get(name, usual)
        return self._one(name, (self._settings.get(f"{s}/{name}", shared) for s in STACKS))

    def _factor(self, name: str, values: Iterable[float]) -> float:
        if not 0 < (factor := self._one(name, values)) < math.inf:
            self._refuse(f"{name} = {factor}")
        return float(factor)

    def _one(self, name: str, values: Iterable[T]) -> T:
        """Returns the value that all parts of the model share."""
        if len(found := set(values)) != 1:
            self._refuse(f"no one {name} for all its layers")
        return found.pop()

    def _refuse(self, what: str) -> NoReturn:
        raise ModelError(f"{self._path} has {what}, which is not supported.")
