"""Checks and articles as people write them in YAML, or give them as flags."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import TypeAdapter, ValidationError

from tenure.agents.constitution import Article
from tenure.agents.terms import Terms
from tenure.app import yamlfile
from tenure.app.config import Duration
from tenure.app.structured import load_shape, shape_of
from tenure.app.yamlfile import Document, Place
from tenure.core.checks import SEVERITIES, Check
from tenure.core.errors import InputError
from tenure.core.jsontext import from_json
from tenure.core.repeats import check_repeats
from tenure.policy.rules import Pattern

KINDS = ("command", "schema", "expected", "plugin")
LONGEST_COMMAND = 20_000  # characters
LONGEST_TIMEOUT = 24 * 3600
MOST_RETRIES = 10
MOST_ENTRIES = 200

_ARTICLE_KEYS = ("rule", "severity", "never", "never_say", "must_pass")


def terms_from(
    check: Sequence[str] | str | None = None,
    expect: str | None = None,
    *,
    files: Sequence[str] | None = None,
    retries: int | None = None,
) -> Terms:
    """`files` are those that the commands declare; one empty name stands for none."""
    commands = [check] if isinstance(check, str) else list(check or ())
    if files and not commands:
        raise InputError("Only a check can declare files. Give its command with --check.")
    if expect is not None and not expect.strip():
        raise InputError("The expected answer is empty.")
    if retries is not None and not 0 <= retries <= MOST_RETRIES:
        raise InputError(f"The number of retries is from 0 to {MOST_RETRIES}.")
    try:
        declared = tuple(_declared(each) for each in files if each) if files else None
        checks = [Check("command", _command(each), declared) for each in commands]
    except ValueError as error:
        raise InputError(f"Cannot use this check: {error}") from None
    return Terms((*checks, *([] if expect is None else [Check("expected", expect)])), retries=retries)


def read_checks(document: Document, place: Place, value: Any) -> tuple[Check, ...]:
    """One check or a list of them. Plain text is a command."""
    return tuple(_check(document, at, each) for at, each in _entries(document, place, value))


def write_checks(checks: Iterable[Check]) -> list[dict[str, Any]]:
    written = []
    for check in checks:
        entry: dict[str, Any] = {check.kind: json.loads(check.value) if check.kind == "schema" else check.value}
        if check.files is not None:
            entry["files"] = list(check.files)
        if check.timeout != Check.timeout:
            entry["timeout"] = f"{check.timeout:g}s"
        written.append(entry)
    return written


def read_articles(document: Document, place: Place, value: Any) -> tuple[Article, ...]:
    """One article or a list of them. Plain text is a rule in words alone."""
    return tuple(_article(document, at, each) for at, each in _entries(document, place, value))


def write_articles(articles: Iterable[Article]) -> list[dict[str, Any]]:
    written: list[dict[str, Any]] = []
    for each in articles:
        values = (each.rule, each.severity, list(each.never), list(each.never_say), write_checks(each.must_pass))
        written.append({key: value for key, value in zip(_ARTICLE_KEYS, values, strict=True) if value})
    return written


def load_constitution(path: Path) -> tuple[Article, ...]:
    """A list of articles, which may stand under a key as it does in a position's file."""
    document = yamlfile.load(path)
    data = yamlfile.with_plain_keys(document, (), document.data)
    for key in ("constitution", "articles", "rules"):
        if isinstance(data, dict) and data.keys() <= {key}:
            return read_articles(document, (key,), data.get(key))
    return read_articles(document, (), data)


def _entries(document: Document, place: Place, value: Any) -> list[tuple[Place, Any]]:
    if not isinstance(value, list):
        return [] if value is None else [(place, value)]
    if len(value) > MOST_ENTRIES:
        raise document.error(place, f"this list is longer than the limit of {MOST_ENTRIES}.")
    return [((*place, index), each) for index, each in enumerate(value)]


def _keyed(document: Document, place: Place, value: Any, keys: Sequence[str]) -> dict[str, Any]:
    """What is not a mapping is the value of the first key."""
    given = yamlfile.with_plain_keys(document, place, value, keys) if isinstance(value, dict) else {keys[0]: value}
    for key in given:
        if key not in keys:
            raise document.error((*place, key), f"there is no key `{key}` here. {yamlfile.did_you_mean(key, keys)}")
        if given[key] is None:  # such as a pattern that starts with #, which YAML takes for a comment
            raise document.error((*place, key), f"`{key}` has no value. Give it one, or remove it.")
    return dict(given)


def _text(document: Document, place: Place, value: Any) -> str:
    if isinstance(value, dict | list) or value is None or not str(value).strip():
        raise document.error(place, "expected text here. Quote it if it holds `: ` or starts with a symbol.")
    return value if isinstance(value, str) else json.dumps(value)


