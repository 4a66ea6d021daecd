"""Imported models against `torch.nn.Transformer` itself."""

import json
import math
import re
import tomllib

import pytest
import torch
from torch import nn

from dragoman.model.errors import ModelError
from dragoman.model.families import open_checkpoint
from dragoman.model.importing.state import State
from dragoman.model.importing.template import write_template
from dragoman.model.transformer import Transformer
from dragoman.service.cli.importing import import_state_dict
from dragoman.service.library import Options, Translator
from tests.support.checkpoints import train_pieces
from tests.support.decoding import backend_for, errors_against_reference
from tests.support.server import dragoman

pytestmark = pytest.mark.filterwarnings("ignore:.*nested.tensor")


SPECIAL = ["<pad>", "<sos>", "<eos>", "<unk>"]


SOURCE = [*SPECIAL, *["are", "you", "ok", "?", "the", "cat", "sleeps", "."]]


TARGET = [*SPECIAL, *"你还好吗？猫在睡觉。"]


SIZES = len(SOURCE), len(TARGET)


PAIRS = [("Are you OK?", "你还好吗？"), ("The cat sleeps.", "猫在睡觉。")]


ANSWERS = {"heads": 4, "norm_first": False, "activation": "relu", "embedding_scale": "sqrt"}


WORDS = {"kind": "words", "pattern": r"\w+|[^\w\s]", "lowercase": True, "unknown": 3}


SIDES = {
    "source": {"language": "en", "vocabulary": "en.txt", "start": 1, "end": 2, **WORDS},
    "target": {"language": "zh", "vocabulary": "zh.json", "start": 1, "end": 2, "padding": 0}
    | {"kind": "characters", "lowercase": False, "unknown": False},
}


class Tutorial(nn.Module):
    """A model as people write it."""

    def __init__(self, sizes=SIZES, stores_positions=True, **options):
        super().__init__()
        torch.manual_seed(0)
        self.src, self.tgt = (nn.Embedding(size, 32) for size in sizes)
        self.core = nn.Transformer(32, 4, 2, 3, 48, 0.0, batch_first=True, **options)
        self.generator = nn.Linear(32, sizes[1])
        angles = torch.arange(90)[:, None] * torch.exp(torch.arange(0, 32, 2) * -math.log(1e4) / 32)
        table = torch.zeros(1, 90, 32)
        table[0, :, 0::2], table[0, :, 1::2] = angles.sin(), angles.cos()
        self.register_buffer("pe", table, persistent=stores_positions)
        for name, weight in self.named_parameters():  # Or norms and biases would all look alike.
            weight.data += 0.1 * torch.randn_like(weight)
            weight.data *= 0.2 if name.startswith(("src", "tgt")) else 1

    def forward(self, source, target):
        return self.generator(
            self.core(
                self.src(source) * 32**0.5 + self.pe[:, : source.shape[1]],
                self.tgt(target) * 32**0.5 + self.pe[:, : target.shape[1]],
                tgt_mask=torch.ones(target.shape[1], target.shape[1]).triu(1).bool(),
                src_key_padding_mask=source == 0,
                tgt_key_padding_mask=target == 0,
                memory_key_padding_mask=source == 0,
            )
        )


def lay_out(folder, model, source=(), target=(), **answers):
    """Saves the model, and fills in the template as a user would."""
    torch.save({"epoch": 3, "model": model.state_dict()}, folder / "model.pt")
    (folder / "en.txt").write_bytes("\r\n".join(SOURCE).encode("utf-8-sig"))
    (folder / "zh.json").write_text(json.dumps(dict(enumerate(TARGET))))
    config = tomllib.loads(write_template(State(folder / "model.pt"))) | ANSWERS | answers
    tables = {"": {key: value for key, value in config.items() if key not in SIDES}}
    for name, changes in (("source", source), ("target", target)):
        tables[f"{name}."] = config[name] | SIDES[name] | dict(changes)
    lines = (f"{p}{k} = {json.dumps(v)}\n" for p, table in tables.items() for k, v in table.items())
    (folder / "model.toml").write_text("".join(lines))
    return folder / "model.pt", folder / "model.toml", folder / "imported"


@pytest.fixture(scope="module")
def trained():
    model, words = Tutorial(), re.compile(WORDS["pattern"])
    source = torch.tensor([[1, *map(SOURCE.index, words.findall(s.lower())), 2] for s, _ in PAIRS])
    target = torch.tensor([[1, *map(TARGET.index, text), 2] for _, text in PAIRS])
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    for _ in range(60):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(source, target[:, :-1]).mT, target[:, 1:]).backward()
        optimizer.step()
    return model


