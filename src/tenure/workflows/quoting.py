"""Puts values into a shell command so that each stays text within one word.

The command is first read with a probe in each value's place. What becomes of the probe shows which quotes are open
there. A place where quoting protects nothing, or that is not recognised, is refused.
"""

import re
import secrets
import shlex
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import PurePath

from tenure.policy.shell.outline import read_script
from tenure.policy.shell.syntax import Command, Piece, Script, TooIntricateError, Word
from tenure.workflows import templates
from tenure.workflows.values import TemplateError, as_text, bounded

_PROBE = r"${_}\x41"  # single quotes keep both halves, double quotes the second, and $'...' the first
_REDIRECTS = ("<", ">", ">>", ">|", "&>", "&>>", "<<<")
_SHELLS = frozenset(("sh", "bash", "dash", "zsh", "ksh", "su", "runuser", "flock"))
# These read their arguments as code, or as names of variables, in which a subscript is code.
_EVALUATE = frozenset(("eval", "let", "trap", "alias", "declare", "typeset", "local", "readonly", "read", "unset"))
_EVALUATE |= {"mapfile", "readarray", "getopts", "wait", "compgen", "ssh", "watch"}
_WRAPPERS = frozenset(("builtin", "command", "exec", "env", "sudo", "nohup", "nice", "timeout", "xargs", "sshpass"))
_WAY_OUT = 'Assign it first, as in `value={{ ... }}`, and use "$value" there.'


def check(source: str) -> None:
    """Raises TemplateError if a value stands where it cannot be quoted."""
    if templates.is_template(source):
        from tenure.workflows import jinja

        _filled([part if isinstance(part, str) else None for part in jinja.outline(source)], None)


def command(source: str, scope: templates.Scope) -> str:
    if not templates.is_template(source):
        return source
    from tenure.workflows import jinja

    parts = jinja.parts(source, scope)
    values = [as_text(part.value) for part in parts if not isinstance(part, str)]
    if any("\0" in value for value in values):
        raise TemplateError("a value holds a NUL character, which no command can take.")
    bounded(len(filled := _filled([part if isinstance(part, str) else None for part in parts], values)))
    return filled


def _filled(parts: Sequence[str | None], given: list[str] | None) -> str:
    """None stands for the next of the values."""
    mark, count = f"v{secrets.token_hex(8)}n", parts.count(None)
    values, numbers = given or ["x"] * count, iter(range(count))
    probed = "".join(f"{mark}{next(numbers)}{_PROBE}" if part is None else part for part in parts)
    quotes: dict[int, str] = {}
    if count:
        try:
            script, clear = read_script(re.sub(r"(?<=[ \t])\\\n", " ", probed), 0)
        except TooIntricateError:
            raise TemplateError("the command is too intricate to put values into. Move it into a script.") from None
        for each in _commands(script) if clear and f"\\{mark}" not in probed else ():
            quotes |= _places(each, mark, values)
    if len(quotes) != count:
        raise TemplateError(
            "a value cannot be quoted safely in a here-document, comment, loop's head, [[ ]], sum, ${ }, $' ' or "
            f"backticks, after a backslash or $, or in a command with something left open. {_WAY_OUT}"
        )
    words = (f"{quotes[index]}{_quoted(value)}{quotes[index]}" for index, value in enumerate(values))
    return "".join(next(words) if part is None else part for part in parts)


def _quoted(value: str) -> str:
    """Always in quotes, or a value could be a keyword, a descriptor's number or the end of a variable's name."""
    return quoted if (quoted := shlex.quote(value)) != value else f"'{value}'"


def _commands(script: Script) -> Iterator[Command]:
    for each in (*script.commands, *script.trailing.values()):
        yield each
        for word in _open_words(each):
            for piece in word.pieces:
                if piece.script and piece.kind in ("command", "process") and "`" not in word.source:
                    yield from _commands(piece.script)


def _open_words(command: Command) -> list[Word]:
    targets = [each.target for each in command.redirects if each.operator in _REDIRECTS]
    plain = [word for word in command.assignments if re.match(r"\w+\+?=", word.source)]
    is_open = command.runnable and not (command.words and command.words[0].source == "[[")
    return [*plain, *command.words, *targets] if is_open else targets


def _places(command: Command, mark: str, values: list[str]) -> dict[int, str]:
    """The quote that is open at each value of one simple command."""
    found: dict[int, str] = {}
    for word in _open_words(command):
        pieces = word.pieces
        for piece, following in zip(pieces, (*pieces[1:], Piece("text", "")), strict=False):
            for probe in re.finditer(rf"{mark}(\d+)(.{{0,{len(_PROBE)}}})", piece.text if piece.kind == "text" else ""):
                if piece.quoted and probe[2] == _PROBE:
                    found[int(probe[1])] = "'"
                elif not probe[2] and following.kind == "parameter":
                    found[int(probe[1])] = '"' if piece.quoted else ""
    texts = ["".join(piece.text for piece in word.pieces if piece.kind == "text") for word in command.words]
    for index, text in enumerate(texts):
        if mark in text:
            _refuse_code(texts[:index], text, mark)
            _refuse_option(texts[:index], text, mark, values)
    return found


def _refuse_code(before: list[str], word: str, mark: str) -> None:
    names = [PurePath(each).name for each in before]
    if not names or (names[-1] in _WRAPPERS and names[0] in _WRAPPERS) or names in (["source"], [""]):
        raise TemplateError("a value cannot be the command itself. Write the command, and give values as arguments.")
    programs = set(names if names[0] in _WRAPPERS else names[:1])
    options = list(takewhile(lambda each: each.startswith("-"), reversed(before)))
    in_script = _SHELLS & set(names) and any(re.fullmatch(r"-[a-zA-Z]*c[a-zA-Z]*", each) for each in options)
    as_name = before[-1] == "-v" and programs & {"printf", "test", "["}
    assigned = mark not in word.partition("=")[0]
    if programs & _EVALUATE or in_script or as_name or ("export" in programs and not assigned):
        advice = """Pass it as data: `sh -c 'echo "$1"' sh {{ ... }}`, or on standard input with <<<."""
        raise TemplateError(f"`{names[0]}` would read a value there as code. {advice}")


def _refuse_option(before: list[str], word: str, mark: str, values: list[str]) -> None:
    filled = re.sub(rf"{mark}(\d+)(?:\$\{{_\}})?(?:\\?x41)?", lambda probe: values[int(probe[1])][:2], word)
    takes_text = before[0] == "echo" or "--" in before or (before[0] == "printf" and len(before) > 1)
    takes_text |= before[0] in ("test", "[") and filled[1:2].isdigit()
    if word.startswith(mark) and filled.startswith("-") and not takes_text:
        raise TemplateError(
            f"a value starts with a dash, so `{before[0]}` could take it for an option. "
            "Put `--` before it, or join it to its option, as in --name={{ ... }}."
        )
