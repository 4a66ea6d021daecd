"""The config keys and weight names that BART, mBART, Marian, M2M100 and NLLB share."""

from collections.abc import Sequence
from typing import ClassVar

from dragoman.model.errors import ModelError
from dragoman.model.families.configured import ConfiguredCheckpoint
from dragoman.model.spec import STACKS, Positions, Spec, Weights, paper_spec


class BartLayout(ConfiguredCheckpoint):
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
