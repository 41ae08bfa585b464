"""Hermes's cron jobs, as schedules that are paused, so that no job fires from both products."""

import datetime
import hashlib
import re
import time
import unicodedata
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from tenure.app.hermes import models
from tenure.app.hermes.knowledge import parsed
from tenure.app.hermes.source import Source, listed, mapping
from tenure.app.services.schedules import keeping, planning
from tenure.core.errors import InputError
from tenure.core.paths import expanded
from tenure.core.runs import ASSISTANT


def carry(source: Source, workspace: Path) -> None:
    """`workspace` is for a job that names none."""
    source.used.add("timezone")
    zone = source.config.get("timezone") or (source.root or source).config.get("timezone")
    with source.reading("cron/jobs.json"):
        found = parsed(source, "cron/jobs.json")
        for job in map(mapping, found if isinstance(found, list) else listed(mapping(found).get("jobs"))):
            called = unicodedata.normalize("NFC", str(job.get("name") or job.get("id")).lower())
            name = re.sub(r"[^\w.]+", "-", called)[:56].strip("-.") or "job"
            with source.trying("schedule", name):
                _one(source, job, name, workspace, str(zone) if zone else None)


def _one(source: Source, job: dict[str, Any], name: str, workspace: Path, zone: str | None) -> None:
    system, notes = source.system, list[str]()
    id = hashlib.sha256(ascii(("hermes", source.agent, job.get("id") or name)).encode()).hexdigest()[:8]
    had = keeping.store(system).find()
    if same := [each for each in had if each.id == id]:
        source.takes("schedule", same[0].name, present=True, key=id)
        return
    if job.get("script") or job.get("no_agent"):
        raise InputError("It runs a script outside any sandbox. Write it as a workflow with a shell task.")
    taken = {each.name for each in had} | {each.name for each in source.report.imported if each.kind == "schedule"}
    name = next(each for n in count(1) if (each := name + f"-{n}" * (n > 1)) not in taken)
    skills = listed(job.get("skills") or job.get("skill"))
    task = " ".join([*(f"Use the skill {each}." for each in skills), str(job.get("prompt") or "")]).strip()
    folder = expanded(str(job.get("workdir") or workspace))
    if not (folder.is_absolute() and folder.is_dir()):
        notes.append(f"works in {workspace}, since {folder} is not here")
        folder = workspace
    wishes = planning.Wishes(
        when=_when(mapping(job.get("schedule"))),
        zone=zone,
        name=name,
        task=source.redact(task),
        agent=source.agent if system.staff.find(source.agent) else ASSISTANT,  # in a dry run it is not yet hired
        model=_model(source, job, notes),
    )
    new = keeping.draft(system, wishes, folder.resolve(), time.time())
    if source.takes("schedule", name, "; ".join([f"{new.plan.when}, paused", *notes, *_losses(job)]), key=id):
        why = "It came from Hermes. Pause it there before you resume it here."
        keeping.add(system, replace(new, id=id, state="paused", next=None, why=why))


def _when(schedule: dict[str, Any]) -> str:
    match schedule:
        case {"kind": "interval", "minutes": given} if whole := re.fullmatch(r"(\d{1,9})(\.0+)?", str(given)):
            minutes = int(whole[1])
            return f"every {minutes // 60}h" if minutes % 60 == 0 else f"every {minutes}m"
        case {"kind": "cron", "expr": str(expression)}:
            fields = expression.split()
            if len(fields) == 6 and not fields[5].isdecimal():  # the sixth is the second
                raise InputError("It runs several times a minute, which a cron expression here cannot say.")
            return " ".join(fields[:5] if len(fields) == 6 else fields)
        case {"kind": "once", "run_at": str(moment)}:
            try:
                return datetime.datetime.fromisoformat(moment).isoformat(timespec="seconds")
            except ValueError:
                return moment
    raise InputError("Its schedule is of no kind that Hermes is known to write.")


def _model(source: Source, job: dict[str, Any], notes: list[str]) -> str | None:
    own = {key: job[key] for key in ("provider", "base_url") if job.get(key)}
    entry = (own or mapping(source.config.get("model"))) | {"default": job.get("model"), "model": None}
    try:
        return models.usable(source, entry)
    except InputError:
        notes.append(f"runs on the default model, not {job.get('model')}")
        return None


def _losses(job: dict[str, Any]) -> list[str]:
    repeats = mapping(job.get("repeat")).get("times") and mapping(job.get("schedule")).get("kind") != "once"
    losses = {
        "was paused in Hermes too": job.get("enabled") is False,
        f"delivers to the inbox, not {job.get('deliver')}": job.get("deliver") not in (None, "", "local"),
        "has no limit on its runs": repeats,
        "gets no other job's output": job.get("context_from"),
        "may use every tool, under your policy": job.get("enabled_toolsets"),
    }
    return [text for text, applies in losses.items() if applies]
