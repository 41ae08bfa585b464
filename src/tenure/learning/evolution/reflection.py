"""Asks for a variant: the skill, real runs of it, and what has been tried."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tenure.core import events as ev
from tenure.core.text import one_line
from tenure.kernel.notes import Remarks
from tenure.learning.candidates import Judgement
from tenure.learning.cases import Case
from tenure.learning.evidence import clipped, written
from tenure.learning.evolution import edits
from tenure.learning.evolution.population import Sample, Score, Variant
from tenure.learning.outcomes import case_of
from tenure.policy.taint import taint_of
from tenure.skills.bundle import MAIN, Bundle
from tenure.skills.diffs import diff
from tenure.skills.format import Skill

SKILL_ROOM, RUN_ROOM = 60_000, 12_000  # characters
MOST_TRIED = 12

say = Remarks(Path(__file__).with_suffix(".toml"))


@dataclass(frozen=True)
class Shown:
    """A case, with the parent's run on it."""

    case: Case
    score: Score
    events: Sequence[ev.Event]


@dataclass(frozen=True, kw_only=True)
class Brief:
    charter: str
    skill: Skill
    files: Bundle  # of the version in use
    variants: Sequence[Variant]
    sample: Sample
    shown: Sequence[Shown]
    passing: Sequence[Case]  # that the parent gets right
    corrected: Sequence[Case]
    rejected: Sequence[Judgement]  # earlier changes to this skill

    @property
    def tainted(self) -> bool:
        """The other variants' reasons are shown too, so the taint of one passes to all that follow it."""
        cases = (*(each.case for each in self.shown), *self.passing, *self.corrected)
        marks = [each.tainted for each in cases] + [each.tainted for each in self.variants]
        marks += [each.tainted for each in self.rejected]
        return any(marks) or any(taint_of(event) for each in self.shown for event in each.events)

    def prompt(self, variant: Variant) -> str:
        parent, *others = (self.variants[number] for number in variant.parents)
        files = edits.with_texts(self.files, parent.changed)
        tried = [
            *map(self._tried, self.variants[1:]),
            *(say("rejected", why=one_line(each.why, 300)) for each in self.rejected),
        ]
        sections = {
            "runs": "\n\n".join(map(_run, self.shown)),
            "passing": "\n".join(
                say("pair", task=clipped(each.input, 600), answer=clipped(each.expected or "", 300))
                for each in self.passing
            ),
            "corrected": "\n".join(
                say("correction", task=clipped(each.input, 600), text=clipped(each.correction, 2000))
                for each in self.corrected
            ),
            "other": "".join(self._other(each) for each in others),
            "tried": "\n".join(tried[-MOST_TRIED:]),
        }
        return say(
            "whole",
            charter=self.charter,
            name=self.skill.name,
            use=say(
                "script" if self.skill.metadata.get("accepts") else "program" if self.skill.entry else "prose",
                entry=self.skill.entry,
            ),
            files=_files(files, self.skill.entry),
            record=self._record(parent),
            sections="\n\n".join(say(name, text=text) for name, text in sections.items() if text),
            aim=say(variant.aim),
            most_edits=edits.MOST_EDITS,
            most_added=edits.MOST_ADDED,
            most_removed=edits.MOST_REMOVED,
            removable=edits.ALWAYS_REMOVABLE,
        )

    def _record(self, variant: Variant) -> str:
        accuracy, tokens, seconds = variant.objectives(self.sample.ids)
        return say("record", accuracy=accuracy, count=len(self.sample.ids), tokens=tokens, seconds=seconds)

    def _tried(self, variant: Variant) -> str:
        outcome = (
            self._record(variant)
            if variant.state == "measured"
            else f"It was {variant.state}: {clipped(variant.reason, 800)}"
        )
        return say("variant", why=variant.why or "(no reason given)", outcome=outcome)

    def _other(self, other: Variant) -> str:
        change = diff(self.files, edits.with_texts(self.files, other.changed))
        return f"{self._record(other)}\n<diff>\n{clipped(change, SKILL_ROOM // 4)}</diff>"


def _files(files: Bundle, entry: str) -> str:
    shown, room = [], SKILL_ROOM
    for path in sorted(files, key=lambda each: (each != MAIN, each != entry, len(files[each].data))):
        text = files[path].text
        if text is None or len(text) > room:
            shown.append(say("unshown", path=path))
        else:
            shown.append(f'<file path="{path}">\n{text.rstrip()}\n</file>')
            room -= len(text)
    return "\n".join(shown[:100])


def _run(shown: Shown) -> str:
    score = shown.score
    run = case_of(shown.events) if shown.events else Case(input="", check_output=score.refusal)
    case = replace(shown.case, passed=score.passed, checks=shown.case.own_checks, answer=run.answer)
    case = replace(case, check_output=run.check_output or run.transient, stop_reason=run.stop_reason)
    return say("run", case=written(case, shown.events, RUN_ROOM), tokens=score.tokens, seconds=score.seconds)
