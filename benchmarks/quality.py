"""What int8 and its approximations cost in chrF, and how often results equal transformers."""

from pathlib import Path

from benchmarks import common
from benchmarks.peers import Transformers
from dragoman.service.library import Options, Translator

VARIANTS = {
    "float32": {"precision": "float32"},
    "int8": {},
    "int8, no preview": {"preview_rank": 0},
    "int8, whole output layer": {"screen_output": False},
    "int8, float32 K/V": {"kv_precision": "float32"},
}


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--reference", type=Path, required=True)
    parser.add_argument("--beam-size", type=int, default=1)
    parser.add_argument("--every", type=int, default=1, help="use every n-th line")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--parity", action="store_true", help="also run transformers")
    parser.add_argument("--preview-rank", type=int, help="instead of the rank that the load finds")
    arguments = parser.parse_args()
    sources = common.read_lines(arguments.source)[:: arguments.every]
    references = common.read_lines(arguments.reference)[:: arguments.every]
    options = Options(target=arguments.to, format="raw", beam_size=arguments.beam_size)

    if arguments.parity:
        peer = Transformers(common.Workload(arguments.model, arguments.to))
        expected = peer.translate(sources, arguments.beam_size, 16, one_limit=True)[0]
    first = None
    for name in arguments.variants:
        settings = {"device": "cpu", "preview_rank": arguments.preview_rank} | VARIANTS[name]
        with Translator(arguments.model, **settings) as translator:
            texts = common.texts_of([translator.translate(sources, options)])
        line = f"{name}: chrF {common.chrf(texts, references):.2f} on {len(texts)} sentences"
        if first:
            line += f", {sum(map(str.__eq__, texts, first))} equal to {arguments.variants[0]}"
        first = first or texts
        if arguments.parity:
            line += f", {sum(map(str.__eq__, texts, expected))} equal to transformers"
        print(line, flush=True)


if __name__ == "__main__":
    main()
