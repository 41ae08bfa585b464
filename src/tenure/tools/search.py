"""Searches file contents, or lists files, as git sees them. It starts no program."""

import asyncio
import dataclasses
import os
import re
import stat
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated

from tenure.core.context import Context
from tenure.core.effects import Effects
from tenure.core.encoding import SAMPLE_BYTES, detect, readable
from tenure.core.errors import ToolError
from tenure.core.plugins import Host, Plugin
from tenure.core.repeats import check_repeats
from tenure.core.text import counted, one_line
from tenure.core.tools import ToolResult, tool
from tenure.sandbox.boundary import open_folder
from tenure.sandbox.patterns import Patterns
from tenure.tools.files.disk import explained
from tenure.tools.files.folders import missing
from tenure.tools.files.reading import clipped
from tenure.tools.files.tools import reads
from tenure.tools.files.walk import Found, Walk

MAX_RESULTS = 200
MAX_BYTES = 30_000
MAX_LINE_CHARS = 300
SECONDS = 30.0
SECONDS_A_LINE = 2.0
_SECONDS_A_BLOCK = 0.2
_BLOCK_CHARS = 1 << 20


def plugin(host: Host) -> Plugin:
    return Plugin(tools=(search_files,))


def _searches(context: Context, pattern: str, path: str | None, glob: str | None) -> Effects:
    effects = reads(context, path or ".")
    where = f" in {effects.summary}" * (effects.summary != ".")
    return dataclasses.replace(effects, summary=one_line(pattern or glob or "*") + where)


@tool(effect=_searches)
async def search_files(
    context: Context,
    pattern: Annotated[str, "Regex, matched within a line; (?i) ignores case. Empty lists the files"],
    path: Annotated[str | None, "Folder or file. Default: the workspace"] = None,
    glob: Annotated[str | None, "Only these files, such as *.{ts,tsx} or src/**/test_*"] = None,
) -> ToolResult:
    """Search the text of files, or find files by name. Skips binaries and what .gitignore lists."""
    search = _Search(context.workspace, pattern)
    try:
        with explained(path or "."):
            await asyncio.to_thread(_search_in, context, context.effects.paths[0], glob, search)
    except asyncio.CancelledError:
        search.stop("Cancelled.")  # or the thread would go on, and hold up the process's exit
        raise
    return search.result()


def _search_in(context: Context, start: Path, glob: str | None, search: "_Search") -> None:
    try:
        mode = start.lstat().st_mode
    except FileNotFoundError:
        raise missing(context.boundary, start) from None
    if stat.S_ISREG(mode):
        with open_folder(start.parent) as folder:
            search.visit(Found(str(start), start.name, folder))
        return
    if not (stat.S_ISDIR(mode) or stat.S_ISLNK(mode)):  # the walk refuses a link, and says why
        raise ToolError(f"{start} is a pipe or a device, not a file or a folder.")
    wanted = _chooser(glob, start, context.workspace)
    for gitignore in (True, False):
        walk, empty = Walk(context.boundary, start, gitignore=gitignore), True
        for file in walk:
            empty = False
            if wanted(file):
                search.visit(file)
            if search.over():
                break
        # A folder such as .venv ignores all of its own content, and whoever names it wants to see that.
        if not (empty and walk.ignored):
            break
    search.unreadable += walk.unreadable
    if walk.ignored and not search.rows:
        search.notes.append("What .gitignore lists was skipped. To search it, give its path.")


def _chooser(glob: str | None, start: Path, workspace: Path) -> Callable[[Found], bool]:
    if not glob:
        return lambda file: True
    globs = [glob.removeprefix("!").removeprefix("./")]
    while len(globs) < 100 and (braces := re.search(r"\{([^{}]*,[^{}]*)\}", globs[0])):
        head, tail = globs[0][: braces.start()], globs[0][braces.end() :]
        globs = [*globs[1:], *(head + choice + tail for choice in braces[1].split(","))]
    patterns = Patterns(each + "**" * each.endswith("/") for each in globs)
    # A glob with a slash may be meant from the searched folder, the workspace or the root.
    bases = {f"{base}/" for base in (start, workspace, "")}
    return lambda file: (
        glob.startswith("!") != any(patterns.match(file.path.removeprefix(base), file.name) for base in bases)
    )


