"""How much of a caption is taken back as its source grows a word at a time.

Erasure is the words taken back, over the words of the final translations.
"""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

from benchmarks import common
from dragoman.service.library import Options, Translator
from dragoman.service.pipeline import guiding
from dragoman.service.text import live


def captions_of(translator, sentence, options, is_live):
    """Returns what is shown after each word."""
    words, shown = sentence.split(), [""]
    for count in range(1, len(words) + 1):
        fields = {"previous": shown[-1], "unfinished": count < len(words)} if is_live else {}
        reply = translator.translate(" ".join(words[:count]), options.model_copy(update=fields))
        shown.append(reply.translations[0].text)
    return shown[1:]


def taken_back(before, after):
    changes = (i for i, unit in enumerate(before) if after[i : i + 1] != [unit])
    return len(before) - next(changes, len(before))


def summary(captions, references):
    steps = [[live.units_of(text) for text in own] for own in captions]
    final = sum(len(own[-1]) for own in steps)
    erased = sum(taken_back(a, b) for own in steps for a, b in pairwise(own))
    early = sum(len(own[max(0, round(len(own) * 2 / 3) - 1)]) for own in steps)
    chrf = common.chrf([own[-1] for own in captions], references)
    return f"erasure {erased / final:.2f}, chrF {chrf:.1f}, {early / final:.0%} shown at two thirds"


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--reference", type=Path, required=True)
    parser.add_argument("--every", type=int, default=66, help="use every n-th line")
    parser.add_argument("--first", type=int, default=0, help="from this line on")
    parser.add_argument("--bonus", type=float, default=guiding.PREVIOUS_BONUS)
    parser.add_argument("--held-back", type=int, default=live.HELD_BACK)
    parser.add_argument("--baseline", action="store_true", help="also without the live fields")
    arguments = parser.parse_args()
    guiding.PREVIOUS_BONUS, live.HELD_BACK = arguments.bonus, arguments.held_back
    lines = slice(arguments.first, None, arguments.every)
    sources = common.read_lines(arguments.source)[lines]
    references = common.read_lines(arguments.reference)[lines]
    options = Options(source="en", target=arguments.to)
    with (
        Translator(arguments.model, device="cpu", threads=1) as translator,
        ThreadPoolExecutor(32) as pool,
    ):
        plain = common.texts_of([translator.translate(sources, options)])
        print(f"{len(sources)} whole sentences: chrF {common.chrf(plain, references):.1f}")
        for is_live in [True, False][: 1 + arguments.baseline]:
            runs = [pool.submit(captions_of, translator, one, options, is_live) for one in sources]
            found = summary([run.result() for run in runs], references)
            print(f"{'live' if is_live else 'baseline'}: {found}", flush=True)


if __name__ == "__main__":
    main()
