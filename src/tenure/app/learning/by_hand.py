"""What a person does with trials: brings a candidate and cases, or passes a proven skill on."""

import asyncio
import re
import secrets
from dataclasses import replace
from pathlib import Path

from tenure.app import preparing, skills
from tenure.app.direct import put_on_record
from tenure.app.learning import craft, entering, hiding
from tenure.app.learning.casefile import read_cases
from tenure.app.learning.trial import Watch, carry_on, needs_model
from tenure.app.system import System
from tenure.core.errors import ConflictError, InputError, NotFoundError
from tenure.core.events import Administered
from tenure.core.runs import ASSISTANT, SharedBudget
from tenure.core.text import one_line
from tenure.learning.candidates import Candidate, Judgement
from tenure.learning.cases import Case
from tenure.learning.lessons import GENERAL
from tenure.skills import folders
from tenure.skills.bundle import MAIN, Bundle, File, is_main
from tenure.skills.drafts import Draft, prepare
from tenure.skills.format import checked_name, parse, slug
from tenure.skills.frontmatter import revised
from tenure.skills.library import Stored
from tenure.store.skills import Version


async def try_folder(
    system: System,
    workspace: Path,
    name: str,
    folder: Path,
    cases_file: Path,
    *,
    agent: str | None = None,
    budget: float | None = None,
    budget_tokens: int | None = None,
    pool: str = "",
    watch: Watch = lambda _: None,
) -> Judgement:
    """The budget is for all of this call's runs together, and those of others with the same `pool`."""
    agent, name = skills.agent_named(system, agent), checked_name(name)
    folder = folder.parent if is_main(folder.name) and folder.is_file() else folder
    files, cases = await asyncio.to_thread(entry, system, workspace, agent, name, folder, cases_file)
    settings = replace(system.settings(workspace, ""), agent=agent)
    preparing.check_budget(budget, budget_tokens)
    judgement = await asyncio.to_thread(entering.enter, system, Candidate(agent, {name: files}, "manual"))
    if not (judgement.waits or judgement.state == "probation"):
        return judgement
    if await asyncio.to_thread(needs_model, system, settings, judgement):
        settings = await preparing.prepare(system, workspace, agent=agent)
    shared = SharedBudget(f"trial-{pool or secrets.token_hex(6)}", budget, budget_tokens)
    settings = replace(settings, shared_budget=shared)
    sources = [cases_file, folder, *await asyncio.to_thread(_homes, system, agent, name)]
    settings = await asyncio.to_thread(hiding.shielded, system, settings, cases, sources)
    return await carry_on(system, settings, judgement, cases=cases, watch=watch)


def entry(
    system: System, workspace: Path, agent: str, name: str, folder: Path, cases_file: Path, sent: bool = False
) -> tuple[Bundle, list[Case]]:
    """The candidate and its cases, or the reason why they cannot be tried. Blocks."""
    files = _candidate(system, workspace, agent, name, folder)
    return files, _cases(system, agent, cases_file, files, sent)


def publish(system: System, agent: str, name: str, to: str | None = None, *, overwrite: bool = False) -> Version:
    """Copies a specialist's proven skill to the owner's shelf, or to another specialist's. Blocks."""
    agent, to, name = system.staff.get(agent).position.name, skills.agent_named(system, to), slug(name)
    if to == agent:
        raise InputError(f"{agent} has its own skills already. Name another agent.")
    if not (stored := craft.library(system, agent).get(name)):
        raise NotFoundError(f"{agent} has no skill {name!r} of its own. `tenure agents craft {agent}` lists them.")
    version = stored.version
    if version.state != "proven":
        how = "is on probation" if version.state == "probation" else "has not been proven in a trial"
        raise InputError(f"Version {version.version} of {name} {how}, and only a proven skill can be published.")
    draft = _for_others(system, agent, stored)
    name = draft.skill.name
    there = entering.incumbents(system, to, [name]).get(name)
    if there and there.base.digest != draft.digest and not overwrite:
        whose = "You have" if to == ASSISTANT else f"{to} has"
        raise ConflictError(f"{whose} another skill named {name}. Add --replace to put this one in its place.")
    made = craft.library(system, to).add(
        draft, note="published", state="proven", tainted=version.tainted, approver=version.approver
    )[0]
    done = Administered(agent, "published", f"{name}, version {version.version}, to {to}", system.principal.user)
    put_on_record(system, f"{agent}: published", done)
    return made


def _for_others(system: System, agent: str, stored: Stored) -> Draft:
    """Every specialist has a skill of general lessons, so a published one takes its author's name."""
    name, files = stored.version.name, stored.files
    if name == GENERAL:
        name, charter = f"{agent}-{GENERAL}", one_line(system.staff.get(agent).position.charter, 300)
        text = re.sub(r"(?m)^name:.*", f"name: {name}", files[MAIN].text or "", count=1)
        files = {**files, MAIN: File(revised(text, f"Lessons for this work. {charter}", None).encode())}
    return prepare(files, name, origin=f"{agent}, version {stored.version.version}")


def _candidate(system: System, workspace: Path, agent: str, name: str, folder: Path) -> Bundle:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the one that holds the candidate's SKILL.md.")
    try:
        files = folders.read(folder)
        named = parse(files, name).name
    except InputError as error:
        raise InputError(f"{folder} is not a usable skill. {error}") from None
    if named != name:
        raise InputError(f"The candidate in {folder} is named {named}, not {name}. Change the `name` in its SKILL.md.")
    there = skills.catalog_at(system, workspace, agent).entries.get(name)
    if there and there.source.kind == "workspace" and agent == ASSISTANT:
        raise InputError(
            f"{name} is a workspace's skill. Make it yours with `tenure skills import`, and try it elsewhere."
        )
    return files


def _cases(system: System, agent: str, file: Path, candidate: Bundle, sent: bool) -> list[Case]:
    cases, data = read_cases(file, sent=sent), file.read_bytes() if file.is_file() else b""
    if data and (copy := next((path for path, each in candidate.items() if each.data == data), None)):
        raise InputError(f"The candidate could read the answers, in its {copy}. Keep the cases outside its folder.")
    checked = agent != ASSISTANT and bool(system.staff.get(agent).position.checks)
    if not cases:
        raise InputError(f'{file} has no cases. Each is a line such as {{"input": "a", "expected": "A"}}.')
    if unjudged := next((each for each in cases if not each.can_judge(checked)), None):
        raise InputError(f"A case in {file} has no `expected` answer or `check`: {one_line(unjudged.input, 60)!r}.")
    return cases


def _homes(system: System, agent: str, name: str) -> list[Path]:
    """Where the skill is edited, and where its versions were imported from."""
    if not (found := entering.incumbents(system, agent, [name]).get(name)) or found.base.shelf == "shipped":
        return []
    library = craft.library(system, ASSISTANT if found.base.shelf == "user" else agent)
    origins = {Path(each.origin) for each in library.shelf.versions(name) if each.origin.startswith("/")}
    return [each for each in (*origins, found.stored.folder) if each and each.exists()]
