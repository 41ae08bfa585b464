"""The memory commands that work on many at once."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from tenure.cli.command import AsJson, open_system
from tenure.cli.memory.changing import warn_of_overflow
from tenure.cli.terminal import err, inert, out, out_json, paint


def import_file(
    file: Annotated[Path, typer.Argument(help="JSON lines, JSON, CSV, Markdown or plain lines. - is stdin.")],
    to: Annotated[str, typer.Option(metavar="FOLDER", help="For rows that name none.")] = "/user/imported",
    untrusted: Annotated[bool, typer.Option("--untrusted", help="Somebody else wrote them.")] = False,
    as_json: AsJson = False,
) -> None:
    """Store a file of memories: rows of {text, id?, time?, speaker?, thread?}. Returns once all are searchable."""
    from tenure.app import memory_changing, memory_files

    with open_system() as system:
        counts = memory_files.import_file(system, file, to, untrusted)
        warn_of_overflow(system)
        with _embedding() as progress:
            degraded = memory_changing.embed(system, progress)
    _report(counts, degraded, as_json)
    if counts["skipped"]:
        err(paint("A row is skipped if it would replace a newer memory, or is untrusted and that is not.", "yellow"))
    if counts["replaced"]:
        err(paint("What had the same id is now in `memory history`. Use --to for a source with ids of its own.", "dim"))


def export(
    path: Annotated[str, typer.Argument(help="A folder. By default all but past conversations.")] = "/",
    as_json: AsJson = False,
) -> None:
    """Print memories as Markdown. `import` reads back all but past conversations."""
    from tenure.app import memory_reading
    from tenure.memory import markdown

    with open_system() as system, memory_reading.everything(system, path) as chosen:
        if as_json:
            out_json(list(map(memory_reading.shown, chosen)))
            return
        for text in markdown.write(chosen):
            sys.stdout.buffer.write(f"{inert(text) if sys.stdout.isatty() else text}\n".encode())  # in any locale


def reindex(as_json: AsJson = False) -> None:
    """Fetch the search models if they are missing, rebuild the indexes, and archive what is stale."""
    from tenure.app import memory_changing

    with open_system() as system, _embedding() as progress:
        counts, degraded = memory_changing.reindex(system, progress)
    _report(counts, degraded, as_json)


def _report(counts: Mapping[str, int], degraded: str, as_json: bool) -> None:
    if degraded:
        err(paint(f"Search is degraded. {degraded}", "yellow"))
    if as_json:
        out_json({**counts, "degraded": degraded or None})
    else:
        out(" ".join(f"{name.capitalize()}: {count:,}." for name, count in counts.items()))


@contextmanager
def _embedding() -> Iterator[Callable[[int, int], None]]:
    """The bar appears at the first report, so that it does not hide a download's."""
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())
    task = bar.add_task("Embedding", total=None)

    def report(done: int, total: int) -> None:
        bar.start()
        bar.update(task, completed=done, total=total)

    try:
        yield report
    finally:
        bar.stop()
