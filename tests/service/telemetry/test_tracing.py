"""Traces, as a collector receives them."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.server import PAIR, LiveServer

PHASES = {"admit", "parse", "route", "split", "reserve", "translate", "write"}
PARENT = "00f067aa0ba902b7"


@pytest.fixture
def collector():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.bodies.append(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.bodies = []
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def caller(trace):
    return {"traceparent": f"00-{trace * 32}-{PARENT}-01"}


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2])
def test_a_request_continues_its_caller_s_trace_without_text(folders, collector, workers):
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.server_port}"}
    with LiveServer(
        folders["marian"], "--api-key=secret", f"--workers={workers}", env=env
    ) as server:
        server.client.headers["Authorization"] = "Bearer secret"
        query = PAIR | {"q": "Private words.", "api_key": "secret"}
        assert server.client.post("/translate", params=query, headers=caller("a")).is_success
        assert server.post("Baba.", target="Private!", headers=caller("b")).is_error
        server.wait_for_job(server.start_job("Private words.", "Private.txt", headers=caller("c")))
        server.client.get("/healthz", headers=caller("d"))

    resources = [
        resource
        for body in collector.bodies
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans
    ]
    spans = [span for one in resources for scope in one.scope_spans for span in scope.spans]
    traces = {
        trace: {span.name: span for span in spans if span.trace_id.hex() == trace * 32}
        for trace in "abcd"
    }
    root = traces["a"].pop("POST /translate")
    assert root.parent_span_id.hex() == PARENT
    assert {
        name for name, span in traces["a"].items() if span.parent_span_id == root.span_id
    } == PHASES
    assert traces["b"]["admit"].status.message == "unsupported_language"
    assert traces["c"].keys() == {"POST /v1/jobs", "job", *PHASES}
    assert not traces["d"]
    assert not [word for word in (b"Private", b"secret") if word in b"".join(collector.bodies)]
