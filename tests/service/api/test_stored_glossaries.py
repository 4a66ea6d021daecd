"""Stored glossaries, through our own routes and DeepL's client."""

import asyncio

import deepl
import pytest
from deepl.api_data import MultilingualGlossaryDictionaryEntries
from hypothesis import given, settings
from hypothesis import strategies as st

from dragoman.service.pipeline import glossaries
from dragoman.service.schema.requests import Options
from dragoman.service.store.records import Dictionary
from dragoman.service.store.store import Store
from tests.support.databases import bearer

NEW = {"name": "Wörter", "source": "en", "target": "de", "entries": {"dibo": "Zug", "IT": "EDV"}}


def create(server, **changes):
    response = server.client.post("/v1/glossaries", json=NEW | changes)
    assert response.status_code == 201, response.text
    return response.json()["id"]


def text_of(server, text, **fields):
    return server.translate(text, **fields)["translations"][0]["text"]


@pytest.fixture
def client(stored):
    return deepl.DeepLClient("docs-key", server_url=stored.url)


def test_it_translates_as_if_it_had_been_sent_along(stored):
    own, text = create(stored), "Baba dibo IT it."
    expected = text_of(stored, text, glossary=NEW["entries"])
    assert text_of(stored, text, glossary_id=own) == expected != text_of(stored, text)
    assert text_of(stored, text, glossary_id=own, source="auto", target="de-AT") == expected
    form = {"target": "de", "glossary_id": own}
    file = stored.client.post("/v1/translate/file", data=form, files={"file": ("a.txt", text)})
    assert file.text == expected


def test_the_longest_term_wins_and_then_the_first_glossary(stored):
    first = create(stored, entries={"dibo": "Eins", "fulo": "Eins"})
    second = create(stored, entries={"dibo": "Zwei", "fulo baba": "Lang"})
    assert text_of(stored, "dibo", glossary_id=[first, second]) == "Eins"
    assert text_of(stored, "fulo baba", glossary_id=[first, second]) == "Lang"
    assert text_of(stored, "dibo", glossary_id=first, glossary={"dibo": "Null"}) == "Null"


def test_put_replaces_the_name_and_the_entries_at_once(stored):
    route = f"/v1/glossaries/{(own := create(stored))}"
    assert text_of(stored, "dibo", glossary_id=own) == "Zug"
    changes = {"name": "Bahn", "entries": {"dibo": "Bus"}}
    assert stored.client.put(route, json=changes).json()["entry_count"] == 1
    assert text_of(stored, "dibo", glossary_id=own) == "Bus"

    assert stored.client.put(route, json=NEW, headers=bearer("support")).status_code == 404
    for wrong in ({"entries": {}}, {"name": " "}, {"target": "fr"}, {"source": "not a tag"}):
        assert stored.client.put(route, json=NEW | wrong).status_code == 400
    assert changes.items() <= stored.client.get(route).json().items()


def test_put_leaves_the_other_pairs(stored, client):
    pairs = [MultilingualGlossaryDictionaryEntries("en", to, {"a": "b"}) for to in ("fr", "de")]
    own = client.create_multilingual_glossary("Two", pairs).glossary_id
    found = stored.client.put(f"/v1/glossaries/{own}", json=NEW).json()["pairs"]
    assert {one["target"]: one["entry_count"] for one in found} == {"fr": 1, "de": 2}

    for target in ("fr", "de"):
        client.delete_multilingual_glossary_dictionary(own, source_lang="en", target_lang=target)
    unnamed = {"name": "None", "entries": {"a": "b"}}
    assert stored.client.put(f"/v1/glossaries/{own}", json=unnamed).status_code == 400
    assert stored.client.put(f"/v1/glossaries/{own}", json=NEW).json()["entry_count"] == 2


