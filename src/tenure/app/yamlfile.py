"""Reads the YAML files that people write, and points at the line when something in one is wrong."""

import codecs
import difflib
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from tenure.core.errors import InputError
from tenure.core.text import valid_unicode

if TYPE_CHECKING:
    import yaml

LARGEST_FILE = 1_000_000  # bytes
MOST_VALUES = 100_000  # after aliases are expanded

Place = tuple[str | int, ...]


class LineError(InputError):
    """A fault at one line of a file."""

    def __init__(self, path: Path, line: int, problem: str) -> None:
        super().__init__(f"{path}, line {line}: {problem}")
        self.line, self.problem = line, problem


@dataclass
class Document:
    path: Path
    data: Any = None
    lines: dict[Place, int] = field(default_factory=dict)
    sent: bool = False  # over the network, so that it may name no file of this machine
    written: dict[Place, str] = field(default_factory=dict)  # the text of each value, whatever it was read as

    def line(self, place: Place) -> int:
        """Of the nearest thing that the file has."""
        return next((self.lines[place[:n]] for n in range(len(place), -1, -1) if place[:n] in self.lines), 1)

    def error(self, place: Place, problem: str) -> InputError:
        return LineError(self.path, self.line(place), problem)

    def invalid(self, error: ValidationError, within: Place = (), keys: Iterable[str] = ()) -> InputError:
        """`keys` are those allowed where the model starts."""
        place, problem = explain(error, keys)
        names = ".".join(step for step in (*within, *place) if isinstance(step, str) and step != "[key]")
        return self.error((*within, *place), f"{names}: {problem}" if names else problem)


def explain(error: ValidationError, keys: Iterable[str] = ()) -> tuple[Place, str]:
    """The first fault and its fix. Never the value, which may be a secret."""
    first = error.errors()[0]
    place = first["loc"]
    if first["type"] == "extra_forbidden":
        return place, f"there is no such key. {did_you_mean(str(place[-1]), keys if len(place) == 1 else ())}"
    if first["type"] == "missing":
        return place, "this key is needed."
    if first["type"] in ("model_type", "dict_type"):
        return place, "expected `key: value` lines here."
    return place, first["msg"].removeprefix("Value error, ").replace("Input should", "it should").rstrip(".") + "."


def did_you_mean(word: str, known: Iterable[str]) -> str:
    choices = sorted(known)
    if close := difflib.get_close_matches(word, choices, 2):
        return f"Did you mean `{'` or `'.join(close)}`?"
    return f"Use one of: {', '.join(choices)}." if choices else "Remove it, or check its spelling."


def plain_key(text: str) -> str:
    """`Max-Steps`, `max steps` and `maxSteps` all mean `max_steps`."""
    return re.sub(r"[\s-]+|(?<=[a-z])(?=[A-Z])", "_", text.strip()).lower()


def with_plain_keys(document: Document, place: Place, mapping: Any, nullable: Collection[str] = ()) -> Any:
    """A key with no value counts as not given, unless it is `nullable`."""
    if not isinstance(mapping, dict):
        return mapping
    seen: dict[str, str] = {}
    for key in mapping:
        if seen.setdefault(plain_key(key), key) != key:
            raise document.error((*place, key), f"`{key}` is set twice. Keep one.")
        old, new = (*place, key), (*place, plain_key(key))
        if old != new:
            document.lines |= {
                new + at[len(old) :]: line for at, line in document.lines.items() if at[: len(old)] == old
            }
    return {plain_key(key): value for key, value in mapping.items() if value is not None or plain_key(key) in nullable}


def read_text(path: Path, largest: int = LARGEST_FILE) -> str | None:
    try:
        with path.open("rb") as file:
            raw = file.read(largest + 1)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    return decoded(path, raw, largest)


def decoded(path: Path, raw: bytes, largest: int = LARGEST_FILE) -> str:
    if len(raw) > largest:
        raise InputError(f"{path} is larger than the limit of {largest:,} bytes.")
    try:
        text = raw.decode("utf-16" if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except UnicodeDecodeError:
        text = raw.decode("cp1252", "replace")
    return re.sub(r"\r\n?", "\n", text)


def load(path: Path) -> Document:
    """A missing file reads as an empty one."""
    text = read_text(path)
    return parse(path, text) if text else Document(path)


def as_saved(name: str, text: str) -> str:
    """Text that was sent, as `read_text` would give it."""
    if len(text) > LARGEST_FILE or len((text := valid_unicode(text)).encode()) > LARGEST_FILE:
        raise InputError(f"{name} is larger than the limit of {LARGEST_FILE:,} bytes.")
    return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))


def from_text(name: str, text: str) -> Document:
    """For text that was sent. `name` stands for it in errors."""
    return replace(parse(Path(name), as_saved(name, text)), sent=True)


def parse(path: Path, text: str) -> Document:
    import yaml

    document = Document(path)
    try:
        root = yaml.compose(re.sub(r"(?m)[ \t]+$", "", text.replace("\xa0", " ")), yaml.BaseLoader)
        document.data = _value(document, root, ()) if root else None
    except yaml.MarkedYAMLError as error:
        # For something left open, the parser's own position is wherever it gave up.
        opened = error.context and re.search("quoted|flow|simple key", error.context)
        mark = error.context_mark if opened else error.problem_mark
        raise LineError(path, mark.line + 1 if mark else 1, _advice(error.problem or "")) from None
    except (yaml.YAMLError, RecursionError):
        raise InputError(f"{path} is not YAML text, or is nested too deeply.") from None
    return document


def _advice(problem: str) -> str:
    if "\\t" in problem:
        return "YAML does not allow a tab here. Use spaces."
    if "alias" in problem:  # the parser's message would repeat the value, which may be a secret
        return "a value that starts with * must be quoted."
    if "mapping values" in problem:
        return "unexpected `:`. Write `key: value`, check the indentation, and quote a value that holds `: `."
    return f"{problem}. Check the indentation, quotes and brackets; quote a value that starts with a symbol."


def _value(document: Document, node: "yaml.Node", place: Place) -> Any:
    document.lines.setdefault(place, node.start_mark.line + 1)
    if len(document.lines) > MOST_VALUES:
        raise InputError(f"{document.path} holds more than {MOST_VALUES:,} values.")
    if isinstance(node.value, str):
        document.written[place] = node.value
        return node.value if getattr(node, "style", None) else _scalar(node.value)
    if node.tag.endswith("seq"):
        return [_value(document, item, (*place, index)) for index, item in enumerate(node.value)]
    mapping: dict[str, Any] = {}
    for key, item in node.value:
        document.lines[*place, str(key.value)] = key.start_mark.line + 1
        if str(key.value) in mapping:
            raise document.error((*place, str(key.value)), f"`{key.value}` is set twice. Keep one.")
        mapping[str(key.value)] = _value(document, item, (*place, str(key.value)))
    return mapping


def _scalar(text: str) -> Any:
    """As in YAML 1.2, `off`, `no` and `007` stay text."""
    if re.fullmatch(r"-?(0|[1-9]\d{0,17})(\.\d+)?", text):
        return float(text) if "." in text else int(text)
    return {"": None, "~": None, "null": None, "true": True, "false": False}.get(text.lower(), text)
