"""Runs queries through an engine in this process."""

from benchmarks.gpu_check.shapes import RULES
from dragoman.model.search.query import Query
from dragoman.model.spec import Opening, SearchOptions
from dragoman.service.engine.engine import Engine
from dragoman.service.engine.messages import Submit

NAME = "model"


def query_for(source, tokens, options=None, **more):
    return Query(
        source.tobytes(), options or SearchOptions(), Opening((RULES.start,)), tokens, **more
    )


def engine_with(model, backend, queries):
    """Returns an engine that has been given the queries. `model` has a spec and rules.

    Each query is a request of its own, so they may fill the whole batch.
    """
    engine = Engine(NAME, backend, model.spec, model.rules, cache_bytes=0)
    for number, query in enumerate(queries):
        engine.submit(Submit(number, "", NAME, {0: query}))
    return engine


def take_report(engine):
    report = engine.take_report()
    if report.failures:
        raise RuntimeError(report.failures[0].cause)
    return report


def answer(model, backend, queries):
    """Runs the queries to their ends, and returns each one's only update."""
    engine = engine_with(model, backend, queries)
    while engine.busy:
        engine.step()
    return sorted(take_report(engine).updates, key=lambda update: update.request)
