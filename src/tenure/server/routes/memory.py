"""Memory. `{memory}` is a path, with its slashes, or an id."""

import asyncio
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import PlainTextResponse
from pydantic import Field

from tenure.app import memory_changing, memory_files, memory_reading
from tenure.app.memory_changing import KeptMemory, ToForget, Unsettled
from tenure.app.memory_reading import MemoryFolder, MemorySearch, Remembered
from tenure.app.received import received
from tenure.app.result import Result
from tenure.core.memory import Priority
from tenure.memory import markdown, paths
from tenure.server import running
from tenure.server.access import Here, Me
from tenure.server.parcels import Parcel, UploadId, by_path
from tenure.server.shapes import Body, Limit

router = APIRouter(prefix="/api/memory", tags=["memory"])

Wanted = Annotated[str, Field(min_length=1, max_length=2000)]
Folder = Annotated[str, Query(max_length=1000)]


class NewMemory(Body):
    text: str = Field(max_length=10_000)
    to: Wanted | None = Field(None, description="A folder: by default /user, or where the corrected one is.")
    here: bool = Field(False, description="It holds only in your workspace.")
    priority: Priority | None = None


class Correction(NewMemory):
    version: int | None = Field(None, description="The one that you saw. If there is a later one, the answer is 409.")


class Labels(Body):
    priority: Priority | None = None
    archived: bool | None = None


class Chosen(Body):
    memories: list[Wanted] = Field(min_length=1, max_length=1000)


class Forgetting(Chosen):
    recursive: bool = Field(False, description="Erase a folder and all in it.")
    dry_run: bool = False


class MemoryImport(Body):
    upload: UploadId = Field(description="JSON lines, JSON, CSV, Markdown or plain lines.")
    to: Wanted = Field(paths.IMPORTED, description="The folder for rows that name none.")
    untrusted: bool = Field(False, description="Somebody else wrote them.")


@dataclass(frozen=True)
class Forgotten:
    memories: int
    versions: int
    events: int
    warnings: list[str]


@dataclass(frozen=True)
class MemoriesImported:
    added: int
    replaced: int
    unchanged: int
    skipped: int
    degraded: str | None


@router.get("")
def list_memories(me: Me, path: Folder = "/", archived: bool = False, limit: Limit = 100) -> MemoryFolder:
    """A folder: the folders in it, and its latest memories."""
    return memory_reading.folder(me, path, archived, limit)


@router.post("", status_code=201)
def add_memory(me: Me, body: NewMemory) -> KeptMemory:
    """Store a fact. One that is known already is merged."""
    only_in = me.workspace if body.here else None
    return memory_changing.add(me, body.text, to=body.to, only_in=only_in, priority=body.priority)


@router.get("/search")
def search_memory(
    me: Me, query: str, folder: Folder = "/", limit: Limit = 10, archived: bool = False, rerank: bool = True
) -> MemorySearch:
    """Find memories by their words and their meaning. The folder /sessions holds past conversations."""
    memory_reading.check_query(query)
    return memory_reading.search(me, query, memory_reading.scope(me, folder, archived), limit, rerank)


@router.get("/entries/{memory:path}")
def get_memory(me: Me, memory: str) -> Remembered:
    """A memory, with where it came from."""
    return memory_reading.current(me, memory)


@router.put("/entries/{memory:path}")
def correct_memory(me: Me, memory: Wanted, body: Correction) -> KeptMemory:
    """Store the next version. The old one stays in its history, and is never recalled."""
    only_in = me.workspace if body.here else None
    return memory_changing.add(
        me, body.text, to=body.to, only_in=only_in, priority=body.priority, replaces=memory, version=body.version
    )


@router.patch("/entries/{memory:path}")
def mark_memory(me: Me, memory: str, body: Labels) -> Remembered:
    """Change its priority, archive it, or bring it back."""
    return memory_changing.mark(me, memory, body.priority, body.archived)


@router.get("/history/{memory:path}")
def get_memory_history(me: Me, memory: str) -> list[Remembered]:
    """Every version, oldest first."""
    return memory_reading.history(me, memory)


@router.get("/review")
def list_unsettled(me: Me) -> Unsettled:
    """The memories that are untrusted or may conflict."""
    return memory_changing.review(me)


@router.post("/review")
def accept_memories(me: Me, body: Chosen) -> Unsettled:
    """Vouch for some as they stand."""
    return memory_changing.review(me, body.memories)


@router.post("/forget")
async def forget_memories(me: Me, site: Here, body: Forgetting) -> Forgotten | ToForget | Result:
    """Erase memories for good, and the sentences that state them in past runs.

    A dry run lists those. If a rule refuses it or asks first, the answer is that run's result.
    """
    if body.dry_run:
        return await asyncio.to_thread(memory_changing.to_forget, me, body.memories, body.recursive)
    forget = partial(memory_changing.forget, me, workspace=me.workspace, wanted=body.memories, recursive=body.recursive)
    launched = await site.running.carry(me, forget)
    result, call = await running.result(me, launched.run.context.run, wait=True), launched.run.state.result
    if result.status != "done" or not call:
        return result
    return Forgotten(**{key: value for key, value in call.display.items() if key != "note"})


@router.post("/import")
def import_memories(me: Me, body: MemoryImport) -> MemoriesImported:
    """Store a file of memories. They can be found by their words at once, and by meaning once they are embedded."""
    files = by_path(me, [Parcel(upload=body.upload)])
    with received(me, files) as folder:
        counts = memory_files.import_file(me, folder / next(iter(files)), body.to, body.untrusted)
    return MemoriesImported(**counts, degraded=me.memory.retriever.status().degraded or None)


@router.get("/export", response_class=PlainTextResponse)
def export_memories(me: Me, path: Folder = "/") -> PlainTextResponse:
    """As Markdown, which `import` reads. The root leaves out past conversations."""
    with memory_reading.everything(me, path) as chosen:
        text = "".join(f"{line}\n" for line in markdown.write(chosen))
    return PlainTextResponse(text, headers={"Content-Disposition": 'attachment; filename="memory.md"'})
