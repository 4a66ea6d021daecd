"""Finds, among very many texts, the few that share most of their rarer words with a given one."""

from collections.abc import Iterable

import tantivy

from dragoman.service.concurrency import Steps

WRITER_BYTES = 30_000_000  # Enough for the texts of one commit, which then form one segment.


class Shortlist:
    """A BM25 index in memory. A text is a sequence of terms, and is known by its position."""

    def __init__(self) -> None:
        builder = tantivy.SchemaBuilder()
        builder.add_text_field("terms", tokenizer_name="whitespace", index_option="freq")
        builder.add_unsigned_field("position", fast=True)
        self._schema = builder.build()
        self._index = tantivy.Index(self._schema)
        self._index.config_reader("manual")
        self._searcher = self._index.searcher()
        self._writer: tantivy.IndexWriter | None = None

    def __len__(self) -> int:
        return self._searcher.num_docs

    def stage(self, texts: Iterable[Iterable[str]]) -> Steps[None]:
        """Adds texts after the present ones. They are found only after `commit`."""
        self._writer = self._index.writer(WRITER_BYTES, num_threads=1)
        for position, terms in enumerate(texts, len(self)):
            document = tantivy.Document()
            document.add_text("terms", " ".join(terms))
            document.add_unsigned("position", position)
            self._writer.add_document(document)
            yield

    def commit(self) -> None:
        """Waits until the staged texts are indexed. It releases the interpreter lock meanwhile."""
        writer, self._writer = self._writer, None
        assert writer is not None
        writer.commit()
        writer.wait_merging_threads()
        self._index.reload()
        self._searcher = self._index.searcher()

    def find(self, terms: Iterable[str], count: int, end: int) -> list[int]:
        """Returns the positions, below `end`, of the texts that match best, in ascending order."""
        searcher = self._searcher
        clauses = [
            (tantivy.Occur.Should, tantivy.Query.term_query(self._schema, "terms", term, "freq"))
            for term in dict.fromkeys(terms)
        ]
        hits = searcher.search(tantivy.Query.boolean_query(clauses), count, count=False).hits
        positions = searcher.fast_field_values("position", [address for _, address in hits])
        return sorted(int(one) for one in positions if one is not None and one < end)
