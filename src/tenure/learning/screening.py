"""What rules a candidate out before anything of it is run."""

from collections.abc import Collection, Mapping
from pathlib import Path

from tenure.core.errors import InputError
from tenure.skills.bundle import Bundle
from tenure.skills.drafts import prepare
from tenure.skills.format import Skill, parse
from tenure.skills.own import is_backed
from tenure.skills.programs.program import doorman_of, program_of


def objection(before: Mapping[str, Bundle | None], after: Mapping[str, Bundle | None]) -> str:
    """Empty if there is none."""
    old = [parse(files, name) for name, files in before.items() if files]
    for name, files in after.items():
        try:
            wanted = _further(_sound(name, files), old) if files else []
        except InputError as error:
            return f"{name}: {error}"
        if wanted:
            return f"{name} asks for a new permission: {', '.join(wanted)}."
    return ""


def _sound(name: str, files: Bundle) -> Skill:
    skill = prepare(files, name).skill
    if skill.name != name:
        raise InputError(f"Its SKILL.md gives another name, {skill.name}.")
    if skill.entry:
        program_of(skill, files, Path(), 0, False)
    if is_backed(skill):
        doorman_of(skill, files)
    return skill


def _further(new: Skill, old: Collection[Skill]) -> list[str]:
    """A listed tool grants nothing here, but does in other agents, where the skill may be taken."""
    wanted = [each for each in new.permissions if not any(each in skill.permissions for skill in old)]
    wanted += [f"the secret {each}" for each in new.secrets if not any(each in skill.secrets for skill in old)]
    listed = {each.lower() for skill in old for each in skill.allowed_tools or ()}
    wanted += [f"the tool {each}" for each in new.allowed_tools or () if each.lower() not in listed]
    if new.allowed_tools is None and any(skill.allowed_tools is not None for skill in old):
        wanted.append("all tools, since it drops allowed-tools")
    return wanted
