"""The page on PostgreSQL, with several HTTP workers behind the proxy."""

import pytest
from playwright.sync_api import expect

from tests.service.api.playground.page import TEXT, behind_proxy
from tests.support.databases import Postgres, sql
from tests.support.server import LiveServer

pytestmark = pytest.mark.clients


def test_a_glossary_and_a_job_are_stored_edited_and_deleted(visit, folders, tmp_path):
    with Postgres() as postgres:
        url = postgres.new_database()
        flags = "--threads=1", "--workers=2", "--root-path=/mt", "--database", url
        with LiveServer(folders["marian"], *flags) as one, behind_proxy(one, tmp_path) as address:
            ui = visit(address)
            ui.open_glossary()
            ui.terms.fill("station = Haltepunkt")
            ui.page.get_by_label("Name of the glossary").fill("Rail")
            ui.button("Store on the server").click()
            expect(ui("#stored-glossary option:checked")).to_have_text("Rail (1 term)")
            ui.input.fill(TEXT)
            expect(ui.output).to_contain_text("Haltepunkt")
            ui.terms.fill("station = Bahnhöfchen")
            ui.button("Save changes").click()
            expect(ui.output).to_contain_text("Bahnhöfchen")
            ui.drop("notes.txt", TEXT)
            expect(ui.documents).to_contain_text("Done")
            assert sql(url, "SELECT name FROM dragoman_glossaries") == [("Rail",)]

            ui.page.reload()
            assert "Bahnhöfchen" in ui.save("notes.de.txt").decode()
            ui.page.once("dialog", lambda dialog: dialog.accept())
            ui.button("Delete").click()
            expect(ui("#stored-glossary")).to_be_hidden()
            ui.button("Remove notes.txt").click()
            expect(ui.documents).to_have_count(0)
            for table in ("dragoman_glossaries", "dragoman_jobs"):
                assert sql(url, f"SELECT id FROM {table}") == []
