"""Says what a shell command would do, from its parse tree. It never runs anything."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from tenure.core.effects import Effect, Effects
from tenure.core.errors import ToolError
from tenure.core.sandbox import Boundary
from tenure.core.text import one_line, valid_unicode
from tenure.policy.shell.disk import Disk
from tenure.policy.shell.state import Arg, Part, Scope, Stream
from tenure.policy.shell.syntax import TooIntricateError
from tenure.policy.shell.walk import Walker

__all__ = ["MAX_COMMAND", "classify"]

MAX_COMMAND = 100_000  # characters


def classify(command: str, boundary: Boundary) -> Effects:
    """The effects of running `command` under bash in the workspace, with one part for each thing that it does."""
    if len(command) > MAX_COMMAND:
        raise ToolError(
            f"The command has {len(command):,} characters, and the limit is {MAX_COMMAND:,}. "
            "Put long text in a file with write_file, and run a shorter command."
        )
    text, walker, disk = valid_unicode(command), Walker(), _disk(boundary)
    scope = Scope(disk, (disk.workspace,), {"HOME": Arg(disk.home), "TMPDIR": Arg(disk.scratch)})
    if "\0" in text:
        walker.part(text.replace("\0", "")).doubt("holds a NUL character")
    try:
        walker.source(text.replace("\0", ""), scope, Stream())
    except TooIntricateError:
        # What was not reached could be anything.
        walker.part(text).danger("too intricate to check", Effect.DESTRUCTIVE)
    parts = [part for part in walker.parts if not (part.wrapper and part.effect is Effect.READ)]
    return _whole(text, parts or [Part(text, reason="runs no program")], disk)


def _disk(boundary: Boundary) -> Disk:
    return Disk(
        workspace=str(boundary.workspace),
        scratch=str(boundary.scratch),
        home=str(boundary.user_home or Path.home().resolve()),
        hidden=tuple(boundary.secret),
        writable=tuple(map(str, boundary.writable)),
        originals=tuple(map(str, boundary.originals)),
        shown=None if boundary.shown is None else tuple(map(str, boundary.shown)),
    )


def _effects(part: Part, disk: Disk) -> Iterator[Effects]:
    """A path outside that an external part names is one that it may change, so what it reads is told apart."""
    paths, apart = part.reads + part.changes, []
    if part.effect.rank >= Effect.EXTERNAL.rank:
        paths = part.changes_outside or list(filter(disk.inside, paths))
        apart = sorted(set(part.reads).difference(paths))
    summary, subject = one_line(part.summary, 200), one_line(part.subject or part.summary, 60)
    if apart:
        effect = Effect.READ if all(map(disk.inside, apart)) else Effect.EXECUTE
        reason = valid_unicode(f"`{subject}` reads {apart[0]}")
        yield Effects(effect=effect, summary=summary, reason=reason, paths=_paths(apart))
    yield Effects(
        effect=part.effect,
        summary=summary,
        reason=one_line(valid_unicode(f"`{subject}` {part.reason}"), 300),
        words=part.words,
        paths=_paths(paths),
        hosts=part.hosts,
        dangers=tuple(dict.fromkeys(part.dangers)),
        forbidden=part.forbidden,
        network=part.network,
    )


def _paths(paths: Iterable[str]) -> tuple[Path, ...]:
    return tuple(Path(valid_unicode(path)) for path in dict.fromkeys(paths))


def _whole(text: str, found: list[Part], disk: Disk) -> Effects:
    parts = tuple(dict.fromkeys(each for part in found for each in _effects(part, disk)))
    worst = max(parts, key=lambda part: (bool(part.forbidden), part.effect.rank, len(part.dangers)))
    paths = [path for part in found for path in part.reads + part.changes]
    if worst.effect.rank >= Effect.EXTERNAL.rank:
        paths = [path for part in found for path in part.changes_outside] or list(filter(disk.inside, paths))
    # The network opens for the whole command, so any unknown code in it could reach any host.
    named = all(part.hosts or part.effect in (Effect.READ, Effect.WRITE) for part in found)
    return Effects(
        effect=worst.effect,
        summary=one_line(text, 200),
        reason="every part only reads" if worst.harmless and len(parts) > 1 else worst.reason,
        paths=_paths(paths),
        hosts=tuple(dict.fromkeys(host for part in parts for host in part.hosts)) if named else (),
        dangers=tuple(dict.fromkeys(danger for part in parts for danger in part.dangers)),
        forbidden=worst.forbidden,
        network=any(part.network for part in parts),
        parts=parts,
    )
