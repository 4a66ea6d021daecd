"""Jobs, through our own routes, DeepL's client and the command line."""

import io
import json
import os
import random
import subprocess
import zipfile

import deepl
import docx
import pytest

from tests.support.checkpoints import sentences
from tests.support.databases import bearer, sql
from tests.support.server import COMMAND, PAIR, LiveServer, wait_until

TEXT = "Baba dibo.\nFulo baba.\n"
BOOK = "\n".join(sentences(600))
LASTING = {"beam_size": 1, "max_new_tokens": 40}


def at_once(server, name, content, **fields):
    file = {"file": (name, content)}
    return server.client.post("/v1/translate/file", data=PAIR | fields, files=file).content


def usage(server):
    found = server.client.get("/v1/usage").json()
    return found["characters"], found["requests"]


def lapse_claims(url):
    """Spares a test the wait."""
    sql(url, "UPDATE dragoman_jobs SET held_until = 0")


def test_a_job_gives_what_the_file_route_gives_and_counts_once(stored):
    before = usage(stored)
    route = stored.start_job(TEXT, "Grüße.txt")
    job = stored.wait_for_job(route)
    assert (job["state"], job["sentences_done"], job["sentences"]) == ("done", 2, 2)
    assert job["expires"] > job["created"]
    results = [stored.client.get(f"{route}/result") for _ in range(2)]
    assert usage(stored) == (before[0] + len(TEXT), before[1] + 1)
    assert results[0].content == results[1].content == at_once(stored, "a.txt", TEXT) != TEXT
    assert results[0].headers["content-disposition"].endswith("Gr%C3%BC%C3%9Fe.de.txt")

    for method, path in [("GET", route), ("GET", f"{route}/result"), ("DELETE", route)]:
        assert stored.client.request(method, path, headers=bearer("support")).status_code == 404
    assert stored.client.delete(route).status_code == 204
    assert stored.client.get(route).status_code == 404
    left = "SELECT 1 FROM dragoman_job_files WHERE job = :job"
    assert not sql(stored.database, left, job=job["id"])


def test_it_keeps_an_existing_translation_and_reports_the_record(stored):
    files = {
        "file": ("en.json", json.dumps({"a": "Baba dibo.", "b": "Fulo.", "c": "Dibo."})),
        "existing": ("de.json", json.dumps({"a": "Von Hand."})),
        "glossary": ("terms.csv", "fulo,Bahn\n"),
    }
    job = stored.client.post("/v1/jobs", data=PAIR | {"exclude": "c"}, files=files).json()
    stored.wait_for_job(route := f"/v1/jobs/{job['id']}")
    result = stored.client.get(f"{route}/result").json()
    assert (result["a"], "Bahn" in result["b"], result["c"]) == ("Von Hand.", True, "Dibo.")
    report = stored.client.get(f"{route}/report").json()
    assert (report["counts"]["new"], bool(report["record"])) == (1, True)


def test_what_is_sure_to_fail_is_refused_and_the_rest_fails_with_its_cause(stored):
    for name, fields, code in [
        ("a.exe", {}, "unsupported_format"),
        ("a.txt", {"target": "ja"}, "unsupported_language"),
        ("a.txt", {"glossary_id": "none"}, "not_found"),
    ]:
        refused = stored.client.post("/v1/jobs", data=PAIR | fields, files={"file": (name, TEXT)})
        assert refused.json()["code"] == code
    before, route = usage(stored), stored.start_job("{", "a.json")
    job = stored.wait_for_job(route)
    assert (job["state"], job["error"]["code"]) == ("failed", "invalid_request")
    assert job["error"]["message"] in stored.client.get(f"{route}/result").json()["detail"]
    assert usage(stored) == before


def test_the_job_of_a_name_that_has_left_the_key_file_waits(stored):
    stored.wait_for_job(route := stored.start_job(TEXT))
    job = {"job": route.rpartition("/")[2]}
    orphaning = "UPDATE dragoman_jobs SET owner = 'gone', state = 'queued', held_until = 0"
    sql(stored.database, f"{orphaning} WHERE id = :job", **job)
    waiting = "SELECT state, error FROM dragoman_jobs WHERE id = :job AND error IS NOT NULL"
    [(state, error)] = wait_until(lambda: sql(stored.database, waiting, **job))
    sql(stored.database, "DELETE FROM dragoman_jobs WHERE id = :job", **job)
    assert (state, b"not in the server's file of keys" in error) == ("queued", True)


def test_deepl_s_documents(stored):
    client, source = deepl.DeepLClient("docs-key", server_url=stored.url), io.BytesIO()
    document = docx.Document()
    document.add_paragraph("dibo")
    document.save(source)
    with zipfile.ZipFile(source, "a") as archive:  # So that the file has several chunks.
        archive.writestr("word/media/noise.png", noise := random.Random(0).randbytes(2_500_000))
    options = {"source_lang": "EN", "target_lang": "DE", "filename": "a.docx"}
    glossary = client.create_glossary("a", "EN", "DE", {"dibo": "Zug"})
    handle = client.translate_document_upload(source.getvalue(), glossary=glossary, **options)
    wait_until(lambda: client.translate_document_get_status(handle).done)
    assert client.translate_document_get_status(handle).billed_characters == len("dibo")
    client.translate_document_download(handle, result := io.BytesIO(), chunk_size=2**16)
    assert docx.Document(result).paragraphs[0].text == "Zug"
    assert zipfile.ZipFile(result).read("word/media/noise.png") == noise

    with pytest.raises(deepl.DeepLException, match="document_key"):
        client.translate_document_get_status(deepl.DocumentHandle(handle.document_id, "wrong"))
    with pytest.raises(deepl.DeepLException, match="keeps its format"):
        client.translate_document_upload(b"a", output_format="pdf", **options)
    damaged = client.translate_document_upload(b"a", **options)
    wait_until(lambda: not client.translate_document_get_status(damaged).ok)
    assert "archive" in client.translate_document_get_status(damaged).error_message


