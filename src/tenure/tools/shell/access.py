"""What a command is declared to do, and the access that follows once the gate has allowed that."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from tenure.core.context import Context
from tenure.core.effects import Effect, Effects
from tenure.core.errors import ToolError
from tenure.core.sandbox import Boundary, Command
from tenure.core.text import one_line, valid_unicode
from tenure.sandbox.boundary import grantable, is_inside

LONGEST_COMMAND = 80_000  # bytes; Linux takes 131,072 in one argument, and it may yet be quoted

# These add or remove a name, which is a change to the folder and not to the file.
_CHANGE_FOLDERS = {"rm", "rmdir", "unlink", "mv", "ln", "install", "sed", "perl", "gzip", "gunzip"}
_GIT_WITHOUT_PROGRAMS = {
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "diff.ignoreSubmodules": "dirty",  # a submodule has a config of its own
    "gpg.program": "false",
    "gpg.x509.program": "false",
    "gpg.ssh.program": "false",
}


def assess(
    command: str, boundary: Boundary, *, network: bool, write_to: Sequence[str], secrets: Sequence[str]
) -> Effects:
    from tenure.policy.shell import classify

    _check(command)
    found = classify(command, boundary)
    parts = list(found.parts)
    asked = [_nearest(grantable(boundary, path)) for path in write_to]
    asked = [place for place in dict.fromkeys(asked) if not is_inside(boundary, place)]
    places = tuple(dict.fromkeys([*asked, *(place for part in parts for place in _needed(part, boundary))]))
    online = network or found.network
    if online or places:
        parts = [_widened(part, online, places) for part in parts]
    # Each request is a part of its own, so that no rule about the command can settle it.
    if network and not found.network:
        parts.append(_request("use the network", network=True))
    if asked:
        parts.append(_request(f"write to {_listed(asked)}", paths=tuple(asked), network=online))
    parts += [_request(f"use the secret {name}", network=online) for name in dict.fromkeys(secrets)]

    worst = max([found, *reversed(parts)], key=lambda each: each.effect.rank)
    extra = ["use the network"] * online + [f"write to {place}" for place in places]
    extra += [f"use the secret {name}" for name in dict.fromkeys(secrets)]
    preview = "\n".join([command, *[""] * bool(extra), *(f"# It may {each}." for each in extra)])
    reads = worst.effect is Effect.READ
    if worst.effect.rank >= Effect.EXTERNAL.rank:  # then every path outside is a grant
        paths = (*(path for path in found.paths if is_inside(boundary, path)), *places)
    else:
        paths = found.paths or (boundary.workspace,) * reads
    return replace(
        found,
        effect=worst.effect,
        reason=worst.reason,
        parts=tuple(parts),
        paths=paths,
        hosts=() if secrets or asked else found.hosts,
        network=online,
        summary=one_line(command),
        preview=lambda: preview,
        concurrent=reads,
        source="outside" if online or _reads_outside(found, boundary) else "workspace",
    )


def _check(command: str) -> None:
    if not command.strip():
        raise ToolError("The command is empty.")
    if "\0" in command:
        raise ToolError("A command cannot hold a NUL character. Have printf '\\0' make one.")
    if len(command.encode(errors="replace")) > LONGEST_COMMAND:
        raise ToolError(f"A command may have {LONGEST_COMMAND:,} bytes at most. Put it in a file and run that.")


def _reads_outside(found: Effects, boundary: Boundary) -> bool:
    """A part that is `execute` changes nothing outside, so the paths that it names there are read."""
    read = (path for part in found.parts if part.effect is Effect.EXECUTE for path in part.paths)
    return not all(is_inside(boundary, path) for path in read)


def _needed(part: Effects, boundary: Boundary) -> list[Path]:
    """The places outside that must be writable for a part to do what the classifier saw."""
    places, program = [], Path(part.words[0]).name if part.words else ""
    for path in part.paths if part.effect.rank >= Effect.EXTERNAL.rank else ():
        if is_inside(boundary, path):
            continue
        in_parent = program in _CHANGE_FOLDERS and (program.startswith("rm") or not os.access(f"{path}/", os.F_OK))
        try:
            grantable(boundary, str(path))
            places.append(grantable(boundary, str(_nearest(path.parent if in_parent else path))))
        except ToolError:  # never granted, so the sandbox will block it
            continue
    return places


def _nearest(path: Path) -> Path:
    """What does not exist yet is made in a folder that does."""
    return next(each for each in (path, *path.parents) if os.path.lexists(each))


def _widened(part: Effects, online: bool, places: tuple[Path, ...]) -> Effects:
    """Every part of a command gets the access that any of them needs."""
    if part.harmless:
        return part
    if part.effect.rank >= Effect.EXTERNAL.rank:
        return replace(part, network=online or part.network)
    gained = "the network open" if online else f"{_listed(places)} writable"
    reason = f"{part.reason or 'it runs code'}, with {gained}"
    return replace(part, effect=Effect.EXTERNAL, reason=reason, network=online, hosts=(), paths=(*part.paths, *places))


def _request(what: str, *, network: bool, paths: tuple[Path, ...] = ()) -> Effects:
    return Effects(effect=Effect.EXTERNAL, summary=what, reason=f"it asks to {what}", paths=paths, network=network)


def _listed(places: Sequence[Path]) -> str:
    return ", ".join(map(str, places))


def allowed(script: str, context: Context, secrets: Mapping[str, str]) -> Command:
    """The command with what `context.effects` covers, and nothing else."""
    effects, boundary, script = context.effects, context.boundary, valid_unicode(script)
    if effects.harmless:
        env = _careful_git()
        # The prelude is in a variable, so that line numbers in the shell's errors stay right.
        return Command(script=f'eval "$TENURE_GIT"; {script}', boundary=boundary, read_only=True, env=env)
    if effects.effect.rank < Effect.EXTERNAL.rank:
        return Command(script=script, boundary=boundary)
    places = tuple(path for path in effects.paths if not is_inside(boundary, path))
    if moved := [place for place in places if grantable(boundary, str(place)) != place]:
        raise ToolError(f"{moved[0]} now leads somewhere other than what was allowed. Ask again.")
    return Command(script=script, boundary=boundary, network=effects.network, write_to=places, env=secrets)


@cache
def _careful_git() -> Mapping[str, str]:
    env = {
        "TENURE_GIT": Path(__file__).with_name("git.sh").read_text(),
        "GIT_OPTIONAL_LOCKS": "0",
        "GIT_NO_LAZY_FETCH": "1",
        "GIT_ALLOW_PROTOCOL": "none",
        "GIT_CONFIG_COUNT": str(len(_GIT_WITHOUT_PROGRAMS)),
    }
    for index, (key, value) in enumerate(_GIT_WITHOUT_PROGRAMS.items()):
        env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return env
