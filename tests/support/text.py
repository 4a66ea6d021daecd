"""What the tests of the text rules and of a sentence's translation share."""

from dragoman.service.text.checks import Evidence, find_faults
from dragoman.service.text.syntaxes import find_patterns

SHORT = {"beam_size": 1, "max_new_tokens": 12}
PATTERNS = [
    *["{name}", "{0}", "{{ user.id }}", "${total}", "%{count}", "{price:.2f}", "$HOME"],
    *["%s", "%2$d", "%(name)s", "%.2f", "%@", "`make test`", "<b>", "</s>", "&nbsp;"],
    *["https://example.org/a_(b)?c=1&d=2#e", "www.example.org", "first.last+tag@example.co.uk"],
    *["/etc/app/main.conf", "./run.sh", "~/notes", "C:\\Users\\me", "docs/guide.md", "2.10.1"],
    *["@maria", "#release", "--dry-run", "user_id", "os.getcwd()"],
]


def found_in(text, syntaxes):
    """Returns the text of each protected span."""
    return [text[start:end] for start, end in find_patterns(text, syntaxes)]


def faults(source, translation, pair="en:de", **evidence):
    """Returns the codes of the checks that a translation fails."""
    return find_faults(Evidence(source, translation, tuple(pair.split(":")), **evidence))


def first(server, text, **fields):
    """Returns the server's translation of one English text."""
    return server.translate(text, **{"source": "en"} | fields)["translations"][0]


def codes(translation):
    """Returns the codes of a translation's warnings."""
    return [warning["code"] for warning in translation["warnings"]]
