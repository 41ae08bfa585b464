"""Reads a model's edits to a skill, and makes them. A rewrite would lose what the skill has learned, so none passes."""

import re
from collections import Counter
from collections.abc import Mapping

from tenure.core.text import one_line
from tenure.skills.bundle import Bundle, File, SkillError, tidy

MOST_EDITS = 8
MOST_ADDED = 4_000  # characters
MOST_REMOVED, ALWAYS_REMOVABLE = 0.4, 400  # a share of the files that are edited, and characters

_WHY = re.compile(r"(?s)<why>(.*?)</why>")
_EDIT = re.compile(
    r"""(?s)<edit\s+(?:file|path)\s*=\s*["']?([^"'>\n]+?)["']?\s*>\s*"""
    r"(?:<old>(.*?)</old>|<old\s*/>)?\s*(?:<new>(.*?)</new>|<new\s*/>)\s*</edit>"
)


def reason_in(reply: str) -> str:
    return one_line(found[1], 400) if (found := _WHY.search(reply)) else ""


def with_texts(files: Bundle, texts: Mapping[str, str]) -> Bundle:
    def executable(path: str) -> bool:
        return files[path].executable if path in files else texts[path].startswith("#!")

    return {**files, **{path: File(text.encode(), executable(path)) for path, text in texts.items()}}


def edited(files: Bundle, reply: str) -> dict[str, str]:
    """The new text of each file that changes. Raises a SkillError that the model can learn from."""
    edits = _EDIT.findall(reply)
    if len(edits) != len(re.findall(r"<edit\s", reply)) or not edits:
        raise SkillError("An edit was cut off or malformed." if "<edit " in reply else "It made no edit.")
    if len(edits) > MOST_EDITS:
        raise SkillError(f"It made more than {MOST_EDITS} edits.")
    before: dict[str, str] = {}
    after: dict[str, str] = {}
    for given, old, new in edits:
        path = given.strip().removeprefix("./")
        if (text := files[path].text if path in files else "") is None:
            raise SkillError(f"{path} is not text.")
        if old.strip() and path in files and re.match(r"(?i)tests?/", path):
            raise SkillError(f"It changed a test in {path}. Tests may only be added to.")
        after[path] = _replaced(path, after.get(path, before.setdefault(path, text)), _inner(old), _inner(new))
    _check_size(before, after)
    tidy(with_texts(files, after))  # refuses a path that leads out of the skill
    return {path: text for path, text in after.items() if text != before[path]}


def _inner(text: str) -> str:
    """A tag may stand on a line of its own."""
    return re.sub(r"\A[ \t]*\n|\n[ \t]*\Z", "", text.replace("\r\n", "\n"))


def _replaced(path: str, text: str, old: str, new: str) -> str:
    if not old.strip():
        return f"{text.rstrip()}\n{new}\n" if text.strip() else f"{new}\n"
    if (count := text.count(old)) != 1:
        raise SkillError(f"The text to replace stands {count} times in {path}, and not once: {one_line(old)}")
    whole_lines = not new and f"\n{old}\n" in text
    return text.replace(f"{old}\n" if whole_lines else old, new)


def _check_size(before: Mapping[str, str], after: Mapping[str, str]) -> None:
    old, new = (Counter(word for text in each.values() for word in text.split()) for each in (before, after))
    had, removed, added = (sum(len(word) + 1 for word in each.elements()) for each in (old, old - new, new - old))
    if removed > max(ALWAYS_REMOVABLE, MOST_REMOVED * had):
        raise SkillError(f"It removed {removed / had:.0%} of the text, and a variant may remove {MOST_REMOVED:.0%}.")
    if added > MOST_ADDED:
        raise SkillError(f"It added {added:,} characters, and a variant may add {MOST_ADDED:,}.")
