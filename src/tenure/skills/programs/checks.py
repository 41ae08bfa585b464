"""Runs a program's own tests. They get no secret; in the sandbox, no network and a read-only workspace."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from difflib import unified_diff
from itertools import islice

from tenure.core.encoding import text_of
from tenure.core.errors import InputError
from tenure.skills.bundle import MAIN, File, tidy
from tenure.skills.programs.jobs import Job, Ran, Runner
from tenure.skills.programs.pairs import by_key, pair
from tenure.skills.programs.program import Launch
from tenure.skills.programs.scripts import located

MOST_CASES = 500
_LINES_SHOWN = 40
_AMONG_INPUTS = 'cd "${TENURE_INPUTS:?a case with files cannot run on a host}" || exit; '


@dataclass(frozen=True)
class Case:
    name: str
    input: str
    expected: str
    files: Mapping[str, bytes] = field(default_factory=dict)  # among which it starts


@dataclass(frozen=True)
class Outcome:
    name: str
    passed: bool
    detail: str = ""  # not yet redacted


async def run_tests(run: Runner, launch: Launch) -> list[Outcome]:
    cases: list[Case] = []
    if launch.cases:  # from the copy under test, which on a host may be the only one of that version
        ran = await run(Job(command=f"cat {located(launch.cases)}", timeout=launch.timeout, apart=True))
        if ran.failure:
            raise InputError(f"Cannot read {launch.cases}. {ran.failure} {ran.stderr}".strip())
        cases = read_cases(ran.stdout, launch.cases)
    outcomes = await run_cases(run, launch, cases)
    for path, command in launch.tests.items():
        ran = await run(Job(command=f"{command} 2>&1", timeout=launch.timeout, apart=True))
        outcomes.append(Outcome(path, False, _failure(ran, ran.text)) if ran.failure else Outcome(path, True))
    return outcomes


async def run_cases(run: Runner, launch: Launch, cases: Iterable[Case]) -> list[Outcome]:
    outcomes = []
    for case in cases:
        given = case.input.encode(errors="replace")
        command = _AMONG_INPUTS * bool(case.files) + launch.command
        ran = await run(Job(command=command, timeout=launch.timeout, input=given, inputs=case.files, apart=True))
        detail = _failure(ran) if ran.failure else difference(case.expected, ran.text)
        outcomes.append(Outcome(case.name, not detail, detail))
    return outcomes


def read_cases(data: bytes, file: str) -> list[Case]:
    """Lines of {input, expected}. A value that is not text stands for its JSON."""
    if (text := text_of(data)) is None:
        raise InputError(f"{file} is not text.")
    cases = []
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            given, expected = pair(row := by_key(json.loads(line)))
        except (ValueError, AttributeError, RecursionError):
            given = expected = None
        if given is None or expected is None:
            raise InputError(f'{file}:{number} should be JSON such as {{"input": "a", "expected": "A"}}.')
        cases.append(Case(f"{file}:{number}", given, expected, _files(row.get("files") or {}, f"{file}:{number}")))
        if len(cases) > MOST_CASES:
            raise InputError(f"{file} has more than {MOST_CASES} cases, the limit.")
    return cases


def _files(given: object, place: str) -> dict[str, bytes]:
    if not (isinstance(given, dict) and all(isinstance(each, str) for each in given.values())):
        raise InputError(f'{place}: `files` should be such as {{"log.txt": "its text"}}.')
    try:
        tidy({MAIN: File(b"")} | {f"files/{path}": File(b"") for path in given})
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    return {path: text.encode(errors="replace") for path, text in given.items()}


def difference(expected: str, output: str) -> str:
    """Line endings and blank space at the very end don't count, and JSON objects and lists are compared by value."""
    wanted, got = (_canonical(each).split("\n") for each in (expected, output))
    if wanted == got:
        return ""
    if len(wanted) + len(got) > 4000:
        first = next((at for at, pair in enumerate(zip(wanted, got, strict=False)) if pair[0] != pair[1]), None)
        return f"The output differs from line {(min(len(wanted), len(got)) if first is None else first) + 1} on."
    return "\n".join(islice(unified_diff(wanted, got, "expected", "output", lineterm=""), _LINES_SHOWN))


def _canonical(text: str) -> str:
    text = text.replace("\r\n", "\n").rstrip()
    try:
        value = json.loads(text)
        return (
            json.dumps(value, indent=1, sort_keys=True, ensure_ascii=False) if isinstance(value, dict | list) else text
        )
    except (ValueError, RecursionError):
        return text


def _failure(ran: Ran, printed: str = "") -> str:
    said = f"{printed}{ran.stderr}".strip().split("\n")[-_LINES_SHOWN:]
    return "\n".join(filter(None, [*said, *ran.notes, ran.failure]))
