"""Shows a desk's changes as a unified diff."""

import os
from collections.abc import Iterable, Iterator

from tenure.agents.desks.baseline import Change, Version
from tenure.core.encoding import detect
from tenure.core.text import valid_unicode
from tenure.tools.files.diffs import compare


def diff_of(changes: Iterable[Change], longest: int | None = None) -> str:
    """Cut short after `longest` characters, saying so."""
    text = ""
    for change in changes:
        text += "".join(_described(change))
        if longest and len(text) > longest:
            return text[:longest].rpartition("\n")[0] + "\n[The diff is cut short here.]\n"
    return text


def shown(path: str) -> str:
    """A name cannot pass for further lines of a diff."""
    return path if path.isprintable() else ascii(path)


def _described(change: Change) -> Iterator[str]:
    name, before, after = shown(change.path), change.before, change.after
    yield f"diff --git a/{name} b/{name}\n"
    if before and after:
        yield f"old mode {before.mode:o}\nnew mode {after.mode:o}\n" * (before.mode != after.mode)
    elif either := before or after:
        yield f"{'new' if after else 'deleted'} file mode {either.mode:o}\n"
    old, new = _text(before), _text(after)
    if any(version and version.data is None for version in (before, after)):
        yield "It is too large to show, or cannot be read.\n"
    elif before and after and before.data == after.data:
        return
    elif old is None or new is None or (before and after and old == new):
        sizes = [f"{len(version.data or b''):,} bytes" if version else "nothing" for version in (before, after)]
        yield f"Binary files differ: {sizes[0]} before, {sizes[1]} after\n"
    elif old or new:
        text = compare(name, old if before else None, new).text
        yield text if after else text.replace(f"\n+++ b/{name}\n", "\n+++ /dev/null\n", 1)


def _text(version: Version | None) -> str | None:
    if not (version and version.data):
        return ""
    if version.is_link:
        return valid_unicode(os.fsdecode(version.data))
    encoding = detect(version.data)
    return version.data.decode(encoding.codec, "replace") if encoding else None
