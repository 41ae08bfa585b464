"""The memory commands that only read."""

import sys
from collections.abc import Iterable, Sequence
from datetime import date
from typing import TYPE_CHECKING, Annotated

import typer

from tenure.cli.command import AsJson, open_system
from tenure.cli.terminal import err, inert, out, out_json, paint, table
from tenure.core.text import one_line

if TYPE_CHECKING:
    from tenure.app.memory_reading import Remembered
    from tenure.app.system import System

Wanted = Annotated[str, typer.Argument(metavar="MEMORY", help="Its path, its id or its whole text.")]
Archived = Annotated[bool, typer.Option("--archived", help="Archived memories too.")]


def ls(
    path: Annotated[str, typer.Argument(help="A folder, such as /user.")] = "/",
    archived: Archived = False,
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="The most memories to list.")] = 100,
    as_json: AsJson = False,
) -> None:
    """List a folder: the folders in it, and its latest memories."""
    from tenure.app import memory_reading

    with open_system() as system:
        found = memory_reading.folder(system, path, archived, limit)
    if as_json:
        out_json(found)
        return
    lines = [f"{paint(f'{each.path}/', 'bold')}  {each.memories:,}" for each in found.folders]
    lines += [listing(found.memories)] if found.memories else []
    out("\n".join(lines) or "Nothing is here. Try: tenure memory add TEXT")
    if found.more:
        err(paint(f"{found.more:,} more. Raise --limit, or add --archived.", "dim"))


def show(memory: Wanted, as_json: AsJson = False) -> None:
    """Print a memory, with where it came from."""
    from tenure.app import memory_reading

    with open_system() as system:
        found = memory_reading.current(system, memory)
    out_json(found) if as_json else out(_whole(found))


def history(memory: Wanted, as_json: AsJson = False) -> None:
    """Print every version of a memory, oldest first."""
    from tenure.app import memory_reading

    with open_system() as system:
        found = memory_reading.history(system, memory)
    out_json(found) if as_json else out("\n\n".join(map(_whole, found)))


def search(
    query: Annotated[str, typer.Argument(help="With -, one query a line comes from stdin, and JSON goes out.")],
    limit: Annotated[int, typer.Option(min=1, max=1000, help="The most hits.")] = 10,
    folder: Annotated[str, typer.Option("--in", help="Only this folder. /sessions holds past conversations.")] = "/",
    archived: Archived = False,
    rerank: Annotated[bool, typer.Option(help="Without it, search is faster and a little worse.")] = True,
    as_json: AsJson = False,
) -> None:
    """Find memories by their words and their meaning."""
    from tenure.app import memory_reading

    memory_reading.check_query(query)
    with open_system() as system:
        scope, said = memory_reading.scope(system, folder, archived), ""
        for each in _lines(memory_reading.LONGEST_QUERY) if query == "-" else [query]:
            found = memory_reading.search(system, each, scope, limit, rerank)
            if found.degraded and found.degraded != said:
                err(paint(f"Search is degraded. {(said := found.degraded)}", "yellow"))
            if as_json or query == "-":
                out_json(found)
            else:
                out(listing(found.hits) if found.hits else "Nothing matches.")


def in_chat(system: "System", query: str) -> str:
    from tenure.app import memory_reading
    from tenure.memory import paths

    found: Sequence[Remembered]
    if query:
        found = memory_reading.search(system, query, memory_reading.scope(system), rerank=False).hits
    else:
        with system.memory.memories.reading() as shelf:
            latest = [*shelf.inside(paths.PROFILE), *shelf.inside(paths.USER, latest=15)]
        found = list(map(memory_reading.shown, latest))
    hint = paint("Ask me to correct or forget any of it, or see: tenure memory --help", "dim")
    return f"{listing(found)}\n{hint}" if found else "Nothing matches." if query else "Nothing is remembered yet."


def listing(memories: Iterable["Remembered"], whole: bool = False) -> str:
    def day(memory: "Remembered") -> str:
        return memory.time[:10] or str(date.fromtimestamp(memory.created))

    def text(memory: "Remembered") -> str:
        marks = "".join(f"[{mark}] " for mark in _marks(memory))
        said = f"{memory.speaker}: {memory.text}" if memory.speaker else memory.text
        return marks + one_line(said, len(said) if whole else 110)

    return table(["Path", "Date", "Text"], [(each.path, day(each), text(each)) for each in memories])


def _marks(memory: "Remembered") -> list[str]:
    marks = ["untrusted"] * memory.tainted + [memory.state] * (memory.state != "active")
    return marks + [f"may conflict with {memory.conflict}"] * bool(memory.conflict)


def _whole(memory: "Remembered") -> str:
    from tenure.cli.view import moment

    facts = {
        "Written": moment(memory.created) + f" by {memory.author}" * bool(memory.author),
        "Run": memory.run,
        "Said": " ".join(filter(None, (memory.time, memory.speaker and f"by {memory.speaker}"))),
        "Thread": memory.thread,
        "Only in": memory.workspace,
        "Priority": memory.priority,
        "Used": f"{memory.uses:,} times, last {moment(memory.used)}" * bool(memory.uses),
    }
    title = paint(", ".join([memory.path, f"version {memory.version}", *_marks(memory)]), "bold")
    return "\n".join([title, inert(memory.text), *(paint(f"{k}: {v}", "dim") for k, v in facts.items() if v)])


def _lines(longest: int) -> Iterable[str]:
    """A blank line is a query too, so that answers keep their places."""
    while line := sys.stdin.readline(longest + 3):
        yield line.lstrip("\ufeff").rstrip("\r\n")
