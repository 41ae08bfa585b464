"""Puts a verdict into effect, as far as the agent's tier and the skill's author allow. All of this blocks."""

from collections.abc import Mapping
from typing import Any

from tenure.app import skills
from tenure.app.direct import put_on_record
from tenure.app.learning import craft
from tenure.app.learning.bank import bank
from tenure.app.learning.entering import Incumbent, incumbents, is_in_place, refreshed
from tenure.app.system import System
from tenure.core.errors import ConflictError, NotFoundError
from tenure.core.events import Administered
from tenure.core.runs import ASSISTANT, Tier, lowest
from tenure.learning.candidates import Judgement, State
from tenure.skills.drafts import prepare
from tenure.skills.format import parse
from tenure.skills.library import ChangedError
from tenure.skills.own import is_backed


def settle(system: System, judgement: Judgement, tier: Tier | None) -> Judgement:
    """`tier` is the one at which the trial ran."""
    judgement = refreshed(system, judgement)
    if judgement.state == "probation":
        return _on_probation(system, judgement)
    if not judgement.waits:
        return judgement
    if judgement.verdict == "rejected":
        return _decided(system, judgement, "rejected")
    if not judgement.screened:
        return judgement
    now = incumbents(system, judgement.agent, judgement.after)
    if held := _held_back(system, judgement, now, tier):
        return _decided(system, judgement, "proposed", reason=held)
    if judgement.verdict == "undecided":
        why = _beyond_proof(system, judgement)
        return _decided(system, judgement, "proposed", reason=why) if why else _decided(system, judgement, "open")
    if judgement.verdict == "probation" and not any(judgement.after.values()):
        return _decided(system, judgement, "open", reason="A skill is retired only on proof.")
    try:
        return _install(system, judgement, now, judgement.verdict)
    except ChangedError:
        return refreshed(system, judgement)


def proposals(system: System, agent: str) -> list[Judgement]:
    waiting = (refreshed(system, each) for each in craft.history(system, agent, "proposed"))
    return [each for each in waiting if each.state == "proposed"]


def accept(system: System, agent: str, id: str) -> Judgement:
    judgement = _proposal(system, agent, id)
    return _install(system, judgement, incumbents(system, agent, judgement.after), "accepted")


def decline(system: System, agent: str, id: str, why: str = "") -> Judgement:
    reason = f"{system.principal.user} declined it{f': {why}' if why else '.'}"
    return _decided(system, _proposal(system, agent, id), "declined", reason=system.redact(reason))


def take_back(system: System, judgement: Judgement, state: State, reason: str) -> Judgement:
    """What it replaced comes back as the newest version, with the author and standing that it had."""
    library, writes, removals = craft.library(system, judgement.agent), [], []
    for name, base in judgement.before.items():
        if base and base.shelf == judgement.home:
            old = library.get(name, base.version)
            assert old
            facts = {key: getattr(old.version, key) for key in ("author", "tainted", "approver", "state")}
            draft = prepare(old.files, name, origin=old.version.origin, scan=False)
            writes.append((draft, facts | {"note": f"rolled back to version {base.version}"}))
        else:
            removals.append(name)
    library.change(writes, removals, judgement.after)
    return _decided(system, judgement, state, reason=reason, verdict="undecided" if state == "open" else "rejected")


def _on_probation(system: System, judgement: Judgement) -> Judgement:
    if judgement.verdict == "probation" or not is_in_place(system, judgement):
        return judgement
    if judgement.verdict == "rejected":
        return take_back(system, judgement, "rolled back", "It lost on further sealed cases.")
    if judgement.verdict == "undecided":
        return take_back(system, judgement, "open", "Further sealed cases took its lead away.")
    with system.database.together():
        with craft.library(system, judgement.agent).shelf.changing() as change:
            for name, head in change.heads().items():
                if judgement.after.get(name) == head.digest:
                    change.mark(name, head.version, "proven")
        return _decided(system, judgement, "proven")