class _Search:
    """One search's pattern, and what it has found so far."""

    def __init__(self, workspace: Path, pattern: str) -> None:
        import regex

        self.rows: list[str] = []
        self.notes: list[str] = []
        self.unreadable = 0
        self._workspace = f"{workspace}/"
        self._listing = not pattern
        self._files = self._binaries = self._spent = 0
        self._stopped = False
        self._deadline = time.monotonic() + SECONDS
        try:
            check_repeats(pattern)
            self._pattern = regex.compile(pattern, regex.MULTILINE)
        except (regex.error, RecursionError, OverflowError) as error:
            self._pattern = regex.compile(regex.escape(pattern))
            self.notes.append(f"The pattern is not a valid regex ({error}), so it was taken as literal text.")
        except ValueError as error:
            raise ToolError(f"The pattern is refused: {error}. Use smaller counts.") from None
        # These can match a line alone and yet fail among its neighbours.
        self._by_line = bool(re.search(r"\\[AZzG]|\(\?<?!|\(\?>|[*+?}]\+", pattern))
        self._spans_lines = "\n" in pattern or "\\n" in pattern

    def over(self) -> bool:
        if not self._stopped and time.monotonic() > self._deadline:
            self.stop(f"Stopped after {SECONDS:g} seconds, so there may be more. Narrow the path or the glob.")
        return self._stopped

    def visit(self, file: Found) -> None:
        self._files += 1
        name = readable(file.path.removeprefix(self._workspace))
        if self._listing:
            self._add(name)
            return
        try:
            self._scan(name, self._blocks(file))
        except TimeoutError:
            self.stop(f"Stopped in {name}: the pattern takes too long. Simplify it, and avoid nested repeats.")
        except OSError:
            self.unreadable += 1

    def _blocks(self, file: Found) -> Iterator[str]:
        """The file's text in pieces that end where a line does, unless the line is longer than a piece."""
        descriptor = os.open(file.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=file.folder)
        try:
            head = os.read(descriptor, SAMPLE_BYTES)
            encoding = None if head.startswith(b"%PDF-") else detect(head)
            if encoding is None:
                self._binaries += 1
            elif len(head) < SAMPLE_BYTES and not encoding.wide:
                yield encoding.plain(encoding.decode(head[len(encoding.bom) :]))
            else:
                with os.fdopen(descriptor, "rb", closefd=False) as raw, encoding.reader(raw) as reader:
                    while not self.over() and (block := reader.read(_BLOCK_CHARS)):
                        yield encoding.plain(block + reader.readline(_BLOCK_CHARS))
        finally:
            os.close(descriptor)

    def _scan(self, name: str, blocks: Iterator[str]) -> None:
        first = 1
        for block in blocks:
            if block and self._may_match(block):
                for number, line in enumerate(block.removesuffix("\n").split("\n"), first):
                    if found := self._pattern.search(line, timeout=SECONDS_A_LINE):
                        self._add(f"{name}:{number}:{clipped(line, MAX_LINE_CHARS, found.start())}")
                    if self.over():
                        return
            first += block.count("\n")

    def _may_match(self, block: str) -> bool:
        """Most files have no match, and one pass over the whole text shows that far sooner than one for each line."""
        try:
            return self._by_line or bool(self._pattern.search(block, timeout=_SECONDS_A_BLOCK))
        except TimeoutError:
            return True

    def _add(self, row: str) -> None:
        self._spent += len(row.encode()) + 1
        if len(self.rows) == MAX_RESULTS or self._spent > MAX_BYTES:
            self.stop(f"Cut after {len(self.rows)} results; there are more. Narrow the pattern, path or glob.")
        else:
            self.rows.append(row)

    def stop(self, note: str) -> None:
        self._stopped = True
        self.notes.append(note)

    def result(self) -> ToolResult:
        notes = list(self.notes)
        if self.unreadable:
            notes.append(f"{counted(self.unreadable, 'file or folder', 'files or folders')} could not be read.")
        if self._binaries and not self.rows:
            notes.append(f"Skipped {counted(self._binaries, 'binary or PDF file')}.")
        if self._spans_lines and not self.rows:
            notes.append("A match cannot span lines.")
        nothing = "No files." if self._listing else f"No matches in {counted(self._files - self._binaries, 'file')}."
        count = counted(len(self.rows), *(("file", "files") if self._listing else ("match", "matches")))
        text = "\n".join([*(self.rows or [nothing]), *(f"[{note}]" for note in notes)])
        return ToolResult(text, {"note": count + ", cut short" * self._stopped})
