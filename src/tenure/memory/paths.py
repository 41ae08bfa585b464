"""Where memories live, and what they are called."""

import re
import secrets
from collections.abc import Collection
from urllib.parse import quote

from tenure.core import text as core_text
from tenure.core.context import Context
from tenure.core.errors import InputError, NotFoundError
from tenure.core.memory import Memory, Scope
from tenure.store.memories import Shelf

USER, PROFILE, IMPORTED, SHARED, SESSIONS = "/user", "/user/profile", "/user/imported", "/shared", "/sessions"
STANDARD = (USER, PROFILE, IMPORTED, SHARED, "/agents", SESSIONS)  # these exist even when empty
_WRITABLE = re.compile(r"/(user|shared|agents/[\w-]{1,64})(/\w[\w.@-]{0,63}){0,8}")


def storable(text: str) -> str:
    return re.sub(r"\r\n?", "\n", core_text.storable(text.strip("\0"))).strip()


def tidy(path: str) -> str:
    """With one slash before each part. The root is empty."""
    parts = [part for part in re.split(r"[/\\]", storable(path)) if part]
    return "".join(f"/{part.lower() if place == 0 else part}" for place, part in enumerate(parts))


def writable(folder: str) -> str:
    if tidy(folder).startswith(f"{PROFILE}/"):
        raise InputError(f"{PROFILE} has no folders. Choose it, or a folder in {USER}.")
    if not _WRITABLE.fullmatch(tidy(folder)):
        raise InputError(
            f"Memories cannot be kept in {folder!r}. Choose /user, /shared, /agents/NAME or a folder in one of them, "
            "named with letters, digits, - and _."
        )
    return tidy(folder)


def is_episode(folder: str) -> bool:
    return f"{folder}/".startswith(f"{SESSIONS}/")


def lasting(spaces: Collection[str]) -> tuple[str, ...]:
    return tuple(space for space in spaces if not is_episode(space))


def scope_of(context: Context) -> Scope:
    """The lasting memories that a run may see."""
    return Scope((USER, SHARED, f"/agents/{context.settings.agent}"), workspace=context.settings.workspace)


def new_names(shelf: Shelf, count: int) -> list[str]:
    """Never made from the text: the journal cites names, and they outlast forgetting."""
    names: set[str] = set()
    while len(names) < count:
        drawn = {secrets.token_hex(4) for _ in range(count - len(names))}
        names |= drawn - {each.name for each in shelf.named(drawn)}
    return list(names)


def is_new_name(name: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{8}", name))


def imported_name(given: str | int, thread: str) -> str:
    """Some sources number each thread's turns from one."""
    return "~".join(quote(part, safe=":@+=,").replace("~", "%7E") for part in (thread, str(given)) if part)


def versions(shelf: Shelf, wanted: str) -> list[Memory]:
    """Of the one memory that a path, name, imported id or whole text stands for. Empty if there is none."""
    wanted = storable(wanted)
    folder, _, name = tidy(wanted).rpartition("/")
    found = [each for each in shelf.named([name]) if folder in ("", each.folder)]
    found = found or shelf.imported_as(wanted) or shelf.saying([wanted])
    if len({identity(each) for each in found}) > 1:
        found = [each for each in found if each.state != "superseded"] or found[-1:]
    if len({identity(each) for each in found}) > 1:
        raise InputError(f"{wanted!r} could mean {', '.join(each.path for each in found[:5])}. Give the whole path.")
    return history(shelf, found[:1])


def history(shelf: Shelf, chosen: Collection[Memory]) -> list[Memory]:
    identities = set(map(identity, chosen))
    return [each for each in shelf.named({each.name for each in chosen}) if identity(each) in identities]


def current(shelf: Shelf, wanted: str) -> Memory:
    found = versions(shelf, wanted)
    if not found:
        raise NotFoundError(f"There is no memory {wanted!r}. Search for it, and give its path.")
    if found[-1].state == "superseded":
        raise NotFoundError(f"{found[-1].path} was merged into a memory that says the same. Search for that one.")
    return found[-1]


def identity(memory: Memory) -> tuple[str, str]:
    """A name that Tenure gave follows its memory from folder to folder. One that was imported may be used in each."""
    return ("" if memory.given_id is None else memory.folder, memory.name)
