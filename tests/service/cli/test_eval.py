"""`dragoman eval`, judged by the `sacrebleu` command."""

import asyncio
import json
import os
import pty
import re
import subprocess
import sys
import unicodedata
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dragoman.model import metrics
from dragoman.service.cli import references
from dragoman.service.cli.batching import LineRun
from dragoman.service.cli.main import main
from dragoman.service.cli.messages import printable
from dragoman.service.cli.references import AlignedTexts, read_aligned
from dragoman.service.cli.remote import RemoteTranslator
from dragoman.service.cli.scorecard import as_text, build_scorecard
from dragoman.service.errors import TranslationError
from dragoman.service.schema.requests import Options
from dragoman.service.schema.results import Notice
from tests.support.checkpoints import sentences
from tests.support.firefox import Mirror
from tests.support.server import COMMAND, PAIR, LiveServer, free_port
from tests.support.stored_models import model_bytes, vocabulary

SOURCES = sentences(40, seed=3)
LOCAL = ["--device", "cpu", "--threads", 1]


def write(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def texts_of(reply):
    return [translation["text"] for translation in reply["translations"]]


def sacrebleu(*arguments):
    """Returns the paired test's (score, margin) and p-values, by system and then by metric."""
    flags = ["--paired-bs", "--width", "4", "--format", "text"]  # Its JSON fails on float32.
    command = [sys.executable, "-m", "sacrebleu", *map(str, arguments), *flags]
    table = subprocess.check_output(command, encoding="utf-8")
    scores = [(float(a), float(b)) for a, b in re.findall(r"([\d.]+) \(\S+ ± ([\d.]+)\)", table)]
    return scores, [*map(float, re.findall(r"\(p = ([\d.]+)\)", table))]


def rounded(*numbers):
    return tuple(round(number, 4) for number in numbers)


@pytest.fixture
def evaluate(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, and returns its status, output and errors."""

    def run(*flags, sources=SOURCES, expected=SOURCES):
        files = ["--source", write(tmp_path / "source", sources)]
        files += ["--reference", write(tmp_path / "reference", expected)]
        arguments = ["dragoman", "eval", *files, "--from", "en", "--to", "de", *flags]
        monkeypatch.setattr(sys, "argv", [*map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or 0, *capsys.readouterr()

    return run


def test_models_get_the_scores_of_the_sacrebleu_command(evaluate, server, folders, tmp_path):
    own = texts_of(server.translate(SOURCES))
    expected = [text if index % 3 else SOURCES[index] for index, text in enumerate(own)]
    models = ["--model", f"{folders['t5']};name=old", "--model", folders["marian"]]
    status, output, errors = evaluate(*models, *LOCAL, "--json", expected=expected)
    assert status == 0, errors
    assert "old: 40 of 40 lines" in errors
    card = json.loads(output)
    first, second = card["systems"]
    assert (first["name"], second["name"]) == ("old", str(folders["marian"]))
    assert first["translations"] == own != second["translations"]
    assert (first["chrf_significant"], second["chrf_significant"]) == (None, True)

    outputs = [write(tmp_path / str(n), s["translations"]) for n, s in enumerate(card["systems"])]
    names = ("bleu", "chrf")
    assert sacrebleu(tmp_path / "reference", "-i", *outputs, "-m", *names) == (
        [rounded(s[name], s[f"{name}_margin"]) for s in (first, second) for name in names],
        [round(second[f"{name}_p_value"], 4) for name in names],
    )
    assert 10 < first["bleu"] < 100


def test_a_close_pair_with_two_references_is_judged_as_the_command_does(tmp_path):
    chinese = [f"我有{number}只猫，它们喜欢鱼。" for number in range(40)]
    wanted = [chinese, [line.replace("猫", "小猫") for line in chinese]]
    systems = [
        [line.replace("鱼", "狗") if n % step else line[:5] for n, line in enumerate(chinese)]
        for step in (4, 5)
    ]
    files = [write(tmp_path / str(n), lines) for n, lines in enumerate(wanted + systems)]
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


@pytest.mark.slow
def test_a_server_with_a_key_and_small_limits_answers_every_line(evaluate, server, folders):
    sources = sentences(70, seed=4)
    sources[3], sources[5] = "", f"{sources[5]}\u2028{sources[6]}"
    own = texts_of(server.translate(sources))
    limits = ["--max-texts", 20, "--rate-limit", "3/second", "--api-key", "secret"]
    with LiveServer(folders["t5"], *LOCAL, *limits) as small:
        assert "key" in evaluate("--server", small.url)[2]
        flags = ["--server", small.url, "--api-key", "secret", "--json"]
        status, output, errors = evaluate(*flags, sources=sources, expected=own)
    assert status == 0, errors
    card = json.loads(output)
    [system] = card["systems"]
    assert (card["lines"], system["name"], system["chrf"]) == (69, "t5", 100)
    assert system["translations"] == own


@pytest.mark.parametrize(
    ("flags", "lines", "cause"),
    [
        ("--server {url}", {"expected": SOURCES[1:]}, "has 40 lines and {reference} has 39;"),
        ("--server {url}", {"sources": []}, "source holds no text"),
        ("--server {url}", {"expected": [" "] * 40}, "reference holds no text"),
        ("--server {url} --source nothing\x1b", {}, "nothing\\x1b: No such file"),
        ("--server {url} --to es", {}, "en to es is not served"),
        ("--server {url} --to en", {}, "no model would run"),
        ("--server {url} --to de,fr", {}, "not a language tag"),
        ("--server {url} --threads 1", {}, "--threads is the server's choice"),
        ("--server {url} --model t5 --model typo", {}, "'typo' is not loaded"),
        ("--server {url} --server 127.0.0.1:{free}", {}, "is the server running?"),
        ("--server {url} --format raw", {"sources": ["Hi."] * 39 + ["a " * 9999]}, "Line 40: "),
    ],
)
def test_a_mistake_gets_one_line(evaluate, server, tmp_path, flags, lines, cause):
    names = {"url": server.url, "free": free_port(), "reference": tmp_path / "reference"}
    status, output, errors = evaluate(*flags.format(**names).split(), **lines)
    assert (status != 0, output, errors.count("\n")) == (True, "", 1), errors
    assert cause.format(**names) in errors


def test_a_server_is_named_after_its_model_whatever_the_first_line(evaluate, server):
    lines = ["", "1984", *SOURCES[:2]]
    _, output, _ = evaluate("--server", server.url, "--json", sources=lines, expected=lines)
    [system] = json.loads(output)["systems"]
    assert (system["name"], system["translations"][:2]) == ("t5", ["", "1984"])


def test_without_sacrebleu_it_says_so_in_one_line():
    script = """if True:
        import sys
        from dragoman.service.cli.main import main
        class Missing:
            def find_spec(name, path, target=None):
                if name == "sacrebleu":
                    raise ModuleNotFoundError(name=name)
        sys.meta_path.insert(0, Missing)
        main()
    """
    arguments = ["eval", "--source=a", "--reference=b", "--from=en", "--to=de", "--model=./none"]
    ran = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert (ran.returncode, ran.stderr.count("\n")) == (1, 1)
    assert ran.stderr.startswith("dragoman: This needs sacrebleu, which is not installed.")


@pytest.mark.slow
def test_firefoxs_models_are_a_system_beside_a_model_but_never_in_its_name(folders, tmp_path):
    def run(*flags):
        arguments = ["--source", file, "--reference", file, "--from", "en", *LOCAL, *flags]
        command = [*COMMAND, "eval", "--json", *map(str, arguments)]
        return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)

    file, mine = write(tmp_path / "text", SOURCES[:2]), f"{folders['t5']};name=mine"
    with Mirror() as mirror:
        for pair in ("en-de", "en-it"):
            mirror.add(pair, model_bytes(0), [vocabulary()])
        variables = {
            "HF_HOME": str(tmp_path),
            "DRAGOMAN_FIREFOX_URL": mirror.url,
            "DRAGOMAN_LANGUAGES": "all",
        }
        both = run("--to", "de", "--model", mine, "--languages", "all")
        assert [s["name"] for s in json.loads(both.stdout)["systems"]] == ["firefox/en-de", "mine"]
        assert "mine: en to it is not served" in run("--to", "it", "--model", mine).stderr
        assert json.loads(run("--to", "it").stdout)["systems"][0]["name"] == "firefox/en-it"


@pytest.mark.slow
def test_a_terminal_gets_a_bar(folders, tmp_path):
    file = write(tmp_path / "text", SOURCES)
    flags = ["--source", file, "--reference", file, "--from", "en", "--to", "de", *LOCAL]
    command = [*COMMAND, "eval", *map(str, flags), "--model", f"{folders['t5']};name=[/red]"]
    screen, terminal = pty.openpty()
    variables = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=terminal, env=variables
    ) as run:
        os.close(terminal)
        shown = b""
        with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as reader:
            while chunk := reader.read(4096):  # Linux ends a terminal's output with an error.
                shown += chunk
    assert run.returncode == 0
    assert b"[/red]" in shown
    assert b"40/40" in shown


def test_warnings_are_counted_by_line_and_the_worst_lines_stay_text(server):
    async def translate():
        translator = RemoteTranslator(server.url, None)
        await translator.start()
        run = LineRun(translator, sources, Options(**PAIR))
        await run.translate(lambda done: None)
        await translator.close()
        return run

    sources = ["One.", "", "Two \x1b[2J[bold]\x9b\u202e.", "Three.", "Four."]
    run = asyncio.run(translate())
    answers = {0: ("Eins.", "a a b"), 2: ("xx", "a"), 3: ("Drei", ""), 4: ("Vier.", "")}
    for index, (text, codes) in answers.items():
        run.translations[index].text = text
        run.translations[index].warnings = [Notice(code=c, message="") for c in codes.split()]
    texts = AlignedTexts(sources, [["Eins.", "", "Zwei\u00a0!", "Drei.", ""]], [])
    card = build_scorecard([("mine", run)], texts, "de", worst=2)
    [system] = card.systems
    assert (system.warned_share, system.warnings) == (0.5, {"a": 0.5, "b": 0.25})
    assert [poor.line for poor in system.worst] == [3, 4]
    assert as_text(card).splitlines()[1:5] == [
        "  Line 3: chrF 0.0, a",
        "    source       Two \\x1b[2J[bold]\\x9b\\u202e.",
        "    reference    Zwei\u00a0!",
        "    translation  xx",
    ]
    assert "\n  a  50.0%\n  b  25.0%\n" in as_text(card)


@given(st.text())
def test_printable_text_is_one_line_without_controls(text):
    shown = printable(text)
    assert len(f"{shown}.".splitlines()) == 1
    assert "Cc" not in map(unicodedata.category, shown)
    assert shown == text or not text.isprintable()


LINES = ["Grüße aus Köln.", "", "Eins\u2028zwei\x85drei\x0cvier\u2029fünf.", "Schluß."]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_however_a_file_is_saved_its_lines_keep_their_places(tmp_path, encoding, line_end):
    source = write(tmp_path / "source", ["One.", "", "Three.", "Four."])
    for final_ends in range(4):
        content = line_end.join(LINES) + line_end * final_ends
        (tmp_path / "reference").write_bytes(content.encode(encoding))
        found = read_aligned(source, [tmp_path / "reference"])
        assert found == (["One.", "", "Three.", "Four."], [LINES], [])


def test_accents_saved_apart_and_marks_of_joined_files_make_no_difference(tmp_path):
    file = write(tmp_path / "text", ["Zwo\u0308lf.", "\ufeffDrei."])
    assert read_aligned(file, [file]).references == [["Zwölf.", "Drei."]]


@pytest.mark.parametrize(
    ("lines", "doubt"),
    [
        (["Eins.", "", "Drei."], "Line 2 is blank in only one of"),
        (["Eins.", "Zwei.", ""], "Line 3 is blank in only one of"),
    ],
)
def test_a_blank_line_in_only_one_file_is_warned_of(evaluate, server, lines, doubt):
    status, _, errors = evaluate("--server", server.url, sources=SOURCES[:3], expected=lines)
    assert status == 0
    assert doubt in errors


def test_files_beyond_the_limits_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(references, "MAX_LINES", 40)
    monkeypatch.setattr(references, "MAX_MEGABYTES", 1)
    full = write(tmp_path / "full", [*SOURCES, "", ""])
    assert read_aligned(full, [full]).sources == SOURCES
    for lines, limit in (([*SOURCES, "More."], "40 lines"), (["a" * 10**6], "1 MB")):
        with pytest.raises(TranslationError, match=f"has over {limit}"):
            read_aligned(full, [write(tmp_path / "over", lines)])
