"""Keeps a vector index in step with the vectors in SQL, and mends it from them. No fault of the index gets out."""

import json
import re
import shutil
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any, TypeVar

from tenure.core.errors import InputError, brief
from tenure.memory.retrieval import folders, indexes, packing
from tenure.memory.retrieval.indexes import MemoryIndex
from tenure.providers.encoders.models import Vector
from tenure.store.vectors import LOST_TRACK, Position, Vectors

T = TypeVar("T")
_STEP = 16_384  # vectors that are copied under one hold of the lock, and at most by one search
_SECONDS_OF_REST = 30  # after a failure, so that each search does not wait for a server that is down
_SECONDS_OF_PATIENCE = 2  # of a search, for the lock


class Mirror:
    def __init__(self, source: Vectors, folder: Path, name: str, options: Mapping[str, Any]) -> None:
        """`folder` is the owner's."""
        self._source, self._name, self._options = source, name, options
        self._place = folder / re.sub(r"\W", "_", f"{name}_{folder.name}_{source.model}")
        self._note = self._place.with_suffix(".json")  # what the index holds: a Position, and the count
        self._index: MemoryIndex | None = None
        self._mended = ""  # news for the next search
        self._failure, self._failed_at = "", 0.0

    def search(self, spaces: Sequence[str], vector: Vector, limit: int) -> tuple[list[int], str]:
        """The nearest keys, and what is amiss."""
        if self._failure and time.monotonic() - self._failed_at < _SECONDS_OF_REST:
            return [], self._failure

        def work(index: MemoryIndex) -> tuple[bool, list[int]]:
            return self._advance(index), [int(key) for key in index.search(spaces, vector, limit)]

        try:
            whole, keys = self._attempt(work, _SECONDS_OF_PATIENCE) or (False, [])
        except folders.BusyError:
            return [], "Another process is updating the vector index. Search again when it is done."
        mended, self._mended = self._mended, ""
        if self._failure:
            return [], self._failure
        if not whole:
            return keys, f"The vector index {mended or 'is behind'}, and is being rebuilt from the database."
        return keys, mended and f"The vector index {mended}, and has been rebuilt from the database."

    def update(self, stop: Callable[[], bool] = lambda: False) -> str:
        """Returns what is amiss."""
        while self._attempt(self._advance) is False and not stop():
            pass
        return self._failure

    def erase(self) -> str:
        """Drop what SQL has withdrawn, and the owner's indexes of other models and kinds. Returns what is amiss."""

        def work(index: MemoryIndex) -> None:
            folders.discard(self._place.parent, keep=self._place.name)
            self._advance(index)

        self._attempt(work)
        return self._failure

    def rebuild(self) -> None:
        self._attempt(self._clear)
        self.erase()
        self.update()
        self._mended = ""

    def close(self) -> None:
        index, self._index = self._index, None
        with suppress(Exception):
            if index:
                index.close()

    def _attempt(self, work: Callable[[MemoryIndex], T], patience: float | None = None) -> T | None:
        try:
            with folders.locked(self._place.parent, patience):
                done = self._mending(work)
        except folders.BusyError:
            raise
        except Exception as error:  # another's index may raise anything
            self._failure = (
                f"The vector index `{self._name}` is down: {brief(error, 300)}. It catches up once it works."
            )
            self._failed_at = time.monotonic()
            return None
        self._failure = ""
        return done

    def _mending(self, work: Callable[[MemoryIndex], T]) -> T:
        """A second try tells a dropped connection from damage."""
        for _ in range(2):
            try:
                return work(self._opened())
            except InputError:
                raise
            except Exception as error:
                cause = brief(error, 300)
                self.close()
        if self._place.is_file():
            self._place.unlink()
        shutil.rmtree(self._place, ignore_errors=True)
        self._clear(self._opened())
        self._mended = f"was damaged ({cause})"
        return work(self._opened())

    def _opened(self) -> MemoryIndex:
        if self._index is None:
            self._index = indexes.opener(self._name)(self._place, self._options)
        return self._index

    def _advance(self, index: MemoryIndex) -> bool:
        """Take one step towards SQL. Returns whether the index is now level with it."""
        goal = self._source.position()
        at, gone = self._verified(index, goal)
        if at == goal:
            return True
        if gone:
            index.erase(gone)
        rows = self._source.between(at.key, goal.key, _STEP)
        spaces = defaultdict(list)
        for key, space, vector in rows:
            spaces[space].append((key, vector))
        for space, own in spaces.items():
            index.add(space, [key for key, _ in own], packing.unpack([vector for _, vector in own]))
        reached = goal if len(rows) < _STEP else replace(goal, key=rows[-1][0], checksum=zlib.crc32(rows[-1][2]))
        self._write_note(reached, index.count())
        return reached == goal

    def _verified(self, index: MemoryIndex, goal: Position) -> tuple[Position, set[int]]:
        """Where the index stands, and what has been withdrawn since. One that can't be trusted is cleared."""
        try:
            *numbers, count = map(int, json.loads(self._note.read_bytes()))
            at = Position(*numbers)
        except (OSError, ValueError, TypeError):
            fault = "was damaged" if self._note.exists() else "was missing"
        else:
            gone = set() if at == goal else self._source.withdrawn(at.withdrawal, goal.withdrawal)
            known = at == goal or not at.key or at.key in gone or self._source.checksum(at.key) == at.checksum
            if index.count() != count:
                fault = "was incomplete"
            elif LOST_TRACK in gone:
                fault = "was too far behind"
            elif not known or at.withdrawal > goal.withdrawal:
                fault = "did not match the database"
            else:
                return at, gone
        self._clear(index)
        self._mended = fault if goal.key else ""
        return Position(), set()

    def _clear(self, index: MemoryIndex) -> None:
        index.clear()
        self._write_note(Position(), 0)

    def _write_note(self, at: Position, count: int) -> None:
        self._note.write_text(json.dumps([*astuple(at), count]))
