"""How often the detector names a text's language: for sentences, and for their first words."""

from benchmarks import common
from tests.support.server import LiveServer

WORDS = {"Whole": None, "Three words": 3, "One word": 1}


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--language", default="en", help="that of the source")
    arguments = parser.parse_args()
    sentences, shares = [line.split() for line in common.read_lines(arguments.source)], []
    with LiveServer(arguments.model, "--device", "cpu") as server:
        for count in WORDS.values():
            texts = [" ".join(words[:count]) for words in sentences]
            found = server.client.post("/v1/detect", json={"text": texts}).json()["detections"]
            right = sum(one["language"] == arguments.language for one in found)
            shares.append(f"{right / len(found):.1%}")
    common.print_table(list(WORDS), [shares])


if __name__ == "__main__":
    main()
