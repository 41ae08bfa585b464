"""A position as one YAML file. Flags and the assistant's proposals are read by the same code."""

import re
from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StringConstraints, TypeAdapter, ValidationError

from tenure.agents.position import LONGEST_CHARTER, LONGEST_INSTRUCTIONS, Budget, Position, checked_name, plain_name
from tenure.app import yamlfile
from tenure.app.agents import checkfile
from tenure.app.config import Dollars, ModelName, Tokens
from tenure.app.yamlfile import Document, Place
from tenure.core.errors import InputError
from tenure.core.runs import Mode
from tenure.core.text import items_in, storable
from tenure.policy.rules import Pattern

TEMPLATES = Path(__file__).with_name("templates")
LARGEST_FILE = 5_000_000  # bytes, with memories and skills
KEYS = tuple(each.name for each in fields(Position))
BELONGINGS = ("memories", "own_skills")  # see luggage.py

_ALIASES = {"check": "checks", "grant": "grants", "budget": "budgets", "tool": "tools", "skill": "skills"}
_ALIASES |= {"server": "servers", "mcp_servers": "servers"}
_UNSET = {"model": ("", "default"), "max_steps": ("", "default"), "mode": ("", "none"), "host": ("", "none")}
_PERIODS = ("task", "day", "month", "ever")
# No `1,500` dollars or `1.500` tokens: people mean different things by them.
_BUDGET = re.compile(
    r"(?:(?P<tokens>\d+|\d{1,3}(?:,\d{3})+)\s*tokens?|\$?\s*(?P<usd>[\d.]+)\s*(?:usd|dollars?)?)"
    r"\s*(?:(?:/|per |an? )?\s*(?P<per>[a-z]+))?"
)


class Given(Document):
    """Values that came from no file. `label` turns a key into what its author calls it."""

    def __init__(self, values: Mapping[str, object], label: Callable[[str], str] = str, *, sent: bool = False) -> None:
        given = {key: value for key, value in values.items() if value is not None}
        super().__init__(Path.cwd() / "-", given, sent=sent)
        self._label = label

    def error(self, place: Place, problem: str) -> InputError:
        return InputError(f"{self._label(str(place[0]))}: {problem.removeprefix(f'{place[0]}: ')}")


def load(path: Path) -> Document:
    """With its keys made plain."""
    if (text := yamlfile.read_text(path, LARGEST_FILE)) is None:
        raise InputError(f"There is no file {path}.")
    return _plain(yamlfile.parse(path, text))


def sent(name: str, data: bytes) -> Document:
    """As `load`, for a file that came over the network."""
    document = yamlfile.parse(Path(name), yamlfile.decoded(Path(name), data, LARGEST_FILE))
    return _plain(replace(document, sent=True))


def _plain(document: Document) -> Document:
    if not isinstance(document.data, dict):
        raise document.error((), "expected `key: value` lines, such as `charter: Reads logs.`")
    data = yamlfile.with_plain_keys(document, (), document.data)
    for alias, key in _ALIASES.items():
        if alias in data:
            if key in data:
                raise document.error((alias,), f"`{alias}` and `{key}` are the same key. Keep one.")
            data[key] = data.pop(alias)
            document.lines |= {(key, *at[1:]): line for at, line in document.lines.items() if at[:1] == (alias,)}
    document.data = data
    return document


def template_names() -> list[str]:
    return sorted(path.stem for path in TEMPLATES.glob("*.yaml"))


def template(name: str) -> Position:
    if plain_name(name) not in template_names():
        raise InputError(f"There is no template {name[:80]!r}. {yamlfile.did_you_mean(name, template_names())}")
    return read(load(TEMPLATES / f"{plain_name(name)}.yaml"))


def read(document: Document, base: Position | None = None) -> Position:
    """`base`, with what the document gives. The name and the charter may still be empty."""
    given: dict[str, Any] = {}
    for key, value in document.data.items():
        if key in BELONGINGS:
            continue
        if key == "tier":
            raise document.error((key,), "a tier is earned, or given by `tenure agents grant`. Remove this line.")
        if key not in KEYS:
            raise document.error((key,), f"there is no key `{key}`. {yamlfile.did_you_mean(key, KEYS)}")
        try:
            given[key] = _field(document, key, value)
        except ValidationError as error:
            raise document.invalid(error, (key,)) from None
        except ValueError as error:
            raise document.error((key,), f"{key}: {error}") from None
    return replace(base or Position(name="", charter=""), **given)


def as_data(position: Position) -> dict[str, Any]:
    """What differs from the defaults, in the file's own forms."""
    usual = Position(name="", charter="")
    data = {key: value for key in KEYS if (value := getattr(position, key)) != getattr(usual, key)}
    writers: dict[str, Callable[[Any], Any]] = {
        "checks": checkfile.write_checks,
        "constitution": checkfile.write_articles,
        "budgets": lambda budgets: [{key: it for key, it in vars(each).items() if it is not None} for each in budgets],
        **dict.fromkeys(("tools", "skills", "grants", "servers"), list),
    }
    return {key: writers[key](value) if key in writers else value for key, value in data.items()}


