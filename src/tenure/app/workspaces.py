"""workspaces.json: the folders whose files the user trusts, and the mode and hooks approved for each."""

import hashlib
import json
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from tenure.app import own_files
from tenure.app.atomic import rewrite
from tenure.app.own_files import OwnFiles
from tenure.app.yamlfile import read_text
from tenure.core.errors import InputError
from tenure.core.runs import Mode
from tenure.sandbox.protected import OWN_FOLDER
from tenure.skills import folders


@dataclass(frozen=True)
class Standing:
    trusted: bool
    mode: Mode | None = None
    approved: str = ""  # the digest of the hooks and config that the user was shown
    servers: str = ""  # and that of its .mcp.json


@dataclass(frozen=True)
class Workspaces:
    path: Path
    announce: Callable[[str], None] = lambda _: None
    own_files: bool = True  # a workspace's own hooks and config can be trusted

    def all(self) -> dict[str, Standing]:
        return self._parse(read_text(self.path))

    def standing(self, workspace: Path) -> Standing | None:
        """None if the user has never said. It does not pass to subfolders, which may hold other people's clones."""
        return self.all().get(str(workspace))

    def remember(self, workspace: Path, standing: Standing) -> None:
        def changed(text: str) -> str:
            return json.dumps({**self._parse(text), str(workspace): standing}, default=vars, indent=2) + "\n"

        rewrite(self.path, changed)

    def offered(self, workspace: Path) -> OwnFiles | None:
        """Its own hooks and config, trusted or not. In the user's home folder, `.tenure` may be Tenure's home."""
        folder = workspace / OWN_FOLDER
        present = self.own_files and os.access(folder, os.X_OK) and folder.resolve() != self.path.parent
        return own_files.read(folder) if present else None

    def approves(self, workspace: Path, offered: OwnFiles) -> bool:
        standing = self.standing(workspace)
        return bool(standing and standing.trusted and standing.approved == offered.digest)

    def in_force(self, workspace: Path) -> OwnFiles | None:
        """Its own hooks and config, as they were trusted. If they are not so now, the user is told once."""
        try:
            offered = self.offered(workspace)
        except InputError as error:
            self.say_once(str(error), f"This folder's own hooks and config are off. {error}")
            return self._copy(workspace)
        if offered and self.approves(workspace, offered):
            return offered
        copy = self._copy(workspace)
        if latest := offered or copy:
            self.say_once(f"{workspace}\0{latest.digest}", self.why_off(workspace))
        return copy

    def keep_copy(self, files: OwnFiles) -> None:
        """Or whoever could change or delete a guard's file could switch it off."""
        self._copies.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._copies) as drafts:
            folders.write(files.bundle(), draft := Path(drafts, files.digest).resolve())
            if not (place := self._copies / files.digest).exists():
                draft.rename(place)

    def has_copy(self, workspace: Path) -> bool:
        return (
            self.own_files
            and self._copies.exists()
            and bool((standing := self.standing(workspace)) and standing.approved)
        )

    def why_off(self, workspace: Path) -> str:
        subject, standing = f"The hooks and config in {workspace / OWN_FOLDER}", self.standing(workspace)
        if not (standing and standing.approved):
            return f"{subject} are off: you have not trusted them. Run `tenure hooks trust` there."
        return (
            f"{subject} have changed since you trusted them, and are off. The blocking hooks, mode and budget that you "
            "trusted still hold. Run `tenure hooks trust` there, or drop them with --revoke."
        )

    @property
    def _copies(self) -> Path:
        return self.path.with_name("trusted")

    def _copy(self, workspace: Path) -> OwnFiles | None:
        standing = self.standing(workspace) if self.own_files else None
        files = own_files.read(self._copies / standing.approved) if standing and standing.approved else None
        return replace(files, outdated=True) if files else None

    def say_once(self, topic: str, text: str) -> None:
        mark = self.path.parent / "work" / "told" / hashlib.sha256(ascii(topic).encode()).hexdigest()[:32]
        with suppress(FileExistsError):
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch(exist_ok=False)
            self.announce(text)

    def _parse(self, text: str | None) -> dict[str, Standing]:
        try:
            return _adapter().validate_json(text) if text else {}
        except ValidationError as error:
            raise InputError(f"{self.path} is damaged ({error.errors()[0]['msg']}). Mend or delete it.") from None


@cache
def _adapter() -> TypeAdapter[dict[str, Standing]]:
    return TypeAdapter(dict[str, Standing])
