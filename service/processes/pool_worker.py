"""A worker's process: it runs one task at a time, within that task's memory and processor time."""

import os
import resource
import signal
import time
import traceback
from contextlib import suppress

from dragoman.service.processes.channel import Channel, connect_to_parent
from dragoman.service.processes.pool import PoolResult, PoolTask

NICENESS = 5  # The engine and the event loop come first.


def _run(task: PoolTask, channel: Channel) -> None:
    _, hard_limit = resource.getrlimit(resource.RLIMIT_DATA)
    with suppress(ValueError):  # The system's own limit is lower.
        resource.setrlimit(resource.RLIMIT_DATA, (task.max_bytes, hard_limit))
    signal.setitimer(signal.ITIMER_PROF, task.max_seconds)
    began = time.process_time()
    try:
        value = task.function(*task.arguments)
        return channel.send(PoolResult("returned", value, time.process_time() - began))
    except MemoryError:
        pass  # Until this block is left, the traceback holds on to the memory.
    except task.expected as error:
        return channel.send(PoolResult("raised", error, time.process_time() - began))
    except Exception as error:  # Without its message, which could quote a user's text.
        stack = "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__
        return channel.send(PoolResult("failed", stack))
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        resource.setrlimit(resource.RLIMIT_DATA, (hard_limit, hard_limit))
    return channel.send(PoolResult("out_of_memory"))


def main() -> None:
    channel = connect_to_parent()
    os.nice(NICENESS)
    with suppress(ConnectionError):
        while True:
            _run(channel.receive(wait=True)[0], channel)


if __name__ == "__main__":
    main()
