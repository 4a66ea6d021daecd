"""chrF, BLEU and their test of significance, judged by the `sacrebleu` command."""

import pytest

from dragoman.model import metrics
from tests.support.checkpoints import sentences
from tests.support.sacrebleu import rounded, sacrebleu, write_lines

SOURCES = sentences(40, seed=3)


def test_a_close_pair_with_two_references_is_judged_as_the_command_does(tmp_path):
    chinese = [f"我有{number}只猫，它们喜欢鱼。" for number in range(40)]
    wanted = [chinese, [line.replace("猫", "小猫") for line in chinese]]
    systems = [
        [line.replace("鱼", "狗") if n % step else line[:5] for n, line in enumerate(chinese)]
        for step in (4, 5)
    ]
    files = [write_lines(tmp_path / str(n), lines) for n, lines in enumerate(wanted + systems)]
    scores, [p_value] = sacrebleu(*files[:2], "-i", *files[2:], "-l", "en-zh")
    found = metrics.compare(metrics.metrics_for("zh")["bleu"], systems, wanted)
    assert rounded(*found.estimates[1]) == (*scores[1], p_value)
    assert p_value > 0.05
    assert found.signature.startswith("nrefs:2|bs:1000|seed:12345|case:mixed|eff:no|tok:zh|")


@pytest.mark.parametrize(
    ("languages", "tokenizer"),
    [("de ko ru ja-Latn", "13a"), ("zh zh-Hant zh-TW yue", "zh"), ("ja th km lo my bo", "char")],
)
def test_the_tokenizer_follows_the_script(languages, tokenizer):
    for language in languages.split():
        found = metrics.compare(metrics.metrics_for(language)["bleu"], [["a"]], [["a"]])
        assert f"|tok:{tokenizer}|" in found.signature, language


def test_equal_systems_do_not_differ_and_few_lines_are_not_tested():
    chrf, output = metrics.metrics_for("de")["chrf"], SOURCES[::-1]
    assert metrics.compare(chrf, [output, output], [SOURCES]).estimates[1].p_value == 1
    few = SOURCES[:29] + [""] * 11
    assert metrics.compare(chrf, [output, few], [few]).estimates[1] == (100, None, None)


def test_a_large_corpus_gets_fewer_resamples(monkeypatch):
    monkeypatch.setattr(metrics, "MOST_RESAMPLED_LINES", 4000)
    found = metrics.compare(metrics.metrics_for("de")["chrf"], [SOURCES], [SOURCES])
    assert "|bs:100|" in found.signature
