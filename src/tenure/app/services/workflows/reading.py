"""Reads a workflow's file, and refuses at its line whatever can be known to be wrong before a run."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError, WrapValidator

from tenure.app import yamlfile
from tenure.app.config import Duration
from tenure.app.services.workflows.linking import linked
from tenure.app.yamlfile import Document, Place, did_you_mean, plain_key
from tenure.core.errors import InputError
from tenure.core.text import items_in
from tenure.policy.rules import Pattern
from tenure.workflows import definition as limits
from tenure.workflows import templates, values
from tenure.workflows.definition import Input, InputType, Kind, OnFailure, Retry, Task, Type, Workflow

Form = TypeVar("Form", bound=BaseModel)

NAME = r"\w[\w-]{0,63}"
TYPES: tuple[Type, ...] = ("agent", "skill", "tool", "memory", "session_search", "approval", "notify", "custom")
# The arguments of each type that has fixed ones. The first is needed, and may be given in short.
ARGUMENTS = {
    "agent": ("prompt",),
    "skill": ("input", "input_file", "host"),
    "remember": ("text", "scope", "replaces"),
    "recall": ("query",),
    "session_search": ("query", "summarise"),
    "approval": ("message", "role", "expires"),
    "notify": ("text", "title", "to"),
}
# What other tools call the same things: first values, then keys.
_SYNONYMS = {
    "skip_dependents": "skip",
    "skip_dependants": "skip",
    "fail": "stop",
    "abort": "stop",
    "ignore": "continue",
    "string": "text",
    "integer": "number",
    "int": "number",
    "bool": "boolean",
    "array": "list",
    "search": "recall",
    "store": "remember",
    "save": "remember",
}
_OTHER_KEYS = {
    "condition": "if",
    "when": "if",
    "foreach": "for_each",
    "needs": "depends_on",
    "on_error": "on_failure",
    "max_attempts": "attempts",
    "delay": "backoff",
}
_BRACED = r"""(?s)(["']?)\{\{(.*?)\}\}\1"""  # with the quotes that may stand round it
_EMPTY: dict[InputType, Any] = {"number": 0, "boolean": False, "list": [], "object": {}}


def _word(value: Any) -> Any:
    return _SYNONYMS.get(plain_key(value), plain_key(value)) if isinstance(value, str) else value


def _time(value: Any) -> Any:
    """A bare number is seconds."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?(ms)?", str(value).strip().lower())
    return f"{float(found[1]) / (1000 if found[2] else 1):f}s" if found else value


def _wait(value: Any, as_time: Callable[[Any], float]) -> float:
    return 0 if re.fullmatch(r"0+(\.0+)? ?m?s?", str(value)) else as_time(value)


def _declared(value: Any) -> Any:
    """A list of names is short for inputs that have no default."""
    return dict.fromkeys(value) if isinstance(value, list) and all(isinstance(e, str) for e in value) else value


def _names(value: Any) -> Any:
    return items_in(str(value)) if isinstance(value, str | int) else value


Seconds = Annotated[Duration, BeforeValidator(_time), Field(le=365 * 86400)]
Failure = Annotated[OnFailure, BeforeValidator(_word)]


class _Form(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, defer_build=True)


class _Workflow(_Form):
    name: str = ""
    description: str = ""
    kind: Annotated[Kind, BeforeValidator(_word)] = "hybrid"
    max_concurrent_tasks: int = Field(4, ge=1, le=limits.MOST_AT_ONCE)
    on_failure: Failure = "stop"
    inputs: Annotated[dict[str, Any], BeforeValidator(_declared)] = {}
    allow: Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)] = []
    tasks: list[Any]


class _Input(_Form):
    type: Annotated[InputType | None, BeforeValidator(_word)] = None
    default: Any = None
    description: str = ""
    required: bool | None = None


class _Retry(_Form):
    attempts: int = Field(3, ge=1, le=limits.MOST_ATTEMPTS)
    backoff: Annotated[Seconds, WrapValidator(_wait)] = 1


class _Task(_Form):
    id: str
    description: str = ""
    given: dict[str, Any] = Field({}, alias="with")
    prompt: str | None = None
    depends_on: Annotated[list[str], BeforeValidator(_names)] = []
    condition: str | bool = Field("", alias="if")
    for_each: Any = None
    timeout: Seconds | None = None
    retry: Any = None
    retries: int | None = Field(None, ge=0, lt=limits.MOST_ATTEMPTS)
    on_failure: Failure | None = None
    idempotent: bool = False
    shape: dict[str, Any] | None = Field(None, alias="schema")
    check: Any = None


def read(document: Document) -> Workflow:
    if not document.data:
        raise document.error((), "the file is empty. A workflow needs `tasks:`.")
    form = _form(document, (), document.data, _Workflow)
    given = unicodedata.normalize("NFC", form.name or document.path.stem)  # macOS stores accents apart
    name = re.sub(r"[\s.]+", "-", given.strip()).lower()
    if not re.fullmatch(NAME, name):
        raise document.error(("name",), "a workflow's `name` has up to 64 letters, digits, - and _.")
    if not 0 < len(form.tasks) <= limits.MOST_TASKS:
        raise document.error(("tasks",), f"a workflow has from 1 to {limits.MOST_TASKS} tasks.")
    for index, rule in enumerate(form.allow):
        try:
            Pattern.parse(rule)
        except ValueError as error:
            raise document.error(("allow", index), f"{error}.") from None
    inputs = {key: _input(document, key, value) for key, value in form.inputs.items()}
    tasks = tuple(_task(document, ("tasks", index), each, form.on_failure) for index, each in enumerate(form.tasks))
    workflow = Workflow(name, tasks, form.description, form.kind, form.max_concurrent_tasks, inputs, tuple(form.allow))
    return linked(document, replace(workflow, any_inputs=not inputs))


def load(path: Path) -> tuple[Document, str]:
    """The file's data, and its text."""
    if (text := yamlfile.read_text(path)) is None:
        raise InputError(f"There is no file {path}.")
    return yamlfile.parse(path, text), text


def _form(document: Document, place: Place, data: Any, form: type[Form], more: Iterable[str] = ()) -> Form:
    """`more` are keys that the caller reads itself."""
    data, keys = yamlfile.with_plain_keys(document, place, data), [*more]
    known = [each.alias or key for key, each in form.model_fields.items()]
    for other, key in _OTHER_KEYS.items() if isinstance(data, dict) else ():
        if other in data and key in known:
            if key in data:
                raise document.error((*place, other), f"`{other}` and `{key}` mean the same. Keep one.")
            data[key] = data.pop(other)
            document.lines[*place, key] = document.line((*place, other))
    try:
        return form.model_validate({k: v for k, v in data.items() if k not in keys} if isinstance(data, dict) else data)
    except ValidationError as error:
        at, problem = yamlfile.explain(error, [*keys, *known])
        raise document.error((*place, *at), f"{at[0]}: {problem}" if at else problem) from None


def _input(document: Document, name: str, data: Any) -> Input:
    place = ("inputs", name)
    if not re.fullmatch(NAME, name):
        raise document.error(place, "an input's name has up to 64 letters, digits, - and _.")
    form = _form(document, place, data if isinstance(data, dict) else {"default": data}, _Input)
    kind = form.type or values.type_of(form.default)
    try:
        default = None if form.default is None or form.required else values.converted(form.default, kind)
    except ValueError as error:
        raise document.error((*place, "default"), f"the default of `{name}` {error}.") from None
    return Input(
        kind, _EMPTY.get(kind, "") if default is None and form.required is False else default, form.description
    )


def _task(document: Document, place: Place, data: Any, on_failure: OnFailure) -> Task:
    if isinstance(data, dict) and "tool" in data and "command" in data:
        raise document.error((*place, "command"), "a tool's arguments go under `with`, as in with: {command: ls}.")
    form = _form(document, place, data, _Task, TYPES)
    if not re.fullmatch(NAME, id := form.id.strip()):
        raise document.error((*place, "id"), "a task's `id` has up to 64 letters, digits, - and _.")
    named = yamlfile.with_plain_keys(document, place, data, TYPES)
    if len(kinds := [each for each in TYPES if each in named]) != 1:
        raise document.error(place, f"the task `{id}` needs exactly one of: {', '.join(TYPES)}.")
    target, arguments = _call(document, place, kinds[0], named[kinds[0]], form)
    if form.retries is not None and form.retry is not None:
        raise document.error((*place, "retries"), "give `retry: {attempts, backoff}` or `retries`, and not both.")
    retry = (form.retries or 0) + 1 if form.retry is None else form.retry
    retry = retry if isinstance(retry, dict) else {"attempts": retry}
    again = _form(document, (*place, "retry"), retry, _Retry)
    condition = str(form.condition).strip()
    if not (form.for_each is None or isinstance(form.for_each, list | str)):
        raise document.error((*place, "for_each"), 'for_each takes a list, or a template in quotes: "{{ ... }}".')
    task = Task(
        id,
        kinds[0],
        target,
        arguments,
        depends_on=tuple(dict.fromkeys(each.strip() for each in form.depends_on)),
        condition=condition and _condition(document, (*place, "if"), condition),
        for_each=_expression(form.for_each) if isinstance(form.for_each, str) else form.for_each,
        timeout=form.timeout,
        retry=Retry(again.attempts, again.backoff),
        on_failure=form.on_failure or on_failure,
        idempotent=form.idempotent,
    )
    return _judged(document, place, task, form) if form.shape is not None or form.check is not None else task


def _condition(document: Document, place: Place, text: str) -> str:
    """`{{ a }} == 'b'` is one comparison. As a template it would give text, which is always true."""
    if "{%" in text:
        return text
    if (whole := re.match(_BRACED, text)) and whole.end() == len(text):
        return text.strip("\"'")
    if any("\0" in quoted for quoted in re.findall(r"'[^']*'|\"[^\"]*\"", re.sub(_BRACED, "\0", text))):
        raise document.error(place, "write the whole condition within one pair of braces.")
    return "{{ " + re.sub(_BRACED, r"(\2)", text) + " }}"


def _expression(text: str) -> str:
    return text.strip() if templates.is_template(text) else "{{ " + text + " }}"


def _call(document: Document, place: Place, kind: Type, value: Any, form: _Task) -> tuple[str, dict[str, Any]]:
    """Its target and its arguments, from whichever way they were written."""
    at, target, given = (*place, kind), "", form.given
    if kind == "memory" and isinstance(value, dict) and len(value) == 1:
        [(target, value)] = value.items()
    elif kind in ("agent", "skill", "tool", "custom", "memory"):
        target, value = value, None
        if not (isinstance(target, str) and re.fullmatch(r"\w[\w. -]{0,127}", target := target.strip())):
            raise document.error(at, f"`{kind}` takes a name.")
    if kind == "memory" and (target := _word(target)) not in ("remember", "recall"):
        raise document.error(at, "`memory` is `remember` or `recall`.")
    if form.prompt is not None and kind not in ("agent", "skill", "approval"):
        raise document.error((*place, "prompt"), "only an agent, a skill or an approval takes a `prompt`. Use `with`.")
    if kind in ("tool", "custom"):
        return target, yamlfile.with_plain_keys(document, (*place, "with"), given) if target == "shell" else given
    value = form.prompt if value is None or value is True else value
    return target, _arguments(document, place, kind, ARGUMENTS[target if kind == "memory" else kind], value, form)


def _arguments(
    document: Document, place: Place, kind: Type, known: tuple[str, ...], value: Any, form: _Task
) -> dict[str, Any]:
    at = (*place, kind)
    short = {known[0]: value} if not isinstance(value, dict | bool) else value if isinstance(value, dict) else {}
    given: dict[str, Any] = yamlfile.with_plain_keys(document, at, short)
    given |= yamlfile.with_plain_keys(document, (*place, "with"), form.given)
    for key in given:  # later faults are reported under `with`, wherever the argument stands
        spots = ((*place, "with", key), (*at, key), (*place, "prompt"), at)
        document.lines[spots[0]] = next((document.lines[each] for each in spots if each in document.lines), 1)
        if key not in known:
            raise document.error(spots[0], f"`{kind}` takes no `{key}`. {did_you_mean(key, known)}")
    if kind == "approval" and given.get("message") is None:
        given["message"] = f"Go on past {form.id}?"
    if kind != "skill" and not values.as_text(given.get(known[0])).strip():
        raise document.error(at, f"this task needs a `{known[0]}`.")
    if "expires" in given:
        try:
            given["expires"] = TypeAdapter(Seconds).validate_python(given["expires"])
        except ValueError:
            raise document.error((*place, "with", "expires"), "`expires` is a time such as 2h or 7d.") from None
    return given


def _judged(document: Document, place: Place, task: Task, form: _Task) -> Task:
    from tenure.app.agents.checkfile import read_checks
    from tenure.app.structured import shape_of

    if task.type not in ("agent", "skill"):
        key = "check" if form.shape is None else "schema"
        raise document.error((*place, key), f"only an agent or a skill takes a `{key}`.")
    try:
        schema = None if form.shape is None else shape_of(form.shape, "the schema").schema
    except InputError as error:
        raise document.error((*place, "schema"), str(error)) from None
    checks = () if form.check is None else read_checks(document, (*place, "check"), form.check)
    if any(re.search(r"\{\{\s*(tasks|inputs|item)\b", each.value) for each in checks):
        raise document.error((*place, "check"), "a check is no template. It has the prompt in $TENURE_TASK.")
    return replace(task, schema=schema, checks=checks)
