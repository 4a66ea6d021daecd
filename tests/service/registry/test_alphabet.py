"""The text rules with real tokenizers, in scripts other than Latin. The sentences are model-written."""

import json
from pathlib import Path

import pytest

from dragoman.model.families import open_checkpoint
from dragoman.model.tokenizer import PieceTokenizer
from dragoman.model.vocabulary import Subwords
from dragoman.service.registry.served import Alphabet
from dragoman.service.text.glossary import Glossary
from dragoman.service.text.protection import find_kept
from dragoman.service.text.traced import trace
from tests.support import checkpoints

SHARED = Path(__file__).parents[4] / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs ../shared")
SENTENCES = {
    "vi": "Chúng chỉ muốn gần gũi với những người thật sự quan tâm.",
    "fa": "من هنوز این کتاب\u200cها را پیدا نکرده\u200cام.",
    "si": "ශ්\u200dරී ලංකාවේ ප්\u200dරධාන නගරය කොළඹ වේ.",
    "kn": "ಅವರು ಆನ್\u200cಲೈನ್ ಮೂಲಕ ಪುಸ್ತಕ ಖರೀದಿಸಿದರು.",
    "ml": "അവന്\u200d ഇന്ന് വീട്ടിലേക്ക് വന്നു.",
    "bn": "র\u200dযাব আজ সকালে শহরে অভিযান চালায়।",
    "hi": "वह कल सुबह दिल्ली जाएगी।",
    "ar": "ذهب الطلاب إلى المدرسة صباحًا.",
    "ru": "Завтра утром мы поедем в объезд.",
    "el": "Το τρένο έφτασε με καθυστέρηση.",
    "th": "วันนี้อากาศดีมาก",
    "ko": "내일 아침에 기차가 도착합니다.",
    "ja": "明日の朝、電車が到着します。",
    "zh": "飓风明天将会到达海岸。",
}
TOKENIZERS = [
    "m2m100_418M",
    "opus-mt-zh-en",
    "opus-mt-tc-big-fr-en",
    "marian-tatoeba-en-zh",
    "marian-ssru-en-zh",
    "firefox",
]


def kept_in(alphabet, text):
    """What the model is given, and the spans of it that get stand-ins."""
    text = trace(text).without(alphabet.silent_places(text)).text
    return text, find_kept(
        text, text.translate(alphabet.folding), alphabet.unreadable, Glossary(), False
    )


def real_tokenizer(name):
    if name == "firefox":
        side = Subwords(SHARED / "models/firefox/vocab.esen.spm")
        return PieceTokenizer(side, side)
    return open_checkpoint(SHARED / "models" / name).tokenizer


@pytest.mark.slow
@needs_shared
@pytest.mark.parametrize("name", TOKENIZERS)
def test_just_what_a_real_tokenizer_loses_gets_a_stand_in(name):
    tokenizer = real_tokenizer(name)
    alphabet = Alphabet(tokenizer, 0)
    news = (SHARED / "data/ntrex/news.zh").read_text().splitlines()[:300]
    for sentence in [*SENTENCES.values(), *news]:
        text, kept = kept_in(alphabet, sentence)
        folded = text.translate(alphabet.folding)
        if tokenizer.source_unknown not in tokenizer.encode(folded):
            assert not [
                item
                for item in kept
                if item.kind == "unreadable" and any(map(str.isalpha, item.text))
            ]
    for sentence in SENTENCES.values():
        text, kept = kept_in(alphabet, f"{sentence} {{name}} 🎉")
        assert "{name}" in "".join(item.text for item in kept)
        assert kept[-1].text.endswith("🎉")
        for item in reversed(kept):
            text = f"{text[: item.start]} {text[item.end :]}"
        assert tokenizer.source_unknown not in tokenizer.encode(text.translate(alphabet.folding)), (
            sentence
        )


@pytest.mark.slow
@needs_shared
@pytest.mark.parametrize("language", SENTENCES)
def test_m2m100_is_given_ordinary_sentences_as_transformers_gives_them(language):
    import transformers

    folder, sentence = SHARED / "models/m2m100_418M", SENTENCES[language]
    tokenizer = real_tokenizer(folder.name)
    text, kept = kept_in(Alphabet(tokenizer, 0), sentence)
    expected = transformers.M2M100Tokenizer.from_pretrained(folder)(sentence).input_ids[1:]
    assert (kept, tokenizer.encode(text)) == ([], expected)


@pytest.fixture(scope="module")
def pruned(tmp_path_factory):
    """It has words with a u, and no lone u."""
    folder = checkpoints.make_marian(tmp_path_factory.mktemp("pruned") / "m")
    vocabulary = json.loads((folder / "vocab.json").read_text())
    for piece in {"u", "▁u"} & vocabulary.keys():
        vocabulary[f"{piece}nused"] = vocabulary.pop(piece)
    (folder / "vocab.json").write_text(json.dumps(vocabulary))
    return folder


def test_a_letter_is_judged_within_its_sentence(pruned):
    alphabet = Alphabet(open_checkpoint(pruned).tokenizer, 0)
    word = next(word for word in " ".join(checkpoints.sentences(50)).split() if "u" in word)
    assert not alphabet.reads("u")
    _, [kept] = kept_in(alphabet, f"{word} u 大 👩🏽\u200d🚀")
    assert kept.text == "u 大 👩🏽\u200d🚀"


def test_a_joiner_cuts_no_word(folders):
    alphabet = Alphabet(open_checkpoint(folders["marian"]).tokenizer, 0)
    assert kept_in(alphabet, "Da ba\u200cba di\u200dbo.")[1] == []
    assert [
        item.text.replace("\u200c", "") for item in kept_in(alphabet, "Da نکرده\u200cام baba")[1]
    ] == ["نکردهام"]