def test_only_its_key_sees_it_and_only_until_it_is_deleted(stored):
    own = create(stored)
    route, other = f"/v1/glossaries/{own}", bearer("support")
    assert NEW.items() <= stored.client.get(route).json().items()
    assert own in [one["id"] for one in stored.client.get("/v1/glossaries").json()["glossaries"]]
    assert stored.client.get("/v1/glossaries", headers=other).json() == {"glossaries": []}
    assert stored.post("dibo", glossary_id=own).status_code == 200
    assert stored.post("dibo", glossary_id=own, headers=other).status_code == 404
    for method in ("GET", "DELETE"):
        assert stored.client.request(method, route, headers=other).status_code == 404
    assert stored.client.delete(route).status_code == 204
    assert stored.post("dibo", glossary_id=own).json()["code"] == "not_found"
    assert stored.client.get("/v1/glossaries/%00").status_code == 404


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"name": "a\0"}, "name"),
        ({"entries": {}}, "at least one"),
        ({"entries": {"a": " "}}, "Entry 1"),
        ({"entries": {"a": "b", "c": "d\te"}}, "Entry 2"),
        ({"entries": {"a": "b", " a": "c"}}, "two translations"),
        ({"target": "en-GB"}, "different"),
        ({"target": "German!"}, "not a language"),
        ({"entries": {f"t{n}": "x" for n in range(100_001)}}, "100000 terms"),
    ],
)
def test_a_mistake_is_named(stored, changes, cause):
    response = stored.client.post("/v1/glossaries", json=NEW | changes)
    assert response.status_code == (413 if cause == "100000 terms" else 400)
    assert cause in response.json()["detail"]


def test_one_for_another_pair_is_refused(stored):
    refused = stored.post("dibo", source="fr", glossary_id=create(stored)).json()
    assert refused["detail"] == "The glossary has terms for en to de, not fr to de."


def test_its_terms_survive_a_pivot(stored):
    assert text_of(stored, "dibo", source="fr", glossary_id=create(stored, source="fr")) == "Zug"


TERMS = st.text(st.characters(exclude_categories=["C", "Z"]), min_size=1, max_size=8)


@settings(max_examples=20)
@given(st.dictionaries(TERMS, TERMS, min_size=1, max_size=4))
def test_deepl_s_client_reads_back_what_it_wrote(stored, entries):
    client = deepl.DeepLClient("docs-key", server_url=stored.url)
    assert client.get_glossary_entries(client.create_glossary("a", "EN", "DE", entries)) == entries


def test_deepl_s_version_2(client):
    pairs = {(one.source_lang, one.target_lang) for one in client.get_glossary_languages()}
    assert pairs == {("en", "de"), ("fr", "en"), ("fr", "de")}
    table = '\ufeffdibo,"Zug, der"\r\nfulo,Bahn,en,de\r\nfulo,train,en,fr\r\n'
    own = client.create_glossary_from_csv("Trains", "EN", "DE", table)
    assert (own.ready, own.entry_count, own.source_lang) == (True, 2, "EN")
    assert client.get_glossary_entries(own) == {"dibo": "Zug, der", "fulo": "Bahn"}
    assert client.get_glossary(own.glossary_id).creation_time == own.creation_time
    assert client.list_glossaries()[-1].name == "Trains"
    assert client.translate_text_with_glossary("fulo", own).text == "Bahn"
    client.delete_glossary(own)
    with pytest.raises(deepl.GlossaryNotFoundException):
        client.get_glossary(own.glossary_id)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("dibo,Zug\nfulo,der,die,das", "Line 2"),
        ("dibo,Zug, der, die", "in quotes"),
        ("dibo;Zug, der\nfulo;Bahn, die", "semicolons"),
        ("dibo;Zug", "semicolons"),
    ],
)
def test_no_row_of_a_csv_is_lost_or_misread(client, table, cause):
    with pytest.raises(deepl.DeepLException, match=cause):
        client.create_glossary_from_csv("a", "EN", "DE", table)


def test_a_tsv_may_have_an_empty_column_and_needs_its_languages(stored):
    fields = {"name": "a", "source_lang": "en", "target_lang": "de", "entries": "a\tb\t\nc\td\t"}
    key = {"Authorization": "DeepL-Auth-Key docs-key"}
    created = stored.client.post("/v2/glossaries", json=fields, headers=key)
    assert created.json()["entry_count"] == 2
    refused = stored.client.post(
        "/v2/glossaries", json=fields | {"source_lang": "auto"}, headers=key
    )
    assert "not auto" in refused.json()["message"]


