"""An HTTP worker's process. It accepts connections only once it has loaded."""

import asyncio
import os
import socket
import sys
from contextlib import suppress
from functools import partial

import uvloop

from dragoman.service.api.call import Services
from dragoman.service.pipeline.pipeline import Pipeline
from dragoman.service.processes.channel import connect_to_parent
from dragoman.service.processes.peer import Peer
from dragoman.service.server.http import HttpServer
from dragoman.service.server.messages import Drain, Heartbeat, ReloadKeys, Start
from dragoman.service.store.downloads import Downloads
from dragoman.service.store.store import Store
from dragoman.service.telemetry.logs import configure_logs
from dragoman.service.telemetry.tracing import tracing
from dragoman.service.tenants.account import Account
from dragoman.service.tenants.remote import AccountAnswer, RemoteLink, TicketNotification

HEARTBEAT_SECONDS = 5


class WorkerServer(HttpServer):
    def __init__(self, start: Start) -> None:
        self._keys = start.keys
        # Without the main process there is no engine, and the port must be free for its successor.
        self._parent = Peer(self._receive, on_end=lambda: os._exit(1))
        self._link = RemoteLink(self._parent.send)
        hold = partial(self._link.wait_for, Account.hold_default_database)
        pipeline = Pipeline(start.settings, self._link, Store(start.settings.database, hold))
        super().__init__(Services(pipeline, start.keys, Downloads(start.settings)))

    async def run_until_drained(self, parent: socket.socket, listener: socket.socket) -> None:
        await self._parent.connect(parent)
        await self.load()
        self._beat()
        try:
            with tracing():  # The parent kills this process as soon as their channel closes.
                await self.serve([listener])
        finally:
            await self.pipeline.close()

    def _receive(self, message: Drain | ReloadKeys | AccountAnswer | TicketNotification) -> None:
        if isinstance(message, Drain):
            self.should_exit = True
        elif isinstance(message, ReloadKeys):
            self._keys.reload()
        else:
            self._link.receive(message)

    def _beat(self) -> None:
        self._parent.send(Heartbeat())
        asyncio.get_running_loop().call_later(HEARTBEAT_SECONDS, self._beat)


def main() -> None:
    channel = connect_to_parent()
    [start] = channel.receive(wait=True)  # Nothing else comes until this process has spoken.
    configure_logs(start.settings.log_format)
    listener = socket.socket(fileno=int(sys.argv[2]))
    uvloop.run(WorkerServer(start).run_until_drained(channel.connection, listener))


if __name__ == "__main__":
    with suppress(ConnectionError):  # The main process has gone.
        main()
