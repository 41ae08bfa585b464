"""Adding, changing, trying and removing gateways. Only admins may."""

import asyncio
import re
import time
from collections.abc import Mapping
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import get_args

from tenure.app.direct import note_change
from tenure.app.services.channels import BUILT_IN
from tenure.app.system import System
from tenure.app.users.accounts import require_admin
from tenure.app.yamlfile import did_you_mean, plain_key
from tenure.core.errors import ConflictError, InputError, TenureError
from tenure.core.paths import resolved
from tenure.core.runs import ASSISTANT, Mode
from tenure.core.text import items_in
from tenure.gateways import kinds, pairing
from tenure.gateways.contract import Gateway
from tenure.gateways.line import lock_of
from tenure.store import locks
from tenure.store.gateways import Gateways, Record, Senders
from tenure.store.gateways_post import UNSENT, Post

CHECK_SECONDS = 45
LONGEST_OPTION = 10_000
_YES_OR_NO = dict.fromkeys(("yes", "true", "on", "1"), "yes") | dict.fromkeys(("no", "false", "off", "0"), "no")


@dataclass(frozen=True)
class Kind:
    kind: str
    secrets: dict[str, str]
    options: dict[str, str | None]  # each with its default, or None if it must be given


@dataclass(frozen=True)
class Standing:
    name: str
    kind: str
    account: str
    state: str  # stopped, connecting, listening, failing or conflict
    trouble: str  # the latest, which may be over
    troubled: float | None
    options: dict[str, str]
    paired: int
    waiting: int  # messages that came and are not handled yet
    unsent: int
    failed: int


def described(kind: str) -> Kind:
    found = kinds.kind_of(kind := kind.strip().lower())
    return Kind(kind, dict(found.secrets), {**found.options, **kinds.COMMON})


def listed(system: System) -> list[Standing]:
    """Blocks."""
    require_admin(system, "list gateways")
    return [_standing(system, each) for each in Gateways(system.server.database).all()]


def draft(system: System, kind: str, name: str | None, options: Mapping[str, str]) -> Record:
    """All that can be refused before the secrets are asked for. Blocks."""
    require_admin(system, "add gateways")
    kind = described(kind).kind
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,31}", name := (name or kind).strip().lower()):
        raise InputError("A gateway's name has up to 32 letters, digits, - and _, and a letter first.")
    if name in (*BUILT_IN, "http", "https"):
        raise InputError(f"`{name}` is a destination already. Give another name, as in: tenure gateways add {kind} ci")
    if Gateways(system.server.database).find(name):
        raise ConflictError(f"There is a gateway {name} already. Change it, or give this one another name.")
    return _with_options(system, Record(name, kind, {}, time.time(), time.time()), options)


async def add(system: System, record: Record, secrets: Mapping[str, str], *, check: bool = True) -> Standing:
    """`record` is a `draft`. Nothing is stored unless the platform takes it."""
    added = await _store(system, record, secrets, check, "added")
    if record.kind == "webhook":  # whoever signs with the secret is the one who chose it
        from tenure.gateways.platforms.webhook import SENDER

        await asyncio.to_thread(pairing.pair_sender, system, record.name, SENDER)
        added = replace(added, paired=1)
    return added


async def change(
    system: System, name: str, options: Mapping[str, str], secrets: Mapping[str, str] | None, *, check: bool = True
) -> Standing:
    """An empty option goes back to its default. Senders stay paired."""

    def changed() -> Record:
        require_admin(system, "change gateways")
        return _with_options(system, replace(kinds.record_of(system, name), changed=time.time()), options)

    return await _store(system, await asyncio.to_thread(changed), secrets, check, "changed")


async def test(system: System, name: str) -> str:
    """Returns the bot's name on the platform. It sends nothing, and takes no message."""
    await asyncio.to_thread(require_admin, system, "test gateways")
    record = await asyncio.to_thread(kinds.record_of, system, name)
    return await _checked(system, await asyncio.to_thread(kinds.build, system, record))


def remove(system: System, name: str) -> str:
    """With its secrets, its pairings and what it has yet to send. Conversations stay with their users. Blocks."""
    require_admin(system, "remove gateways")
    name = kinds.record_of(system, name).name
    with system.server.database.together():
        for secret in (vault := kinds.vault_of(system, name)).read():
            vault.remove(secret)
        Gateways(system.server.database).remove(name)
        note_change(system, "gateway removed", name)
    return name