def test_the_command_line_sends_a_large_file_as_a_job_and_deletes_it(stored, tmp_path):
    content = f"<!-- {'x' * 100_000} --><p>Baba dibo.</p>"
    (tmp_path / "a.html").write_text(content)
    done, jobs = stored.metric("jobs_total", outcome="done"), "SELECT id FROM dragoman_jobs"
    before = sql(stored.database, jobs)
    flags = "--server", stored.url, "--api-key=docs-key", "--from=en", "--to=de", "--file=a.html"
    subprocess.run([*COMMAND, "translate", *flags], cwd=tmp_path, check=False)
    assert (tmp_path / "a.de.html").read_bytes() == at_once(stored, "a.html", content)
    assert stored.metric("jobs_total", outcome="done") == done + 1
    assert sorted(sql(stored.database, jobs)) == sorted(before)


@pytest.mark.slow
def test_progress_is_true_and_a_deleted_job_stops(endless):
    flags = "--threads=1", "--max-sentences-in-flight=10", "--deadline=5"
    with LiveServer(endless, *flags) as server:
        route = server.start_job(BOOK, max_new_tokens=60)
        done = wait_until(lambda: server.client.get(route).json()["sentences_done"])
        job = server.client.get(route).json()
        assert 0 < done <= job["sentences_done"] < job["sentences"] == 600
        assert server.client.get(f"{route}/result").json()["code"] == "not_finished"
        assert server.post("Baba.", **LASTING).status_code == 200  # The job holds none of its room.
        assert server.client.delete(route).status_code == 204
        wait_until(lambda: server.metric("jobs_total", outcome="cancelled"))
        wait_until(lambda: server.metric("sentences_in_flight") == 0)
        assert server.client.get("/v1/usage").json()["requests"] == 1


@pytest.mark.slow
def test_a_job_survives_its_server_and_its_engine(endless, new_database):
    url = new_database()
    flags = "--threads=1", "--database", url

    def at_work(server):
        wait_until(lambda: server.metric("sentences_running"))

    with LiveServer(endless, *flags) as killed:
        route = killed.start_job(BOOK, **LASTING)
        at_work(killed)
        killed.process.kill()
    lapse_claims(url)
    with LiveServer(endless, *flags) as stopped:
        at_work(stopped)
    assert sql(url, "SELECT state, failures FROM dragoman_jobs") == [("queued", 1)]
    with LiveServer(endless, *flags) as last:
        at_work(last)
        last.processes[1].kill()
        assert last.wait_for_job(route)["state"] == "done"
        assert sql(url, "SELECT failures FROM dragoman_jobs") == [(2,)]
        assert last.client.get(f"{route}/result").content == at_once(last, "a.txt", BOOK, **LASTING)
        assert usage(last) == (2 * len(BOOK), 2)


@pytest.mark.slow
def test_a_job_that_keeps_killing_its_server_fails_with_a_message(endless, new_database):
    url, route = new_database(), None
    for _ in range(5):
        with LiveServer(endless, "--threads=1", "--database", url) as server:
            route = route or server.start_job(BOOK, max_new_tokens=200)
            wait_until(lambda server=server: server.metric("sentences_running"))
            server.process.kill()
        lapse_claims(url)
    with LiveServer(endless, "--threads=1", "--database", url) as server:
        assert "each of the 5 times" in server.wait_for_job(route)["error"]["message"]
        assert not sql(url, "SELECT 1 FROM dragoman_job_files")
        assert server.wait_for_job(server.start_job(TEXT, **LASTING))["state"] == "done"


@pytest.mark.slow
def test_room_is_bounded_and_shared_and_files_expire(folders, new_database, key_file):
    url, large = new_database(), f"<!-- {os.urandom(200_000).hex()} -->"
    flags = "--database", url, "--keys", key_file, "--max-jobs-mb=1", "--job-expiry=4"
    with LiveServer(folders["marian"], *flags) as server:
        server.client.headers.update(bearer("docs"))
        first, _ = (server.start_job(large, "a.html") for _ in range(2))
        refused = server.client.post("/v1/jobs", data=PAIR, files={"file": ("a.html", large)})
        assert (refused.status_code, "retry-after" in refused.headers) == (429, True)
        server.start_job(large, "a.html", headers=bearer("support"))
        wait_until(lambda: not sql(url, "SELECT 1 FROM dragoman_job_files"))
        assert "expired" in server.client.get(first).json()["detail"]
        server.start_job(large, "a.html")


@pytest.mark.slow
def test_a_command_that_is_terminated_deletes_its_job(endless, tmp_path):
    (tmp_path / "a.txt").write_text("\n".join(sentences(4000)))
    with LiveServer(endless, "--threads=1") as server:
        flags = "--server", server.url, "--from=en", "--to=de", "--file=a.txt"
        with subprocess.Popen([*COMMAND, "translate", *flags], cwd=tmp_path) as command:
            wait_until(lambda: server.metric("requests_total", route="/v1/jobs/{id}"))
            wait_until(lambda: server.metric("jobs_running"))
            command.terminate()
        assert command.returncode == 143
        wait_until(lambda: server.metric("jobs_total", outcome="cancelled"))