def _check(document: Document, place: Place, value: Any) -> Check:
    given = _keyed(document, place, value, (*KINDS, "files", "timeout"))
    kinds = [kind for kind in KINDS if kind in given]
    if len(kinds) != 1:
        raise document.error(place, "a check needs exactly one of command, schema, expected and plugin.")
    at, value = (*place, kinds[0]), given[kinds[0]]
    files = _files(document, (*place, "files"), given["files"]) if "files" in given else None
    timeout = _timeout(document, (*place, "timeout"), given.get("timeout", Check.timeout))
    if kinds[0] == "schema":
        return Check("schema", _schema(document, at, value), files, timeout)
    if kinds[0] == "expected":
        text = json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else _text(document, at, value)
        return Check("expected", text, files, timeout)
    if kinds[0] == "plugin":
        return Check("plugin", _text(document, at, value).strip(), files, timeout)
    try:
        return Check("command", _command(_text(document, at, value)), files, timeout)
    except ValueError as error:
        raise document.error(at, str(error)) from None


def _command(text: str) -> str:
    if not text.strip() or "\0" in text or len(text) > LONGEST_COMMAND:
        raise ValueError(f"a command is text of 1 to {LONGEST_COMMAND:,} characters. Put a longer one in a script.")
    return text.strip()


def _declared(name: str) -> str:
    path = PurePosixPath(name.strip().replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or path.parts[:1] in ((), ("~",)) or "\0" in name:
        raise ValueError(f"{name!r} is not inside the workspace. Name a file, folder or glob such as tests/*.py.")
    return str(path)


def _files(document: Document, place: Place, value: Any) -> tuple[str, ...]:
    if isinstance(value, str):
        value = [each for each in value.split(",") if each.strip()]
    try:
        return tuple(_declared(_text(document, at, each)) for at, each in _entries(document, place, value))
    except ValueError as error:
        raise document.error(place, str(error)) from None


def _timeout(document: Document, place: Place, value: Any) -> float:
    try:
        seconds: float = TypeAdapter(Duration).validate_python(f"{value}s" if isinstance(value, int | float) else value)
    except ValidationError as error:
        raise document.invalid(error, place) from None
    if seconds > LONGEST_TIMEOUT:
        raise document.error(place, "a check may take 24h at most.")
    return seconds


def _schema(document: Document, place: Place, value: Any) -> str:
    """The schema itself, its JSON as text, or a file beside the document, which is read now and not again."""
    try:
        if isinstance(value, str) and document.sent and not value.lstrip().startswith("{"):
            raise InputError("write the schema itself here. What is sent to the server cannot name a file on it.")
        if isinstance(value, str):
            value = from_json(value) if value.lstrip().startswith("{") else document.path.parent / value
        if not isinstance(value, dict | Path):
            raise InputError("expected a JSON Schema here, or the name of its file.")
        return json.dumps(
            (load_shape(value) if isinstance(value, Path) else shape_of(value)).schema, ensure_ascii=False
        )
    except (InputError, ValueError, RecursionError) as error:
        raise document.error(place, str(error)) from None


def _article(document: Document, place: Place, value: Any) -> Article:
    given = _keyed(document, place, value, _ARTICLE_KEYS)
    said = str(given.get("severity", Article.severity)).strip().lower()
    severity = next((each for each in SEVERITIES if each == said), None)
    if not severity:
        raise document.error((*place, "severity"), "a severity is minor, major or critical.")
    if "rule" not in given:
        raise document.error(place, "an article needs `rule:`, which says it in words.")

    def listed(key: str) -> list[tuple[Place, str]]:
        return [(at, _text(document, at, each)) for at, each in _entries(document, (*place, key), given.get(key))]

    return Article(
        rule=_text(document, (*place, "rule"), given["rule"]).strip(),
        severity=severity,
        never=tuple(_call(document, at, each) for at, each in listed("never")),
        never_say=tuple(_expression(document, at, each) for at, each in listed("never_say")),
        must_pass=read_checks(document, (*place, "must_pass"), given.get("must_pass")),
    )


def _call(document: Document, place: Place, text: str) -> str:
    try:
        return str(Pattern.parse(text))
    except ValueError as error:
        raise document.error(place, f"{error}.") from None


def _expression(document: Document, place: Place, text: str) -> str:
    import regex

    text = text.strip("\n")
    if re.search(r"[\x07\x08]", text):
        raise document.error(place, "between double quotes, YAML reads \\b as a backspace. Use single quotes.")
    try:
        check_repeats(text)
        if regex.search(text, ""):
            raise document.error(place, "this pattern matches every answer.")
    except (regex.error, ValueError, RecursionError, OverflowError) as error:
        raise document.error(place, f"this is not a regular expression: {error}.") from None
    return text
