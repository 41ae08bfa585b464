"""Lessons are the list items of a prose skill. A model edits them one by one, and never rewrites a whole skill."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import BaseModel, Field, StringConstraints, ValidationError

from tenure.core.terms import terms
from tenure.learning.cases import Case
from tenure.learning.likeness import overlap
from tenure.skills.bundle import MAIN, Bundle, File, SkillError
from tenure.skills.format import checked_name, parse
from tenure.skills.frontmatter import revised

GENERAL = "lessons"  # the skill for what belongs to no other
MOST_EDITS = 6
LONGEST_LESSON = 500  # characters
MOST_SKILLS = 12
RECURS = 3  # failures that it takes to justify a skill of their own
SAME_LESSON, SAME_SKILL = 0.8, 0.5  # shares of words in common
_ITEM = re.compile(r"(?m)^(?P<mark>[-*] |\d+\. )(?P<text>\S.*(?:\n {2,}\S.*)*)\n?")

Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=LONGEST_LESSON)]


class Edit(BaseModel):
    op: Literal["add", "change", "remove", "move"]
    lesson: int | None = None
    skill: str = GENERAL
    text: Text = ""
    cases: list[str] = []


class NewSkill(BaseModel):
    name: str
    description: Text
    steps: list[Text] = Field(min_length=1, max_length=12)
    cases: list[str] = []


class Reflection(BaseModel):
    """What the model replies."""

    diagnosis: str = ""
    edits: list[Edit] = []
    new_skill: NewSkill | None = None


class UnusableError(ValueError):
    """The message tells the model what to mend."""


@dataclass(frozen=True)
class Lesson:
    number: int
    skill: str
    text: str


@dataclass
class Revision:
    changes: dict[str, Bundle | None] = field(default_factory=dict)
    evidence: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the cases behind each lesson that it writes


def lessons_of(skills: Mapping[str, Bundle]) -> list[Lesson]:
    items = [(name, item) for name in sorted(skills) for item in _ITEM.finditer(body_of(name, skills[name]))]
    return [Lesson(number, name, _text(item)) for number, (name, item) in enumerate(items, 1)]


def numbered(name: str, skills: Mapping[str, Bundle]) -> str:
    """A skill's body, with each lesson's number before it."""
    numbers = iter(each.number for each in lessons_of(skills) if each.skill == name)
    return _ITEM.sub(lambda item: f"[{next(numbers)}] {_text(item)}\n", body_of(name, skills[name])).strip()


def body_of(name: str, files: Bundle) -> str:
    return parse(files, name).body.strip() + "\n"


def size(skills: Mapping[str, Bundle | None]) -> int:
    return sum(len(body_of(name, files).encode()) for name, files in skills.items() if files)


def read_reflection(reply: str) -> Reflection:
    """The last JSON object, since a model may think aloud first."""
    for start in reversed([found.start() for found in re.finditer(r'\{\s*"(?:diagnosis|edits|new_skill)"', reply)]):
        try:
            return Reflection.model_validate(json.JSONDecoder(strict=False).raw_decode(reply, start)[0])
        except ValidationError as error:
            first = error.errors()[0]
            raise UnusableError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}.") from None
        except (ValueError, RecursionError):
            continue
    raise UnusableError("It held no JSON object of the form that was asked for.")


def revise(
    skills: Mapping[str, Bundle],
    reflection: Reflection,
    *,
    failures: Sequence[Case] = (),
    refused: Collection[str] = (),
    most_edits: int = MOST_EDITS,
) -> Revision:
    """`refused` are lessons that lost a trial. With no `failures`, this is a tidying, which needs no evidence."""
    if len(reflection.edits) > most_edits:
        raise UnusableError(f"Make {most_edits} edits at most: those that matter most.")
    lessons, revision = {each.number: each for each in lessons_of(skills)}, Revision()
    rewritten: dict[int, str] = {}  # empty for one that goes
    added: list[tuple[str, str]] = []
    for edit in reflection.edits:
        old = lessons.get(edit.lesson or 0)
        if edit.op != "add" and not old:
            raise UnusableError(f"There is no lesson {edit.lesson}.")
        text = "" if edit.op == "remove" else " ".join((edit.text or (old.text if old else "")).split())
        if edit.op in ("add", "change"):
            known = [each.text for each in lessons.values()] if edit.op == "add" and failures else []
            _check_lesson(text, known, refused)
            revision.evidence[text] = _evidence(edit.cases, failures)
        if old and edit.op != "add":
            rewritten[old.number] = text if edit.op == "change" else ""
        if edit.op in ("add", "move"):
            added.append((_known_skill(edit.skill, skills), text))
    for name in {*(lessons[number].skill for number in rewritten), *(name for name, _ in added)}:
        revision.changes[name] = _rebuilt(name, skills, rewritten, [text for to, text in added if to == name])
    if reflection.new_skill:
        _add_skill(revision, reflection.new_skill, skills, failures)
    revision.changes = {name: files for name, files in revision.changes.items() if files != skills.get(name)}
    return revision


def _text(item: re.Match[str]) -> str:
    return " ".join(item["text"].split())


def _alike(one: str, other: str) -> float:
    return overlap(set(terms(one)), set(terms(other)))


def _check_lesson(text: str, known: Collection[str], refused: Collection[str]) -> None:
    if not text:
        raise UnusableError("An edit that adds or changes a lesson needs its text.")
    if twin := next((each for each in known if _alike(text, each) >= SAME_LESSON), None):
        raise UnusableError(f"A lesson says that already, and was not enough. Change it instead: {twin}")
    if twin := next((each for each in refused if _alike(text, each) >= SAME_LESSON), None):
        raise UnusableError(f"That was tried, and did not help: {twin}")


def _evidence(named: Sequence[str], failures: Sequence[Case]) -> tuple[str, ...]:
    found = tuple(case.id for case in failures if case.id in named)
    if failures and not found:
        raise UnusableError(
            "Each edit must name, under `cases`, the failures shown above that it would have prevented."
        )
    return found


def _known_skill(name: str, skills: Mapping[str, Bundle]) -> str:
    if name not in (*skills, GENERAL):
        raise UnusableError(f"There is no skill {name!r}. Use one of: {', '.join(sorted({*skills, GENERAL}))}.")
    return name


def _rebuilt(
    name: str, skills: Mapping[str, Bundle], rewritten: Mapping[int, str], new: Sequence[str]
) -> Bundle | None:
    """None if nothing is left of it."""
    files = skills.get(name) or _skill(name, "What experience has taught about this work.", "")
    numbers = iter(each.number for each in lessons_of(skills) if each.skill == name)

    def item_after(item: re.Match[str]) -> str:
        text = rewritten.get(next(numbers))
        return item[0] if text is None else f"{item['mark']}{text}\n" * bool(text)

    body = _ITEM.sub(item_after, body_of(name, files) if name in skills else "").rstrip()
    if new:
        ends_in_a_list = not body or body.rpartition("\n")[2].startswith("- ")
        body += ("\n" if ends_in_a_list else "\n\nLessons:\n") + "\n".join(f"- {text}" for text in new)
    if not body.strip():
        return None
    return {**files, MAIN: File(revised(files[MAIN].text or "", None, body).encode())}


def _skill(name: str, description: str, body: str) -> dict[str, File]:
    return {MAIN: File(revised(f"---\nname: {name}\n---\n", description, body).encode())}


def _add_skill(revision: Revision, new: NewSkill, skills: Mapping[str, Bundle], failures: Sequence[Case]) -> None:
    """Its tests are the failures that called for it."""
    try:
        name = checked_name(new.name)
    except SkillError as error:
        raise UnusableError(str(error)) from None
    behind = [case for case in failures if case.id in new.cases]
    if len(behind) < RECURS or len(skills) >= MOST_SKILLS:
        raise UnusableError(f"A new skill needs {RECURS} failures behind it, and room. Add lessons instead.")
    about = f"{name.replace('-', ' ')} {new.description}"
    for other, files in skills.items():
        if name == other or _alike(about, f"{other.replace('-', ' ')} {parse(files, other).description}") >= SAME_SKILL:
            raise UnusableError(f"The skill {other} covers that already. Edit its lessons instead.")
    steps = [" ".join(step.split()) for step in new.steps if step]
    revision.changes[name] = _skill(name, new.description, "\n".join(f"- {step}" for step in steps)) | tests_of(behind)
    revision.evidence |= dict.fromkeys(steps, tuple(case.id for case in behind))


def tests_of(cases: Sequence[Case], most: int = 3) -> dict[str, File]:
    """A file of cases for a skill to carry, from those that are small and have a known answer."""
    rows = []
    for case in cases:
        texts = {path: File(data).text for path, data in case.files.items()}
        row = {"input": case.input, "expected": case.expected, **({"files": texts} if texts else {})}
        if row["expected"] and None not in texts.values() and len(line := json.dumps(row, ensure_ascii=False)) < 20_000:
            rows.append(line + "\n")
    return {"tests/cases.jsonl": File("".join(rows[:most]).encode())} if rows else {}
