"""SIGHUP takes in new and changed models, while the old ones serve."""

import asyncio
import json
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from dragoman.service.pipeline import pipeline as pipeline_module
from dragoman.service.schema.requests import build_request
from tests.service.registry.test_model_versions import version_of
from tests.support.firefox import Mirror
from tests.support.pipelines import started
from tests.support.server import BOOK, PAIR, Endpoint, sending, start, wait_until, wait_until_busy
from tests.support.stored_models import model_bytes, vocabulary
from tests.support.workers import endpoint_of, workers_of

TEXT, OPTIONS = "Baba dibo fulo.", {"max_new_tokens": 9, "format": "raw"}


def name_models(config, *models):
    config.write_text(f"model = {json.dumps([str(model) for model in models])}")


def reload(server):
    """Sends SIGHUP, and returns whether the reload succeeded."""
    before = server.metric("reloads_total")
    server.process.send_signal(signal.SIGHUP)
    wait_until(lambda: server.metric("reloads_total") > before)
    return server.metric("last_reload_failed") == 0


def versions(server):
    return {one["name"]: one["version"] for one in server.client.get("/v1/models").json()["models"]}


def answer(endpoint, **fields):
    [translation] = endpoint.translate(TEXT, **OPTIONS, **fields)["translations"]
    return *translation["model_versions"], translation["text"], translation["score"]


def test_a_request_keeps_its_version_even_before_it_has_a_lease(folders, tmp_path, monkeypatch):
    folder = shutil.copytree(folders["marian"], tmp_path / "model")
    request = build_request(text=TEXT, **PAIR, **OPTIONS)

    async def run():
        async with started(folder) as (pipeline, registry, _):

            async def translate():
                reply = await pipeline.translate(request)
                return reply.translations[0], reply.usage.cached_input_tokens

            async def parse_late(*arguments, parse=pipeline_module.parse):
                monkeypatch.undo()
                await may_go_on.wait()
                await parse(*arguments)

            (old, _), may_go_on = await translate(), asyncio.Event()
            monkeypatch.setattr(pipeline_module, "parse", parse_late)
            slow = asyncio.create_task(translate())
            generation = json.loads((folder / "generation_config.json").read_text())
            (folder / "generation_config.json").write_text(json.dumps(generation, indent=7))
            reloading = asyncio.create_task(pipeline.core.reload(pipeline.settings))
            while not reloading.done():
                pipeline.follow_reloads()
                await asyncio.sleep(0.01)
            new, cached = await translate()
            assert (reloading.result(), new.model_versions, cached) == (
                True,
                [version_of(folder)],
                0,
            )
            assert (new.model_versions != old.model_versions, len(registry.locate_loaded())) == (
                True,
                2,
            )
            may_go_on.set()
            assert await slow == (old, (await translate())[1])
            while len(registry.locate_loaded()) > 1:
                await asyncio.sleep(0.02)
            assert (await translate())[0] == new

    asyncio.run(asyncio.wait_for(run(), 60))


@pytest.mark.slow
@pytest.mark.parametrize("flags", [("--max-models-mb", 1), ("--workers", 2)])
def test_under_load_each_request_is_answered_by_the_version_that_it_names(folders, tmp_path, flags):
    def keep_asking(endpoint):
        found = set()
        while not stop.is_set():
            found.add(answer(endpoint))
        return found

    def overwrite(family):
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(folders[family], folder)

    folder, stop = tmp_path / "prod", threading.Event()
    overwrite("marian")
    with start(folder, *flags) as server, ThreadPoolExecutor() as pool:
        ends = [endpoint_of(one, server) for one in workers_of(server)] or [Endpoint(server.port)]
        expected = {answer(server)}
        clients = [pool.submit(keep_asking, end) for end in ends * 3]
        try:
            for family in ("t5", "marian", "separate-marian", "t5", "marian"):
                overwrite(family)
                assert reload(server)
                version = version_of(folder)
                [present] = {answer(end) for end in ends}
                assert (present[0], versions(server)) == (version, {"prod": version})
                assert server.metric("model_info") == server.metric("model_info", version=version)
                expected.add(present)
        finally:
            stop.set()
        assert (set().union(*(one.result() for one in clients)), len(expected)) == (expected, 3)
        wait_until(lambda: server.log.count("Unloaded version") == 5)
        assert server.metric("model_state", state="loaded") == server.metric("model_info") == 1

        for process in server.processes[1:]:  # Their successors have the last version.
            process.kill()
        wait_until(lambda: server.log.count("is running again") == 1 + len(ends) * (len(ends) > 1))
        assert answer(Endpoint(server.port)) == present


