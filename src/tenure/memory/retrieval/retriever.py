"""One owner's search. Every method blocks, and may be called by several threads and processes at once."""

import threading
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from tenure import extras
from tenure.core.errors import TenureError
from tenure.core.memory import Memory, Scope
from tenure.memory.config import MemoryConfig
from tenure.memory.retrieval import folders, question, ranking
from tenure.memory.retrieval.encoders import EncoderError, Encoders, absence
from tenure.providers.encoders import files
from tenure.store.database import Database
from tenure.store.lookup import Lookup, looking, reindex
from tenure.store.vectors import Vectors

if TYPE_CHECKING:
    from tenure.memory.retrieval.meaning import Meaning

_BY_CHOICE = "Searching by words only, since `memory.embedder` is off."
_COUNTED = 1000  # memories that lack a vector, for a message
Effort = Literal["words", "quick", "full"]


@dataclass(frozen=True)
class Hit:
    memory: Memory
    score: float
    relevant: bool  # good enough to put into a prompt unasked


@dataclass(frozen=True)
class Found:
    hits: list[Hit]
    degraded: str = ""  # the cause and the remedy


@dataclass(frozen=True)
class Status:
    embedder: bool  # is on disk
    reranker: bool
    rows: int
    embedded: int
    degraded: str


class Retriever:
    def __init__(
        self,
        database: Database,
        owner: str,
        config: MemoryConfig,
        *,
        folder: Path,
        cache: Path,
        environ: Mapping[str, str],
        announce: Callable[[str], None],
        installer: Callable[[str], None] | None,
        encoders: Encoders | None = None,
    ) -> None:
        self._database, self._owner, self._config = database, owner, config
        self._environ, self._announce, self._installer = environ, announce, installer
        self._folder = folders.of_owner(folder, owner)
        self._encoders = encoders or Encoders(config, cache)
        self._opened: Meaning | None = None
        self._lock = threading.Lock()

    def search(self, query: str, scope: Scope, limit: int, effort: Effort = "full") -> Found:
        """`words` loads no model, `quick` adds the embedder, and `full` the reranker. None downloads anything."""
        with looking(self._database, self._owner, scope) as lookup:
            if not (lookup.count and query.strip() and limit > 0):
                return Found([])
            ranked, amiss = self.rank(query, lookup, limit, effort)
            if not ranked:
                return Found([], amiss)
            places = {ranked.pool.memories[place].key: place for place in ranked.order()[:limit]}
            rows = lookup.memories(places)
        return Found([Hit(rows[key], ranked.scores[at], ranked.relevant(at)) for key, at in places.items()], amiss)

    def rank(self, query: str, lookup: Lookup, limit: int, effort: Effort) -> tuple[ranking.Ranking | None, str]:
        """A search with its workings, and what is amiss."""
        asked = question.read(query, lookup)
        nearest, amiss = self._nearest(asked, lookup, limit) if effort != "words" else (None, "")
        ranked = ranking.rank(asked, lookup, nearest, limit)
        if ranked and ranked.cosines and effort == "full" and (source := self._encoders.reranking):
            try:
                if not source.ready:
                    raise EncoderError(absence(source))
                texts = ranked.passages(lookup, ranked.order()[: ranking.RERANKED])
                ranked.rerank(self._encoders.reranker().score, texts, ranking.weights()["full"])
            except EncoderError as error:
                amiss = f"{amiss} {error}".strip()
        return ranked, amiss

    def obtain(self, quiet: bool = False) -> str:
        """Install and download what the config asks for, and load the embedder. Returns why that failed, if it did."""
        for source in filter(None, (self._encoders.embedding, self._encoders.reranking)):
            if why := not source.ready and files.obtain(source, self._environ, self._announce, self._installer, quiet):
                return absence(source, why)
        try:
            if self._encoders.embedding:
                self._encoders.embedder()
        except EncoderError as error:
            return str(error)
        if self._encoders.embedding and self._config.index == "lancedb":
            try:
                extras.require("lancedb", self._installer)
            except TenureError as error:
                return str(error)
        return ""

    def catch_up(
        self,
        progress: Callable[[int, int], None] | None = None,
        stop: Callable[[], bool] | None = None,
        most: int | None = None,
    ) -> int:
        """Embed the memories that lack a vector, if the embedder is here. Returns how many."""
        stop, stored = stop or (lambda: False), 0
        with suppress(EncoderError):  # searches report it
            if meaning := self.meaning():
                keys = meaning.vectors.lacking(most)
                meaning.mirror.update(stop)  # an index that starts before its vectors was never missing
                for done, count in meaning.embed(keys, stop):
                    stored += count
                    if progress:
                        progress(done, len(keys))
                if keys:
                    meaning.mirror.update(stop)
        return stored

    def forget(self, keys: Collection[int]) -> str:
        """Call once they are deleted from SQL, which notes what each index must drop. Returns a warning, if any."""
        if not (keys and self._folder.exists()):
            return ""
        amiss = "The vector index cannot be opened without its embedder."
        with suppress(EncoderError):
            if (meaning := self.meaning()) and not (amiss := meaning.mirror.erase()):
                return ""
        try:
            with folders.locked(self._folder):
                folders.discard(self._folder)
        except OSError as error:
            return f"Its vector may remain in {self._folder} ({error.strerror}). Delete that folder; it is rebuilt."
        local = self._config.index in ("builtin", "lancedb")
        return "" if local else f"{amiss} Until then, it may hold the vector."

    def rebuild(self) -> None:
        """Make the word index and the vector index anew from SQL."""
        reindex(self._database, self._owner)
        with suppress(EncoderError):
            if meaning := self.meaning():
                meaning.vectors.drop_other_models()
                meaning.mirror.rebuild()

    def status(self) -> Status:
        embedding, reranking = self._encoders.embedding, self._encoders.reranking
        ready = bool(embedding and embedding.ready), bool(reranking and reranking.ready)
        try:
            meaning = self.meaning()
            amiss = meaning.mirror.update() or _backlog(meaning.vectors) if meaning else self._without_embedder()
        except EncoderError as error:
            meaning, amiss = None, str(error)
        counts = (meaning.vectors if meaning else Vectors(self._database, self._owner, "")).counts()
        amiss = self._encoders.damage() or amiss
        return Status(*ready, *counts, amiss or (absence(reranking) if reranking and not ready[1] else ""))

    def close(self) -> None:
        if self._opened:
            self._opened.mirror.close()
        self._encoders.close()

    def _nearest(self, asked: question.Question, lookup: Lookup, limit: int) -> tuple[ranking.Nearest | None, str]:
        try:
            if not (meaning := self.meaning()):
                return None, self._without_embedder()
            nearest, amiss = meaning.nearest(asked, lookup, limit)
        except EncoderError as error:
            return None, f"Searching by words only. {error}"
        return nearest, f"{amiss} {_backlog(meaning.vectors)}".strip()

    def _without_embedder(self) -> str:
        source = self._encoders.embedding
        return f"Searching by words only. {absence(source)}" if source else _BY_CHOICE

    def meaning(self) -> "Meaning | None":
        """None while the embedder is not here."""
        source = self._encoders.embedding
        with self._lock:
            if not self._opened and source and source.ready:
                from tenure.memory.retrieval.meaning import Meaning

                vectors = Vectors(self._database, self._owner, self._encoders.identity())
                self._opened = Meaning(vectors, self._config, self._folder, self._encoders.embedder)
            return self._opened


def _backlog(vectors: Vectors) -> str:
    count = len(vectors.lacking(_COUNTED))
    if not count:
        return ""
    some = "1 memory is" if count == 1 else f"{count:,}{' or more' * (count == _COUNTED)} memories are"
    return f"{some} not embedded yet, and found by words only. `tenure memory reindex` catches up."
