"""A pack: a team for one kind of work, with what it needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tenure.core.plugins import Host, Plugin
from tenure.core.tools import Tool


@dataclass(frozen=True, kw_only=True)
class Pack:
    """What an entry point under `tenure.packs` names. Keep its module quick to import."""

    summary: str  # one line
    # Holds agents/*.yaml, skills/NAME/SKILL.md and workflows/*.yaml, which `tenure packs add` copies in.
    folder: Path | None = None
    plugin: Callable[[Host], Plugin] | None = None  # joins runs only in a home that has added the pack
    tasks: Callable[[Host], Sequence[Tool]] | None = None  # `custom: NAME` in a workflow; no agent sees them
    commands: str = ""  # "module:name" of a typer.Typer, which becomes `tenure PACK ...`
