"""What an account may use. Money and tokens are budgets like any other; this holds its runs and its disk."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from tenure.app.budgets import Budget, since
from tenure.core.errors import ForbiddenError
from tenure.core.runs import CASE_SESSIONS, CHORE_SESSIONS, RunSettings
from tenure.store import locks
from tenure.store.spending import Amount, Scope

if TYPE_CHECKING:
    from tenure.app.system import System

SMALLEST_FILE = 4096  # bytes that each counts for, so that empty ones are not free


class FullError(locks.BusyError):
    """The user has as many runs at work as their quota allows. A job waits, as for any run that is busy."""


@dataclass(frozen=True)
class Standing:
    """How much of each quota is used. Money and tokens are those of the quota's period."""

    usd: float
    tokens: int
    runs: int
    storage_mb: float


def standing(system: "System") -> Standing:
    """Blocks."""
    with system.meter.spending.reading() as books:
        used = sum(system.meter.taken(books, _budget(system)), Amount())
    at_work = (each for each in system.journal.runs(status=["running"]) if _counts(each.settings, each.session))
    runs = sum(locks.is_held(system.locks, each.session) for each in at_work)
    return Standing(used.nano_usd / 1e9, used.tokens, runs, round(stored(system) / 1e6, 1))


def budgets(system: "System") -> list[Budget]:
    return [budget for budget in [_budget(system)] if (budget.usd, budget.tokens) != (None, None)]


@contextmanager
def place(system: "System", settings: RunSettings, session: str) -> Iterator[None]:
    """One of the user's places, for as long as a run is at work. It is a lock, so a crash gives it back."""
    most = system.account.quota.runs if system is not system.server and _counts(settings, session) else None
    with ExitStack() as held:
        for name in _free(system, most or 0):
            with suppress(locks.BusyError):  # another run was quicker
                held.enter_context(locks.hold(system.locks, name))
                break
        else:
            if most is not None:
                raise FullError(f"Your quota of runs at once is {most}. Wait for one to end, or stop one.")
        yield


def is_full(system: "System") -> bool:
    """Blocks."""
    most = system.account.quota.runs
    return most is not None and next(_free(system, most), None) is None


def stored(system: "System") -> int:
    """The bytes in the user's workspace and, but for the owner, in what Tenure keeps in files for them. Blocks."""
    kept = () if system is system.server else ("uploads", "work", "batches", "skills")
    workspace = system.server.home / "workspaces" / system.principal.user
    return sum(map(_size, (workspace, *(system.home / each for each in kept))))


def why_no_room(system: "System", used: int, more: int = 0) -> str:
    """Empty if there is."""
    most = system.account.quota.storage_mb
    if most is None or used + more <= most * 10**6:
        return ""
    extra = f", and this needs {more / 1e6:,.1f} MB more" * bool(more)
    return f"Your storage quota is {most:,} MB: {used / 1e6:,.1f} MB are used{extra}. Delete files, or ask an admin."


def check_storage(system: "System", more: int = 0) -> None:
    """Before `more` bytes are stored for the user. Blocks."""
    if system.account.quota.storage_mb is not None and (why := why_no_room(system, stored(system), more)):
        raise ForbiddenError(why)


def _budget(system: "System") -> Budget:
    quota = system.account.quota
    return Budget(f"quota, per {quota.per}", Scope(since(quota.per)), quota.usd, quota.tokens)


def _counts(settings: RunSettings, session: str) -> bool:
    """A child works in its parent's place, and would otherwise wait for it for ever."""
    return not (settings.ancestors or session.startswith((CASE_SESSIONS, CHORE_SESSIONS)))


def _free(system: "System", most: int) -> Iterator[str]:
    return (name for number in range(most) if not locks.is_held(system.locks, name := f"place-{number}"))


def _size(folder: Path) -> int:
    total = 0
    with suppress(FileNotFoundError, RecursionError):
        for _, folders, files, descriptor in os.fwalk(folder):
            for name in (*folders, *files):
                with suppress(OSError):  # it has just gone
                    total += max(os.lstat(name, dir_fd=descriptor).st_size, SMALLEST_FILE)
    return total
