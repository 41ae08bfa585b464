"""Makes and changes positions from templates, files and single values. All of this blocks."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from tenure.agents.position import Position, Specialist, checked_name, plain_name
from tenure.app.agents import luggage, positionfile
from tenure.app.agents.luggage import Luggage
from tenure.app.agents.positionfile import Given
from tenure.app.system import System
from tenure.app.users.confinement import check_checks
from tenure.app.yamlfile import Document, did_you_mean
from tenure.core.errors import InputError
from tenure.core.events import TierChanged


@dataclass(frozen=True)
class Hired:
    specialist: Specialist
    luggage: Luggage


def hire(system: System, name: str | None, given: Given, template: str | None, file: Path | Document | None) -> Hired:
    """Values go over the file, and that over the template: by default the one of that name, if there is no charter."""
    name = None if name is None else checked_name(name)
    if not (template or file or given.data.get("charter")) and name in positionfile.template_names():
        template = name
    position, brought = positionfile.template(template) if template else None, Luggage()
    if document := _read(file):
        position, brought = applied(system, document, position), luggage.read(document)
    position = applied(system, given, position)
    position = replace(position, name=name or position.name or checked_name(document.path.stem if document else ""))
    source = document.path.name if document else template and f"the template {plain_name(template)}"
    origin = f"from {source}" if source else ""
    specialist = system.staff.hire(_whole(position), origin)
    luggage.unpack(system, position.name, brought)
    return Hired(specialist, brought)


def edit(
    system: System, name: str, given: Given, file: Path | Document | None, seen: str | None = None
) -> TierChanged | None:
    """A file takes the place of the whole position, and the values go over that. `seen` is as for `Staff.edit`."""
    old = position = system.staff.get(name).position
    if document := _read(file):
        position = _position(system, document, Position(name=old.name, charter=""))
        if position.name != old.name:
            problem = f"this is {position.name}'s position. An agent keeps its name; `tenure agents new` hires another."
            raise document.error(("name",), problem)
        _check(system, document, position, old)
    return system.staff.edit(_whole(applied(system, given, position)), seen)


def export(system: System, name: str, *, memories: bool = False, skills: bool = False) -> str:
    position = system.staff.get(name).position
    text = positionfile.write(
        position,
        memories=memories and luggage.packed_memories(system, position.name),
        own_skills=skills and luggage.packed_skills(system, position.name),
    )
    if len(text.encode()) > positionfile.LARGEST_FILE:
        raise InputError(
            f"The file would be larger than the limit of {positionfile.LARGEST_FILE:,} bytes. "
            "Leave out its memories or its skills."
        )
    system.staff.note(
        position.name, "exported", ", ".join(["position", *["memories"] * memories, *["skills"] * skills])
    )
    return text


def applied(system: System, document: Document, base: Position | None) -> Position:
    position = _position(system, document, base)
    _check(system, document, position, base or Position(name="", charter=""))
    return position


def _position(system: System, document: Document, base: Position | None) -> Position:
    document.sent |= system.confined  # so that it can name no file of this machine
    position = positionfile.read(document, base)
    check_checks(system, [*position.checks, *(check for each in position.constitution for check in each.must_pass)])
    return position


def _read(file: Path | Document | None) -> Document | None:
    return positionfile.load(file) if isinstance(file, Path) else file


def _check(system: System, document: Document, position: Position, old: Position) -> None:
    """That the tools and the host which are new to a position exist here."""
    for name in position.tools or ():
        if name in (*(old.tools or ()), *system.config.disable) or re.search(r"[*?]|^mcp__", name):
            continue
        if name not in system.toolbox.tools:
            advice = did_you_mean(name.lower(), system.toolbox.tools)
            raise document.error(("tools",), f"tools: there is no tool `{name}`. {advice}")
    if position.host and position.host != old.host:
        from tenure.app.hosts import places

        try:
            places(system).host(position.host)
        except InputError as error:
            raise document.error(("host",), f"host: {error}") from None


def _whole(position: Position) -> Position:
    if not position.charter:
        raise InputError(
            f"{position.name} needs a charter, which says what it takes on. Give --charter TEXT, or `charter:` in its "
            "file, or start from one of `tenure agents templates`."
        )
    return position
