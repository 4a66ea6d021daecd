"""The playground's controls, and what a user does with them."""

import json
import shlex
import subprocess
from contextlib import contextmanager

from playwright.sync_api import expect

from tests.support.checkpoints import sentences
from tests.support.nginx import nginx_command
from tests.support.server import Endpoint, free_port, wait_until

HOST, KEY = "dragoman.test", "secret"
GUEST_KEY, TEAM_KEY = "guest-secret", "team-secret"  # They have quotas.
TEXT, CORRECTED = "Where is the station?", "Wo ist der Bahnhof?"
LONG_TEXT = " ".join(sentences(3000))  # The endless model takes minutes over it.
PHONE = {"width": 340, "height": 700}


@contextmanager
def behind_proxy(server, folder):
    """Gives the page's address under nginx's prefix /mt."""
    proxy = Endpoint(free_port())
    location = f"location /mt/ {{ proxy_http_version 1.1; proxy_pass {server.url}/; }}"
    site = f"server {{ listen 127.0.0.1:{proxy.port}; {location} }}"
    with subprocess.Popen(nginx_command(folder, site)) as nginx:
        try:
            wait_until(lambda: proxy.status("/mt/readyz") == 200)
            yield f"http://{HOST}:{proxy.port}/mt/"
        finally:
            nginx.terminate()


def translated(server, text=TEXT, **fields):
    """What the page is to show: the translation that the API gives without a stream."""
    return server.translate(text, **fields)["translations"][0]


def with_alternatives(server):
    """A text that has some, and its translation."""
    for place in ("door", "sea", "bank", "road", "moon", "key"):
        text = f"Where is the {place}?"
        if (found := translated(server, text, alternatives=3, alignment="words"))["alternatives"]:
            return text, found
    raise AssertionError("No text has alternatives.")


class Playground:
    def __init__(self, page):
        self.page = page
        self.key = page.get_by_label("API key")
        self.source = page.get_by_role("combobox", name="Translate from")
        self.target = page.get_by_role("combobox", name="Translate into")
        self.format = page.get_by_label("Format")
        self.input = page.get_by_label("Text to translate")
        self.output = page.get_by_role("region", name="Translation")
        self.notice = page.locator("#notice")
        self.terms = page.get_by_label("One on each line")
        self.versions = page.get_by_role("radio")
        self.documents = page.locator("#document-list > li")
        self.correction = page.get_by_label("As it should read")
        self.examples = page.locator("#example-list > li")

    def __call__(self, selector):
        return self.page.locator(selector)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def choose(self, picker, name):
        expect(picker).not_to_have_value("")
        picker.fill(name)
        picker.press("Enter")
        expect(picker).to_have_value(name)

    def enter_key(self, key):
        self.key.fill(key)
        self.key.press("Enter")

    def open_glossary(self):
        self("#glossary summary").click()

    def correct(self, translation):
        self.button("Correct").click()
        self.correction.fill(translation)
        self.button("Keep as example").click()

    def last_wording(self):
        """The field `previous` of the finished translation's request."""
        expect(self.button("Copy")).to_be_enabled()
        body = shlex.split(self("#curl").text_content())[-1]
        return json.loads(body).get("previous", "")

    def expect_result(self, text):
        expect(self.output).to_have_text(text)
        expect(self.output).to_have_attribute("aria-busy", "false")

    def start_long_translation(self):
        self.choose(self.source, "English")
        self.choose(self.target, "Spanish")
        self.input.fill(LONG_TEXT)
        expect(self("#output[aria-busy=true]:not(.outdated)")).not_to_be_empty()

    def drop(self, name, content):
        make = (
            "([t, n]) => { const d = new DataTransfer(); d.items.add(new File([t], n)); return d }"
        )
        files = self.page.evaluate_handle(make, [content, name])
        self.input.dispatch_event("drop", {"dataTransfer": files})

    def save(self, name):
        with self.page.expect_download() as saving:
            self.page.get_by_role("link", name=f"Save {name}").click()
        assert saving.value.suggested_filename == name
        return saving.value.path().read_bytes()

    def clipboard(self):
        """On plain HTTP only pasting can read it."""
        with self.page.context.new_page() as other:
            other.set_content("<textarea></textarea>")
            other.press("textarea", "Control+v")
            return other.input_value("textarea")

    @contextmanager
    def holding(self, pattern):
        """Such requests wait until the block ends."""
        held, is_holding = [], True
        self.page.route(
            pattern, lambda route: held.append(route) if is_holding else route.fallback()
        )
        yield
        is_holding = False
        for route in held:
            route.fallback()

    @contextmanager
    def with_expired_key(self):
        def spoil(route):
            route.continue_(headers=route.request.headers | {"authorization": "Bearer expired"})

        self.page.route("**/v1/**", spoil)
        yield
        self.page.unroute("**/v1/**", spoil)
