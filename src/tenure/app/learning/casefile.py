"""Cases in a file: JSON lines, a JSON array, or a table."""

import base64
import binascii
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from tenure.app.agents.checkfile import read_checks, write_checks
from tenure.app.batch.rows import Row
from tenure.app.batch.source import open_source
from tenure.app.yamlfile import Document
from tenure.core.checks import Check
from tenure.core.errors import InputError
from tenure.core.jsontext import from_json
from tenure.core.text import valid_unicode
from tenure.learning.bank import MOST_CASES, MOST_STORED
from tenure.learning.cases import MOST_BYTES, MOST_FILES, Case, too_large
from tenure.skills.programs.pairs import EXPECTED, INPUT, by_key, pair

_YES, _NO = ("true", "yes", "y", "1", "1.0", "x"), ("false", "no", "n", "0", "0.0", "", "none")
_FILE_NAME = re.compile(r"(?a)(?<![\w./-])(?:\w[\w.-]{0,60}/){0,3}\w[\w.-]{0,60}\.[A-Za-z]\w{0,6}\b")
_TOO_LARGE = f"A case can have {MOST_FILES:,} files and {MOST_BYTES // 10**6} MB at most."


def read_cases(path: Path, *, sent: bool = False) -> list[Case]:
    """A repeat is read once. One bad row refuses the whole file. `sent` is as for a `Document`."""
    cases: dict[str, tuple[int, Case]] = {}
    beside, origin = _Beside(path), str(path.resolve()) if path.is_file() else ""
    with open_source(path, (*INPUT, *EXPECTED), MOST_CASES) as source:
        for row in source.rows():
            try:
                case = _case(row, beside, sent)
                line, first = cases.get(case.id, (row.line, case))
                if first.expected != case.expected:
                    raise InputError(f"Line {line} has the same task, and expects another answer. Keep one of them.")
            except InputError as error:
                raise InputError(f"{source.name}, line {row.line}: {error}") from None
            cases[case.id] = line, replace(first, pinned=first.pinned or case.pinned, source=origin)
    return [case for _, case in cases.values()]


def given_case(task: str, expected: str | None, attach: Mapping[str, str], correction: str) -> Case:
    """From a program. What is attached is outside content."""
    files = {_plain(path): _content(path, text) for path, text in attach.items()}
    _check_paths(files)
    return Case(
        input=valid_unicode(task),
        expected=expected and valid_unicode(expected),
        files=files,
        attached=tuple(files),
        correction=valid_unicode(correction),
        passed=False if correction else None,
        tainted=bool(files),
    )


def as_row(case: Case) -> dict[str, object]:
    """What `read_cases` reads back."""
    files = {path: _written(data) for path, data in case.files.items()}
    optional = {
        "files": {path: each for path, each in files.items() if path not in case.attached},
        "attach": {path: each for path, each in files.items() if path in case.attached},
        "check": write_checks(case.checks),
        "correction": case.correction,
        "pinned": case.pinned,
    }
    expected = {} if case.expected is None else {"expected": case.expected}
    return {"input": case.input} | expected | {key: value for key, value in optional.items() if value}


def _written(data: bytes) -> object:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(data).decode()}


def _case(row: Row, beside: "_Beside", sent: bool) -> Case:
    if row.problem:
        raise InputError(row.problem)
    said = {key: value for key, value in by_key(row.values).items() if value is not None}
    given, expected = pair(said)
    if not (given or "").strip():
        has = (
            f" It has {', '.join(f'`{each}`' for each in list(row.values)[:8])}."
            if said and by_key(row.values).keys().isdisjoint(INPUT)
            else ""
        )
        raise InputError(f'A case needs an `input`, as in {{"input": "2 + 2", "expected": "4"}}.{has}')
    attached = dict(_files(said.get("attach") or said.get("attachments"), beside))
    files = dict(_files(said.get("files") or said.get("file"), beside)) | attached
    if not (files or "files" in said):
        files = dict(beside.named_in(given or ""))
    _check_paths(files)
    correction = str(said.get("correction", "")).strip()
    return Case(
        input=valid_unicode(given or ""),
        expected=valid_unicode(expected) if expected and expected.strip() else None,  # a table has empty cells
        files=files,
        attached=tuple(attached),
        checks=_checks(said.get("check") or said.get("checks"), Document(beside.file, sent=sent)),
        correction=correction,
        passed=False if correction else None,
        pinned=_flag(said.get("pinned", said.get("pin", False))),
    )


