"""Weblate translates a project with its own DeepL, LibreTranslate and OpenAI engines.

It is under the GPL, so it is run as a program, from the environment that the Makefile installs.
"""

import json
import os
import subprocess
from pathlib import Path

import polib
import pytest
from sqlalchemy import make_url

from dragoman.service.registry.catalogue import FALLBACK_MODEL
from tests.support.databases import Postgres
from tests.support.server import LiveServer

pytestmark = pytest.mark.weblate

ENVIRONMENT = Path(__file__).parents[1] / "build/weblate"
ENGINES = {"deepl": "/v2/", "libretranslate": "/", "openai": "/v1"}
MESSAGES = [
    "Open the ticket.",
    "Hello, %(name)s! You have %(count)d new messages.",
    "The house is red.\nThe garden is green.",
    "Terms & conditions are <b>important</b>.",
]
# After the example settings, so that it needs no other service than its database.
SETTINGS = """
DATABASES["default"].update(NAME="{url.database}", USER="{url.username}", PORT={url.port})
SECRET_KEY, DEBUG = "secret", False
CACHES = dict(default=dict(BACKEND="django.core.cache.backends.locmem.LocMemCache"))
CELERY_TASK_ALWAYS_EAGER, CELERY_BROKER_URL, CELERY_RESULT_BACKEND = True, "memory://", None
EMAIL_BACKEND = "django.core.mail.backends.dummy.EmailBackend"
VCS_FILE_PROTOCOL, CREATE_GLOSSARIES = True, False
"""


class Weblate:
    def __init__(self, folder, database):
        self.data = folder / "data"
        self._folder = folder
        [example] = ENVIRONMENT.glob("lib/python3.??/site-packages/weblate/settings_example.py")
        settings = example.read_text().replace("/home/weblate/data", str(self.data))
        settings = settings.replace('SITE_DOMAIN = ""', 'SITE_DOMAIN = "localhost"')
        (folder / "own.py").write_text(settings + SETTINGS.format(url=make_url(database)))
        self.run("migrate", "--skip-checks")

    def run(self, *arguments):
        own = {"DJANGO_SETTINGS_MODULE": "own", "PYTHONPATH": str(self._folder)}
        command = [ENVIRONMENT / "bin/weblate", *arguments]
        subprocess.run(command, env=os.environ | own, check=True)

    def read_in(self, objects, *arguments):
        (path := self._folder / "objects.json").write_text(json.dumps(objects))
        self.run(*arguments, path)


def write_catalogue(path, translations):
    catalogue = polib.POFile()
    catalogue.metadata = {"Content-Type": "text/plain; charset=UTF-8", "Language": "de"}
    for source, target in translations.items():
        flags = ["python-format"] if "%" in source else []
        catalogue.append(polib.POEntry(msgid=source, msgstr=target, flags=flags))
    path.parent.mkdir(parents=True)
    catalogue.save(path)


@pytest.fixture(scope="module")
def weblate(tmp_path_factory):
    """With a component for each engine, and a glossary."""
    repository = tmp_path_factory.mktemp("repository")
    write_catalogue(repository / "terms/de.po", {"ticket": "Vorgang"})
    for engine in ENGINES:
        write_catalogue(repository / engine / "de.po", dict.fromkeys(MESSAGES, ""))
    git = ["git", "-C", repository, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for arguments in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Add messages"]):
        subprocess.run([*git, *arguments], check=True)

    shared = {"repo": repository.as_uri(), "branch": "main", "file_format": "po"}
    shared |= {"new_lang": "none", "allow_translation_propagation": False}
    components = [
        shared | {"name": name, "filemask": f"{name}/*.po", "is_glossary": name == "terms"}
        for name in ("terms", *ENGINES)
    ]
    project = {"name": "App", "slug": "app", "web": "https://example.com/", "access_control": 0}
    with Postgres() as postgres:
        running = Weblate(tmp_path_factory.mktemp("weblate"), postgres.new_database())
        running.read_in([{"model": "trans.project", "fields": project}], "loaddata")
        running.read_in(components, "import_json", "--project=app")
        yield running


@pytest.mark.parametrize("engine", ENGINES)
def test_it_translates_a_component(weblate, engine):
    with LiveServer(FALLBACK_MODEL, "--api-key=secret") as server:
        own = {"url": server.url + ENGINES[engine]}
        if engine == "openai":
            own = {"base_url": own["url"], "model": "custom", "custom_model": "dragoman"}
            own |= {"persona": "", "style": ""}
        configuration = json.dumps(own | {"key": "secret"})
        weblate.run("install_machinery", "--service", engine, "--configuration", configuration)
        weblate.run("auto_translate", "app", engine, "de", "--mt", engine)
        weblate.run("commit_pending", f"app/{engine}", "--age=0")
        assert server.metric("requests_total", route="/v2/glossaries") or engine != "deepl"

    catalogue = polib.pofile(weblate.data / f"vcs/app/{engine}/{engine}/de.po")
    term, placeholders, lines, markup = (catalogue.find(source).msgstr for source in MESSAGES)
    assert ("Ticket" if engine == "libretranslate" else "Vorgang") in term
    assert [word in placeholders for word in ("%(name)s", "%(count)d", "neue")] == [True] * 3
    assert lines == "Das Haus ist rot.\nDer Garten ist grün."
    assert "<b>wichtig</b>" in markup
    assert "&amp;" not in markup
