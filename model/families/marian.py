"""Marian (OPUS-MT): the paper's post-norm Transformer, one language pair a checkpoint."""

from collections.abc import Sequence

from dragoman.model.checkpoint import Checkpoint, Task
from dragoman.model.errors import ModelError
from dragoman.model.spec import STACKS, Spec, Weights
from dragoman.model.storage import read_json
from dragoman.model.tokenizer import PieceTokenizer, Tokenizer, read_sentencepiece


class Marian(Checkpoint):
    family = "marian"
    files = (
        "generation_config.json",
        "tokenizer_config.json",
        "source.spm",
        "target.spm",
        "vocab.json",
        "target_vocab.json",
    )

    def read_tokenizer(self) -> Tokenizer:
        source = target = read_json(self.folder / "vocab.json")
        if read_json(self.folder / "tokenizer_config.json").get("separate_vocabs"):
            target = read_json(self.folder / "target_vocab.json")
        return PieceTokenizer(read_sentencepiece(self.folder / "source.spm"), source, target)

    @property
    def _shares_embeddings(self) -> bool:
        return bool(self.config.get("share_encoder_decoder_embeddings", True))

    def _read_spec(self) -> Spec:
        config = self.config
        width, heads = config["d_model"], config["encoder_attention_heads"]
        if config["decoder_attention_heads"] != heads:
            raise ModelError(f"{self.folder}'s stacks differ in heads, which is not supported.")
        own_target = None if self._shares_embeddings else config.get("decoder_vocab_size")
        return Spec(
            source_vocabulary=config["vocab_size"],
            target_vocabulary=own_target or config["vocab_size"],
            max_length=config["max_position_embeddings"],
            width=width,
            heads=heads,
            head_width=width // heads,
            encoder_layers=config["encoder_layers"],
            decoder_layers=config["decoder_layers"],
            encoder_hidden=config["encoder_ffn_dim"],
            decoder_hidden=config["decoder_ffn_dim"],
            activation=self._activation(config.get("activation_function", "gelu")),
            norm="layer",
            norm_epsilon=1e-5,
            pre_norm=False,
            final_norm=False,
            biases=True,
            positions="sinusoidal",
            embedding_scale=width**0.5 if config.get("scale_embedding") else 1.0,
            attention_scale=(width // heads) ** -0.5,
        )

    def _read_tasks(self) -> list[Task]:
        path = self.folder / "tokenizer_config.json"
        settings = read_json(path)
        if not (settings.get("source_lang") and settings.get("target_lang")):
            raise ModelError(f"{path} names no languages; add source_lang and target_lang to it.")
        return [Task(settings["source_lang"], settings["target_lang"], self._search_options({}))]

    def _weight_sources(self, stored: Weights) -> dict[str, Sequence[str]]:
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
            "output.bias": ["final_logits_bias"],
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
