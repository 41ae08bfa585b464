"""workspaces.json: the folders whose files the user trusts, and the mode and hooks approved for each."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Standing:
    trusted: bool
    mode: Mode | None = None
    approved: str = ""  # the digest of the hooks and config that the user was shown


@dataclass(frozen=True)
class Workspaces:
    path: Path
    announce: Callable[[str], None] = lambda _: None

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
        return own_files.read(folder) if os.access(folder, os.X_OK) and folder.resolve() != self.path.parent else None

    def approves(self, workspace: Path, offered: OwnFiles) -> bool:
        standing = self.standing(workspace)
        return bool(standing and standing.trusted and standing.approved == offered.digest)

    def in_force(self, workspace: Path) -> OwnFiles | None:
        """Its own hooks and config, if they are just as they were trusted. If not, the user is told once."""
        try:
            offered = self.offered(workspace)
        except InputError as error:
            self._say_once(str(error), f"This folder's own hooks and config are off. {error}")
            return None
        if offered and not self.approves(workspace, offered):
            self._say_once(f"{workspace}\0{offered.digest}", self.why_off(workspace))
            return None
        return offered

    def why_off(self, workspace: Path) -> str:
        standing = self.standing(workspace)
        why = (
            "they have changed since you trusted them"
            if standing and standing.approved
            else "you have not trusted them"
        )
        return f"The hooks and config in {workspace / OWN_FOLDER} are off: {why}. Run `tenure hooks trust` there."

    def _say_once(self, topic: str, text: str) -> None:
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