def test_deepl_s_version_3(client):
    def entries(source):
        found = client.get_multilingual_glossary_entries(own, source, "DE").dictionaries[0]
        return deepl.convert_tsv_to_dict(found.entries)

    def translate(text):
        return client.translate_text(text, source_lang="EN", target_lang="DE", glossary=own).text

    dictionary = MultilingualGlossaryDictionaryEntries
    both = [dictionary("EN", "DE", {"dibo": "Zug"}), dictionary("FR", "DE", {"gare": "Bahnhof"})]
    own = client.create_multilingual_glossary("Both", both)
    assert [one.source_lang for one in own.dictionaries] == ["EN", "FR"]
    assert translate("dibo") == "Zug"
    assert own.glossary_id not in [one.glossary_id for one in client.list_glossaries()]

    client.update_multilingual_glossary_dictionary(own, dictionary("EN", "DE", {"fulo": "Bahn"}))
    assert (entries("EN"), translate("fulo")) == ({"dibo": "Zug", "fulo": "Bahn"}, "Bahn")
    client.replace_multilingual_glossary_dictionary(own, dictionary("EN", "DE", {"dibo": "Bus"}))
    assert (entries("EN"), translate("dibo")) == ({"dibo": "Bus"}, "Bus")
    assert client.update_multilingual_glossary_name(own, "Renamed").name == "Renamed"
    client.delete_multilingual_glossary_dictionary(own, source_lang="EN", target_lang="DE")
    assert len(client.list_multilingual_glossaries()[-1].dictionaries) == 1
    assert entries("FR") == {"gare": "Bahnhof"}
    with pytest.raises(deepl.GlossaryNotFoundException):
        entries("EN")
    client.delete_multilingual_glossary(own)
    with pytest.raises(deepl.GlossaryNotFoundException):
        client.get_multilingual_glossary(own.glossary_id)


@pytest.mark.parametrize("dictionaries", [[], [1], [{}], "a", [{"entries": []}], [[]]])
def test_deepl_s_dictionaries_may_be_anything(stored, dictionaries):
    body = {"name": "a", "dictionaries": dictionaries, "auth_key": "docs-key"}
    assert stored.client.post("/v3/glossaries", json=body).status_code == 400


def test_weblate_learns_which_languages_have_glossaries(stored):
    def languages(resource):
        query = {"resource": resource, "auth_key": "docs-key"}
        return [one["lang"] for one in stored.client.get("/v3/languages", params=query).json()]

    assert (languages("glossary"), languages("voice")) == (["de", "en", "fr"], [])


def test_a_glossary_is_compiled_once_for_each_revision(new_database, monkeypatch):
    compiled = []
    monkeypatch.setattr(glossaries, "TermIndex", lambda terms: compiled.append(terms))

    async def run():
        store = Store(new_database())
        cache, first = glossaries.StoredGlossaries(store), Dictionary("en", "de", {"a": "1"})
        own = (await store.add(lambda db: db.glossaries.add("", "name", [first]))).id

        async def use():
            _, [chosen] = await cache.choose(Options(target="de", glossary_id=own), "")
            await cache.compile(chosen, is_pivoted=False)

        await asyncio.gather(use(), use(), use())
        await store.change(
            lambda db: db.glossaries.put("", own, [first._replace(terms={"a": "2"})])
        )
        await asyncio.gather(use(), use())
        store.close()

    asyncio.run(run())
    assert compiled == [{"a": "1"}, {"a": "2"}]


@pytest.mark.parametrize("limit", ["MAX_CACHED", "MAX_CACHED_TERMS"])
def test_the_least_recently_used_is_compiled_again(tmp_path, monkeypatch, limit):
    compiled = []
    monkeypatch.setattr(glossaries, "TermIndex", compiled.extend)
    monkeypatch.setattr(glossaries, limit, 2)

    async def run():
        store, ids = Store(f"sqlite:///{tmp_path}/a.db"), {}
        cache = glossaries.StoredGlossaries(store)
        for term in "abc":
            own = [Dictionary("en", "de", {term: "1"})]
            ids[term] = (await store.add(lambda db, own=own: db.glossaries.add("", "a", own))).id
        for term in "abacab":
            _, [chosen] = await cache.choose(Options(target="de", glossary_id=ids[term]), "")
            await cache.compile(chosen, is_pivoted=False)
        store.close()

    asyncio.run(run())
    assert compiled == [*"abcb"]
