"""hooks.yaml."""

import hashlib
import json
import re
import time
import unicodedata
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from tenure.app import yamlfile
from tenure.app.config import Dollars, Duration
from tenure.app.own_files import HOOKS, OwnFiles
from tenure.app.yamlfile import Document, Place, did_you_mean, plain_key
from tenure.core.effects import Effect
from tenure.core.errors import InputError
from tenure.core.paths import resolved
from tenure.core.runs import Mode
from tenure.policy.rules import Pattern
from tenure.triggers.hooks import AWAITED, BLANK, FIELDS, STATUSES, Action, Hook, On

MOST_HOOKS = 200
AWAITED_TIMEOUT, BACKGROUND_TIMEOUT, LONGEST_TIMEOUT = 30, 600, 24 * 3600

_OTHER_NAMES = {
    "run_started": "run_start",
    "run_stopped": "run_stop",
    "run_end": "run_stop",
    "pre_tool_use": "before_tool",
    "post_tool_use": "after_tool",
    "pre_compact": "before_compaction",
}
_ON_A_CALL = ("before_tool", "after_tool", "approval_requested")
# The events and actions on which a key means something.
_BELONGS: dict[str, tuple[str, ...]] = {
    "call": _ON_A_CALL,
    "effect": _ON_A_CALL,
    "files": (*_ON_A_CALL, "file_changed"),
    "agent": tuple(on for on, fields in FIELDS.items() if "agent" in fields),
    "status": tuple(STATUSES),
    "ignored": ("file_changed",),
    "debounce": ("file_changed",),
    "when": ("timer",),
    "every": ("timer",),
    "timezone": ("timer",),
    "show": ("after_tool",),
    "background": AWAITED,
    **dict.fromkeys(("timeout", "network", "secrets", "read_only"), ("run",)),
    "specialist": ("ask",),
    **dict.fromkeys(("mode", "allow", "budget"), ("ask", "workflow")),
    "inputs": ("workflow",),
    "to": ("ask", "notify"),
}


def _listed(value: object) -> object:
    """Commas divide, except between brackets."""
    if not isinstance(value, str):
        return value
    return [each.strip() for each in re.findall(r"(?:\([^)]*\)|\[[^\]]*\]|[^,])+", value) if each.strip()]


def _words(value: object) -> object:
    found = _listed(value)
    return [str(each).strip().lower() for each in found] if isinstance(found, list) else found


def _seconds(value: object) -> object:
    return f"{value}s" if isinstance(value, int | float) else value


Texts = Annotated[list[str], BeforeValidator(_listed)]
Words = Annotated[list[str], BeforeValidator(_words)]
Seconds = Annotated[Duration, BeforeValidator(_seconds), Field(le=LONGEST_TIMEOUT)]
Text = Annotated[str, BeforeValidator(lambda v: str(v).lower() if isinstance(v, bool) else v), Field(min_length=1)]
_word = BeforeValidator(lambda value: plain_key(value).replace("_", "-") if isinstance(value, str) else value)


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True, coerce_numbers_to_str=True, str_strip_whitespace=True)

    name: str = Field(default="", max_length=64)
    on: str
    enabled: bool = True
    workspace: Path | None = None
    call: Texts = []
    effect: Annotated[list[Effect], BeforeValidator(_words)] = []
    agent: Words = []
    status: Words = []
    files: Texts = []
    ignored: bool = False
    debounce: Seconds = 0.5
    when: str = ""
    every: str = ""
    timezone: str = ""
    run: Text | None = None
    ask: Text | None = None
    workflow: Text | None = None
    notify: Text | None = None
    background: bool = False
    timeout: Seconds | None = None
    network: bool = False
    secrets: Texts = []
    read_only: bool = False
    show: Annotated[Literal["always", "failure", "never"], _word] = "always"
    specialist: str | None = None
    mode: Annotated[Mode, _word] = "default"
    allow: Texts = []
    budget: Dollars | None = None
    inputs: dict[str, Any] = {}
    to: str = ""
    per_hour: int | None = Field(default=None, ge=1, le=100_000)


def read_hooks(files: OwnFiles, workspace: Path | None = None, only: Path | None = None) -> list[Hook]:
    """Those that are enabled. `workspace` is given for a workspace's own, and `only` for a user who has no other."""
    document = yamlfile.parse(files.folder / HOOKS, files.hooks)
    place: Place = ()
    entries = document.data
    if isinstance(entries, dict) and list(map(plain_key, entries)) == ["hooks"]:
        place, entries = ("hooks",), yamlfile.with_plain_keys(document, (), entries).get("hooks")
    if not isinstance(entries, list | None):
        raise document.error(place, "expected a list of hooks, each starting like `- on: after_tool`.")
    if len(entries or ()) > MOST_HOOKS:
        raise document.error(place, f"a file holds {MOST_HOOKS} hooks at most.")
    hooks: dict[str, Hook] = {}
    for index, given in enumerate(entries or ()):
        if hook := _hook(document, (*place, index), given, workspace, only):
            if hook.name in hooks:
                raise document.error((*place, index, "name"), f"there is already a hook named `{hook.name}`.")
            hooks[hook.name] = replace(hook, scripts=files.scripts)
    return list(hooks.values())