def write(position: Position, **belongings: object) -> str:
    import yaml

    def text(dumper: yaml.SafeDumper, value: str) -> yaml.ScalarNode:
        # The reader forgives trailing and non-breaking spaces, so they survive only as escapes.
        exact = re.search(r"(?m)[ \t]$|[\xa0\x85\u2028\u2029]", value) or value.lower() in ("true", "false", "null")
        style = '"' if exact else "|" if "\n" in value else ">" if len(value) > 90 else None
        return dumper.represent_scalar("tag:yaml.org,2002:str", value, style)

    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data: object) -> bool:
            return True

    Dumper.add_representer(str, text)
    data = as_data(position) | {key: value for key, value in belongings.items() if value}
    return yaml.dump(data, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=100).replace("\xa0", "\\_")


def _field(document: Document, key: str, value: Any) -> object:
    if key in ("checks", "constitution", "grants", "budgets", "servers") and value in ("", [""]):
        return ()
    listed = value if isinstance(value, list) else [value]
    match key:
        case "name":
            return _name(value)
        case "charter" | "declines" | "instructions":
            return _prose(listed, LONGEST_INSTRUCTIONS if key == "instructions" else LONGEST_CHARTER)
        case "tools" | "skills":
            return _names(listed)
        case "servers":
            from tenure.mcp.config import plain_name as server_name

            return tuple(dict.fromkeys(server_name(name) for it in listed for name in items_in(str(it))))
        case "checks":
            return checkfile.read_checks(document, (key,), value)
        case "constitution":
            return checkfile.read_articles(document, (key,), value)
        case "grants" | "budgets":
            return _each(document, key, listed, _grant if key == "grants" else _budget)
    return None if str(value).lower() in _UNSET.get(key, ()) else _scalar(key, value)


def _scalar(key: str, value: Any) -> object:
    word = BeforeValidator(lambda given: yamlfile.plain_key(str(given)).replace("_", "-"))
    kinds: dict[str, Any] = {
        "model": ModelName,
        "mode": Annotated[Mode, word],
        "host": Annotated[str, StringConstraints(to_lower=True), BeforeValidator(str)],
        "retries": Annotated[int, Field(ge=0, le=checkfile.MOST_RETRIES)],
        "review": Annotated[float, Field(ge=0, le=1), BeforeValidator(_share)],
        "max_steps": Annotated[int, Field(gt=0, le=10**9)],
        "worktree": bool,
    }
    return TypeAdapter(kinds[key]).validate_python(value)


def _each(document: Document, key: str, values: list[Any], parse: Callable[[Any], object]) -> tuple[object, ...]:
    found = []
    for index, value in enumerate(values):
        try:
            found.append(parse(value))
        except ValidationError as error:
            raise document.invalid(error, (key, index)) from None
        except ValueError as error:
            raise document.error((key, index), f"{key}: {str(error).rstrip('.')}.") from None
    return tuple(dict.fromkeys(found))


def _name(value: Any) -> str:
    try:
        return checked_name(str(value))
    except InputError as error:
        raise ValueError(str(error)) from None


def _prose(lines: list[Any], longest: int) -> str:
    """A list is taken for bullet points."""
    if any(isinstance(each, dict | list) for each in lines):
        raise ValueError("expected text. Put it in quotes if it holds `: `.")
    text = storable("\n".join(f"- {each}" if len(lines) > 1 else str(each) for each in lines if each is not None))
    if len(text := text.strip()) > longest:
        raise ValueError(f"it has {len(text):,} characters, and the limit is {longest:,}.")
    return text


def _names(values: list[Any]) -> tuple[str, ...] | None:
    names = [name for value in values for name in items_in(str(value))]
    if odd := next((name for name in names if not re.fullmatch(r"[\w*?.-]{1,128}", name)), None):
        raise ValueError(f"{odd[:80]!r} is no name or glob. Write a list such as [read_file, web_*], or `all`.")
    if [name.lower() for name in names] in (["all"], ["none"]):
        return None if names[0].lower() == "all" else ()
    return tuple(dict.fromkeys(names))


def _share(value: Any) -> Any:
    percent = re.fullmatch(r"(\d+(?:\.\d+)?) ?%", str(value))
    return float(percent[1]) / 100 if percent else value


def _grant(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("expected a rule such as web_fetch(host:example.com), with no space after the colon")
    return str(Pattern.parse(value))


def _budget(value: Any) -> Budget:
    if isinstance(value, dict):
        given = {yamlfile.plain_key(key): each for key, each in value.items() if each is not None}
    elif found := _BUDGET.fullmatch(str(value).strip().lower()):
        given = {key: each.replace(",", "") for key, each in found.groupdict().items() if each}
    else:
        given = {}
    per: Any = str(given.pop("per", "task")).lower().replace("run", "task")
    if not given or given.keys() - {"usd", "tokens"} or per not in _PERIODS:
        raise ValueError("write a budget as 0.50 (US dollars a task), 5/day, 2000000 tokens/month, or 100/ever")
    usd, tokens = TypeAdapter(Dollars | None).validate_python(given.get("usd")), given.get("tokens")
    return Budget(usd, TypeAdapter(Tokens | None).validate_python(tokens), per)
