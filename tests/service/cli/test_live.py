"""`dragoman translate --live`."""

import io
import sys


def test_each_line_is_sent_with_the_last_one_shown(run, server, monkeypatch, capsys):
    def expected(*texts):
        shown = [""]
        for index, text in enumerate([*texts, texts[-1]]):
            fields = {"previous": shown[-1], "unfinished": index < len(texts)}
            shown.append(server.translate(text, **fields)["translations"][0]["text"])
        return shown[1:]

    lines = b"Baba dibo\nBaba dibo kelo mufa\r\n\n\nKelo baba"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(lines)))
    assert run("--live")[0] == 0
    first, second = expected("Baba dibo", "Baba dibo kelo mufa"), expected("Kelo baba")
    assert capsys.readouterr().out.splitlines() == [*first, "", *second]


def test_live_takes_no_text_and_one_target(run):
    for arguments, to, cause in [(["door"], "de", "no TEXT"), ([], "de,fr", "one language")]:
        assert run("--live", *arguments, to=to)[0] == 2
        assert cause in run.errors
