"""Where an experiment's families come from."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tenure.app.batch.rows import key
from tenure.app.batch.source import open_source
from tenure.app.learning.casefile import as_row, read_cases
from tenure.app.yamlfile import did_you_mean
from tenure.core.errors import InputError
from tenure.learning.cases import Case
from tenure.learning.families import GENERATED, Family, generated, given

MOST_FAMILIES = 12
LEAST_CASES = 4  # of which one is held out
LONGEST_NAME = 28  # it becomes part of an agent's
_LOGHUB = "_structured.csv"
_TEMPLATE_TASK = (
    "Give the template of this log message: the message with each variable part replaced by <*>. "
    "Answer with the template only.\n\n"
)


def gather(names: Sequence[str], paths: Sequence[Path], *, small: bool, attach: bool = False) -> list[Family]:
    """The generated families with those `names`, and one for each file. With neither, all that are generated."""
    names = [name.lower() for each in names for name in re.findall(r"[^,\s]+", each)]
    if unknown := next((name for name in names if name not in GENERATED), None):
        raise InputError(f"No family named {unknown[:80]!r} is generated. {did_you_mean(unknown, GENERATED)}")
    files = list(dict.fromkeys(file for path in paths for file in _files(path)))
    if len({*names}) + len(files) > MOST_FAMILIES:
        raise InputError(f"An experiment can have {MOST_FAMILIES} families at most. Name fewer.")
    found = [
        generated(name, small=small, attach=attach) for name in dict.fromkeys(names or (() if files else GENERATED))
    ]
    found += [_read(file, place) for place, file in enumerate(files, 1)]
    if twice := [name for name, count in Counter(each.name for each in found).items() if count > 1]:
        raise InputError(f"Two families would be named `{twice[0]}`. Rename a file.")
    return found


def write_cases(families: Sequence[Family], folder: Path, count: int) -> dict[Path, int]:
    """A case file for each family, and how many it holds. Generated ones are not those of any experiment."""
    paths = {folder / f"{family.name}.jsonl": family for family in families}
    if taken := next((path for path in paths if path.exists()), None):
        raise InputError(f"{taken} exists, so nothing was written. Name another folder.")
    counts = {path: min(count, family.count or count) for path, family in paths.items()}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, family in paths.items():
            rows = (as_row(family.case("written", place)) for place in range(counts[path]))
            path.write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error
    return counts


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if found := sorted(each for depth in ("*", "*/*") for each in path.glob(depth) if _is_loghub(each)):
        return found
    if found := sorted(path.glob("*.jsonl")):
        return found
    raise InputError(f"{path} holds no *.jsonl, and none of Loghub's *{_LOGHUB}. Name a file of cases.")


def _is_loghub(path: Path) -> bool:
    return path.name.lower().endswith(_LOGHUB)


def _read(path: Path, place: int) -> Family:
    stem = re.split(r"_2k|_full|\.log|_structured", path.stem.lower())[0] if _is_loghub(path) else path.stem.lower()
    name = "-".join(re.findall("[a-z0-9]+", stem))[:LONGEST_NAME].strip("-") or f"cases-{place}"
    if _is_loghub(path):
        charter, cases = f"Turns {name} log messages into templates.", _templates(path)
    else:
        # What the file says of earlier attempts would teach the arms before they had tried.
        charter = f"Does {name} tasks."
        cases = [replace(each, correction="", passed=None, pinned=False) for each in read_cases(path)]
    if bare := next((case for case in cases if not case.can_judge(position_has_checks=False)), None):
        raise InputError(f"{path}: nothing can judge {bare.input[:60]!r}. Give each case an `expected` or a `check`.")
    if len(cases) < LEAST_CASES:
        raise InputError(f"{path} has only {len(cases)} different cases, and a family needs {LEAST_CASES}.")
    return given(name, charter, cases)


def _templates(path: Path) -> list[Case]:
    """One for each different message."""
    templates: dict[str, str] = {}
    with open_source(path, ("content", "eventtemplate")) as source:
        for row in source.rows():
            values = {key(name): str(value) for name, value in row.values.items()}
            if row.problem or not {"content", "eventtemplate"} <= values.keys():
                problem = row.problem or "Loghub's files have the columns Content and EventTemplate."
                raise InputError(f"{path}, line {row.line}: {problem}")
            if values["content"] and values["eventtemplate"]:
                templates.setdefault(values["content"], values["eventtemplate"])
    origin = str(path.absolute())
    return [Case(input=_TEMPLATE_TASK + said, expected=template, source=origin) for said, template in templates.items()]
