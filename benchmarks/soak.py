"""Sends a bounded number of mixed requests of two keys, with cancellations, glossaries and jobs, to
a server on a small generated model. Fails on an unexpected answer, a leaked slot, or memory that
keeps growing.
"""

import argparse
import asyncio
import random
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import aiohttp
import uvloop

from tests.support.checkpoints import make_marian, sentences
from tests.support.databases import KEYS, bearer
from tests.support.server import PAIR, LiveServer, wait_until

CLIENTS = 48
PARTS = 10
ALLOWED_GROWTH = 1.05  # From the end of the second part, when caches and pools are warm.
KINDS = {"rest": 55, "stream": 20, "abandoned rest": 8, "abandoned stream": 8, "bad": 9}
STORING_ONE_IN = 500  # Such a turn makes a glossary, uses it in a job, and deletes both.
CONTROLS = [
    {"beam_size": 1, "top_p": 0.9},
    {"alternatives": 2},
    {"target_prefix": "Baba"},
    {"source": "auto", "text": "Where is the station?"},
]


async def store(session, chance, texts):
    async def call(method, route, **body):
        async with session.request(method, route, **body) as response:
            assert response.ok, await response.read()
            return await (response.json() if "json" in response.content_type else response.read())

    entries = dict.fromkeys(chance.sample(texts, 20), "Zug")
    glossary = await call("POST", "/v1/glossaries", json=PAIR | {"name": "a", "entries": entries})
    form = aiohttp.FormData(PAIR | {"glossary_id": glossary["id"], "max_new_tokens": "8"})
    form.add_field("file", "\n".join(chance.sample(texts, 10)), filename="a.txt")
    job = f"/v1/jobs/{(await call('POST', '/v1/jobs', data=form))['id']}"
    if chance.random() < 0.8:  # The others are cancelled.
        while (await call("GET", job))["state"] in ("queued", "running"):
            await asyncio.sleep(0.1)
        assert await call("GET", f"{job}/result")
    await call("DELETE", job)
    await call("DELETE", f"/v1/glossaries/{glossary['id']}")
    return "stored"


async def send(session, chance, texts):
    if chance.randrange(STORING_ONE_IN) == 0:
        return await store(session, chance, texts)
    [kind] = chance.choices(list(KINDS), KINDS.values())
    body = {
        "text": [" ".join(chance.sample(texts, chance.choice([1, 1, 1, 3])))],
        "source": "en",  # Made-up sentences have no language to detect.
        "target": "xx" if kind == "bad" else "de",
        "beam_size": chance.choice([1, 1, 2, 4]),
        "no_repeat_ngram_size": chance.choice([0, 2]),
        "max_new_tokens": 100 if "abandoned" in kind else chance.randint(1, 8),
    }
    if chance.random() < 0.1:
        body |= chance.choice(CONTROLS)
    route = "/v1/translate/stream" if "stream" in kind else "/v1/translate"
    with suppress(TimeoutError):
        async with (
            asyncio.timeout(chance.random() / 20 if "abandoned" in kind else 120),
            session.post(route, json=body) as response,
        ):
            content = await response.read()
            assert response.status == (400 if kind == "bad" else 200), content
            assert kind == "bad" or b'"translations"' in content, content
            return "refused" if kind == "bad" else "answered"
    assert "abandoned" in kind
    return "abandoned"


async def run_part(url, count, chance, texts):
    turns, outcomes = iter(range(count)), Counter()

    async def client(key):
        async with aiohttp.ClientSession(url, headers=bearer(key)) as session:
            for _ in turns:
                outcome = await send(session, chance, texts)
                outcomes[outcome] += 1

    await asyncio.gather(*map(client, ["docs", "support"] * (CLIENTS // 2)))
    return outcomes


def private_megabytes(process):
    """Without mapped files, whose pages the system drops and reads again as it likes."""
    memory = process.memory_info()
    return (memory.rss - memory.shared) / 2**20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=100_000)
    count = parser.parse_args().requests // PARTS
    chance, texts, outcomes, sizes = random.Random(0), sentences(20_000), Counter(), []
    flags = ["--device", "cpu", "--threads", 1, "--memory-cache-mb", 8, "--no-access-log"]
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (keys := scratch / "keys.toml").write_text(KEYS)
        model = make_marian(scratch / "model")
        server = stack.enter_context(LiveServer(model, *flags, "--keys", keys))
        server.client.headers.update(bearer("docs"))
        began = time.perf_counter()
        for _ in range(PARTS):
            outcomes += uvloop.run(run_part(server.url, count, chance, texts))
            wait_until(lambda: server.metric("sentences_in_flight") == 0)
            wait_until(lambda: server.metric("jobs_running") == 0)
            assert server.metric("kv_slots_used") == 0, "A slot leaked."
            sizes.append(sum(map(private_megabytes, server.processes)))
            print(f"{outcomes.total()} requests: {sizes[-1]:.1f} MB, no slot in use", flush=True)
        print(f"{dict(outcomes)} in {time.perf_counter() - began:.0f} s")
        assert "ERROR" not in server.log, server.log
    assert sizes[-1] <= ALLOWED_GROWTH * sizes[1], "Memory kept growing."


if __name__ == "__main__":
    main()
