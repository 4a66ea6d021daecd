"""Sets a checkpoint's logits and token spans beside the oracles', and edits its JSON files."""

import json

import tokenizers
import torch

from dragoman.model.families import open_checkpoint
from dragoman.model.transformer import Transformer


def assert_logits_equal(folder, oracle, tolerance=2e-4):
    checkpoint = open_checkpoint(folder)
    model = Transformer.load(checkpoint.spec, checkpoint.read_weights())
    torch.manual_seed(0)
    source, target = torch.randint(2, checkpoint.spec.source_vocabulary, (2, 3, 150))
    padding = torch.arange(150) >= torch.tensor([[150], [9], [1]])
    ours = model.decode(target, model.encode(source, padding), padding)
    theirs = oracle(input_ids=source, attention_mask=~padding, decoder_input_ids=target).logits
    torch.testing.assert_close(ours, theirs, atol=tolerance, rtol=0)


def assert_located_like_the_library(folder, text):
    """Alignment needs the word that each token ends in."""

    def word_at(end):
        return len(text[: end + text[end - 1].isspace()].split())

    theirs = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    offsets = theirs.encode(text, add_special_tokens=False).offsets
    tokenizer = open_checkpoint(folder).tokenizer
    located = tokenizer.locate(text, tokenizer.encode(text))
    assert [word_at(end) for _, _, end in located] == [word_at(end) for _, end in offsets]


def edit(path, **changes):
    merged = json.loads(path.read_text()) | changes
    path.write_text(json.dumps({key: value for key, value in merged.items() if value is not None}))
