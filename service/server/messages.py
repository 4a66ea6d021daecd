"""What the main process and an HTTP worker say to each other, apart from the worker's link."""

from typing import NamedTuple

from dragoman.service.settings import Settings
from dragoman.service.tenants.keys import Keys


class Start(NamedTuple):
    """A worker takes these as the main process has them, so that all agree whenever they start."""

    settings: Settings
    keys: Keys


class Heartbeat(NamedTuple):
    """The first one says that the worker has loaded, and accepts connections."""


class ReloadKeys(NamedTuple):
    pass


class Drain(NamedTuple):
    pass
