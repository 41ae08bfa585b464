"""One home of Hermes's, and the record of what became of it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from tenure.app import yamlfile
from tenure.app.hermes.ledger import Ledger
from tenure.app.system import System
from tenure.core.errors import InputError
from tenure.core.runs import ASSISTANT
from tenure.policy.redaction import Redactor
from tenure.policy.redaction.values import in_settings

LARGEST_FILE = 20_000_000  # bytes


@dataclass(frozen=True)
class Item:
    kind: str
    name: str
    note: str = ""
    agent: str = ASSISTANT


@dataclass
class Report:
    source: str
    dry_run: bool
    imported: list[Item] = field(default_factory=list)
    present: list[Item] = field(default_factory=list)  # from an earlier import
    skipped: list[Item] = field(default_factory=list)  # could not be carried over
    failed: list[Item] = field(default_factory=list)  # could not be read


@dataclass
class Source:
    """The root folder becomes the assistant's, and a profile a specialist's."""

    system: System
    report: Report
    ledger: Ledger
    folder: Path
    agent: str = ASSISTANT
    root: "Source | None" = None  # of a profile
    used: set[str] = field(default_factory=set)  # the keys of its config and .env that found a place
    server: str = ""  # the address of the main model, if that was carried over

    def text(self, name: str) -> str:
        return yamlfile.read_text(self.folder / name, LARGEST_FILE) or ""

    @cached_property
    def config(self) -> dict[str, Any]:
        with self.reading("config.yaml"):
            document = yamlfile.load(self.folder / "config.yaml")
            if not isinstance(document.data or {}, dict):
                raise document.error((), "expected `key: value` lines.")
            return document.data or {}
        return {}

    @cached_property
    def env(self) -> dict[str, str]:
        with self.reading(".env"):
            line = r"""(?m)^[ \t]*(?:export +)?(\w+)[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|(.*?))[ \t]*(?:[ \t]#.*)?$"""
            return {name: value for name, *forms in re.findall(line, self.text(".env")) if (value := "".join(forms))}
        return {}

    def expanded(self, value: object) -> str:
        """With each ${NAME} that its .env has. A reference to anything else stays."""

        def looked_up(found: re.Match[str]) -> str:
            self.used.add(found[1])
            return self.env.get(found[1], found[0])

        return re.sub(r"\$\{(\w+)\}", looked_up, "" if value is None else str(value)).strip()

    @cached_property
    def _redactor(self) -> Redactor:
        return Redactor(in_settings([self.env, self.config]))

    def redact(self, text: str) -> str:
        return (self.root or self.system).redact(self._redactor(text))

    def takes(self, kind: str, name: str, note: str = "", *, present: object = False, key: str = "") -> bool:
        """Records it, and says whether to store it now. A later import knows it by its `key`, or else its name."""
        thing = ("" if kind in ("secret", "mcp_server") else self.agent, kind, key or name)  # profiles share those
        if not present and self.ledger.had(*thing):
            self.skip(kind, name, "You have removed it since it was imported. --restore brings it back.")
            return False
        self.ledger.note(*thing)
        self.tell(kind, name, note, present=present)
        return not (present or self.report.dry_run)

    def tell(self, kind: str, name: str, note: str, *, present: object) -> None:
        self._add(self.report.present if present else self.report.imported, kind, name, "" if present else note)

    def skip(self, kind: str, name: str, why: str) -> None:
        self._add(self.report.skipped, kind, name, why)

    @contextmanager
    def trying(self, kind: str, name: str) -> Iterator[None]:
        """What Tenure refuses is skipped, with the reason."""
        had, noted = len(self.report.imported), len(self.ledger.noted)
        try:
            yield
        except InputError as error:
            del self.report.imported[had:], self.ledger.noted[noted:]
            self.skip(kind, name, str(error))

    @contextmanager
    def reading(self, name: str) -> Iterator[None]:
        """One damaged file does not stop the rest."""
        noted = len(self.ledger.noted)
        try:
            yield
        except InputError as error:
            del self.ledger.noted[noted:]
            self.report.failed.append(Item("file", name, self.system.redact(str(error)), self.agent))

    def _add(self, items: list[Item], kind: str, name: str, note: str) -> None:
        items.append(Item(kind, self.redact(name), self.redact(note), self.agent))


def mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []
