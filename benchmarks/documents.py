"""What a Word document of 300 pages costs beyond its plain text, in alternating runs."""

import io
import random
import statistics
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

from benchmarks import common
from benchmarks.stress import megabytes
from tests.support.office import bare_docx, field, run
from tests.support.server import LiveServer

WORDS_PER_PAGE = 400
SENTENCES_PER_PARAGRAPH = 4
FONT = '<w:rFonts w:ascii="Arial" w:hAnsi="Arial"/><w:sz w:val="22"/><w:lang w:val="en-GB"/>'
NOTE = '<w:r><w:footnoteReference w:id="2"/></w:r>'


def cut_into_runs(text, chance):
    """As editing leaves a text: a new run every 30 characters or so, even within a word."""
    runs = []
    while text:
        length = chance.randint(1, 60)
        runs.append(run(text[:length].replace("&", "&amp;").replace("<", "&lt;"), FONT))
        text = text[length:]
    return "".join(runs)


def as_runs(sentence, marked_share, chance):
    words = sentence.split(" ")
    if len(words) < 4 or chance.random() >= marked_share:
        return cut_into_runs(f"{sentence} ", chance)
    start = chance.randrange(1, len(words) - 2)
    inner = cut_into_runs(" ".join(words[start : start + 2]), chance)
    marked = [inner.replace("<w:sz ", "<w:b/><w:sz "), field("HYPERLINK", inner), inner + NOTE]
    before, after = " ".join([*words[:start], ""]), " ".join(["", *words[start + 2 :], ""])
    return cut_into_runs(before, chance) + chance.choice(marked) + cut_into_runs(after, chance)


def build(sentences, arguments):
    """The document and its plain text, by their names."""
    chance, chosen, words = random.Random(0), [], 0
    for sentence in cycle(sentences):
        chosen.append(sentence)
        if (words := words + len(sentence.split())) >= arguments.pages * WORDS_PER_PAGE:
            break
    paragraphs = common.in_groups(chosen, SENTENCES_PER_PARAGRAPH)
    body = ["".join(as_runs(one, arguments.marked, chance) for one in own) for own in paragraphs]
    with zipfile.ZipFile(document := io.BytesIO(bare_docx(*body)), "a") as archive:
        pictures = chance.randbytes(arguments.pictures_mb * 2**20)
        archive.writestr("word/media/pictures.jpg", pictures, zipfile.ZIP_DEFLATED)
    return {"a.txt": "\n".join(map(" ".join, paragraphs)), "a.docx": document.getvalue()}


def measure(server, name, content, fields):
    """The seconds that it takes, and the megabytes that it adds to all processes."""
    before = peak = megabytes(server)
    with ThreadPoolExecutor(1) as thread:
        began, body = time.monotonic(), {"data": fields, "files": {"file": (name, content)}}
        sending = thread.submit(server.client.post, "/v1/translate/file", timeout=None, **body)
        while not sending.done():
            peak = max(peak, megabytes(server))
            time.sleep(0.03)
    sending.result().raise_for_status()
    return time.monotonic() - began, peak - before


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--pages", type=int, default=300)
    parser.add_argument("--marked", type=float, default=0.2, help="sentences with an element")
    parser.add_argument("--pictures-mb", type=int, default=10)
    parser.add_argument("--beam-size", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=2)
    arguments = parser.parse_args()
    files, ratios = build(common.read_lines(arguments.source), arguments), []
    fields = {"source": "en", "target": arguments.to, "beam_size": arguments.beam_size}
    for index in range(arguments.rounds):
        seconds = {}
        for name in sorted(files, reverse=index % 2 == 1):
            # A fresh server each time, as memory that an earlier run took would be used again.
            with LiveServer(arguments.model, "--device", "cpu", "--memory-cache-mb", 0) as server:
                seconds[name], added = measure(server, name, files[name], fields)
            print(f"{name}: {seconds[name]:.1f} s, {added:.0f} MB more memory", flush=True)
        ratios.append(seconds["a.docx"] / seconds["a.txt"])
    print(f"Time of the document over its text: {statistics.median(ratios):.2f}")


if __name__ == "__main__":
    main()
