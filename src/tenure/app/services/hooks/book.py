"""The hooks that are in force, read again whenever their files have changed."""

from pathlib import Path

from tenure.app import own_files
from tenure.app.own_files import OwnFiles
from tenure.app.services.hooks.file import read_hooks
from tenure.app.system import System
from tenure.app.users.confinement import check_hooks
from tenure.triggers.hooks import Hook


class Book:
    """A broken file raises, since one of its hooks may be a guard."""

    def __init__(self, system: System) -> None:
        self._system = system
        self._read: dict[Path | None, tuple[OwnFiles, list[Hook]]] = {}

    def of_home(self) -> list[Hook]:
        return self._hooks(None, own_files.read(self._system.home, of_home=True))

    def of_workspace(self, workspace: Path) -> list[Hook]:
        return self._hooks(workspace, self._system.workspaces.in_force(workspace))

    def at(self, workspace: Path) -> list[Hook]:
        return [*self.of_home(), *self.of_workspace(workspace)]

    def find(self, source: str, name: str) -> Hook | None:
        hooks = self.of_workspace(Path(source)) if source else self.of_home()
        return next((each for each in hooks if each.name == name), None)

    def _hooks(self, workspace: Path | None, files: OwnFiles | None) -> list[Hook]:
        if not files:
            return []
        if workspace not in self._read or self._read[workspace][0] != files:
            only = self._system.workspace if self._system.confined else None
            check_hooks(self._system, hooks := read_hooks(files, workspace, only))
            self._read[workspace] = files, [each for each in hooks if each.blocks or not files.outdated]
        return self._read[workspace][1]
