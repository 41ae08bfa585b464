"""Writes development cases out for a model to learn from: what was asked, what was done, and how it was judged."""

import json
from collections.abc import Collection, Iterable, Sequence

from tenure.core import events as ev
from tenure.learning.cases import Case
from tenure.learning.clusters import folded
from tenure.learning.likeness import overlap, words
from tenure.skills.bundle import File

# What these return may quote other tasks, sealed ones among them.
WITHHELD = ("recall", "search_sessions", "remember", "history", "delegate", "message")
MOST_FILES = 3


def written(case: Case, events: Sequence[ev.Event], room: int) -> str:
    """In about `room` characters."""
    share = room // 8
    files = sorted(case.files, key=lambda path: path not in case.input and path not in case.attached)[:MOST_FILES]
    parts = [("task", clipped(case.input, 2 * share))]
    for path in files:
        tag = "attachment" if path in case.attached else "file"
        parts.append((f'{tag} name="{path}"', _content(case.files[path], 2 * share // len(files))))
    parts.append(("steps", _steps(events, 2 * share)))
    parts.append(("answer", clipped(case.answer, share) or "(none)"))
    if case.passed is False:
        parts.append(("stopped", case.stop_reason))
        repeats = case.check_output.startswith("--- expected") and not case.checks  # the two answers
        parts.append(("check_output", "" if repeats else clipped(case.check_output, share)))
        parts.append(("right_answer", clipped(case.expected or case.solution, share)))
        parts.append(("correction_from_a_person", clipped(case.correction, share)))
    inside = "".join(f"<{tag}>\n{text.strip()}\n</{tag.split()[0]}>\n" for tag, text in parts if text.strip())
    return f'<case id="{case.id}" result="{"passed" if case.passed else "failed"}">\n{inside}</case>'


def apart_from(names: Collection[str], case: Case, events: Sequence[ev.Event]) -> list[ev.Event]:
    """Without the calls that mention one of some files, unless the task does."""
    names = [name for name in names if name not in case.input]
    made = {call.id: call.arguments for each in events if isinstance(each, ev.Replied) for call in each.message.calls}

    def mentions(call: ev.CallFinished) -> bool:
        return any(name in call.text or name in made.get(call.call_id, "") for name in names)

    return [each for each in events if not (isinstance(each, ev.CallFinished) and mentions(each))]


def varied(cases: Sequence[Case], most: int) -> list[Case]:
    """The latest, and then each time the one least like those chosen: two tasks of one form teach no more than one."""
    forms = [(case, set(words(folded(f"{case.expected or case.answer} {case.input[-200:]}")))) for case in cases[-200:]]
    chosen = forms[-1:]
    while len(chosen) < min(most, len(forms)):
        others = (each for each in reversed(forms) if all(each is not had for had in chosen))
        chosen.append(min(others, key=lambda each: max(overlap(each[1], had[1]) for had in chosen)))
    return [case for case, _ in chosen[:most]]


def clipped(text: str, room: int) -> str:
    if len(text) <= room:
        return text
    head, tail = room - room // 3, room // 3
    return f"{text[:head]}\n[... {len(text) - room:,} more characters ...]\n{text[len(text) - tail :]}"


def calls_in(events: Iterable[ev.Event]) -> list[tuple[str, str, ev.CallFinished]]:
    """The name, arguments and result of each call up to the first verdict."""
    made: dict[str, str] = {}
    found = []
    for event in events:
        if isinstance(event, ev.Replied):
            made |= {call.id: call.arguments for call in event.message.calls}
        elif isinstance(event, ev.CallFinished) and event.tool not in WITHHELD:
            found.append((event.tool, made.get(event.call_id, ""), event))
        elif isinstance(event, ev.Checked) and any(name != "run_skill" for name, _, _ in found):
            break
    return found


def _steps(events: Sequence[ev.Event], room: int) -> str:
    calls = calls_in(events)
    calls = calls if len(calls) <= 8 else calls[:3] + calls[-5:]
    each = room // max(2 * len(calls), 1)
    return "\n".join(
        f"{name} {clipped(_plain(arguments), max(each, 300))}\n-> {clipped(result.text.strip(), each)}"
        for name, arguments, result in calls
    )


def _plain(arguments: str) -> str:
    """A command or a program reads better without JSON's escapes."""
    try:
        return " ".join(f"{key}={value}" for key, value in json.loads(arguments).items())
    except (ValueError, AttributeError, RecursionError):
        return arguments


def _content(data: bytes, room: int) -> str:
    text = File(data).text
    return (
        f"({len(data):,} bytes that are not text)" if text is None or data.startswith(b"%PDF") else clipped(text, room)
    )
