"""Dragoman's own routes for stored translation memories."""

import asyncio
from collections.abc import AsyncIterator
from itertools import islice
from typing import Any, ClassVar

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse
from pydantic import Field
from pydantic_core import to_json

from dragoman.service.api.fields import FileOrJson, JsonBody
from dragoman.service.api.route_class import KeyedCall, ProtocolRoute
from dragoman.service.formats.tables.batches import PackedExamples, pack_file, pack_json_body
from dragoman.service.schema.memories import (
    ChangedMemory,
    MemoryList,
    MoreExamples,
    NewMemory,
    StoredMemory,
    WholeMemory,
)
from dragoman.service.store.records import MemoryInfo

PATH = "/v1/translation-memories"
SENT_AT_ONCE = 500  # Examples.

router = APIRouter(route_class=ProtocolRoute, tags=["Dragoman"])


class ExamplesForm(FileOrJson):
    """A file of examples to add: TMX, XLIFF, gettext, JSON or a table."""

    json_shape: ClassVar[type[MoreExamples]] = MoreExamples


class MemoryForm(ExamplesForm):
    """A file of examples to store: TMX, XLIFF, gettext, JSON or a table."""

    json_shape: ClassVar[type[MoreExamples]] = NewMemory

    name: str = Field(default="", description="A name for people. By default it is the file's.")
    source: str = Field(
        default="", max_length=64, description="The sources' language, unless the file names it."
    )
    target: str = Field(
        default="", max_length=64, description="The targets' language, unless the file names it."
    )


@router.get(PATH)
async def list_translation_memories(call: KeyedCall) -> MemoryList:
    """Lists this key's translation memories, without their examples."""
    infos = await call.store.read(lambda db: db.memories.all(call.tenant))
    return MemoryList(translation_memories=[StoredMemory(**_described(one)) for one in infos])


@router.post(PATH, status_code=201)
async def create_translation_memory(call: KeyedCall, fields: MemoryForm) -> ChangedMemory:
    """Stores examples, which requests name as `translation_memory_id`. Only this key sees them."""
    examples = await _read(call, fields, fields.source or None, fields.target or None)
    name = fields.name or fields.file.name if examples.name is None else examples.name
    info = await call.pipeline.memories.create(call.tenant, name, examples)
    return ChangedMemory(**_described(info), skipped=examples.skipped)


@router.post(PATH + "/{id}/examples")
async def add_examples(call: KeyedCall, id: str, fields: ExamplesForm) -> ChangedMemory:
    """Adds examples. One with a source that is already there takes the earlier one's place."""
    known = await call.pipeline.memories.find(call.tenant, id)
    examples = await _read(call, fields, known.source, known.target)
    info = await call.pipeline.memories.add(call.tenant, known, examples)
    return ChangedMemory(**_described(info), skipped=examples.skipped)


@router.get(PATH + "/{id}", response_model=WholeMemory)
async def get_translation_memory(call: KeyedCall, id: str) -> Response:
    """Gives a memory with all its examples. Saved as a .json file, it can be uploaded again."""
    info = await call.pipeline.memories.find(call.tenant, id)
    index = await call.pipeline.memories.index_of(info)
    head = StoredMemory(**_described(info)).model_dump_json().encode()

    async def body() -> AsyncIterator[bytes]:
        yield head.removesuffix(b"}") + b',"examples":['
        pairs, comma = islice(index.pairs(), info.example_count), b""
        while some := [{"source": s, "target": t} for s, t in islice(pairs, SENT_AT_ONCE)]:
            yield comma + to_json(some)[1:-1]
            comma = b","
            await asyncio.sleep(0)
        yield b"]}"

    return StreamingResponse(body(), media_type="application/json")


@router.delete(PATH + "/{id}", status_code=204)
async def delete_translation_memory(call: KeyedCall, id: str) -> None:
    """Deletes a translation memory with all its examples."""
    await call.pipeline.memories.remove(call.tenant, id)


async def _read(
    call: KeyedCall, fields: ExamplesForm, source: str | None, target: str | None
) -> PackedExamples:
    """Reads the request's examples, in a worker process unless they are few."""
    file, run = fields.file, call.pipeline.workers.run
    size = len(file.content)
    if isinstance(file, JsonBody):
        return await run(call.tenant, size, pack_json_body, file.content, fields.json_shape)
    return await run(call.tenant, size, pack_file, file.name, file.content, source, target)


def _described(info: MemoryInfo) -> dict[str, Any]:
    return {name: getattr(info, name) for name in StoredMemory.model_fields}