def _held_back(system: System, judgement: Judgement, now: Mapping[str, Incumbent], tier: Tier | None) -> str:
    """Why it needs a person. Empty if it doesn't."""
    agent = judgement.agent
    if judgement.kind != "manual":
        if agent == ASSISTANT:
            return "Your own skills change only when you say so."
        if by_hand := [name for name, each in now.items() if not _is_agents(each, agent)]:
            return f"A person wrote or edited {' and '.join(by_hand)}."
        tier = lowest(tier, system.staff.get(agent).standing.tier)
        reprograms = judgement.kind not in ("script", "retire") and any(
            each.stored.skill.entry for each in now.values()
        )
        if tier == "student":
            return "A Student only proposes."
        if tier == "intern" and (judgement.kind == "evolved" or reprograms):
            return "An Intern does not evolve skills."
    if judgement.tainted and judgement.verdict == "probation" and judgement.kind != "manual":
        new = (parse(files, name) for name, files in craft.files(system, judgement, "after").items() if files)
        if not all(map(is_backed, new)):
            return "It was drawn from untrusted content, so it must be proven or approved."
    return ""


def _beyond_proof(system: System, judgement: Judgement) -> str:
    """Why further cases would hardly decide it. Empty if they may."""
    if judgement.halted or judgement.kind == "manual":
        return ""
    if judgement.kind in ("merge", "compress", "retire") and judgement.cases and not judgement.on_cost:
        return "It saves too little to win on cost."
    kept = bank(system, judgement.agent)
    return "" if judgement.cases or any(map(kept.can_judge, kept.for_owner())) else "No case can judge it."


def _is_agents(incumbent: Incumbent, agent: str) -> bool:
    return incumbent.base.shelf == "own" and incumbent.stored.version.author == craft.author(agent)


def _install(system: System, judgement: Judgement, now: Mapping[str, Incumbent], state: State) -> Judgement:
    person, agent, by_hand = system.principal.user, judgement.agent, judgement.kind == "manual"
    agents = not by_hand and agent != ASSISTANT and all(_is_agents(each, agent) for each in now.values())
    facts = {
        "author": judgement.author if agents else person,  # a person's skill stays theirs
        "approver": person if state == "accepted" or (by_hand and judgement.tainted) else "",
        "tainted": judgement.tainted,
        "state": state if state != "accepted" else "proven" if judgement.verdict == "proven" else "active",
        "note": judgement.kind if by_hand or agents else f"{judgement.kind}, proposed by {agent}",
    }
    after, versions = craft.files(system, judgement, "after"), dict[str, int]()
    # A specialist's change to one of the owner's skills goes into that skill, and does not shadow it.
    shared = [name for name, each in now.items() if each.base.shelf == "user" and agent != ASSISTANT and not by_hand]
    own = [name for name in after if name not in shared]
    for library, names, place in (
        (skills.library(system), shared, "user"),
        (craft.library(system, agent), own, judgement.home),
    ):
        if names:
            writes = [(prepare(new, name, origin=judgement.origin), facts) for name in names if (new := after[name])]
            expect = {
                name: now[name].base.digest if name in now and now[name].base.shelf == place else "" for name in names
            }
            written = library.change(writes, [name for name in names if not after[name]], expect)
            versions |= {each.name: each.version for each in written}
    before = {
        name: now[name].base if base and name in now and now[name].base.digest == base.digest else base
        for name, base in judgement.before.items()
    }
    return _decided(system, judgement, state, versions=versions, before=before, reason="")


def _proposal(system: System, agent: str, id: str) -> Judgement:
    found = [each for each in craft.history(system, agent) if each.id == id.strip().lower()]
    if not found:
        raise NotFoundError(f"{agent} has no proposal {id[:40]!r}. `tenure agents proposals {agent}` lists them.")
    if not ((judgement := refreshed(system, found[0])).waits and judgement.screened):
        raise ConflictError(
            f"{judgement.id} does not wait for you: it is {judgement.state}. {judgement.reason}".strip()
        )
    return judgement


def _decided(system: System, judgement: Judgement, state: State, **fields: Any) -> Judgement:
    with system.database.together():
        new = craft.amend(system, judgement, state=state, **fields)
        if state != judgement.state:
            action, by = (
                f"skill change {state}",
                system.principal.user * (state in ("accepted", "declined") or new.kind == "manual"),
            )
            detail = f"{', '.join(new.after)} ({new.origin}): E = {new.evidence:.3g} on {new.cases} cases. {new.reason}"
            put_on_record(system, f"{new.agent}: {action}", Administered(new.agent, action, detail.strip(), by))
    return new
