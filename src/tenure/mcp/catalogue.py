"""What a server says that it offers, made safe to use, and how that differs from what was approved."""

import difflib
import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from tenure.core.errors import ToolError
from tenure.core.text import one_line
from tenure.core.tools import SUPPLIED

LONGEST_NAME = 64
LONGEST_DESCRIPTION = 4_000  # characters
LARGEST_SCHEMA = 100_000
MOST_TOOLS = 2_000
INSTRUCTIONS = "(instructions)"
# Tenure's own tools for each server, named after the protocol's methods.
RESERVED = ("resources-list", "resources-read", "prompts-list", "prompts-get", "elicitation-answer")

_HINTS = ("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint")


@dataclass(frozen=True)
class Listed:
    """One tool. Stored as JSON, so a field may be added only with a default."""

    name: str  # the server's own
    description: str = ""
    schema: dict[str, Any] = field(default_factory=dict)
    hints: dict[str, bool] = field(default_factory=dict)
    fault: str = field(default="", compare=False)  # why it cannot be used
    mended: str = field(default="", compare=False)  # what was wrong with its schema

    def lines(self) -> list[str]:
        rest = json.dumps({"arguments": self.schema, "hints": self.hints}, indent=2, sort_keys=True)
        return [f"name: {self.name}", *self.description.splitlines(), *rest.splitlines()]


@dataclass(frozen=True)
class Listing:
    tools: dict[str, Listed] = field(default_factory=dict)  # by what follows mcp__SERVER__
    instructions: str = ""
    resources: bool = False
    prompts: bool = False

    @property
    def claims(self) -> dict[str, Listed]:
        """All that the model may be told."""
        return self.tools | {INSTRUCTIONS: Listed(INSTRUCTIONS, self.instructions)}


@dataclass(frozen=True)
class Catalogue:
    listing: Listing
    approved: dict[str, Listed]  # each as it was first seen or last approved; also those that have gone since
    source: str  # a digest of the configuration that it was listed under
    listed_at: float

    @property
    def changed(self) -> list[str]:
        return [name for name, each in self.listing.claims.items() if each != self.approved[name]]

    def diff(self, name: str) -> str:
        was, now = self.approved[name].lines(), self.listing.claims[name].lines()
        return "\n".join(difflib.unified_diff(was, now, f"{name}, as approved", f"{name}, now", lineterm=""))

    def approving(self, shown: dict[str, Listed]) -> "Catalogue":
        return replace(self, approved=self.approved | shown)


def updated(old: Catalogue | None, listing: Listing, source: str, now: float) -> Catalogue:
    approved = listing.claims | (old.approved if old else {})
    gone = [name for name in approved if name not in listing.claims]
    for name in gone[MOST_TOOLS:]:
        del approved[name]
    return Catalogue(listing, approved, source, now)


def prefix(server: str) -> str:
    return f"{SUPPLIED}{server}__"


def named(server: str, tools: Iterable[Listed]) -> dict[str, Listed]:
    """Each under a name that every provider takes. Of two that the server names alike, the first counts."""
    unique: dict[str, Listed] = {}
    for each in tools:
        unique.setdefault(each.name, each)
    room = LONGEST_NAME - len(prefix(server))
    plain = {name: re.sub(r"[^A-Za-z0-9_-]", "_", name) for name in unique}
    counts, found = Counter(plain.values()), dict[str, Listed]()
    for name, short in plain.items():
        if len(short) > room or short in RESERVED or (counts[short] > 1 and short != name):
            short = f"{short[: room - 9]}_{hashlib.sha256(ascii(name).encode()).hexdigest()[:8]}"
        found.setdefault(short, unique[name])
    return found


def read_tool(raw: Any) -> Listed | None:
    """None for what has not even a name."""
    if not (isinstance(raw, dict) and isinstance(name := raw.get("name"), str) and name):
        return None
    said = raw.get("annotations")
    hints = {key: said[key] for key in _HINTS if isinstance(said, dict) and isinstance(said.get(key), bool)}
    listed = Listed(name, str(raw.get("description") or raw.get("title") or "")[:LONGEST_DESCRIPTION], hints=hints)
    schema, execution = raw.get("inputSchema") or {}, raw.get("execution")
    if isinstance(execution, dict) and execution.get("taskSupport") == "required":
        return replace(listed, fault="it runs only as an MCP task, and Tenure makes plain calls")
    if not isinstance(schema, dict) or "object" not in str(schema.get("type", "object")).lower():
        return replace(listed, fault="its arguments are not an object")
    if len(json.dumps(schema)) > LARGEST_SCHEMA:
        return replace(listed, fault=f"its schema has more than {LARGEST_SCHEMA:,} characters")
    faults = ["no `type: object`"] * (schema.get("type") != "object")
    given = schema.get("properties")
    properties = (
        {key: it if isinstance(it, dict) else {} for key, it in given.items()} if isinstance(given, dict) else {}
    )
    schema = _with_items(schema | {"type": "object", "properties": properties}, faults)
    if not isinstance(required := schema.get("required", []), list) or not all(isinstance(e, str) for e in required):
        del schema["required"]
        faults.append("a `required` that is no list of names")
    if _validator(schema) is None:
        faults.append("what is not JSON Schema, so only the server checks its arguments")
    return replace(listed, schema=schema, mended=", and ".join(dict.fromkeys(faults)))


def check(schema: dict[str, Any], arguments: dict[str, Any]) -> None:
    if validator := _validator(schema):
        faults = [_fault(each) for each in islice(validator.iter_errors(arguments), 5)]
        if faults:
            raise ToolError(f"Invalid arguments: {'; '.join(faults)}.")


def warnings(server: str, listing: Listing) -> Iterator[str]:
    for name, each in listing.tools.items():
        if each.fault:
            yield f"{prefix(server)}{name} is left out: {each.fault}."
        elif each.mended:
            yield f"{prefix(server)}{name} works, though its schema had {each.mended}."


def _fault(error: Any) -> str:
    place = ".".join(map(str, error.instance_path))
    return one_line(f"{place}: {error.message}" if place else error.message, 200)


def _validator(schema: dict[str, Any]) -> Any:
    import jsonschema_rs

    def refuse(address: str) -> Any:
        raise ValueError("nothing is fetched for a schema")

    try:
        return jsonschema_rs.validator_for(schema, retriever=refuse)
    except (ValueError, jsonschema_rs.ReferencingError):
        return None


def _with_items(schema: Any, faults: list[str]) -> Any:
    if isinstance(schema, list):
        return [_with_items(each, faults) for each in schema]
    if not isinstance(schema, dict):
        return schema
    mended = {key: _with_items(each, faults) for key, each in schema.items()}
    if schema.get("type") == "array" and not schema.keys() & {"items", "prefixItems"}:
        mended["items"] = {}
        faults.append("an array without `items`")
    return mended
