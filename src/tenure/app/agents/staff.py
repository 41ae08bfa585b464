"""The owner's specialists, and what the owner can do about them. Every method blocks."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Literal

from pydantic import TypeAdapter

from tenure.agents.position import Position, Specialist, Standing, checked_name, plain_name
from tenure.agents.rights import strictest
from tenure.app.yamlfile import did_you_mean
from tenure.core.errors import ConflictError, InputError, NotFoundError
from tenure.core.events import Administered, TierChanged
from tenure.core.runs import ASSISTANT, Mode, Tier
from tenure.store.roster import Books, Post, Roster, Term

if TYPE_CHECKING:
    from tenure.agents.ledger import Ledger
    from tenure.app.system import System


class Staff:
    def __init__(self, system: "System") -> None:
        self._system = system
        self._person = system.principal.user
        self.roster = Roster(system.database, self._person)

    def all(self, *, retired: bool = False) -> list[Specialist]:
        """By name, paused ones included."""
        return [_specialist(post) for post in self.roster.posts() if retired or post.state != "retired"]

    def find(self, name: str) -> Specialist | None:
        """In whatever state it is."""
        with self.roster.reading(plain_name(name)) as books:
            return _specialist(post) if (post := books.post()) else None

    def get(self, name: str) -> Specialist:
        if found := self.find(name):
            return found
        if plain_name(name) == ASSISTANT:
            raise InputError("The assistant is built in, and has no position or tier. Name a specialist.")
        known = [each.position.name for each in self.all()]
        advice = did_you_mean(plain_name(name), known) if known else "`tenure agents new` hires one."
        raise NotFoundError(f"There is no agent {name[:80]!r}. {advice}")

    def mode_for(self, agent: str, wanted: Mode | None) -> Mode:
        """That mode, unless the agent's position asks for more care."""
        return strictest(wanted, None if agent == ASSISTANT else self.get(agent).position.mode)

    @contextmanager
    def ledger(self, name: str, *, changing: bool = False) -> Iterator["Ledger"]:
        """`name` is exactly that of an agent."""
        with (self.roster.changing if changing else self.roster.reading)(name) as books:
            yield _ledger(books)

    def hire(self, position: Position, origin: str = "") -> Specialist:
        """A name is never used twice, since an agent's memory, skills, cases and spending all go by it."""
        name = checked_name(position.name)
        stored = _stored(replace(position, name=name))
        with self._system.database.together():
            with self.roster.changing(name) as books:
                if post := books.post():
                    advice = "change it with `tenure agents edit`"
                    if post.state == "retired":
                        advice = f"bring the retired one back with `tenure agents resume {name}`"
                    raise ConflictError(f"There is already an agent {name}. Choose another name, or {advice}.")
                books.create(stored)
                books.open(Term(term=1, tier="student", how="hired", why=origin, person=self._person))
            self.note(
                name, "hired", "; ".join(filter(None, [origin, _audited(position, Position(name="", charter=""))]))
            )
        return self.get(name)

    def edit(self, position: Position, seen: str | None = None) -> TierChanged | None:
        """With `seen`, it is refused unless the position still has that `revision`."""
        old = self.get(position.name).position
        name, position = old.name, replace(position, name=old.name)
        with self._system.database.together():
            with self.roster.changing(name) as books:
                if seen is not None and (post := books.post()) and revision(_specialist(post).position) != seen:
                    raise ConflictError(f"{name}'s position has changed since you opened it, so nothing was saved.")
                books.update(position=_stored(position))
                model = position.model or self._system.config.model
                change = (
                    _ledger(books).change_model(model, self._person) if model and position.model != old.model else None
                )
            if position != old:
                self.note(name, "edited", _audited(position, old), change)
        return change

    def set_state(self, name: str, state: Literal["active", "paused", "retired"]) -> Specialist:
        found = self.get(name)
        name = found.position.name
        if (found.standing.state, state) == ("retired", "paused"):
            raise InputError(f"{name} is retired. `tenure agents resume {name}` brings it back.")
        if found.standing.state != state:
            with self._system.database.together(), self.roster.changing(name) as books:
                books.update(state=state)
                self.note(name, "resumed" if state == "active" else state)
        return self.get(name)

    def grant(self, name: str, tier: Tier) -> Specialist:
        name = self.get(name).position.name
        with self._system.database.together(), self.ledger(name, changing=True) as ledger:
            if change := ledger.grant(tier, self._person):
                self.note(name, "granted", tier, change)
        return self.get(name)

    def sign_off(self, name: str) -> Specialist:
        name = self.get(name).position.name
        with self._system.database.together(), self.ledger(name, changing=True) as ledger:
            self.note(name, "signed off", "", ledger.sign_off(self._person))
        return self.get(name)

    def note(self, name: str, action: str, detail: str = "", change: TierChanged | None = None) -> None:
        """Put something that the owner did into the audit trail."""
        from tenure.app.direct import put_on_record

        done = Administered(name, action, detail, self._person)
        put_on_record(self._system, f"{name}: {action}", done, *([change] if change else []))


def revision(position: Position) -> str:
    return hashlib.sha256(_stored(position).encode()).hexdigest()[:16]


def _ledger(books: Books) -> "Ledger":
    from tenure.agents.ledger import Ledger  # the assistant's runs only look at the roster

    return Ledger(books)


def _audited(new: Position, old: Position) -> str:
    """What differs: its rights first and in full, its checks without their expected answers, and prose by name only."""
    shown: dict[str, object] = {"grants": new.grants, "host": new.host, "model": new.model}
    shown["checks"] = [each.value if each.is_program else each.kind for each in new.checks]
    shown["constitution"] = [each.rule for each in new.constitution]
    shown |= {key: value for key, value in vars(new).items() if key not in shown and key != "name"}
    changed = [key for key in shown if getattr(new, key) != getattr(old, key)]
    prose = [key for key in changed if key in ("charter", "declines", "instructions")]
    return "; ".join([*(f"{key}: {_stored(shown[key])}" for key in changed if key not in prose), *prose])


def _stored(value: object) -> str:
    return json.dumps(value, default=vars)


def _specialist(post: Post) -> Specialist:
    standing = Standing(tier=post.tier, granted=bool(post.granted), state=post.state, term=post.term, model=post.model)
    return Specialist(_adapter().validate_python(json.loads(post.position)), standing)


@cache
def _adapter() -> TypeAdapter[Position]:
    return TypeAdapter(Position)
