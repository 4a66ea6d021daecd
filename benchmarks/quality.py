"""What int8 and its approximations cost in chrF, and how often results equal transformers."""

from pathlib import Path

from benchmarks import common
from benchmarks.peers import Transformers
from dragoman.service.library import Options, Translator

VARIANTS = {
    "float32": {"precision": "float32"},
    "int8": {},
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
    arguments = parser.parse_args()
    sources = common.read_lines(arguments.source)[:: arguments.every]
    references = common.read_lines(arguments.reference)[:: arguments.every]
    options = Options(target=arguments.to, format="raw", beam_size=arguments.beam_size)

    if arguments.parity:
        peer = Transformers(common.Workload(arguments.model, arguments.to))
        expected = peer.translate(sources, arguments.beam_size, 16, one_limit=True)[0]
    for name in arguments.variants:
        with Translator(arguments.model, device="cpu", **VARIANTS[name]) as translator:
            texts = common.texts_of([translator.translate(sources, options)])
        line = f"{name}: chrF {common.chrf(texts, references):.2f} on {len(texts)} sentences"
        if arguments.parity:
            line += f", {sum(map(str.__eq__, texts, expected))} equal to transformers"
        print(line, flush=True)


if __name__ == "__main__":
    main()
