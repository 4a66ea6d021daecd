"""Sentence pairs, from tables and from aligned files."""

import pytest

from dragoman.service.formats.tables.pairs import Skips, read_pairs
from dragoman.service.library import TranslationError

EXPECTED = [('Yes, "please".', "好，请。"), ("No.", "不。")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", 'Yes, "please".\t好，请。\tcredit\r\n\r\nNo.\t不。\r\n'),
        ("a.txt", '\ufeffsource\ttarget\n"Yes, ""please""."\t好，请。\nNo.\t不。'),
        ("a.tsv", '"Yes,\t""please""."\t好，请。\n"No.\n"\t不。\n'),
        ("a.json", '[\n{"src": "Yes, \\"please\\".", "tgt": "好，请。"},\n["No.", "不。"]]'),
        ("a.csv", 'Title\nid;Chinese;English\n1;好，请。;"Yes, ""please""."\n2;不。;No.\n;;\n'),
        ("a.csv", 'en,zh\n"Yes,\n""please"".",好，请。\nNo.,不。\nOh, well,好吧\n'),
        (
            "a.jsonl",
            '{"translation": {"zh": "好，请。", "en": "Yes, \\"please\\"."}}\n["No.", "不。"]',
        ),
    ],
)
def test_tables_as_people_have_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    skips = Skips()
    assert [pair[1:] for pair in read_pairs([tmp_path / name], ("en", "zh"), skips)] == EXPECTED
    assert len(skips.report()) == content.count("Oh, well")


def test_a_corpus_keeps_its_quotation_marks(tmp_path):
    rows = [('"Yes.', "“好。"), ('No."', "不。”"), ('"Go."', "“走。”")]
    (tmp_path / "a.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in rows))
    assert [pair[1:] for pair in read_pairs([tmp_path / "a.tsv"], ("en", "zh"), Skips())] == rows


def test_aligned_files_must_be_equally_long(tmp_path):
    paths = tmp_path / "a.en", tmp_path / "a.zh"
    paths[0].write_bytes('Yes,\u2028"please".\n\nNo.\nLast\n\n'.encode())
    paths[1].write_bytes("好，请。\r\n\r\n不。\r\n\r\n".encode("utf-16"))
    assert [pair[1:] for pair in read_pairs(paths, ("en", "zh"), Skips())] == EXPECTED
    paths[1].write_text("好\n不\n")
    with pytest.raises(TranslationError, match=r"has 5 lines and .* has 2"):
        read_pairs(paths, ("en", "zh"), Skips())
    with pytest.raises(TranslationError, match="not a table"):
        read_pairs(paths[:1], ("en", "zh"), Skips())