@pytest.mark.parametrize(
    ("norm_first", "activation", "bias"),
    [(first, name, True) for first in (False, True) for name in ("relu", "gelu")]
    + [(False, "relu", False)],
)
def test_logits_equal_pytorch_s_and_cached_steps_the_full_pass(
    tmp_path, norm_first, activation, bias
):
    options = {"norm_first": norm_first, "activation": activation}
    original = Tutorial(stores_positions=norm_first, bias=bias, **options)
    positions = {} if norm_first else {"positions": "interleaved"}
    *_, folder = paths = lay_out(tmp_path, original, **options, **positions)
    import_state_dict(*paths)

    checkpoint = open_checkpoint(folder)
    model = Transformer.load(checkpoint.spec, checkpoint.read_weights())
    source, target = torch.randint(1, len(SOURCE), (2, 3, 20))
    source[1, 7:] = source[2, 1:] = target[0, 4:] = 0
    logits = model.decode(target, model.encode(source, source == 0), source == 0)
    torch.testing.assert_close(
        logits[target != 0], original(source, target)[target != 0], atol=1e-4, rtol=0
    )
    assert errors_against_reference(folder, backend_for(folder, precision="float32")).max() < 1e-3
    assert errors_against_reference(folder, backend_for(folder)).mean() < 0.03


@pytest.mark.slow
def test_from_a_state_dict_to_a_translation(trained, tmp_path):
    state, config, folder = lay_out(tmp_path, trained)
    assert dragoman("import", state, "--config", tmp_path / "new.toml")[0] == 0
    status, _, error = dragoman(
        "import", state, "--config", tmp_path / "new.toml", "--output", folder
    )
    assert (status, "fill in heads, norm_first, activation, embedding_scale, " in error) == (
        1,
        True,
    )
    (tmp_path / "samples.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in PAIRS))
    import_state_dict(state, config, folder, tmp_path / "samples.tsv")
    with Translator(folder, threads=1) as translator:
        texts = ["Are you OK? The cat sleeps.", "The zebra sleeps."]
        known, unknown = translator.translate(texts, Options(source="en", target="zh")).translations
    assert (known.text, known.warnings) == ("你还好吗？猫在睡觉。", [])
    assert [warning.code for warning in unknown.warnings] == ["unknown_characters"]


def test_equal_embeddings_are_asked_for_and_sentencepiece_is_read(tmp_path):
    (tmp_path / "pieces.model").write_bytes(train_pieces(pad_id=0, bos_id=1, eos_id=2, unk_id=3))
    side, model = (
        {"kind": "sentencepiece", "vocabulary": "pieces.model", "lowercase": "?"},
        Tutorial((300, 300)),
    )
    with pytest.raises(ModelError, match=r"fill in source\.embedding, target\.embedding"):
        import_state_dict(*lay_out(tmp_path, model, side, side))
    import_state_dict(
        *lay_out(tmp_path, model, side | {"embedding": "src"}, side | {"embedding": "tgt"})
    )
    tokenizer = open_checkpoint(tmp_path / "imported").tokenizer
    assert tokenizer.decode(tokenizer.encode("Baba dibo.")) == "Baba dibo."


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ({"norm_first": True, "embedding_scale": 0.01}, "samples differ: line"),
        ({"heads": 5}, "does not suit"),
        ({"activation": "swish"}, "activation: Input should be"),
        ({"positions": "interleaved"}, "makes no use of pe"),
        ({"max_length": 200}, r"pe has the shape \[90, 32\]"),
        ({"output": "head"}, "There is no head"),
        ({"source": {"pattern": "?"}}, "also fill in pattern"),
        ({"source": {"vocabulary": "zh.json"}}, "ids up to 13, but src.weight has 12 rows"),
        ({"target": {"end": False}}, "needs the ids"),
    ],
)
def test_a_wrong_answer_is_named_and_leaves_no_folder(trained, tmp_path, answers, message):
    (tmp_path / "samples.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in PAIRS))
    with pytest.raises(ModelError, match=message):
        import_state_dict(*lay_out(tmp_path, trained, **answers), tmp_path / "samples.tsv")
    assert not (tmp_path / "imported").exists()


def test_a_pickled_module_is_not_loaded(tmp_path):
    torch.save(nn.Linear(2, 2), tmp_path / "whole.pt")
    with pytest.raises(ModelError, match=r"model\.state_dict"):
        State(tmp_path / "whole.pt")