def _hook(document: Document, place: Place, given: object, own: Path | None, only: Path | None) -> Hook | None:
    try:
        entry = _Entry.model_validate(yamlfile.with_plain_keys(document, place, given))
    except ValidationError as error:
        raise document.invalid(error, place, _Entry.model_fields) from None
    on, action = _on_and_action(document, place, entry)
    digest = hashlib.sha256(json.dumps(entry.model_dump(mode="json", exclude_unset=True)).encode()).hexdigest()
    hook = Hook(
        **entry.model_dump(include={*_BELONGS, "per_hour"} - {*_CONVERTED}),
        name=unicodedata.normalize("NFC", entry.name) or f"{on}-{digest[:6]}",
        on=on,
        action=action,
        what=getattr(entry, action),
        source=str(own or ""),
        workspace=_workspace(document, place, entry, on, own, only),
        calls=_patterns(document, (*place, "call"), entry.call),
        allow=tuple(map(str, _patterns(document, (*place, "allow"), entry.allow))),
        effects=tuple(entry.effect),
        agents=tuple(entry.agent),
        statuses=tuple(entry.status),
        files=tuple(re.sub(r"^(!?)\./", r"\1/", each) for each in entry.files),
        secrets=tuple(entry.secrets),
        when=entry.when or (entry.every and f"every {entry.every}"),
    )
    _check_values(document, place, hook)
    timeout = entry.timeout or (AWAITED_TIMEOUT if hook.awaited else BACKGROUND_TIMEOUT)
    return replace(hook, timeout=timeout) if entry.enabled else None


_CONVERTED = ("call", "allow", "effect", "agent", "status", "files", "secrets", "when", "every", "timeout")


def _on_and_action(document: Document, place: Place, entry: _Entry) -> tuple[On, Action]:
    name = plain_key(entry.on).replace(".", "_")
    on = next((each for each in FIELDS if each == _OTHER_NAMES.get(name, name)), None)
    if not on:
        raise document.error((*place, "on"), f"there is no event `{entry.on}`. {did_you_mean(name, FIELDS)}")
    actions = [each for each in get_args(Action) if getattr(entry, each)]
    if len(actions) != 1:
        raise document.error(place, "a hook needs exactly one of run, ask, workflow and notify.")
    for key, homes in _BELONGS.items():
        if key in entry.model_fields_set and not {on, actions[0]} & {*homes}:
            hint = " To choose whom to ask, write `specialist`." * (key == "agent" and actions == ["ask"])
            raise document.error((*place, key), f"`{key}` belongs only with {', '.join(homes)}.{hint}")
    if on == "timer" and bool(entry.when) == bool(entry.every):
        raise document.error(place, "a timer needs either `every: 15m` or `when: every weekday at 9am`.")
    return on, actions[0]


def _workspace(
    document: Document, place: Place, entry: _Entry, on: On, own: Path | None, only: Path | None
) -> Path | None:
    if own:
        if entry.workspace:
            raise document.error((*place, "workspace"), "a workspace's own hook holds only there. Remove this.")
        return own
    if entry.workspace is None:
        if on == "file_changed" or (on in ("timer", "tier_changed") and not entry.notify):
            if only:
                return only
            raise document.error(place, f"on {on}, say where it works, as in `workspace: ~/project`.")
        return None
    if not (str(entry.workspace).startswith(("/", "~/")) or str(entry.workspace) == "~"):
        raise document.error((*place, "workspace"), "workspace must be a full path.")
    return resolved(entry.workspace)


def _patterns(document: Document, place: Place, texts: list[str]) -> tuple[Pattern, ...]:
    found = []
    for index, text in enumerate(texts):
        try:
            found.append(Pattern.parse(text))
        except ValueError as error:
            raise document.error((*place, index), f"{error}.") from None
    return tuple(found)


def _check_values(document: Document, place: Place, hook: Hook) -> None:
    if not re.fullmatch(r"\w[\w .-]*", hook.name):
        raise document.error((*place, "name"), "a name is made of letters, digits, spaces, dots and hyphens.")
    for status in hook.statuses:
        if status not in STATUSES[hook.on]:
            hint = did_you_mean(status, STATUSES[hook.on])
            raise document.error((*place, "status"), f"{hook.on} has no status `{status}`. {hint}")
    if bad := [each for each in hook.secrets if not re.fullmatch(r"[A-Za-z_]\w*", each, re.ASCII)]:
        raise document.error((*place, "secrets"), f"`{bad[0]}` cannot be the name of a variable.")
    if hook.action == "workflow" and {*"./"} & {*hook.what} and (hook.allow or hook.mode in ("accept-edits", "auto")):
        advice = f"Store it with `tenure workflow add {hook.what}`, and give its name."
        raise document.error((*place, "workflow"), f"an agent could rewrite this file and gain its rights. {advice}")
    _check_blanks(document, place, hook)
    if hook.when:
        from tenure.app.services.hooks.timers import slot_after

        key = "every" if (*place, "every") in document.lines else "when"
        for where, tried in (("timezone", replace(hook, when="every 1h")), (key, hook)):
            try:
                slot_after(tried, {}, time.time())
            except (InputError, ValueError) as error:
                raise document.error((*place, where), str(error)) from None


def _check_blanks(document: Document, place: Place, hook: Hook) -> None:
    known = ("event", "hook", "workspace", *FIELDS[hook.on])
    if hook.action in ("run", "ask") and {*BLANK.findall(hook.what)} & {*known}:
        how = 'JSON on standard input, and its files as "$@"' if hook.action == "run" else "data after the task"
        raise document.error((*place, hook.action), f"nothing is filled in here. The event comes as {how}.")
    texts: dict[Place, Any] = {("inputs", name): value for name, value in hook.inputs.items()}
    texts |= {("notify",): hook.what} if hook.action == "notify" else {}
    for where, text in texts.items():
        for name in BLANK.findall(text) if isinstance(text, str) else ():
            if name not in known:
                raise document.error((*place, *where), f"{hook.on} has no `{name}`. {did_you_mean(name, known)}")
