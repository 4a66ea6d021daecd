"""T5, flan-t5, mT5 and MADLAD-400: pre-norm with RMS norms, no biases, relative positions."""

import re
from collections.abc import Sequence
from dataclasses import replace

from dragoman.model.checkpoint import Frame, Task
from dragoman.model.errors import ModelError
from dragoman.model.families.configured import ConfiguredCheckpoint
from dragoman.model.json_tokenizer import JsonTokenizer
from dragoman.model.spec import STACKS, Spec, Weights
from dragoman.model.tokenizer import PieceTokenizer, Tokenizer
from dragoman.model.vocabulary import Subwords

MADLAD_TAG = re.compile(r"<2([a-z]{2,3}(?:[_-]\w+)*)>")


class T5(ConfiguredCheckpoint):
    """A model of T5's family. A prefix or, in MADLAD-400, a tag picks its target."""

    family = "t5"
    files = ("generation_config.json", "tokenizer.json", "spiece.model")

    def _read_tokenizer(self) -> Tokenizer:
        if self.config.get("tokenizer_class") == "ByT5Tokenizer":
            raise ModelError(f"{self.folder} is a ByT5 model, which is not supported.")
        if (self.folder / "tokenizer.json").exists():
            return JsonTokenizer(self.folder / "tokenizer.json", self.rules.end, MADLAD_TAG)
        side = Subwords(self.folder / "spiece.model", tag=MADLAD_TAG)
        return PieceTokenizer(side, side)

    def _read_spec(self) -> Spec:
        config = self.config
        feed_forward = config.get("feed_forward_proj", "relu")
        activation = "gelu_new" if feed_forward == "gated-gelu" else feed_forward.split("-")[-1]
        # Newer files always claim tied embeddings and say separately whether to scale.
        scaled = config.get("scale_decoder_outputs", config.get("tie_word_embeddings", True))
        scaled &= config["model_type"] != "mt5"
        return Spec(
            source_vocabulary=config["vocab_size"],
            target_vocabulary=config["vocab_size"],
            max_length=config.get("n_positions", 512),
            width=config["d_model"],
            heads=config["num_heads"],
            head_width=config["d_kv"],
            encoder_layers=config["num_layers"],
            decoder_layers=config.get("num_decoder_layers") or config["num_layers"],
            encoder_hidden=config["d_ff"],
            decoder_hidden=config["d_ff"],
            activation=self._activation(activation),
            gated=feed_forward.startswith("gated-"),
            norm="rms",
            norm_epsilon=config.get("layer_norm_epsilon", 1e-6),
            pre_norm=True,
            final_norm=True,
            biases=False,
            positions="relative",
            relative_buckets=config.get("relative_attention_num_buckets", 32),
            relative_distance=config.get("relative_attention_max_distance", 128),
            output_scale=config["d_model"] ** -0.5 if scaled else 1.0,
            fits_float16=False,
            aligns_when="read",
        )

    def read_tasks(self) -> list[Task]:
        tasks = [
            self._task(pair[1], pair[2], settings)
            for name, settings in (self.config.get("task_specific_params") or {}).items()
            if (pair := re.fullmatch(r"translation_(\w+?)_to_(\w+)", name))
        ]
        if tags := self.tokenizer.tags:
            # MADLAD's source starts with the target's tag, as a word of its own, and is not told
            # its own language. A tag typed as text reads as unknown, which shows where it goes.
            *mark, _ = self.tokenizer.encode_target(f"<2{next(iter(tags))}>")
            for target, tag in tags.items():
                sources = dict.fromkeys([*tags, ""], Frame((*mark, tag)))
                tasks.append(replace(self._task("", target), sources=sources))
            return tasks
        return [*tasks, self._task("", "")]

    def weight_sources(self, stored: Weights) -> dict[str, Sequence[str]]:
        # A file keeps only one name of a tied tensor, and not always the same one.
        names = ["shared.weight", *(f"{stack}.embed_tokens.weight" for stack in STACKS)]
        shared = next((name for name in names if name in stored), names[0])
        sources: dict[str, Sequence[str]] = {"source_embedding.weight": [shared]}
        if "lm_head.weight" in stored:
            sources["output.weight"] = ["lm_head.weight"]

        def add(ours: str, theirs: str, *parts: str) -> None:
            sources[f"{ours}.weight"] = [f"{theirs}.{part}.weight" for part in parts]

        def add_sublayer(ours: str, theirs: str, module: str, into: list[str], out: str) -> None:
            add(f"{ours}.norm", theirs, "layer_norm")
            add(f"{ours}.input", f"{theirs}.{module}", *into)
            add(f"{ours}.output", f"{theirs}.{module}", out)

        widening = ["wi_0", "wi_1"] if self.spec.gated else ["wi"]
        for stack in STACKS:
            first = f"{stack}.block.0.layer.0.SelfAttention"
            add(f"{stack}.relative_bias", first, "relative_attention_bias")
            add(f"{stack}.final_norm", stack, "final_layer_norm")
            for index in range(self.spec.layers(stack)):
                ours, theirs = f"{stack}.layers.{index}", f"{stack}.block.{index}.layer"
                last = f"{theirs}.{1 if stack == 'encoder' else 2}"
                add_sublayer(
                    f"{ours}.self_attention", f"{theirs}.0", "SelfAttention", [*"qkv"], "o"
                )
                add_sublayer(f"{ours}.feed_forward", last, "DenseReluDense", widening, "wo")
                if stack == "decoder":
                    cross = f"{theirs}.1"
                    add_sublayer(f"{ours}.cross_attention", cross, "EncDecAttention", ["q"], "o")
                    add(f"{ours}.memory", f"{cross}.EncDecAttention", "k", "v")
        return sources
