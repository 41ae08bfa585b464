"""Works out where reading stopped in each file. A file is known by its content, as rotation changes all else."""

import hashlib
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from tenure.packs.soc.logs import files
from tenure.packs.soc.logs.reading import DamagedError, batches
from tenure.packs.soc.watch.members import Member

SETTLED = 60  # seconds without a write, after which a rotated file is taken to be complete
MOST_GONE = 500


@dataclass(eq=False)
class Cursor:
    name: str
    inode: int
    head: str  # its first bytes, as Latin-1
    watched: str = ""
    live: bool = False
    offset: int = 0  # in its bytes, once decompressed
    tail: str = ""  # a digest of those that lead up to the offset
    lines: int = 0
    done: list[int] = field(default_factory=list)  # the file's signature when it was complete, and all read
    gone: float = 0  # since when no file has held it

    def begins(self, member: Member) -> bool:
        own = self.head.encode("latin-1")
        return bool(member.head) and (member.head.startswith(own) or own.startswith(member.head))

    def is_in(self, member: Member) -> bool:
        """Whether the file holds all that was read."""
        return self.done == member.signature or (self.begins(member) and self.tail == _tail(member, self.offset))

    def is_copied_in(self, member: Member) -> bool:
        """Whether the file holds that, or its beginning."""
        if not (member.age or (member.name != self.name and member.name.startswith(self.name))):
            return False
        if not self.offset:
            return self.head.encode("latin-1").startswith(member.head)
        return self.begins(member) and _tail(member, self.offset) in (None, self.tail)


@dataclass
class Pairing:
    cursors: list[Cursor]
    pairs: list[tuple[Member, Cursor]]  # in the order in which they were written
    renamed: dict[str, str]
    lost: list[str]  # live files that have gone with no copy

    def to_keep(self) -> list[Cursor]:
        """Once the files are read."""
        return [each for each in self.cursors if each.offset]


def pair(members: list[Member], cursors: list[Cursor]) -> Pairing:
    held: dict[Cursor, Member] = {}
    free = sorted(members, key=lambda each: (not each.age, each.compressed))
    furthest = sorted(cursors, key=lambda each: (bool(each.gone), -each.offset))
    for same_inode in (True, False):
        for member in [each for each in free if each.head and (same_inode or not each.stray)]:
            fitting = (each for each in furthest if each not in held and (each.inode == member.inode) == same_inode)
            if cursor := next((each for each in fitting if each.is_in(member)), None):
                held[cursor] = member
                free.remove(member)
    copies: dict[Cursor, Member] = {}  # which are being made, or were made before the last lines were written
    for member in sorted(free, key=lambda each: (bool(each.age), each.compressed, len(each.name))):
        if member.stray or not member.head:
            continue
        originals = (each for each in [*held, *furthest] if each.is_copied_in(member))
        if original := next(originals, None):
            copies[original] = member
        else:
            held[Cursor(member.name, member.inode, member.head.decode("latin-1"), tail=_digest(b""))] = member
    renamed, lost, now = {}, [], time.time()
    for cursor in dict.fromkeys([*cursors, *held]):
        was, place = cursor.name, held.get(cursor) or copies.get(cursor)
        if place:
            cursor.name, cursor.inode, cursor.live, cursor.gone = place.name, place.inode, not place.age, 0
            cursor.watched = place.watched
        elif not cursor.gone:
            lost += [was] * cursor.live
            cursor.name, cursor.gone = f"{files.family(was)} (gone, {_digest(cursor.head.encode())[:6]})", now
        if cursor.name != was:
            renamed[was] = cursor.name
    # One that has gone is kept for a while: its disk may come back, or it was missed in the middle of a rename.
    gone = sorted((each for each in cursors if each.gone), key=lambda each: -each.gone)
    pairs = sorted(((member, cursor) for cursor, member in held.items()), key=lambda each: -each[0].age)
    return Pairing([*(held | copies), *gone[:MOST_GONE]], pairs, renamed, lost)


def unread(member: Member, cursor: Cursor, warnings: list[str]) -> Iterator[tuple[list[str], int]]:
    """Batches of new lines, each with the number of its first. The cursor moves past them."""
    if cursor.done == member.signature:
        return
    young = abs(time.time() - member.status.st_mtime) < SETTLED
    growing = not member.compressed and (young or not member.age)
    head, began = member.head, cursor.offset
    try:
        for lines, offset in batches(member.stream(), cursor.offset, growing):
            if not member.compressed:
                if (tail := _tail(member, offset)) is None or not member.head_now().startswith(head):
                    return  # it was truncated just now; the next scan finds these lines in its copy
                cursor.tail = tail
            yield lines, cursor.lines + 1
            cursor.offset, cursor.lines, cursor.head = offset, cursor.lines + len(lines), head.decode("latin-1")
        cursor.done = [] if growing else member.signature
    except DamagedError as error:
        warnings += [f"{member.name} is damaged after line {cursor.lines:,}: {error}"] * (not young)
    if member.compressed and cursor.offset != began:
        cursor.tail = _tail(member, cursor.offset) or ""


def _tail(member: Member, offset: int) -> str | None:
    return None if (found := member.before(offset)) is None else _digest(found)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
