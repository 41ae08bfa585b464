"""One side of a trial: runs on cases, with some versions laid over the agent's skills."""

import asyncio
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from tenure.agents.checks import inputs
from tenure.app.direct import perform
from tenure.app.learning.scripts import accepts_in
from tenure.app.learning.shelves import Overlay, laid_over
from tenure.app.learning.sitting import Attempt, sit
from tenure.app.live import Surface
from tenure.app.system import System
from tenure.core.errors import TenureError
from tenure.core.runs import ASSISTANT, CASE_SESSIONS, Desk, RunSettings
from tenure.learning.cases import Case
from tenure.skills.bundle import Bundle
from tenure.skills.library import Stored
from tenure.skills.own import is_backed, unstored
from tenure.skills.programs.program import CASES, tests_in


class HaltedError(TenureError):
    """Something outside the candidate keeps a trial from going on."""

    def __init__(self, message: str, cause: str = "outage") -> None:
        super().__init__(message)
        self.cause = cause


@dataclass(frozen=True)
class Arm:
    system: System
    settings: RunSettings
    overlay: Overlay

    @property
    def program(self) -> Stored | None:
        """The script that answers in the model's place, if the change is to just that."""
        only = next(iter(self.overlay.values())) if len(self.overlay) == 1 else None
        return only if only and only.skill.entry else None

    @property
    def backed(self) -> bool:
        """Only a specialist falls back to its model."""
        return bool(self.program and is_backed(self.program.skill) and self.settings.agent != ASSISTANT)

    async def by_program(self, case: Case) -> bool:
        if not (self.program and self.backed):
            return bool(self.program)
        with _folder(self.system) as folder:
            files = await asyncio.to_thread(dict, case.files)
            await asyncio.to_thread(inputs.save, folder, files)
            boundary = self.system.boundary(self._in(folder), CASE_SESSIONS)
            return await accepts_in(self.system, boundary, self.program, case.input, files)

    async def attempt(self, case: Case, by_program: bool) -> Attempt:
        program = self.program if by_program else None
        call = ("run_skill", {"name": program.version.name, "input": case.input}) if program else None
        # Where its script has refused, the model is on its own.
        overlay = dict.fromkeys(self.overlay) if self.program and not program else self.overlay
        with laid_over(self.system, self.settings, overlay) as settings:
            return await sit(self.system, settings, case, scored=False, call=call)

    async def failed_tests(self, name: str, files: Bundle) -> str:
        """What went wrong in a skill's own tests. Empty if nothing did, or it has none."""
        stored = unstored(name, files)
        if not stored.skill.entry:  # prose may come with scripts, and with tests of them
            files = {path: file for path, file in files.items() if not CASES.fullmatch(path)}
            stored = replace(stored, files=files, skill=replace(stored.skill, entry=next(iter(tests_in(files)), "")))
        if not (tests_in(files) or any(map(CASES.fullmatch, files))):
            return ""
        with _folder(self.system) as folder, laid_over(self.system, self._in(folder), {name: stored}) as settings:
            task, arguments = f"skills test {name}", {"name": name}
            launched = await perform(
                self.system, Surface(), task, settings, "test_skill", arguments, sessions=CASE_SESSIONS
            )
            result = await launched.done
        call = launched.run.state.result
        if not call or call.outcome not in ("ok", "error"):
            raise HaltedError(f"Its tests could not be run. {result.error or 'A rule asks about them.'}")
        return call.text if call.outcome == "error" else ""

    def _in(self, folder: Path) -> RunSettings:
        place = replace(self.settings, workspace=str(folder), desk=Desk("copy", str(folder), str(folder)), host="")
        return replace(place, only_tools=None, tools=True, tier="student", mode="auto")


def arm(
    system: System, settings: RunSettings, changes: Mapping[str, Bundle | None], tainted: Mapping[str, bool]
) -> Arm:
    overlay = {
        name: unstored(name, files, tainted=tainted.get(name, False)) if files else None
        for name, files in changes.items()
    }
    return Arm(system, settings, overlay)


@contextmanager
def _folder(system: System) -> Iterator[Path]:
    (work := system.home / "work").mkdir(mode=0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="trial-", dir=work, ignore_cleanup_errors=True) as folder:
        yield Path(folder).resolve()
