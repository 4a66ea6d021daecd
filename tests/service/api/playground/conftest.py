"""The playground as it is deployed: behind nginx, under a prefix, on plain HTTP and with a key."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.service.api.playground.page import (
    GUEST_KEY,
    HOST,
    KEY,
    TEAM_KEY,
    Playground,
    behind_proxy,
)
from tests.support.server import LiveServer

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def served(folders, endless, tmp_path_factory):
    first = f"{folders['marian']};pairs=en:de en:fr"
    models = [folders["marian-fr-en"], f"{endless};pairs=en:ar en:es es:en"]
    flags = [f"--model={model}" for model in models]
    keys = tmp_path_factory.mktemp("keys") / "keys.toml"
    keys.write_text(
        f'[tester]\nkey = "{KEY}"\n[guest]\nkey = "{GUEST_KEY}"\nmonthly_characters = 50\n'
        f'[team]\nkey = "{TEAM_KEY}"\nmonthly_characters = 900\n'
    )
    flags += [f"--keys={keys}", "--root-path=/mt", "--threads=1"]
    with LiveServer(first, *flags) as server:
        server.client.headers["Authorization"] = f"Bearer {KEY}"
        yield server


@pytest.fixture(scope="package")
def address(served, tmp_path_factory):
    with behind_proxy(served, tmp_path_factory.mktemp("nginx")) as url:
        yield url


@pytest.fixture(scope="package")
def browser():
    # Under this name the loopback interface is not a secure context, as localhost is.
    flags = [f"--host-resolver-rules=MAP {HOST} 127.0.0.1", "--no-proxy-server"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@pytest.fixture
def visit(browser):
    """Opens an address. Any script error, broken policy or request elsewhere fails the test."""
    faults = []
    with browser.new_context() as context:

        def open_tab(url):
            page = context.new_page()
            page.on("pageerror", lambda error: faults.append(error.stack))
            page.on("console", lambda m: "Failed to load" in m.text or faults.append(m.text))
            page.on(
                "request",
                lambda r: r.url.startswith((url, "blob:", "data:")) or faults.append(r.url),
            )
            assert "default-src 'none'" in page.goto(url).headers["content-security-policy"]
            return Playground(page)

        yield open_tab
    assert faults == []


@pytest.fixture
def ui(visit, address):
    """With the key typed, and German as the target."""
    ui = visit(address)
    expect(ui.key).to_be_focused()
    ui.page.keyboard.type(f"{KEY}\n")
    expect(ui.input).to_be_focused()
    expect(ui.target).to_have_value("German")
    return ui
