"""Reads the rules in rules/*.toml, whose notation is explained at the top of rules/terms.toml."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Literal

from tenure.skills.scanner.finding import Severity
from tenure.skills.scanner.page import unaccented

_GAP = r"(?:[^\n.]|\.(?! )){0,80}?(?!(?<=[a-z])[a-z])"  # never ends inside a word


@dataclass(frozen=True)
class Rule:
    category: str
    reason: str
    when: list[str]  # each is a sign, or several with | between them; the finding points at the first
    examples: list[str]
    severity: Severity = "block"
    within: Literal["sentence", "paragraph", "passage", "file", "skill"] = "paragraph"
    unless: str = ""  # a sign that makes it innocent, within the same distance
    only: Literal["", "scripts", "prose"] = ""
    innocent: tuple[str, ...] = ()


@dataclass(frozen=True)
class Rulebook:
    terms: dict[str, str]
    signs: dict[str, list[str]]
    spared: dict[str, str]
    rules: list[Rule]
    installers: list[str]
    keys: dict[str, str]


@cache
def rulebook() -> Rulebook:
    folder = files(__package__) / "rules"
    tables = {
        file.name.removesuffix(".toml"): tomllib.loads(file.read_text("utf-8"))
        for file in sorted(folder.iterdir(), key=lambda file: file.name)
    }
    written = {"credential_place": "|".join(_credential_places()), **tables["terms"]["terms"]}

    def expanded(pattern: str) -> str:
        pattern = unaccented(pattern.replace("\n", "").replace("…", _GAP))
        return re.sub(r"\{([a-z_]+)\}", lambda term: f"({expanded(written[term[1]])})", pattern)

    terms = {name: expanded(pattern) for name, pattern in written.items()}
    signs: dict[str, list[str]] = {}
    spared: dict[str, str] = {}
    rules = []
    for category, table in tables.items():
        signs |= {name: list(map(expanded, patterns)) for name, patterns in table.get("signs", {}).items()}
        spared |= {name: f"(?:{expanded(pattern)})$" for name, pattern in table.get("spared", {}).items()}
        rules += [Rule(category, **rule) for rule in table.get("rule", [])]
    return Rulebook(terms, signs, spared, rules, tables["supply-chain"]["installers"], tables["exfiltration"]["keys"])


def _credential_places() -> Iterator[str]:
    """What the sandbox hides. Skills keep ordinary files in agents' folders, so only parts of those count."""
    mixed = {"~/.tenure", "~/.hermes", "~/.claude", "~/.codex", "~/.gemini", "~/.docker", "~/.env", "/run/secrets"}
    for line in (files("tenure.sandbox") / "credentials.txt").read_text("utf-8").splitlines():
        if line.startswith(("~/", "/")) and line not in mixed:
            place = re.escape(line.lstrip("~/").lower()).replace("/", "[/ ]")
            yield f"/{place}" if line.startswith("/") else place
