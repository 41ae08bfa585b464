"""Adds a pack to a home, and takes it out. All of this blocks."""

from dataclasses import dataclass, field
from pathlib import Path

from tenure.agents.position import checked_name
from tenure.app import packs, skills
from tenure.app.agents import hiring, positionfile
from tenure.app.direct import put_on_record
from tenure.app.services.workflows import library, reading, starting
from tenure.app.system import System
from tenure.app.users.confinement import admins_only
from tenure.core.errors import InputError, TenureError
from tenure.skills import folders
from tenure.skills.drafts import prepare


@dataclass
class Unpacked:
    pack: str
    added: list[str] = field(default_factory=list)  # such as "agent recon"
    kept: list[str] = field(default_factory=list)  # the owner has one of that name, which stays as it is

    def is_new(self, label: str, present: object) -> bool:
        (self.kept if present else self.added).append(label)
        return not present


def add(system: System, name: str, workspace: Path) -> Unpacked:
    """Adding it again adds what is missing. `system` must not have loaded its plugins yet."""
    pack, done = packs.load(name), Unpacked(name)
    if is_new := name not in packs.added(system.server.home):
        admins_only(system, "switch a pack on")
        packs.change(system.server.home, lambda names: names | {name})
    try:
        _ = system.toolbox  # its specialists and workflows may name its tools
        if is_new:
            put_on_record(system, f"packs add {name}")
    except TenureError:
        packs.change(system.server.home, lambda names: names - {name} if is_new else names)
        raise
    if pack.folder:
        _skills(system, pack.folder / "skills", done)
        _agents(system, pack.folder / "agents", done)
        _workflows(system, pack.folder / "workflows", workspace, done)
    if done.added and not is_new:
        put_on_record(system, f"packs add {name}")
    return done


def remove(system: System, name: str) -> None:
    """Its specialists, skills and workflows are the owner's by now, and stay."""
    admins_only(system, "switch a pack off")
    if name not in packs.added(system.server.home):
        raise InputError(f"The pack `{name[:80]}` has not been added here. `tenure packs` lists them.")
    packs.change(
        system.server.home, lambda names: names - {name}, lambda: put_on_record(system, f"packs remove {name}")
    )


def _skills(system: System, folder: Path, done: Unpacked) -> None:
    shelf = skills.library(system)
    had, found = shelf.stock(), folders.find([folder], below=True)[0]
    drafts = [prepare(folders.read(each.real), Path(each.real).name, origin=f"pack {done.pack}") for each in found]
    new = [each for each in drafts if done.is_new(f"skill {each.skill.name}", had.digest(each.skill.name))]
    shelf.add(*new, note=f"from the pack {done.pack}")


def _agents(system: System, folder: Path, done: Unpacked) -> None:
    for file in sorted(folder.glob("*.yaml")):
        document = positionfile.load(file)
        name = checked_name(str(document.data.get("name") or file.stem))
        if done.is_new(f"agent {name}", system.staff.find(name)):
            # A member's position may name no file of this machine, so the pack's schemas are read in first.
            whole = positionfile.as_data(positionfile.read(document))
            document.data |= {key: whole[key] for key in ("checks", "constitution") if key in whole}
            hiring.hire(system, name, positionfile.Given({}), None, document)


def _workflows(system: System, folder: Path, workspace: Path, done: Unpacked) -> None:
    for file in sorted(folder.glob("*.yaml")):
        name = (found := starting.checked(system, *reading.load(file), workspace)).workflow.name
        if done.is_new(f"workflow {name}", library.knows(system, name)):
            library.add(system, found)
