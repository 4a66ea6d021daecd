"""Reaching one HTTP worker of a live server, and stopping its processes for a while."""

from contextlib import contextmanager

import psutil

from tests.support.server import Endpoint, wait_until


def workers_of(server):
    def is_worker(process):
        return (
            process.status() != "zombie" and "dragoman.service.server.worker" in process.cmdline()
        )

    return [process for process in server.processes if is_worker(process)]


def only_to(worker, server):
    """Meanwhile no other worker can accept a connection."""
    return stopped(*(other for other in workers_of(server) if other != worker))


@contextmanager
def stopped(*others):
    for other in others:
        other.suspend()
    try:
        wait_until(lambda: all(other.status() == psutil.STATUS_STOPPED for other in others))
        yield
    finally:
        for other in others:
            other.resume()


def endpoint_of(worker, server, key=None):
    """Its one connection is kept alive, and so stays with that worker."""
    endpoint = Endpoint(server.port)
    if key:
        endpoint.client.headers["Authorization"] = f"Bearer {key}"
    with only_to(worker, server):
        assert endpoint.status("/readyz") == 200
    return endpoint
