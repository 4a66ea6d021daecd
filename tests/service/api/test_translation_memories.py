"""Stored translation memories, on a live server with each kind of database."""

import json

import deepl
import pytest

from tests.support.databases import bearer

ROUTE = "/v1/translation-memories"
EXAMPLES = [{"source": "Baba dibo.", "target": "Ein Zug."}, {"source": "Fulo.", "target": "Bus."}]
NEW = {"name": "Sätze", "source": "en", "target": "de", "examples": EXAMPLES}
TMX = """<tmx><header srclang="en-GB"/><body>
<tu><tuv xml:lang="en-GB"><seg>Keta.</seg></tuv><tuv xml:lang="de"><seg>Tür.</seg></tuv></tu>
<tu><tuv xml:lang="en-GB"><seg>Alone.</seg></tuv></tu></body></tmx>""".encode("utf-16")


def create(server, **changes):
    response = server.client.post(ROUTE, json=NEW | changes)
    assert response.status_code == 201, response.text
    return response.json()["id"]


def translated(server, text, memory, **fields):
    return server.translate(text, translation_memory_id=memory, **fields)["translations"][0]


def test_it_translates_as_if_its_examples_had_been_sent_along(stored):
    own, texts = create(stored), ["Baba dibo.", "Baba dibo keta."]
    found = stored.translate(texts, translation_memory_id=own, source="auto")["translations"]
    assert found == stored.translate(texts, examples=EXAMPLES)["translations"]
    assert [one["exact_match"] for one in found] == [True, False]


def test_files_jobs_and_deepl_s_client_follow_it(stored):
    own = create(stored)
    form, file = {"target": "de", "translation_memory_id": own}, {"file": ("a.txt", "Fulo.")}
    assert stored.client.post("/v1/translate/file", data=form, files=file).text == "Bus."
    stored.wait_for_job(job := stored.start_job("Fulo.", translation_memory_id=own))
    assert stored.client.get(f"{job}/result").text == "Bus."
    client = deepl.DeepLClient("docs-key", server_url=stored.url)
    assert client.translate_text("Fulo.", target_lang="DE", translation_memory=own).text == "Bus."


def test_a_request_s_own_example_prevails(stored):
    own = [{"source": "Fulo.", "target": "Tram."}]
    assert translated(stored, "Fulo.", create(stored), examples=own)["text"] == "Tram."


def test_added_examples_count_at_once_and_replace_those_with_their_source(stored):
    route = f"{ROUTE}/{(own := create(stored))}"
    assert translated(stored, "Fulo.", own)["text"] == "Bus."
    more = [{"source": " Fulo.\n", "target": "Tram."}, {"source": "Keta.", "target": "Tür."}]
    for _ in range(2):
        added = stored.client.post(f"{route}/examples", json={"examples": more})
        assert added.json()["example_count"] == 3
    assert translated(stored, "Fulo. Keta.", own)["text"] == "Tram. Tür."
    targets = [one["target"] for one in stored.client.get(route).json()["examples"]]
    assert targets == ["Ein Zug.", "Tram.", "Tür."]


def test_a_file_gives_the_name_and_the_languages_and_tells_what_is_left_out(stored):
    made = stored.client.post(ROUTE, files={"file": ("help.tmx", TMX)}).json()
    expected = {"name": "help.tmx", "source": "en-GB", "target": "de", "example_count": 1}
    assert (expected | {"skipped": {"not translated, or not approved": 1}}).items() <= made.items()
    table = {"file": ("more.csv", "German;English\r\nBus.;Fulo.\r\n")}
    stored.client.post(f"{ROUTE}/{made['id']}/examples", files=table).raise_for_status()
    assert translated(stored, "Fulo. Keta.", made["id"])["text"] == "Bus. Tür."


def test_what_it_gives_can_be_uploaded_again(stored):
    examples = [{"source": f'Line {n}\n"{n}"', "target": f"Zeile\t{n}\0"} for n in range(1200)]
    saved = stored.client.get(f"{ROUTE}/{create(stored, examples=examples)}").content
    assert json.loads(saved)["examples"] == examples
    copy = stored.client.post(ROUTE, files={"file": ("saved.json", saved)}).json()["id"]
    assert stored.client.get(f"{ROUTE}/{copy}").json()["examples"] == examples


def test_it_may_start_empty(stored):
    own = create(stored, examples=[])
    assert stored.client.get(f"{ROUTE}/{own}").json()["examples"] == []
    assert translated(stored, "Fulo.", own)["exact_match"] is False


def test_only_its_key_finds_it_and_only_until_it_is_deleted(stored):
    route = f"{ROUTE}/{(own := create(stored))}"

    def statuses(name):
        headers = bearer(name)
        listed = stored.client.get(ROUTE, headers=headers).json()["translation_memories"]
        responses = [
            stored.client.get(route, headers=headers),
            stored.client.post(f"{route}/examples", json={"examples": []}, headers=headers),
            stored.post("Fulo.", translation_memory_id=own, headers=headers),
            stored.client.delete(route, headers=headers),
        ]
        return own in [one["id"] for one in listed], [one.status_code for one in responses]

    assert translated(stored, "Fulo.", own)["exact_match"]  # So that its index is cached.
    assert statuses("support") == (False, [404] * 4)
    assert statuses("docs") == (True, [200, 200, 200, 204])
    assert statuses("docs") == (False, [404] * 4)


def test_a_memory_for_another_pair_is_refused(stored):
    response = stored.post("Fulo.", translation_memory_id=create(stored, target="fr"))
    assert response.json()["detail"] == "The translation memory is for en to fr, not en to de."


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"name": " "}, "name is one line"),
        ({"source": "auto"}, "two languages by name"),
        ({"target": "en-GB"}, "different languages"),
        ({"entries": {}}, "'entries' is not a known field"),
        ({"examples": [*EXAMPLES, {"source": "a", "target": " "}]}, "See example 3"),
        ({"examples": [{"source": "a" * 2001, "target": "b"}]}, "at most 2000 characters"),
    ],
)
def test_a_bad_memory_is_refused_with_its_cause(stored, changes, cause):
    response = stored.client.post(ROUTE, json=NEW | changes)
    assert response.status_code == 400
    assert cause in response.json()["detail"]
