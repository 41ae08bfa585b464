"""A specialist whose model shouts only when a skill in its prompt says to."""

import json
from pathlib import Path

from tenure.agents.position import Position
from tenure.agents.terms import Terms
from tenure.app import launch, preparing
from tenure.app.learning import craft
from tenure.app.learning.trial import trial
from tenure.app.live import Surface
from tenure.core.checks import Check
from tenure.learning.candidates import Candidate
from tenure.learning.cases import Case
from tenure.skills.bundle import File
from tenure.skills.drafts import prepare
from tests.skills.making import text

SHOUT = "Answer in capitals."
UPPER, SAME = "tr a-z A-Z", "cat"


def prose(body, name="style", **parts):
    return {"SKILL.md": File(text(name, body, "How to answer.", **parts).encode())}


def script(command, name="style", accepts=None, more="", files=None):
    metadata = "metadata:\n  entry: run.sh\n" + "  accepts: accepts.sh\n" * bool(accepts)
    others = {"run.sh": command, **({"accepts.sh": accepts} if accepts else {}), **(files or {})}
    return prose("Run it.", name, more=metadata + more) | {path: File(each.encode()) for path, each in others.items()}


def words(count, start=0):
    return [f"word{chr(97 + n % 26) * (3 + n // 26)}" for n in range(start, start + count)]


def cases(count, start=0):
    return [Case(input=word, expected=word.upper()) for word in words(count, start)]


def cases_file(folder, count, start=0):
    (path := Path(folder, "cases.jsonl")).parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps({"input": w, "expected": w.upper()}) + "\n" for w in words(count, start)))
    return path


def folder_of(files, place):
    for path, file in files.items():
        (place / path).parent.mkdir(parents=True, exist_ok=True)
        (place / path).write_bytes(file.data)
    return place


def prompt(request):
    return request["messages"][0]["content"]


def task_of(request):
    return next(each["content"] for each in reversed(request["messages"]) if each["role"] == "user").split("\n")[-1]


def obedient(request):
    return task_of(request).upper() if SHOUT in prompt(request) else task_of(request)


def answering(model, step=obedient):
    model._then = step


def hire(system, name="crier", tier="intern", **fields):
    system.staff.hire(Position(name=name, charter="Repeats words.", **fields))
    if tier != "student":
        system.staff.grant(name, tier)


def shelve(system, files, agent="crier", **facts):
    """As the agent's own work, unless an `author` is given."""
    return craft.library(system, agent).add(prepare(files), **{"author": craft.author(agent)} | facts)[0]


def in_use(system, name="style", agent="crier"):
    return craft.library(system, agent).get(name)


async def settings_of(system, agent="crier"):
    return await preparing.prepare(system, Path.cwd(), agent=agent)


async def tried(system, files, given=None, kind="lesson", name="style", **fields):
    return await trial(
        system, await settings_of(system), Candidate("crier", {name: files}, kind, **fields), cases=given
    )


async def live(system, task, expected=None, agent="crier"):
    terms = Terms((Check("expected", expected),), retries=0) if expected else None
    return await (await launch.start(system, Surface(), task, await settings_of(system, agent), terms=terms)).done
