"""What was done to which machine. A machine is everybody's, so the home has one ledger. All of it blocks."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal

from tenure import Host, InputError
from tenure.packs.soc import ocsf, siem
from tenure.packs.soc.locking import turn
from tenure.packs.soc.targets import quoted

Kind = Literal["block", "lock", "isolate"]
# `started` and `reverting` are stored before the machine is touched. `lapsed`: something else took it away.
State = Literal["started", "active", "failed", "reverting", "reverted", "expired", "lapsed"]
OPEN: tuple[State, ...] = ("started", "active", "reverting")
ACTIONS = "soc.actions"


@dataclass(frozen=True, kw_only=True)
class Action:
    id: str = ""
    kind: Kind
    target: str
    host: str  # the SSH host's name, or empty
    place: str  # that host's address, or this machine's name
    finding: str
    changed: Mapping[str, Any] = field(default_factory=dict)  # what a revert must know
    seconds: int = 0  # until it expires; 0 is never
    state: State = "started"
    at: float = 0  # Unix time
    by: str = ""
    run: str = ""
    approved_by: str = ""
    commands: str = ""
    error: str = ""
    revert_by: str = ""
    revert_approved_by: str = ""

    @property
    def expires(self) -> float | None:
        return self.at + self.seconds if self.seconds else None

    @property
    def is_past(self) -> bool:
        return self.expires is not None and time.time() >= self.expires

    def as_json(self) -> dict[str, Any]:
        state = "expired" if self.state == "active" and self.is_past else self.state
        return asdict(self) | {"state": state, "expires": self.expires}

    def __str__(self) -> str:
        return f"{self.kind} {self.target}" + (f" on {self.host or self.place}" if self.kind != "isolate" else "")


class Ledger:
    def __init__(self, host: Host) -> None:
        self._user, self._owner = host, host.server or host
        self._records = self._owner.records(ACTIONS)

    def all(self) -> list[Action]:
        """The latest first."""
        return sorted(map(_action, self._records.items().values()), key=lambda each: -each.at)

    def find(self, id: str) -> Action:
        found = self._records.items(id.strip().lower(), limit=2) if id.strip() else {}
        if len(found) != 1:
            problem = "Several actions begin with" if found else "There is no action"
            raise InputError(f"{problem} {quoted(id)}. `tenure soc actions` lists them.")
        return _action(*found.values())

    def open_like(self, action: Action) -> Action | None:
        def what(each: Action) -> tuple[object, ...]:
            return each.kind, each.place, bool(each.host), "" if each.kind == "isolate" else each.target

        return next((each for each in self.all() if each.state in OPEN and what(each) == what(action)), None)

    def put(self, action: Action) -> Action:
        self._records.put(action.id, asdict(action))
        return action

    def report(self, action: Action) -> Action:
        """The SIEM's event is queued first: a crash in between repeats it, under the same id, and never loses it."""
        siem.enqueue(self._user, [_event(action)])
        return self.put(action)

    @contextmanager
    def alone(self) -> Iterator[None]:
        """One change at a time, so that what was looked at is what is changed. A slow SIEM holds up no other."""
        with turn(self._owner, "response"):
            yield
        siem.flush(self._user)


def _action(row: Mapping[str, Any]) -> Action:
    return Action(**{each.name: row[each.name] for each in fields(Action) if each.name in row})


def _event(action: Action) -> dict[str, Any]:
    undoing = action.state not in ("active", "failed") or bool(action.revert_by)
    failed = action.state == "failed" or (undoing and action.state == "active")
    doing = (2, "Evict") if action.kind == "lock" else (1, "Isolate")
    named = ["kind", "target", "host", "place", "finding", "state", "by", "run", "approved_by", "expires"]
    named += ["revert_by", "revert_approved_by"]
    return ocsf.event(
        ocsf.REMEDIATION,
        activity=(3, "Restore") if undoing else doing,
        uid=f"{action.id}-{'revert-failed' if undoing and failed else action.state}",
        at=time.time(),
        severity="high" if failed or action.state == "lapsed" else "medium",
        message=f"{action}: {action.state}",
        command_uid=action.id,
        status_id=2 if failed else 1,
        status="Failure" if failed else "Success",
        unmapped={name: getattr(action, name) for name in named},
        status_detail=action.error,
    )
