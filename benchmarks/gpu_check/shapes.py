"""Models of real shapes with random weights, and how much work each is given."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dragoman.model.spec import Spec, TokenRules, paper_spec, shapes

# The end token is banned, so every translation has the length that is asked for.
RULES = TokenRules(start=1, end=0, banned=(0,))


@dataclass(frozen=True)
class Model:
    name: str
    spec: Spec
    precisions: tuple[str, ...]  # The last is the one that is served, and timed.
    rules: TokenRules = RULES
    source_tokens: int = 35  # As in a news sentence.
    target_tokens: int = 38
    checked_sentences: int = 8  # For each kind of search.
    timed_rows: tuple[int, ...] = (1, 256, 2048)
    timed_steps: int = 20
    bulk_sentences: int = 2048

    @cached_property
    def weights(self):
        """Random weights, scaled so that outputs vary with the source as a trained model's do."""
        spec, chance, arrays = self.spec, np.random.default_rng(0), {}
        for name, shape in shapes(spec).items():
            if name in ("target_embedding.weight", "output.weight"):
                continue  # They are tied to the source's.
            values = chance.standard_normal(shape, np.float32)
            if name.endswith("norm.weight"):  # Mixed signs keep a tied output from echoing.
                values = np.sign(values)
            elif name.endswith(".bias"):
                values *= 0.1
            elif name == "source_embedding.weight":
                values *= 2.5 / spec.output_scale * spec.width**-0.5
            elif ".layers." in name:
                values *= shape[1] ** -0.5
            if name.endswith("attention.input.weight"):  # The queries.
                values[: spec.inner] *= spec.head_width**-0.5 / spec.attention_scale
            arrays[name] = values
        return {name: (lambda values=values: values) for name, values in arrays.items()}

    def sources(self, count, seed=0):
        chance = np.random.default_rng(seed)
        lengths = chance.integers(self.source_tokens // 2, self.source_tokens * 3 // 2, count)
        return [chance.integers(2, self.spec.source_vocabulary, n, np.int32) for n in lengths]


def like_marian(vocabulary, width, heads, hidden, layers, **rest):
    return paper_spec(
        source_vocabulary=vocabulary,
        target_vocabulary=vocabulary,
        width=width,
        heads=heads,
        encoder_layers=layers,
        decoder_layers=layers,
        encoder_hidden=hidden,
        decoder_hidden=hidden,
        pre_norm=False,
        activation="silu",
        positions="halves",
        **rest,
    )


T5_SMALL = replace(
    like_marian(32128, 512, 8, 2048, 6),
    activation="relu",
    norm="rms",
    pre_norm=True,
    final_norm=True,
    biases=False,
    positions="relative",
    relative_buckets=32,
    relative_distance=128,
    embedding_scale=1.0,
    attention_scale=1.0,
    output_scale=512**-0.5,
    fits_float16=False,
)
FIREFOX = replace(
    like_marian(32000, 384, 8, 1536, 6, max_length=256),
    decoder_layers=4,
    activation="relu",
    positions="marian",
    recurrent_decoder=True,
    starts_from_zeros=True,
    has_alignment_head=True,
)
MODELS = {
    model.name: model
    for model in (
        Model("opus-base", like_marian(65001, 512, 8, 2048, 6), ("float32", "float16")),
        Model("firefox", FIREFOX, ("float16",)),
        Model("t5-small", T5_SMALL, ("bfloat16",)),
        # Small enough for Triton's interpreter.
        Model(
            "tiny",
            like_marian(200, 16, 1, 32, 1, max_length=16),
            ("float32", "float16"),
            source_tokens=4,
            target_tokens=3,
            checked_sentences=2,
            timed_rows=(1, 4),
            timed_steps=2,
            bulk_sentences=2,
        ),
    )
}
