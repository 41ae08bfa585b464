"""Reads the YAML files that people write, and points at the line when something in one is wrong."""

import codecs
import difflib
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from tenure.app.opening import open_given
from tenure.core.errors import InputError
from tenure.core.jsontext import DEEPEST
from tenure.core.text import valid_unicode

if TYPE_CHECKING:
    import yaml

LARGEST_FILE = 1_000_000  # bytes
MOST_VALUES, MOST_TEXT = 100_000, 10_000_000  # values and characters, after aliases are expanded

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
        with open_given(path) as file:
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
        root = _compose(path, "\n".join(line.rstrip(" \t") for line in text.replace("\xa0", " ").split("\n")))
        document.data = _value(document, root, ()) if root else None
    except yaml.MarkedYAMLError as error:
        # For something left open, the parser's own position is wherever it gave up.
        opened = error.context and re.search("quoted|flow|simple key", error.context)
        mark = error.context_mark if opened else error.problem_mark
        raise LineError(path, mark.line + 1 if mark else 1, _advice(error.problem or "")) from None
    except (yaml.YAMLError, ValueError, OverflowError):  # the last two, for an escape that names no character
        raise InputError(f"{path} is not YAML text.") from None
    return document


def _compose(path: Path, text: str) -> "yaml.Node | None":
    """Stops at the first value that is past a limit. An alias counts as all that it stands for."""
    import yaml

    sizes: dict[yaml.Node, tuple[int, int, int]] = {}  # values, characters, and levels below it
    values = characters = depth = 0

    class Loader(yaml.BaseLoader):
        def compose_node(self, parent: Any, index: Any) -> Any:
            nonlocal values, characters, depth
            had, aliased, depth = (values, characters), self.check_event(yaml.AliasEvent), depth + 1
            node = super().compose_node(parent, index) if depth <= DEEPEST + 1 else None
            depth -= 1
            if node and not aliased:
                scalar, keyed = isinstance(node.value, str), isinstance(node, yaml.MappingNode)
                inner = () if scalar else chain.from_iterable(node.value) if keyed else node.value
                values, characters = values + 1, characters + len(node.value) * scalar
                levels = max((sizes[each][2] + 1 for each in inner), default=0)
                sizes[node] = values - had[0], characters - had[1], levels
            if not node or node not in sizes or depth + sizes[node][2] > DEEPEST:  # one with no size yet holds itself
                raise InputError(f"{path} is nested too deeply, past {DEEPEST} levels.")
            values, characters = had[0] + sizes[node][0], had[1] + sizes[node][1]
            if parent and index is None and isinstance(parent, yaml.MappingNode):  # a key counts with its value
                values -= 1
            if values > MOST_VALUES or characters > MOST_TEXT:
                raise InputError(f"{path} holds more than {MOST_VALUES:,} values or {MOST_TEXT:,} characters.")
            return node

    root: yaml.Node | None = yaml.compose(text, Loader)
    return root


def _advice(problem: str) -> str:
    if "\\t" in problem:
        return "YAML does not allow a tab here. Use spaces."
    if "'`'" in problem:
        return "YAML does not allow a backtick here. Remove the lines of a code fence, or quote the value."
    if "alias" in problem:  # the parser's message would repeat the value, which may be a secret
        return "a value that starts with * must be quoted."
    if "mapping values" in problem:
        return "unexpected `:`. Write `key: value`, check the indentation, and quote a value that holds `: `."
    return f"{problem}. Check the indentation, quotes and brackets; quote a value that starts with a symbol."


def _value(document: Document, node: "yaml.Node", place: Place) -> Any:
    document.lines.setdefault(place, node.start_mark.line + 1)
    if isinstance(node.value, str):
        document.written[place] = text = _text(document, node)
        return text if getattr(node, "style", None) else _scalar(text)
    if node.id == "sequence":  # type: ignore[attr-defined]
        return [_value(document, item, (*place, index)) for index, item in enumerate(node.value)]
    mapping: dict[str, Any] = {}
    for key, item in node.value:
        document.lines[*place, name := _text(document, key)] = key.start_mark.line + 1
        if name in mapping:
            raise document.error((*place, name), f"`{name}` is set twice. Keep one.")
        mapping[name] = _value(document, item, (*place, name))
    return mapping


def _text(document: Document, node: "yaml.Node") -> str:
    line = node.start_mark.line + 1
    if not isinstance(node.value, str):
        raise LineError(document.path, line, "a key must be text. A value that starts with {{ must be in quotes.")
    if "\0" in node.value:
        raise LineError(document.path, line, "\\0 stands for NUL, which no text may hold. Use single quotes.")
    return valid_unicode(node.value)  # JSON writes an emoji as two escapes


def _scalar(text: str) -> Any:
    """As in YAML 1.2, `off`, `no` and `007` stay text."""
    if re.fullmatch(r"-?(0|[1-9]\d{0,17})(\.\d+)?", text):
        return float(text) if "." in text else int(text)
    return {"": None, "~": None, "null": None, "true": True, "false": False}.get(text.lower(), text)
