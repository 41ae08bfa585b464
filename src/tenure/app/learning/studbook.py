"""What an evolution is of, and where it stands. All of this blocks."""

import json
import random
import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Self

from pydantic import TypeAdapter

from tenure.agents.position import Specialist
from tenure.app.learning import craft
from tenure.app.learning.entering import incumbents
from tenure.app.system import System
from tenure.app.yamlfile import did_you_mean
from tenure.core.errors import InputError
from tenure.learning.cases import Case
from tenure.learning.evolution.population import Sample, Variant, sample_of
from tenure.skills.format import slug
from tenure.skills.library import Stored
from tenure.store.evolutions import Studbook

USUAL_TOKENS = 1_000_000
FEWEST_CASES = 4


@dataclass(frozen=True)
class Limits:
    """None leaves a limit as it was, or as it usually is."""

    variants: int | None = None
    usd: float | None = None
    tokens: int | None = None


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Stored as JSON, so a field may be added only with a default."""

    id: str
    base: str  # the digest of the version in use
    model: str
    sample: Sample
    variants: int = 8
    usd: float | None = None
    tokens: int | None = USUAL_TOKENS
    winner: int | None = None  # once it is chosen, no more are bred
    finished: bool = False

    def within(self, limits: Limits) -> Self:
        """A budget that is given takes the place of the whole earlier one."""
        given = (limits.usd, limits.tokens) != (None, None)
        budgeted = replace(self, usd=limits.usd, tokens=limits.tokens) if given else self
        return replace(budgeted, variants=limits.variants or self.variants)


def subject(system: System, name: str, skill: str | None) -> tuple[str, Stored]:
    """The specialist and its skill. `name` may be that of a skill which only one specialist has."""
    if not skill and not system.staff.find(name) and (holders := _holders(system, slug(name))):
        if len(holders) > 1:
            raise InputError(f"{', '.join(holders)} all have that skill. Name one: tenure evolve {holders[0]} {name}")
        name, skill = holders[0], name
    agent = _grown(system.staff.get(name))
    own = list(craft.library(system, agent).stock().cards)
    if not skill and len(own) != 1:
        has = f"Its own are {', '.join(own)}." if own else "It has none of its own yet; `tenure learn` writes them."
        raise InputError(f"Name the skill to evolve: tenure evolve {agent} SKILL. {has}")
    wanted = slug(skill) if skill else own[0]
    if not (found := incumbents(system, agent, [wanted]).get(wanted)):
        raise InputError(f"{agent} has no skill {wanted[:80]!r}. {did_you_mean(wanted, own)}")
    if found.stored.problem:
        raise InputError(f"{wanted} cannot be used as it is. {found.stored.problem}")
    return agent, found.stored


def _holders(system: System, skill: str) -> list[str]:
    """Those whose own it is; or else those who share their owner's."""
    agents = [each.position.name for each in system.staff.all()]
    found = {agent: each for agent in agents if (each := incumbents(system, agent, [skill]).get(skill))}
    return [agent for agent, each in found.items() if each.base.shelf == "own"] or list(found)


def _grown(specialist: Specialist) -> str:
    name, tier = specialist.position.name, specialist.standing.tier
    if tier in ("student", "intern"):
        raise InputError(
            f"{name} is {'a Student' if tier == 'student' else 'an Intern'}, and skills evolve from Supervised up. "
            f"`tenure agents show {name}` says what it still needs."
        )
    return name


def new_plan(agent: str, stored: Stored, model: str, cases: Sequence[Case], size: int) -> Plan:
    id = secrets.token_hex(4)
    sample = sample_of(cases, size, random.Random(stored.version.digest))
    if len(sample.ids) < FEWEST_CASES:
        raise InputError(
            f"{agent} has {len(sample.ids)} distinct development cases that could judge {stored.skill.name}, and "
            f"evolution needs {FEWEST_CASES}. Add some: tenure cases import {agent} FILE"
        )
    return Plan(id=id, base=stored.version.digest, model=model, sample=sample)


class Book:
    def __init__(self, system: System, agent: str, skill: str) -> None:
        self._rows = Studbook(system.database, system.principal.user, agent, skill)

    def read(self) -> tuple[Plan | None, list[Variant]]:
        plan, variants = self._rows.read()
        read = TypeAdapter(Variant).validate_json
        return TypeAdapter(Plan).validate_json(plan) if plan else None, list(map(read, variants))

    def keep(self, each: Plan | Variant, *, afresh: bool = False) -> None:
        if isinstance(each, Plan):
            self._rows.put_plan(json.dumps(asdict(each)), afresh=afresh)
        else:
            self._rows.put_variant(each.number, json.dumps(asdict(each)))
