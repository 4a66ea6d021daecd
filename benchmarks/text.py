"""What protecting text costs on plain news: `text` against `raw`, in alternating runs."""

import statistics
from collections import Counter
from pathlib import Path

from benchmarks import common
from tests.support.server import LiveServer

ROUNDS = 4


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--reference", type=Path, required=True)
    arguments = parser.parse_args()
    sources, references = map(common.read_lines, (arguments.source, arguments.reference))
    workload, ratios = common.Workload(arguments.model, arguments.to), []
    texts, tokens, warnings = {"raw": [], "text": []}, Counter(), Counter()
    with LiveServer(workload.folder, "--device", "cpu", "--memory-cache-mb", 0) as server:
        for first in range(ROUNDS):
            rates = {}
            for kind in sorted(texts, reverse=first % 2 == 1):
                requests = workload.requests(sources[first::ROUNDS], 1)
                requests = [request.model_copy(update={"format": kind}) for request in requests]
                summary, replies = common.put_under_load(server.url, requests, 128)
                rates[kind] = summary["requests_per_second"]
                texts[kind] += common.texts_of(replies)
                tokens[kind] += sum(r.usage.input_tokens + r.usage.output_tokens for r in replies)
                warnings.update((kind, w.code) for r in replies for w in r.translations[0].warnings)
            ratios.append(rates["text"] / rates["raw"])
            print(rates, flush=True)
    references = [line for first in range(ROUNDS) for line in references[first::ROUNDS]]
    for kind, translations in texts.items():
        print(f"{kind}: chrF {common.chrf(translations, references):.2f}, {tokens[kind]} tokens")
    print(
        f"Throughput of text over raw: {statistics.median(ratios):.3f}; warnings: {dict(warnings)}"
    )


if __name__ == "__main__":
    main()