async def _store(system: System, record: Record, secrets: Mapping[str, str] | None, check: bool, how: str) -> Standing:
    if secrets is not None:
        secrets = {plain_key(name): value.strip().lstrip("\ufeff") for name, value in secrets.items()}
        if {name for name, value in secrets.items() if value} != {*(wanted := kinds.kind_of(record.kind).secrets)}:
            raise InputError(f"A {record.kind} gateway takes these secrets: {', '.join(wanted) or 'none'}.")
    gateway = await asyncio.to_thread(kinds.build, system, record, secrets)
    record = replace(record, account=await _checked(system, gateway) if check else "", trouble="", troubled=0)

    def store() -> Standing:
        with system.server.database.together():
            for name, value in (secrets or {}).items():
                kinds.vault_of(system, record.name).put(name, value)
            Gateways(system.server.database).put(record)
            note_change(system, f"gateway {how}", f"{record.name} ({record.kind})")
        return _standing(system, record)

    return await asyncio.to_thread(store)


async def _checked(system: System, gateway: Gateway) -> str:
    try:
        async with aclosing(gateway), asyncio.timeout(CHECK_SECONDS):
            return await gateway.check()
    except Exception as error:
        raise CheckError(f"{gateway.setup.name} does not work: {kinds.explained(system, error)}.") from None


class CheckError(TenureError):
    """The platform did not answer, or did not take the secrets."""


def _with_options(system: System, record: Record, given: Mapping[str, str]) -> Record:
    kind, options = described(record.kind), dict(record.options)
    for key, value in ((plain_key(key), value.strip()) for key, value in given.items()):
        if key in kind.secrets:
            raise InputError(f"`{key}` is a secret, and so no option. It comes from a prompt, or from stdin.")
        if key not in kind.options:
            raise InputError(f"A {kind.kind} gateway has no option `{key[:40]}`. {did_you_mean(key, kind.options)}")
        if len(value) > LONGEST_OPTION:
            raise InputError(f"The option `{key}` can have {LONGEST_OPTION:,} characters at most.")
        options[key] = value and _common(system, key, value)
    if missing := [key for key, default in kind.options.items() if default is None and not options.get(key)]:
        raise InputError(f"A {kind.kind} gateway needs {' '.join(f'--set {key}=...' for key in missing)}")
    return replace(record, options={key: value for key, value in options.items() if value})


def _common(system: System, key: str, value: str) -> str:
    word = plain_key(value).replace("_", "-")
    match key:
        case "mode" if word not in get_args(Mode):
            raise InputError(f"The option `mode` should be one of {', '.join(get_args(Mode))}.")
        case "groups" if word not in _YES_OR_NO:
            raise InputError("The option `groups` should be yes or no.")
        case "mode" | "groups":
            return _YES_OR_NO.get(word, word)
        case "agent":
            return word if word in (ASSISTANT, "auto") else system.staff.get(value).position.name
        case "workspace":
            if "\0" in value or not (folder := resolved(value)).is_dir():
                raise InputError(f"The workspace {value[:200]!r} is not a folder.")
            return str(folder)
        case "group_tools":
            names = items_in(value.lower() if word == "none" else value)
            for name in {*names} - {*system.toolbox.tools, "none"}:
                raise InputError(f"There is no tool `{name[:40]}`. {did_you_mean(name, system.toolbox.tools)}")
            return " ".join(names)
    return value


def _standing(system: System, record: Record) -> Standing:
    database = system.server.database
    counts, served = Post(database, record.name).counts(), locks.is_held(system.server.locks, lock_of(record.name))
    return Standing(
        record.name,
        record.kind,
        record.account,
        (record.state or "connecting") if served else "stopped",
        record.trouble,
        record.troubled or None,
        {key: system.redact(value) for key, value in record.options.items()},
        sum(bool(each.owner) for each in Senders(database).all(gateway=record.name)),
        counts["waiting"],
        sum(counts.get(state, 0) for state in UNSENT),
        counts.get("failed", 0),
    )