@pytest.mark.slow
def test_models_come_and_go_and_one_that_fails_leaves_the_old(folders, endless, tmp_path):
    config, broken = tmp_path / "dragoman.toml", shutil.copytree(folders["t5"], tmp_path / "broken")
    (broken / "model.safetensors").write_bytes(b"damaged")
    name_models(config, f"{endless};name=prod")
    with start(None, "--config", config) as server:
        old, before = answer(server), versions(server)
        assert (reload(server), server.metric("model_loads_total")) == (True, 1)
        for content, cause in {
            f'model = "{broken};name=prod"': "prod cannot be loaded, so its old version stays",
            f'model = "{tmp_path}/gone"': "gone cannot be loaded, so it is not served",
            "model = [": "is not valid TOML",
            "": "names none",
        }.items():
            config.write_text(content)
            assert (reload(server), cause in server.log) == (False, True)
            assert (answer(server), versions(server)) == (old, before)
        assert server.metric("model_load_failures_total", model="prod") == 1

        name_models(config, f"{broken};name=prod", folders["marian-fr-en"])
        assert not reload(server)
        assert list(versions(server)) == ["prod", "marian-fr-en"]
        assert server.post(TEXT, source="fr", target="en").status_code == 200

        with sending(server, BOOK):
            wait_until_busy(server, 1000)
            config.write_text(f'model = "{folders["t5"]};name=prod"\nmax-beams = 3')
            assert (reload(server), "max-beams needs a restart" in server.log) == (True, True)
            new = version_of(folders["t5"])
            assert versions(server) == {"prod": new}
            assert server.post(TEXT, model="marian-fr-en").json()["code"] == "unknown_model"
            assert answer(server)[0] == new
            assert server.metric("sentences_in_flight", model="prod") > 1000
            assert f"Unloaded version {old[0]}" not in server.log
        wait_until(lambda: f"Unloaded version {old[0]}" in server.log)

        server.translate(["Baba dibo.", "Fulo."], max_new_tokens=1)
        counted = [
            server.metric(f"sentences_{n}_total", version=new) for n in ("translated", "warned")
        ]
        warned = server.translate(TEXT, **OPTIONS)["translations"][0]["warnings"]
        assert counted == [3, 2 + bool(warned)]
        job = server.start_job("Baba dibo.")
        assert server.wait_for_job(job)["state"] == "done"
        report = server.client.get(f"{job}/report").json()
        assert (report["models"], report["model_versions"]) == (["prod"], [new])


@pytest.mark.slow
def test_languages_are_added_and_a_loaded_model_on_demand_stays(folders, tmp_path):
    config = tmp_path / "dragoman.toml"
    name_models(config, folders["marian"])
    with Mirror() as mirror:
        for seed, pair in enumerate(("en-fr", "fr-en", "en-ja", "ja-en")):
            mirror.add(pair, model_bytes(seed, 1), [vocabulary()])
        flags = "--config", config, "--firefox-url", mirror.url
        with start(None, *flags, env={"HF_HOME": str(tmp_path)}) as server:
            for languages, target in ("en,fr", "fr"), ("en,fr,ja", "ja"):
                assert server.post(TEXT, target=target).json()["code"] == "unsupported_language"
                config.write_text(f'model = "{folders["marian"]}"\nlanguages = "{languages}"')
                assert reload(server)
                assert versions(server)[f"firefox/en-{target}"] is None
                assert answer(server, target=target)[0] == versions(server)[f"firefox/en-{target}"]
            answer(server, target="fr")
            assert server.metric("model_loads_total") == 3
