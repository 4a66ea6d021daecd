"""Keys take turns for the parsers."""

import asyncio
import json
import select
from contextlib import ExitStack

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dragoman.service.fairness import FairSemaphore
from dragoman.service.pipeline.parse import LARGE_WORKERS, MEDIUM_REQUEST
from tests.support.server import PAIR, sending, start, wait_until


@pytest.mark.parametrize(
    ("places", "arrivals", "order"),
    [
        (3, "aaaaaab", "aaabaaa"),
        (1, "aaabbc", "abcaba"),
        (3, "abcaabbccd", "abcdabcabc"),
    ],
)
def test_parties_take_turns(places, arrivals, order):
    semaphore, served = FairSemaphore(places), []

    async def work(party):
        async with semaphore.place_for(party):
            served.append(party)
            await asyncio.sleep(0)

    async def serve_all():
        await asyncio.gather(*map(work, arrivals))

    asyncio.run(serve_all())
    assert "".join(served) == order


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 9), st.booleans()), max_size=30))
def test_cancelling_at_any_moment_neither_loses_nor_adds_a_place(steps):
    semaphore, inside, tasks = FairSemaphore(2), set(), []

    async def hold(party):
        async with semaphore.place_for(party):
            inside.add(asyncio.current_task())
            try:
                await asyncio.Event().wait()
            finally:
                inside.remove(asyncio.current_task())

    async def play():
        for party, cancelled, pauses in steps:
            for task in tasks[cancelled : cancelled + 1]:
                task.cancel()
            tasks.append(asyncio.create_task(hold(party)))
            if pauses:
                await asyncio.sleep(0)
        for _ in range(2 * len(tasks)):
            assert len(inside) <= 2
            await asyncio.sleep(0)
        assert len(inside) == min(2, sum(not task.done() for task in tasks))

    asyncio.run(play())


@pytest.mark.slow
def test_another_key_gets_the_next_free_parser(folders):
    page = PAIR | {"text": "<p>1</p>" + " " * 5 * MEDIUM_REQUEST, "format": "html"}
    size = len(json.dumps(page))

    def send(key):
        framing = f"Content-Length: {size}\r\nAuthorization: Bearer {key}"
        connection = stack.enter_context(sending(server, page, framing=framing))
        assert server.status("/readyz") == 200  # By now it waits for a parser.
        return connection

    with start(folders["t5"], "--api-key=many", "--api-key=one") as server, ExitStack() as stack:
        held = []
        for count in range(LARGE_WORKERS):
            held.append(send("many"))
            [parser] = wait_until(lambda count=count: server.processes[2 + count :])
            parser.suspend()
        waiting = [send("many") for _ in range(9)]
        other = send("one")
        held[0].close()  # Which frees one place.
        assert other.recv(99).startswith(b"HTTP/1.1 200")
        answered, _, _ = select.select(waiting, [], [], 0)
        assert len(answered) < len(waiting) / 2
