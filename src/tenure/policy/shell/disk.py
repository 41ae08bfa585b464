"""Looks at the file system as the command would find it: links, patterns and trees. It changes nothing."""

import os
import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from tenure.core.sandbox import under

_MAX_ENTRIES = 20_000  # folder entries looked at for one command
_MAX_LINKS = 40
_MAGIC = re.compile(r"[*?]|\[.*\]", re.DOTALL)
ODD_NAME = re.compile(r"""^-|[\s'"\\*?\[]""")
# These lead somewhere else for the command than they do for this process.
_PER_PROCESS = re.compile(r"/proc/[^/]+|/dev/(?:fd|stdin|stdout|stderr)")


@dataclass
class Disk:
    workspace: str
    scratch: str
    home: str
    hidden: tuple[str, ...]
    writable: tuple[str, ...]
    originals: tuple[str, ...] = ()  # that the workspace is a copy of
    shown: tuple[str, ...] | None = None  # all else that exists for a confined command, and that may be looked at
    links: dict[str, str] = field(default_factory=dict)  # made earlier in the command
    copies: dict[str, str] = field(default_factory=dict)  # moved or copied earlier in it, with the source of each
    settled: bool = True  # nothing earlier in it made a link, or a name that reads as an option
    untouched: bool = True  # nothing earlier in it changed a file
    entries: int = _MAX_ENTRIES

    def inside(self, path: str) -> bool:
        return any(under(path, place) for place in (self.workspace, self.scratch, *self.writable))

    def sees(self, path: str) -> bool:
        """What is found here ends up in questions and in the journal, so it must be no more than the command sees."""
        if not self.shown:
            return self.shown is None
        found = os.path.realpath(path)
        secret = any(under(found, place) for place in self.hidden)
        return self.inside(found) or (not secret and any(under(found, place) for place in self.shown))

    def resolve(self, path: str, follow: bool = True) -> str:
        """An absolute path with its links resolved; the last one only if `follow`."""
        done, todo, hops = "", path.split("/")[::-1], 0
        while todo:
            name = todo.pop()
            if name == "..":
                done = done.rpartition("/")[0]
            elif name not in ("", "."):
                step = f"{done}/{name}"
                if _PER_PROCESS.fullmatch(step):
                    if todo[-1:] != ["root"]:
                        return "/".join([step, *reversed(todo)])
                    done, todo = "", todo[:-1]
                elif (todo or follow) and hops < _MAX_LINKS and (target := self._target(step)):
                    done = "" if target.startswith("/") else done
                    todo += reversed(target.split("/"))
                    hops += 1
                else:
                    done = step
        return done or "/"

    def glob(self, pattern: str, folder: str) -> list[str] | None:
        """The matches of a pattern in which `[*]` is a plain star, or None if there is too much to look through."""
        matches = [""]
        names = pattern.split("/")
        for index, name in enumerate(names):
            slash = "/" * (index < len(names) - 1)
            if not _MAGIC.search(name):
                matches = [match + name + slash for match in matches]
                continue
            wanted, parents, matches = name.replace("[^", "[!"), matches, []
            for parent in parents:
                entries = self._list(parent if parent.startswith("/") else f"{folder}/{parent}")
                if entries is None:
                    return None
                visible = (entry.name for entry in entries if name[0] == "." or entry.name[0] != ".")
                matches += [parent + each + slash for each in sorted(visible) if fnmatchcase(each, wanted)]
        whole = ((match, match if match[0] == "/" else f"{folder}/{match}") for match in matches)
        return [match for match, path in whole if os.path.lexists(path) and self.sees(f"{path.rpartition('/')[0]}/")]

    def contained(self, root: str, *, links: bool, names: bool = False) -> bool:
        """Whether the tree is proven to hold no link out of the workspace (`links`) and no odd name (`names`)."""
        pending, seen = [root], {root}
        while pending:
            entries = self._list(pending.pop())
            if entries is None or not self.settled:
                return False
            for entry in entries:
                path = self.resolve(entry.path) if links and entry.is_symlink() else entry.path
                if not self.inside(path) or (names and ODD_NAME.search(entry.name)):
                    return False
                if path not in seen and (path != entry.path or entry.is_dir(follow_symlinks=False)):
                    seen.add(path)
                    pending.append(path)
        return True

    def _list(self, folder: str) -> list[os.DirEntry[str]] | None:
        if not self.sees(folder):
            return []
        try:
            with os.scandir(folder) as entries:
                listed = [entry for entry, _ in zip(entries, range(self.entries), strict=False)]
        except OSError:  # the command could not list it either
            listed = []
        self.entries -= len(listed) + 1
        return listed if self.entries > 0 else None

    def _target(self, path: str) -> str | None:
        places = [path]
        for copy, source in reversed(self.copies.items()):
            if under(places[-1], copy):
                places.append(source + places[-1][len(copy) :])
        for place in reversed(places):
            try:
                if place in self.links or self.sees(f"{place.rpartition('/')[0]}/"):
                    return self.links.get(place) or os.readlink(place)  # noqa: PTH115 - a Path costs more than the call
            except OSError:  # not a link
                continue
        return None
