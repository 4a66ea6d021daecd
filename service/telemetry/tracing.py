"""OpenTelemetry's traces, if its standard variables ask for them. No span holds text or a key."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib.metadata import version
from typing import TYPE_CHECKING

from opentelemetry.trace import INVALID_SPAN, Span, SpanKind, StatusCode, Tracer
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from dragoman.service.errors import TranslationError

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider

log = logging.getLogger(__name__)

_NO_SPAN = nullcontext(INVALID_SPAN)
_PROPAGATOR = TraceContextTextMapPropagator()
_tracer: Tracer | None = None


@contextmanager
def tracing() -> Iterator[None]:
    """Sends traces for a process's lifetime.

    The provider is not made the global one: libraries would then add spans of their own, with query
    strings and errors' messages in them.
    """
    global _tracer
    provider = _provider()
    _tracer = provider.get_tracer("dragoman", version("dragoman")) if provider else None
    try:
        yield
    finally:
        if provider:
            provider.shutdown()


def span(name: str, caller: Mapping[str, str] | None = None) -> AbstractContextManager[Span]:
    """Records a block as a span. With the headers of a `caller`, it continues that one's trace."""
    return _recorded_span(_tracer, name, caller) if _tracer else _NO_SPAN


def trace_headers() -> dict[str, str]:
    """Returns the headers with which later work continues the current trace."""
    headers: dict[str, str] = {}
    _PROPAGATOR.inject(headers)
    return headers


@contextmanager
def _recorded_span(tracer: Tracer, name: str, caller: Mapping[str, str] | None) -> Iterator[Span]:
    with tracer.start_as_current_span(
        name,
        context=None if caller is None else _PROPAGATOR.extract(caller),
        kind=SpanKind.INTERNAL if caller is None else SpanKind.SERVER,
        record_exception=False,  # A message may quote the user's text.
        set_status_on_exception=False,
    ) as current:
        try:
            yield current
        except Exception as error:
            code = error.code if isinstance(error, TranslationError) else "internal_error"
            current.set_status(StatusCode.ERROR, code)
            raise


def _provider() -> "TracerProvider | None":
    """Returns the provider that the variables ask for, if it can be had.

    A platform may set them for every program, so nothing here stops the server.
    """

    def otlp(name: str) -> str | None:
        return os.getenv(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.getenv(
            f"OTEL_EXPORTER_OTLP_{name}"
        )

    exporter = os.getenv("OTEL_TRACES_EXPORTER") or ("otlp" if otlp("ENDPOINT") else "none")
    if exporter == "none" or os.getenv("OTEL_SDK_DISABLED", "").lower() == "true":
        return None
    if exporter != "otlp" or otlp("PROTOCOL") not in (None, "", "http/protobuf"):
        log.warning("No traces are sent: the only exporter is otlp, over http/protobuf.")
        return None
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import OTELResourceDetector, Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        log.warning("No traces are sent: install dragoman[tracing].")
        return None
    resource = Resource.create({"service.name": "dragoman"}).merge(OTELResourceDetector().detect())
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider
