"""Turns the end of a command into what the model and the user read."""

import os
import re
import signal
from collections.abc import Sequence

from tenure.core.sandbox import Command, Exit, under
from tenure.core.tools import ToolResult
from tenure.sandbox.backend import writable_places

_SHOWN_LINES, _SHOWN_CHARACTERS = 8, 800
_NO_GIT_CONFIG = re.compile(r"could not (write|lock) config file")
_NO_WRITE = re.compile(
    r"read-only file system|EROFS|resource busy|permission denied|operation not permitted|EACCES", re.IGNORECASE
)
_NO_NETWORK = re.compile(
    r"network is unreachable|could not resolve|name resolution|name or service not known|bad address|failed to connect"
    r"|connection refused|can't connect|ENOTFOUND|EAI_AGAIN|ENETUNREACH|ECONNREFUSED|dial tcp|failed to establish",
    re.IGNORECASE,
)
_NO_FORK = re.compile(r"fork.*resource temporarily unavailable|can't fork|cannot fork", re.IGNORECASE)


def obstacles(command: Command, ended: Exit, output: str, sandbox: str) -> list[str]:
    """What the sandbox seems to have blocked, and how to ask for it. A pipeline can hide a failure in exit code 0."""
    hints = []
    failed = ended.code != 0
    clues = output if failed else "" if command.read_only else output[-500:]
    if not command.network and (_NO_NETWORK.search(clues) or (ended.refused_connection and (failed or clues))):
        hints.append(
            "The sandbox gave this command no network, and no way to local servers or sockets but its own. "
            "If it needs them, run it again with network=true, and the user will be asked."
        )
    if _NO_GIT_CONFIG.search(clues):
        hints.append("Git's config is protected, and that is final. Use `git -c KEY=VALUE`, or leave it to the user.")
    elif _NO_WRITE.search(clues):
        hints.append(_where_to_write(command, sandbox))
    if _NO_FORK.search(clues):
        hints.append("It reached the sandbox's limit on processes. Start fewer at once.")
    if ended.code == 128 + signal.SIGKILL and not ended.notes:
        hints.append("It was killed, perhaps for passing the sandbox's limit on memory (`sandbox.memory_mb`).")
    return hints


def _where_to_write(command: Command, sandbox: str) -> str:
    boundary = command.boundary
    writable = "$TMPDIR, because it counted as a read" if command.read_only else "the workspace and $TMPDIR"
    hint = (
        f"The sandbox may have blocked this: the command could write only to {writable}"
        f"{''.join(f' and {place}' for place in command.write_to)}. To write elsewhere, run it again with "
        "write_to=[PATH], and the user will be asked. Credentials, git's hooks and config, and .tenure stay closed."
    )
    hint += " So do the files that a check relies on." * bool(boundary.guarded)
    secret = list(filter(os.path.lexists, (*boundary.hidden, *boundary.veiled))) if sandbox == "landlock" else []
    for place in writable_places(command):
        if any(under(each, place) for each in secret):
            return (
                f"{hint} {place} holds such a place, so no command can add or remove an entry directly in it, even "
                "with write_to. Make the file with write_file first, or work in a subfolder made that way."
            )
    return hint


def result(
    output: str, status: str, notes: Sequence[str] = (), hints: Sequence[str] = (), *, failed: bool
) -> ToolResult:
    """`notes` are for the model and the user, `hints` for the model alone."""
    remarks = [f"[{each}]" for each in (status, *notes, *hints) if each]
    text = "\n".join(filter(None, [output, *remarks])) or "(no output)"
    tail = "\n".join(output.splitlines()[-_SHOWN_LINES:])
    if len(tail) > _SHOWN_CHARACTERS:  # between words, so that redaction still knows a secret
        tail = "…" + re.sub(r"^\S*", "", tail[-_SHOWN_CHARACTERS:])
    return ToolResult(text, {"note": " ".join(filter(None, [status, *notes])), "output": tail}, is_error=failed)
