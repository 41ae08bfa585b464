"""Works out which files a check relies on."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from tenure.core.checks import Check
from tenure.core.sandbox import Boundary
from tenure.policy.shell import classify
from tenure.sandbox.boundary import real

_INTERPRETER = re.compile(r"(?:ba|da|z|k)?sh|source|\.|python[\d.]*|node|tsx|ruby|perl|php|lua|Rscript|bats")
_RUNNERS = ("uv", "poetry", "pipenv", "pdm", "hatch")  # as in `uv run pytest`
_PYTHON_TESTS = ("tests", "test", "test_*.py", "*_test.py")
_PYTEST_SETTINGS = (
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    ".pytest.toml",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
)
_PYTEST_VALUES = ("-k", "-m", "-p", "-o", "-n", "-W", "--cov", "--ignore", "--deselect", "--rootdir", "--junitxml")
_SETTINGS = {
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile", ".justfile"),
    **dict.fromkeys(("npm", "pnpm", "yarn"), ("package.json", ".npmrc")),
}


@dataclass(frozen=True)
class Reliance:
    """Paths from the top of the workspace."""

    scripts: tuple[str, ...] = ()  # that the command names and runs
    implied: tuple[str, ...] = ()  # names and globs that its programs look for by themselves
    alone: bool = True  # it runs one program, so nothing else has a say


def reliance(check: Check, boundary: Boundary, *, outside: bool = False) -> Reliance:
    if check.kind != "command":
        return Reliance()
    commands = [part.words for part in classify(check.value, boundary).parts if part.words and "=" not in part.words[0]]
    scripts: list[str] = []
    implied: list[str] = []
    folder = boundary.workspace
    for words in commands:
        if words[0] == "cd":
            folder = folder.joinpath(*words[1:2])
            continue
        for name, is_script in _files_of(words, folder):
            inside = os.path.relpath(folder / name, boundary.workspace)
            if outside or PurePosixPath(inside).parts[:1] not in ((), ("..",)):
                (scripts if is_script else implied).append(inside)
    return Reliance(tuple(scripts), tuple(implied), sum(words[0] != "cd" for words in commands) == 1)


def program_folders(workspace: Path, environ: Mapping[str, str]) -> list[str]:
    """The folders of the workspace that are on PATH, such as that of an active virtual environment."""
    folders = [real(each) for each in environ.get("PATH", "").split(os.pathsep) if each.startswith("/")]
    return [str(each.relative_to(workspace)) for each in folders if workspace in each.parents]


def _files_of(words: Sequence[str], folder: Path) -> Iterator[tuple[str, bool]]:
    """Each with whether the command itself names it."""
    program, rest = PurePosixPath(words[0]).name or words[0], words[1:]
    if "/" in words[0]:
        yield words[0], True
    if program in _RUNNERS and "run" in rest:
        inner = rest[rest.index("run") + 1 :]
        starts = (at for at, word in enumerate(inner) if _INTERPRETER.fullmatch(word) or word == "pytest")
        at = next(starts, None)
        yield from _files_of(inner[at:], folder) if at is not None else _interpreted(inner, folder)
    elif program in ("pytest", "py.test"):
        yield from _pytest(rest, folder)
    elif _INTERPRETER.fullmatch(program):
        yield from _interpreted(rest, folder)
    elif program in _SETTINGS:
        within = _after(rest, "-C", "--prefix") or "."
        yield from ((f"{within}/{name}", False) for name in (*_SETTINGS[program], _after(rest, "-f")) if name)
    elif program in ("awk", "gawk", "sed", "jq") and (script := _after(rest, "-f")):
        yield script, True


def _interpreted(words: Sequence[str], folder: Path) -> Iterator[tuple[str, bool]]:
    for at, word in enumerate(words):
        if word in ("-c", "-") or (word == "-e" and " " in "".join(words[at + 1 : at + 2])):
            return
        if word == "-m" and at + 1 < len(words):
            yield from _module(words[at + 1], words[at + 2 :], folder)
            return
        if not word.startswith("-") and words[at - 1 : at] not in (("-W",), ("-X",), ("-o",)):
            yield word, True
            return


def _module(name: str, rest: Sequence[str], folder: Path) -> Iterator[tuple[str, bool]]:
    """Python looks for a module in the current folder first."""
    path = name.replace(".", "/")
    yield f"{path}.py", name not in ("pytest", "unittest")
    if name in ("pytest", "unittest"):
        yield path, False
        yield from _pytest(rest, folder) if name == "pytest" else ((each, False) for each in _PYTHON_TESTS)


def _pytest(words: Sequence[str], folder: Path) -> Iterator[tuple[str, bool]]:
    yield from ((name, False) for name in ("**/conftest.py", *_PYTEST_SETTINGS))
    given = [word.partition("::")[0] for at, word in enumerate(words) if not (at and words[at - 1] in _PYTEST_VALUES)]
    paths = [word for word in given if word.endswith(".py") or (word and os.path.lexists(folder / word))]
    for path in paths or ["."]:
        if path.endswith(".py") or "test" in path.lower() or not (folder / path).is_dir():
            yield path, True
        else:  # the code under test may be there too
            yield from ((f"{path}/{'**/' * ('*' in name)}{name}", False) for name in _PYTHON_TESTS)


def _after(words: Sequence[str], *options: str) -> str:
    return next((words[at + 1] for at, word in enumerate(words[:-1]) if word in options), "")
