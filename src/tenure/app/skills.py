"""Wires skills into a system. Commands that use none import none of their code."""

import hashlib
import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tenure import skills
from tenure.core.context import Context
from tenure.core.plugins import Plugin
from tenure.core.sandbox import Boundary, under
from tenure.sandbox.boundary import boundary_for, is_hidden
from tenure.sandbox.ignoring import repository_root

if TYPE_CHECKING:
    from tenure.app.system import System
    from tenure.skills.catalog import Catalog
    from tenure.skills.library import Library
    from tenure.skills.programs.service import Programs

SHIPPED = Path(skills.__file__).with_name("shipped")
IN_A_WORKSPACE = (".tenure", ".agents", ".claude", ".codex", ".cursor", ".gemini", ".github", ".opencode")


def library(system: "System") -> "Library":
    """The user's own skills."""
    return _library(system, "user", [system.home / "skills"], writable=True, announce=system.announce)


def private_library(system: "System", agent: str) -> "Library":
    """A specialist's own skills. They are in the database alone, where no command or file tool reaches them."""
    from tenure.skills.library import Library
    from tenure.store.skills import Shelf

    return Library(Shelf(system.database, system.principal.user, f"agent {agent}"))


def catalog(system: "System", boundary: Boundary, trusted: bool) -> "Catalog":
    """The skills for a run. `trusted` is whether its workspace is."""
    from tenure.skills.catalog import Catalog, Source

    sources = [Source("user", library(system))]
    if system.config.skills.shipped:
        sources.append(Source("shipped", _library(system, "shipped", [SHIPPED], "tenure", scanned=False)))
    if system.config.skills.workspace and (found := _of_workspace(system, boundary)):
        sources.insert(0 if trusted else len(sources), Source("workspace", found, trusted))
    return Catalog(sources)


def catalog_at(system: "System", workspace: Path) -> "Catalog":
    """The skills that a run there would have."""
    standing = system.workspaces.standing(workspace)
    if under(workspace, system.home):  # where no run can start
        boundary = Boundary(workspace, workspace, hidden=(system.home,))
    else:
        boundary = boundary_for(workspace, "skills", system.home, system.environ, system.config.sandbox)
    return catalog(system, boundary, bool(standing and standing.trusted))


def _of_workspace(system: "System", boundary: Boundary) -> "Library | None":
    workspace = boundary.workspace
    top = repository_root(workspace) or workspace
    places = (folder / name / "skills" for folder in dict.fromkeys((workspace, top)) for name in IN_A_WORKSPACE)
    roots = [place for place in places if os.path.lexists(place) and not under(place, system.home)]
    if not roots:
        return None
    secret = [place for place in (*boundary.hidden, *boundary.veiled) if under(place, top)]

    def may_enter(folder: str) -> bool:
        return under(folder, top) and not (secret and is_hidden(boundary, Path(folder)))

    def may_read(folder: str) -> bool:
        return not any(under(place, folder) for place in secret)

    shelf = f"workspace {workspace.as_uri()}"
    return _library(system, shelf, roots, "workspace", may_enter=may_enter, may_read=may_read)


def _library(system: "System", shelf: str, roots: list[Path], editor: str = "", **options: Any) -> "Library":
    from tenure.skills.copies import Copies
    from tenure.skills.library import Library
    from tenure.store.skills import Shelf

    memo = system.home / "skills.seen" / f"{hashlib.sha256(shelf.encode()).hexdigest()[:16]}.json"
    return Library(Shelf(system.database, system.principal.user, shelf), Copies(roots, memo, **options), editor)


def plugin(system: "System") -> Plugin:
    from tenure.skills.plugin import plugin as skills_plugin
    from tenure.skills.programs.tools import program_tools

    def programs() -> "Programs":
        from tenure.app.skill_programs import programs

        return programs(system)

    def for_run(context: Context) -> "Catalog":
        return catalog(system, context.boundary, context.settings.trusted)

    joined = skills_plugin(
        catalog=for_run,
        library=lambda: library(system),
        secrets=system.secrets,
        redact=system.redact,
        announce=lambda text: system.announce(system.redact(text)),
        in_workspace=IN_A_WORKSPACE if system.config.skills.workspace else (),
        offered="load_skill" not in system.config.disable,
    )
    return replace(joined, tools=[*joined.tools, *program_tools(programs)])
