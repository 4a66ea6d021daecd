"""Reports a request to the access log and the metrics."""

from collections.abc import Iterable, Mapping

from dragoman.service.pipeline.request import Request
from dragoman.service.processes.counters import SharedCounters
from dragoman.service.registry.routed import RoutedModel
from dragoman.service.registry.router import Route
from dragoman.service.schema.results import Reply
from dragoman.service.telemetry import metrics
from dragoman.service.telemetry.access import current_note


def report_work(routes: Iterable[Route], **counts: int) -> None:
    """Notes what a request is about to translate, so that the log has it even after a failure."""
    if note := current_note():
        note.counts.update(counts)
        for route in dict.fromkeys(routes):
            note.languages.add(f"{route.source}:{route.target}")
            # A route with no sentence to translate need not have its models open.
            opened = (leg.model for leg in route.legs if leg.model.opened)
            note.models.update((model.name, model.version) for model in opened)


def report_reply(
    request: Request, reply: Reply, models: Mapping[str, RoutedModel], counters: SharedCounters
) -> None:
    """Counts an answered request in the metrics, and notes its outcome for the log."""
    meter, timing = request.meter, reply.timing
    for model, usage in meter.by_model.items():
        metrics.LATENCY.observe(counters, timing.total_ms / 1000, model)
        metrics.FIRST_TOKEN.observe(counters, timing.first_token_ms / 1000, model)
        metrics.QUEUE_TIME.observe(counters, timing.queue_ms / 1000, model)
        metrics.INPUT_TOKENS.add(counters, model, amount=usage["input_tokens"])
        metrics.OUTPUT_TOKENS.add(counters, model, amount=usage["output_tokens"])
    for model, sentences in meter.sentences.items():
        labels = model, models[model].version
        metrics.SENTENCES.add(counters, *labels, amount=sentences)
        metrics.SENTENCES_WARNED.add(counters, *labels, amount=meter.sentences_warned[model])
    for model, code in meter.warnings:
        metrics.WARNINGS.add(counters, model, code)
    if note := current_note():
        note.counts["input_tokens"] += reply.usage.input_tokens
        note.counts["output_tokens"] += reply.usage.output_tokens
        if request.refusals:
            note.counts["failed_texts"] += len(request.refusals)
        note.queue_ms = max(note.queue_ms or 0, timing.queue_ms)
        note.warnings.update(one.code for text in reply.translations for one in text.warnings)
