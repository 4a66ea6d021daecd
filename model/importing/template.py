"""A config to fill in, with all that the weights leave no doubt about."""

import json

from dragoman.model.importing.config import UNANSWERED
from dragoman.model.importing.state import State

HEAD = """\
# Replace each "?" that applies.
# The weights show a width of {width}, {encoder} + {decoder} layers, and beside those:
{listing}

heads = "?"  # nhead
norm_first = "?"  # true or false; PyTorch's default is false.
activation = "?"  # "relu" or "gelu"; PyTorch's default is "relu".
layer_norm_eps = 1e-5  # PyTorch's default: change it if you did.
embedding_scale = "?"  # "sqrt" if embeddings are multiplied by sqrt(d_model), else 1.
# "table" takes each side's position_table. Otherwise sines and cosines are "interleaved", as in the
# paper, or fill the two "halves" of the width.
positions = {positions}
max_length = {max_length}  # Tokens in a sentence.
output = {output}  # The output layer's weight; the target's embedding if it is tied to that.
ignore = []  # Tensors that play no part in translating.
"""
SIDE = """
[{name}]
language = "?"  # A tag, such as "en".
embedding = {embedding}
position_table = {table}
kind = "?"  # "words", "characters" or "sentencepiece"
# A path from this file to a SentencePiece model, to JSON (a list of tokens, or a map between tokens
# and ids), or to text with a token on each line.
vocabulary = "?"
pattern = "?"  # For words: '\\S+' splits at spaces, '\\w+|[^\\w\\s]' also at punctuation.
lowercase = "?"  # For words and characters: true or false.
unknown = "?"  # For words and characters: that token's id, or false.
"""
SOURCE_IDS = """\
start = "?"  # The id before each source, or false.
end = "?"  # The id after each source, or false.
"""
TARGET_IDS = """\
start = "?"  # The id that the decoder starts with.
end = "?"  # The id that ends a translation.
padding = "?"  # An id that is never to be written, or false.
"""


def write_template(state: State) -> str:
    """Returns a config's text, with a question mark for all that the weights do not tell."""
    shapes = {name: shape for name, shape in state.others.items() if shape[-1:] == (state.width,)}
    matrices = [name for name, shape in shapes.items() if len(shape) == 2]
    # A table of positions is a buffer, or has the axis of one to broadcast over the batch.
    tables = [name for name in shapes if len(shapes[name]) > 1 and not name.endswith("weight")]
    matrices = [name for name in matrices if name not in tables]
    outputs = [name for name in matrices if f"{name.removesuffix('weight')}bias" in state.others]
    embeddings = [name for name in matrices if name not in outputs]
    targets = [e for e in embeddings if [shapes[e]] == [shapes[output] for output in outputs]]
    sources = [e for e in embeddings if [e] != targets] if len(targets) == 1 else []

    def only(names: list[str], otherwise: object = UNANSWERED) -> str:
        return json.dumps(names[0] if len(names) == 1 else otherwise)

    rows = [state.tensors[name].size // state.width for name in tables]
    head = HEAD.format(
        width=state.width,
        encoder=state.layers("encoder"),
        decoder=state.layers("decoder"),
        listing="\n".join(
            f"#   {json.dumps(n)} {list(shape)}" for n, shape in state.others.items()
        ),
        positions=json.dumps("table" if tables else UNANSWERED),
        max_length=min([512, *rows]),
        output=only(outputs),
    )
    table = only(tables, UNANSWERED if tables or len(embeddings) > 2 else False)
    source = SIDE.format(name="source", embedding=only(sources or embeddings), table=table)
    target = SIDE.format(name="target", embedding=only(targets or embeddings), table=table)
    return head + source + SOURCE_IDS + target + TARGET_IDS
