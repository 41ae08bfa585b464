"""What `load_skill` shows: a category's descriptions, a skill's body, or one of its files."""

import json
import os
import re
import shutil
import threading
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from posixpath import normpath

from tenure.core.context import Context
from tenure.core.errors import ToolError
from tenure.core.text import first_few
from tenure.core.tools import ToolResult
from tenure.sandbox.boundary import open_folder
from tenure.sandbox.scratch import remake_scratch
from tenure.skills import folders, offering
from tenure.skills.bundle import MAIN, SkillError
from tenure.skills.catalog import Catalog, Entry
from tenure.skills.declared import DECLARED
from tenure.skills.format import Skill, slug
from tenure.skills.library import Stored
from tenure.skills.programs.scripts import runnable
from tenure.skills.prompts import say

MOST_LISTED = 40
MOST_FOUND = 8

_OWN_FOLDER = re.compile(r"\$\{(?:\w+_)?SKILL_DIR\}|\$(?:\w+_)?SKILL_DIR\b|\{baseDir\}")  # as various agents write it


class Loader:
    def __init__(self, secrets: Collection[str]) -> None:
        """`secrets` are the names of those that are stored."""
        self._secrets = secrets
        self._copying = threading.Lock()

    def load(self, context: Context, catalog: Catalog, name: str, file: str | None) -> ToolResult:
        try:
            entry = catalog.find(name)
        except SkillError as error:
            return _browse(catalog, name, error)
        stored = entry.open()
        shown = partial(ToolResult, untrusted=entry.untrusted)
        try:
            text = _file(stored, file) if file else self.body(context, entry, stored)
        except ToolError as error:  # it may name the skill's files
            return shown(str(error), is_error=True)
        display: dict[str, object] = {"note": f"version {entry.version}"}
        if stored.skill.allowed_tools is not None:
            display[DECLARED] = stored.skill.allowed_tools
        return shown(text, display, cites=(offering.cite(entry),))

    def body(self, context: Context, entry: Entry, stored: Stored) -> str:
        skill, folder = stored.skill, f"$TMPDIR/skills/{entry.name}"
        parts = [say("untrusted")] * entry.untrusted + [say("probation")] * entry.on_probation
        parts.append(say("loaded", name=entry.name, version=entry.version, body=_OWN_FOLDER.sub(folder, skill.body)))
        if others := [path for path in stored.files if path != MAIN]:
            self._copy(context, stored)
            parts.append(say("files", folder=folder, listed=_some(others)))
        return "\n".join([*parts, *self._needs(skill)])

    def _needs(self, skill: Skill) -> list[str]:
        missing = [name for name in skill.secrets if name not in self._secrets]
        notes = (
            skill.entry and say("program", name=skill.name),
            skill.compatibility and say("compatibility", text=skill.compatibility),
            skill.allowed_tools is not None and say("tools", listed=", ".join(skill.allowed_tools) or "none"),
            "network" in skill.permissions and say("network"),
            bool(skill.secrets) and say("secrets", names=json.dumps(skill.secrets)),
            bool(missing) and say("missing", names=", ".join(missing)),
        )
        return [note for note in notes if isinstance(note, str) and note]

    def _copy(self, context: Context, stored: Stored) -> None:
        """Commands cannot read Tenure's home. They can change the scratch folder, so no link in it is followed."""
        remake_scratch(context.boundary)
        parent, name = context.boundary.scratch / "skills", stored.version.name
        with self._copying, open_folder(parent, create=True) as opened:
            with suppress(FileNotFoundError, IsADirectoryError, PermissionError):
                os.unlink(name, dir_fd=opened)
            with suppress(FileNotFoundError):
                shutil.rmtree(name, dir_fd=opened)
            folders.write(runnable(stored.files, stored.skill.entry), parent / name)


def _file(stored: Stored, file: str) -> str:
    name = stored.version.name
    wanted = normpath(file.replace("\\", "/")).removeprefix(f"$TMPDIR/skills/{name}/").casefold()
    path = next((each for each in stored.files if each.casefold() == wanted), None)
    if path is None:
        raise ToolError(f"The skill {name} has no file {file!r}. It has: {_some(list(stored.files))}.")
    if (text := stored.files[path].text) is None:
        raise ToolError(f"{path} is not text. Once the skill is loaded, it is at $TMPDIR/skills/{name}/{path}.")
    return text


def _some(paths: Sequence[str]) -> str:
    return first_few(sorted(paths, key=lambda path: (path.count("/"), path)), MOST_LISTED)


def _browse(catalog: Catalog, name: str, error: SkillError) -> ToolResult:
    entries = offering.listed(catalog)
    filed = [entry for entry in entries.values() if offering.category(entry) == slug(name)]
    if filed:
        heading = f"The category {slug(name)} has {len(filed)} skills."
        heading += f" Here are {MOST_LISTED}; search by keywords for others." * (len(filed) > MOST_LISTED)
    else:
        heading = f"{error} These match its words."
    shown = filed[:MOST_LISTED] or offering.search(name, entries)[:MOST_FOUND]
    text = say("found", heading=heading, lines="\n".join(map(offering.line, shown))) if shown else str(error)
    return ToolResult(
        text,
        {"note": f"{len(filed)} skills" if filed else str(error)},
        is_error=not filed and not (shown and " " in name.strip()),
        cites=tuple(map(offering.cite, shown)),
        untrusted=any(entry.untrusted for entry in shown),
    )
