"""Translation memories, as callers send them and get them back."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from dragoman.service.schema.requests import ApprovedPair, Strict

_EXAMPLES: JsonValue = [{"source": "Open the ticket.", "target": "Öffnen Sie den Vorgang."}]


class MoreExamples(Strict):
    """Examples to add to a translation memory."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"examples": _EXAMPLES}]})

    examples: list[ApprovedPair] = Field(
        fail_fast=True,
        description="Approved translations. Each replaces an earlier one with the same source.",
    )


class NewMemory(MoreExamples):
    """A translation memory to store. It may start with no examples."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"name": "Help", "source": "en", "target": "de", "examples": _EXAMPLES}]
        }
    )

    name: str = Field(description="A name for people, of up to 1,024 characters.")
    source: str = Field(max_length=64, description="The language of the examples' sources.")
    target: str = Field(max_length=64, description="The language of their translations.")


class MemoryFile(MoreExamples, extra="ignore"):
    """Any of the API's forms of a memory, saved as a file."""

    source: str | None = None
    target: str | None = None


class StoredMemory(BaseModel):
    """A stored translation memory, without its examples."""

    id: str = Field(description="What a request gives as `translation_memory_id`.")
    name: str = Field(description="The name that it was given.")
    source: str = Field(description="The language of the examples' sources.")
    target: str = Field(description="The language of their translations.")
    example_count: int = Field(description="How many different sources it holds.")
    created: datetime = Field(description="When it was stored.")


class ChangedMemory(StoredMemory):
    """A translation memory that has just been stored or added to."""

    skipped: dict[str, int] = Field(
        description="How many of the file's entries were left out, for each reason."
    )


class WholeMemory(StoredMemory):
    """A stored translation memory, with its examples."""

    examples: list[ApprovedPair] = Field(description="All of its examples, oldest first.")


class MemoryList(BaseModel):
    """The translation memories of one key."""

    translation_memories: list[StoredMemory] = Field(description="Oldest first.")
