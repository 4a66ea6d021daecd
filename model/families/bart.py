"""BART, and the layout that mBART, Marian, M2M100 and NLLB share with it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from dragoman.model.checkpoint import Frame, Task
from dragoman.model.errors import ModelError
from dragoman.model.families.configured import ConfiguredCheckpoint
from dragoman.model.json_tokenizer import JsonTokenizer
from dragoman.model.spec import STACKS, Positions, Spec, Weights, paper_spec
from dragoman.model.tokenizer import Tokenizer


class BartLayout(ConfiguredCheckpoint):
    """Maps the config keys and weight names that these families share onto ours."""

    pre_norm: ClassVar[bool]
    positions: ClassVar[Positions]
    position_offset = 2

    @property
    def _shares_embeddings(self) -> bool:
        return bool(self.config.get("share_encoder_decoder_embeddings", True))

    def _read_spec(self) -> Spec:
        config = self.config
        width, heads = config["d_model"], config["encoder_attention_heads"]
        if config["decoder_attention_heads"] != heads:
            raise ModelError(f"{self.folder}'s stacks differ in heads, which is not supported.")
        own_target = None if self._shares_embeddings else config.get("decoder_vocab_size")
        return paper_spec(
            source_vocabulary=config["vocab_size"],
            target_vocabulary=own_target or config["vocab_size"],
            max_length=config["max_position_embeddings"],
            width=width,
            heads=heads,
            encoder_layers=config["encoder_layers"],
            decoder_layers=config["decoder_layers"],
            encoder_hidden=config["encoder_ffn_dim"],
            decoder_hidden=config["decoder_ffn_dim"],
            activation=self._activation(config.get("activation_function", "gelu")),
            pre_norm=self.pre_norm,
            embedding_norm=self.positions == "learned",
            positions=self.positions,
            embedding_scale=width**0.5 if config.get("scale_embedding") else 1.0,
        )

    def weight_sources(self, stored: Weights) -> dict[str, Sequence[str]]:
        def embedding(stack: str) -> list[str]:
            # A file keeps only one name of a tied tensor, and not always the same one.
            names = [f"model.{stack}.embed_tokens.weight"]
            if self._shares_embeddings:
                names += ["model.shared.weight", "model.decoder.embed_tokens.weight"]
            if self._shares_embeddings or stack == "decoder":
                names.append("lm_head.weight")
            return [next((name for name in names if name in stored), names[0])]

        sources: dict[str, Sequence[str]] = {
            "source_embedding.weight": embedding("encoder"),
            "output.bias": ["final_logits_bias"] if "final_logits_bias" in stored else [],
        }
        if not self._shares_embeddings:
            sources["target_embedding.weight"] = embedding("decoder")
        if not self.config.get("tie_word_embeddings", True):
            sources["output.weight"] = ["lm_head.weight"]

        def add(ours: str, theirs: str, *parts: str) -> None:
            for kind in ("weight", "bias"):
                sources[f"{ours}.{kind}"] = [f"{theirs}.{part}.{kind}" for part in parts]

        def add_attention(ours: str, theirs: str, module: str, *into: str) -> None:
            add(f"{ours}.norm", theirs, f"{module}_layer_norm")
            add(f"{ours}.input", f"{theirs}.{module}", *into)
            add(f"{ours}.output", f"{theirs}.{module}", "out_proj")

        for stack in STACKS:
            if self.positions == "learned":
                sources[f"{stack}.positions.weight"] = [f"model.{stack}.embed_positions.weight"]
                add(f"{stack}.embedding_norm", f"model.{stack}", "layernorm_embedding")
            if self.pre_norm:
                add(f"{stack}.final_norm", f"model.{stack}", "layer_norm")
            for index in range(self.spec.layers(stack)):
                ours = f"{stack}.layers.{index}"
                theirs = f"model.{ours}"
                add_attention(
                    f"{ours}.self_attention", theirs, "self_attn", "q_proj", "k_proj", "v_proj"
                )
                add(f"{ours}.feed_forward.norm", theirs, "final_layer_norm")
                add(f"{ours}.feed_forward.input", theirs, "fc1")
                add(f"{ours}.feed_forward.output", theirs, "fc2")
                if stack == "decoder":
                    add_attention(f"{ours}.cross_attention", theirs, "encoder_attn", "q_proj")
                    add(f"{ours}.memory", f"{theirs}.encoder_attn", "k_proj", "v_proj")
        return sources


class Bart(BartLayout):
    """BART: post-norm, with learned positions. It is an English model, until it is fine-tuned."""

    family = "bart"
    files = ("generation_config.json", "tokenizer.json")
    pre_norm = False
    positions = "learned"

    def _read_tokenizer(self) -> Tokenizer:
        return JsonTokenizer(self.folder / "tokenizer.json", self.rules.end)

    def read_tasks(self) -> list[Task]:
        frame = Frame((self.config.get("bos_token_id", 0),))
        first = self.generation.get("forced_bos_token_id")
        task = replace(
            self._task("", ""),
            sources={"en": frame, "": frame},
            opening=(self.rules.start,) if first is None else (self.rules.start, first),
            counts_opening=first is not None,
        )
        return [replace(task, target="en"), task]
