"""Placeholders, addresses and code are found whole, and prose is left alone."""

import subprocess
from itertools import product
from string import ascii_letters

import pytest

from dragoman.service.text.syntaxes import COUNTING, MESSAGE, PROSE, SYNTAXES
from tests.support.text import PATTERNS, found_in


@pytest.mark.parametrize("syntax", SYNTAXES, ids=lambda syntax: syntax.name)
@pytest.mark.parametrize("sentence", ["Use {} today.", "{}", "Open it ({}), please"])
def test_each_row_finds_its_example_by_itself_and_among_the_others(syntax, sentence):
    text = sentence.replace("{}", syntax.context + syntax.example, 1)
    for syntaxes in (frozenset([syntax.name]), MESSAGE):
        assert found_in(text, syntaxes) == [syntax.example]
    assert (found_in(text, PROSE) == [syntax.example]) == syntax.in_prose


@pytest.mark.parametrize(
    "span",
    [
        *[
            "%zu",
            "%L1",
            "'{name}'",
            "MMM d 'at' h:mm a",
            "%'d",
            "%1$*2$d",
            "%<total>.2f",
            "%y",
            "%-d",
            "%Ey",
            "%:z",
            "%3N",
            "%item_name%",
        ],
        *[
            "dd/MM/yyyy",
            "HH:mm:ss",
            "h:mm a",
            "EEE, d MMM",
            "MMMM Do, YYYY",
            "M/d/yy",
            "$9",
            ":Name",
        ],
        *[
            '$t(girls, {"count": 3})',
            "@.lower:app.name",
            "@:(a.b)",
            ":+1:",
            "&r",
            "§l§6",
            "&#FF00AA",
        ],
    ],
)
def test_a_message_s_pattern_is_found_whole(span):
    assert found_in(f"Now {span}, Done", MESSAGE) == found_in(span, MESSAGE) == [span]


@pytest.mark.parametrize(
    "text",
    [
        "Do it at 10:30:45, as a test.",
        "Note: 5% of R&D do a lot.",
        "It costs $10 or $1.50.",
        "See § 5.",
    ],
)
def test_a_message_s_words_are_left_to_the_model(text):
    assert found_in(text, MESSAGE) == []


@pytest.mark.parametrize(
    "span",
    [
        *["a[i]", "b[i + 1]", "argv[0]", "lines[-1]", "string[]", "text[:-5]", "list[int]"],
        *["myList[0]", "row_ids[i]"],
        *['config["first name"]', "self.rows[row_id]", "matrix[row][column]"],
    ],
)
def test_a_subscript_is_found_whole(span):
    assert found_in(f"Read {span}, then stop.", PROSE) == found_in(f"读{span}吧", PROSE) == [span]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("Paris[1] has a[n] old govern[ment] and file[s].", ["[s]"]),
        ("As he said[12:30], it is over.", []),
        ("It is a[i] very [/i] good one", ["[i]", "[/i]"]),
        ("See the[key](#a1) here", ["#a1"]),
        ("We sold 80,443 passports 1,250 times.", []),
        ("Ports 49,152 to 65,535 are free, as are ports 1,024-2,047 and ports 10,000.", []),
        ("At the ports 25,500 tonnes wait. User IDs: 48,215", []),
        ('The treaty[i] and the report[0] "protect[] the public".', ["[i]"]),
        ("Open ports 25,587, and ports: 22,80,443.", ["25,587", "22,80,443"]),
    ],
)
def test_brackets_and_commas_of_prose_are_no_code(text, found):
    assert found_in(text, PROSE) == found


@pytest.mark.parametrize(
    "sentence", ["请检查{}是否正确。", "まず{}を確認する", "먼저 {}를 확인", "ตรวจ{}ก่อน"]
)
@pytest.mark.parametrize(
    "span",
    [
        *["user_id", "pg_stop_backup()", "$HOME", "%1", "2.10.1", "pg_hba.conf", "/etc/hosts"],
        *["https://example.org/a", "me@example.org", "java.util.List", "{用户name}"],
    ],
)
def test_code_ends_where_words_without_spaces_touch_it(sentence, span):
    assert found_in(sentence.replace("{}", span), PROSE) == [span]


@pytest.mark.parametrize(
    "span",
    [
        *["https://ja.wikipedia.org/wiki/2020年東京", "https://example.org/北京2008"],
        *["C:\\Users\\张三\\a.txt", "%(用户name)s", "#话题", "文档.txt"],
    ],
)
def test_such_words_may_be_part_of_the_code(span):
    assert found_in(f"输入/输出 每3人/月 {span} 吧", PROSE) == [span]


# Prints each line of its input that is one whole specifier, for an argument of some type.
ACCEPTED = """
import java.math.*; import java.util.*;
class Accepted {
  public static void main(String[] arguments) {
    for (var lines = new Scanner(System.in); lines.hasNextLine(); ) {
      String line = lines.nextLine();
      for (Object value : List.of(65, BigInteger.ONE, 1.5, new Date())) {
        try {
          String.format("%1$s" + line, value, value);
          System.out.println(line);
          break;
        } catch (IllegalFormatException refused) {}
      }
    }
  }
}
"""


