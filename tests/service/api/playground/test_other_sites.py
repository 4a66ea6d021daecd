"""A server without keys in a real browser: directly, and behind nginx in three ways."""

import re
import subprocess
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from tests.service.api.playground.page import HOST, TEXT
from tests.support.nginx import nginx_command
from tests.support.server import PAIR, Endpoint, LiveServer, free_port, wait_until

pytestmark = pytest.mark.clients

# What a page can send to any server, without the browser asking that server first.
ATTEMPTS = """async ([url, body]) => {
  await fetch(`${url}v1/glossaries`, { method: "POST", mode: "no-cors", body });
  await fetch(`${url}v1/glossaries`, {
    method: "POST", mode: "no-cors", body, referrerPolicy: "no-referrer",
    headers: { "X-Requested-With": "playground" },
  });
}"""


@pytest.fixture(scope="module")
def keyless(folders):
    with LiveServer(folders["marian"], "--threads=1", "--allow-host", HOST) as server:
        yield server


@pytest.fixture(scope="module")
def addresses(keyless, tmp_path_factory):
    folder, (ours, bare, tls) = tmp_path_factory.mktemp("nginx"), (free_port() for _ in range(3))
    certificate = f"req -x509 -newkey rsa:2048 -nodes -subj /CN={HOST} -keyout key -out cert"
    subprocess.run(["openssl", *certificate.split()], cwd=folder, check=True, capture_output=True)
    site = (Path(__file__).parents[4] / "deploy/nginx.conf").read_text()
    site = re.sub(":800[12] ", f":{keyless.port} ", site).replace(
        ":8000;",
        f":{ours}; listen 127.0.0.1:{tls} ssl; ssl_certificate cert; ssl_certificate_key key;",
    )
    # By default nginx replaces Host.
    site += f"""server {{ listen 127.0.0.1:{bare};
        location /mt/ {{ proxy_http_version 1.1; proxy_pass {keyless.url}/; }}
        location = /site {{ default_type text/html; return 200 "Another site"; }} }}"""
    with subprocess.Popen(nginx_command(folder, site)) as nginx:
        try:
            wait_until(lambda: Endpoint(ours).status("/readyz") == 200)
            yield {
                "direct": f"{keyless.url}/",
                "nginx.conf": f"http://{HOST}:{ours}/",
                "prefix": f"http://{HOST}:{bare}/mt/",
                "tls": f"https://127.0.0.1:{tls}/",
                "another site": f"http://localhost:{bare}/site",
            }
        finally:
            nginx.terminate()


@pytest.mark.parametrize("way", ["direct", "nginx.conf", "prefix"])
def test_the_playground_works_and_another_site_stores_nothing(
    keyless, addresses, way, visit, browser
):
    ui = visit(addresses[way])
    expect(ui.target).to_have_value("German")
    with ui.page.expect_response("**/v1/translate/stream") as translated:
        ui.input.fill(TEXT)
    assert translated.value.status == 200
    ui.drop("notes.txt", TEXT)
    expect(ui.documents).to_contain_text("Done")

    refused = keyless.metric("requests_total", outcome="forbidden")
    glossary = '{"name": "A", "source": "en", "target": "de", "entries": {"a": "b"}}'
    with browser.new_page() as page:
        page.goto(addresses["another site"])
        page.evaluate(ATTEMPTS, [addresses[way], glossary])
        with page.expect_navigation() as linked:
            page.evaluate("url => { location = url }", addresses[way])
        assert linked.value.status == 200
    assert keyless.metric("requests_total", outcome="forbidden") == refused + 2
    assert keyless.client.get("/v1/glossaries").json() == {"glossaries": []}


def test_a_download_s_address_is_right_behind_tls(addresses):
    with httpx.Client(base_url=addresses["tls"], verify=False, timeout=120) as client:
        reply = client.post("/translate_file", data=PAIR, files={"file": ("a.txt", TEXT)})
        url = reply.json()["translatedFileUrl"]
        assert url.startswith(f"{addresses['tls']}download_file/")
        assert client.get(url).status_code == 200