def _checks(value: object, document: Document) -> tuple[Check, ...]:
    try:
        return read_checks(document, (), value or None)
    except InputError as error:  # which names the file, but cannot know the line
        raise InputError(str(error).removeprefix(f"{document.path}, line 1: ")) from None


def _flag(value: object) -> bool:
    if (said := str(value).strip().lower()) not in (*_YES, *_NO):
        raise InputError(f"`pinned` is true or false, and not {said[:40]!r}.")
    return said in _YES


def _files(value: object, beside: "_Beside") -> Iterator[tuple[str, bytes]]:
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):  # in a table's cell
        try:
            value = from_json(value)
        except ValueError:
            raise InputError("`files` is not valid JSON.") from None
    if isinstance(value, str):
        value = [each.strip() for each in re.split(r"[;\n]", value) if each.strip()]
    if isinstance(value, dict):
        yield from ((_plain(path), _content(path, content)) for path, content in value.items())
    elif isinstance(value, list) and all(isinstance(each, str) for each in value):
        yield from (found for name in value for found in beside.read(_plain(name)))
    elif value:
        raise InputError('`files` is a list of paths beside this file, or {"PATH": "its text"}.')


def _content(path: str, content: object) -> bytes:
    if isinstance(content, str):
        return valid_unicode(content).encode()
    if isinstance(content, dict) and list(content) == ["base64"]:
        try:
            return base64.b64decode(content["base64"], validate=True)
        except (binascii.Error, TypeError, ValueError):
            raise InputError(f"The content of {path!r} is not valid base64.") from None
    return json.dumps(content).encode()


def _plain(path: str) -> str:
    parts = [each for each in re.split(r"[/\\]", path) if each not in ("", ".")]
    odd = re.search(r"^[/\\]|^[A-Za-z]:|[\0-\x1f\ud800-\udfff]", path)
    if odd or not parts or ".." in parts or len(path.encode()) > 255:
        raise InputError(f"{path[:80]!a} must be a short relative path, with no `..` in it.")
    return "/".join(parts)


def _check_paths(files: Mapping[str, bytes]) -> None:
    if too_large(files):
        raise InputError(_TOO_LARGE)
    if clash := next((path for path in files if any(str(each) in files for each in Path(path).parents)), None):
        raise InputError(f"The folder of {clash!r} is also the name of a file.")


class _Beside:
    """The files in the case file's folder. A case file from elsewhere must not be able to name any other."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self._folder = file.parent.resolve()
        self._read: dict[Path, bytes] = {}
        self._size = 0

    def read(self, name: str) -> Iterator[tuple[str, bytes]]:
        named = self._folder / name
        paths: Iterable[Path] = (each for each in named.rglob("*") if not each.is_dir()) if named.is_dir() else [named]
        for count, path in enumerate(paths):
            if count == MOST_FILES:
                raise InputError(_TOO_LARGE)
            yield _plain(path.relative_to(self._folder).as_posix()), self._data(path)

    def named_in(self, task: str) -> Iterator[tuple[str, bytes]]:
        for name in dict.fromkeys(_FILE_NAME.findall(task[:20_000])):
            path = self._folder / name
            if name != self.file.name and path.is_file() and path.resolve().is_relative_to(self._folder):
                yield name, self._data(path)

    def _data(self, path: Path) -> bytes:
        if path in self._read:
            return self._read[path]
        if not (path.is_file() and path.resolve().is_relative_to(self._folder)):
            raise InputError(f"There is no file {path.relative_to(self._folder)} within {self._folder}.")
        self._size += (size := path.stat().st_size)
        if size > MOST_BYTES or self._size > MOST_STORED:
            raise InputError(f"{_TOO_LARGE} All together can have {MOST_STORED // 10**6} MB.")
        try:
            return self._read.setdefault(path, path.read_bytes())
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error