@pytest.mark.office
def test_every_specifier_that_java_accepts_is_found_whole(tmp_path):
    flags = {"".join(pair) for pair in product(["", *"-#+ 0,(<"], repeat=2)}
    times = [f"{t}{field}" for t in "tT" for field in ascii_letters]
    conversions = [*(letter for letter in ascii_letters if letter not in "tT"), *times]
    parts = product(["%", "%2$"], flags, ["", "12"], ["", ".3"], conversions)
    (tmp_path / "Accepted.java").write_text(ACCEPTED)
    accepted = subprocess.check_output(
        ["java", tmp_path / "Accepted.java"], input="\n".join(map("".join, parts)), text=True
    ).splitlines()
    assert len(accepted) > 3000
    missed = {one for one in accepted if found_in(f"Now {one}, then", PROSE) != [one]}
    assert missed == {"% a", "% A", "% e", "% E", "% o"}  # These are also words.


@pytest.mark.parametrize(
    "span",
    ["%,d", "%,.2f", "%1$,d", "%(,.2f", "%2$ d", "% 5d", "%S", "%b", "%tY", "%1$tB", "%<te", "%n"],
)
def test_a_specifier_is_found_whole(span):
    for syntaxes in (PROSE, MESSAGE):
        assert found_in(f"Now {span}, then", syntaxes) == found_in(span, syntaxes) == [span]


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        ("%tY年%<tm月%<te日", ["%tY", "%<tm", "%<te"]),
        ("%,dkm in %tHh.%nThen %1$Sed", ["%,d", "%tH", "%n", "%1$S"]),
        ("%(name)s has %<total>d, %1,%2", ["%(name)s", "%<total>d", "%1", "%2"]),
        ("{n} % d'eau, %d % de plus, %1$s% a day", ["{n}", "%d", "%1$s"]),
        ("{n}%<b>", ["{n}", "<b>"]),
    ],
)
def test_a_specifier_ends_where_its_neighbours_start(text, spans):
    assert found_in(text, PROSE) == spans


@pytest.mark.parametrize(
    "text",
    [
        "I am 100% sure that it is 100% done, at 5% a year.",
        "Up 5%,down 3%, a lot; 20%(estimated) or 50 % d'eau.",
        "增长5%,GDP下降3%。",
        "The % sign, the % a day, in % (d) or %Sales and %name.",
    ],
)
def test_a_percentage_is_none(text):
    assert found_in(text, PROSE) == []


@pytest.mark.parametrize("span", PATTERNS)
@pytest.mark.parametrize("sentence", ["Use {} today.", "See {}.", "Open it ({}), please"])
def test_a_pattern_is_found_whole_and_without_the_punctuation_around_it(span, sentence):
    text = sentence.replace("{}", span, 1)
    assert found_in(text, PROSE) == [span]


@pytest.mark.parametrize(
    "text",
    [
        "Up 5% so far, 10% in all.",
        "It costs $5 or 3.50.",
        "He and/or she, e.g. at 5 p.m.",
        "Wait--no. R&D is #1.",
    ],
)
def test_prose_is_left_to_the_model(text):
    assert found_in(text, PROSE) == []


@pytest.mark.parametrize(
    ("placeholder", "counts"),
    [
        *((one, True) for one in ["%(count)s", "%(num_files)s", "%{total}", ":count", "%count%"]),
        *((one, False) for one in ["%(name)s", "%(account)s", "{country}", ":name", "%s"]),
    ],
)
def test_a_placeholder_is_a_number_if_its_name_says_so(placeholder, counts):
    assert bool(COUNTING.fullmatch(placeholder)) == counts


@pytest.mark.parametrize("span", ["\x1b[1;31m", "\x1b[38;5;208m\x1b[4m", "\x1b[K", "\\N", "[b]"])
def test_a_code_that_touches_words_is_found_whole(span):
    text = f"Stop{span}Error"
    assert found_in(text, PROSE) == [span]


def test_a_terminal_s_colour_codes_are_protected():
    text = "\x1b[1;31mStop now.\x1b[0m"
    assert found_in(text, PROSE) == ["\x1b[1;31m", "\x1b[0m"]


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        ("""Allow "\\'" or '\\0' here.""", ['"\\\'"', "'\\0'"]),
        ("Put '\\' or \\' before 15\\\" or so.", ["'\\'", "\\'", '\\"']),
        ("Don\\'t stop.", []),
        ("Pass [-a|-b] or (on|off): both work.", ["[-a|-b]", "(on|off)"]),
        ("One apple|Many apples, see [[Fruit|fruit]]", []),
        ("Use --color=always, or -std=c++11.", ["--color=always", "-std=c++11"]),
        ("--param=loop-mode=[on|off] sets it", ["--param=loop-mode", "[on|off]"]),
        ("Use --output=FILE or a well-known=name.", ["--output=FILE"]),
        (
            'Use --in=<a file>, --sep="," or mode="a b".',
            ["--in=<a file>", '--sep=","', 'mode="a b"'],
        ),
        ('请设置mode="fast"并使用--color=always选项。', ['mode="fast"', "--color=always"]),
        ("Он сказал--нет, и «так»--хорошо.", []),
        ("It left at 9.32.10 pm.", []),
        ("Version 9.32.10 am Montag", ["9.32.10"]),
    ],
)
def test_code_is_told_from_what_resembles_it(text, spans):
    assert found_in(text, PROSE) == spans
