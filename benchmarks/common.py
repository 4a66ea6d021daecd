"""What the benchmarks share: the workload, and our side of each comparison."""

import argparse
from dataclasses import dataclass
from pathlib import Path

import uvloop

from dragoman.service.cli.bench import LoadGenerator
from dragoman.service.cli.remote import RemoteTranslator
from dragoman.service.registry.catalogue import FALLBACK_MODEL
from dragoman.service.registry.model_files import ModelSettings
from dragoman.service.registry.routed import RoutedModel
from dragoman.service.registry.router import Router
from dragoman.service.registry.served import ServedModel
from dragoman.service.schema.requests import Options, TranslateRequest
from dragoman.service.settings import Settings


def parser(description):
    result = argparse.ArgumentParser(description=description)
    result.add_argument("--model", default=FALLBACK_MODEL)
    result.add_argument("--source", type=Path, required=True, help="sentences, one on each line")
    result.add_argument("--to", default="de")
    return result


def read_lines(path):
    return path.read_text("utf-8").splitlines()


def in_groups(items, size):
    return [items[first : first + size] for first in range(0, len(items), size)]


def chrf(translations, references):
    import sacrebleu  # `make gpu-run` has no room to bring it.

    return sacrebleu.corpus_chrf(translations, [references]).score


@dataclass
class Workload:
    """A model and direction. `forced_tokens` fixes the outputs' length, for random weights."""

    model: str
    target: str
    forced_tokens: int | None = None

    def __post_init__(self):
        served = ServedModel.find(ModelSettings(str(self.model)), Settings().hub())
        self.folder = served.path
        router = Router([RoutedModel.of_served(served)], 16)
        options = Options(target=self.target, max_new_tokens=self.forced_tokens)
        [self.direction] = router.route(router.sources_of(self.target)[0], options).directions

    def requests(self, texts, beam_size, per_request=1):
        """`raw`, so that every engine is given the very same tokens."""
        options = {"target": self.target, "max_new_tokens": self.forced_tokens, "format": "raw"}
        groups = in_groups(texts, per_request)
        return [TranslateRequest(text=group, beam_size=beam_size, **options) for group in groups]


def put_under_load(url, requests, clients=None, rate=None, stream=False):
    """Returns `dragoman bench`'s summary and the replies, in order."""

    async def run():
        translator = RemoteTranslator(url, None)
        await translator.start()
        load = LoadGenerator(translator, requests, stream)
        try:
            summary = await (load.at_rate(rate) if rate else load.with_clients(clients))
        finally:
            await translator.close()
        assert not summary["errors"], summary["errors"]
        return summary, [load.replies[index] for index in range(len(requests))]

    return uvloop.run(run())


def texts_of(replies):
    return [translation.text for reply in replies for translation in reply.translations]


def print_table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
