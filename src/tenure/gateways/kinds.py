"""Finds a kind of gateway by its entry point, and builds one from what is stored."""

import hashlib
from collections.abc import Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from tenure.app.system import SECRETS_KEY, System
from tenure.app.yamlfile import did_you_mean
from tenure.core.errors import InputError, NotFoundError, TenureError, describe
from tenure.core.text import one_line
from tenure.gateways.contract import Gateway, Setup
from tenure.store.gateways import Gateways, Record
from tenure.store.vault import Vault

ENTRY_POINTS = "tenure.gateways"
# What every kind takes, beside its own options.
COMMON = {"agent": "", "mode": "", "workspace": "", "groups": "yes", "group_tools": "web_search web_fetch"}


@cache
def installed() -> dict[str, EntryPoint]:
    return {each.name: each for each in sorted(entry_points(group=ENTRY_POINTS), key=lambda each: each.name)}


def kind_of(name: str) -> type[Gateway]:
    if not (point := installed().get(name)):
        raise InputError(f"No kind of gateway `{name[:40]}` is installed. {did_you_mean(name, installed())}")
    try:
        kind = point.load()
    except Exception as error:
        raise InputError(f"The gateway `{name}` ({point.value}) failed to load: {describe(error)}") from error
    if not (isinstance(kind, type) and issubclass(kind, Gateway)):
        raise InputError(f"The entry point of the gateway `{name}` must name a subclass of tenure.gateways.Gateway.")
    return kind


def record_of(system: System, name: str) -> Record:
    """Blocks."""
    if record := Gateways(system.server.database).find(name.strip().lower()):
        return record
    raise NotFoundError(f"There is no gateway {name[:40]!r}. `tenure gateways` lists them.")


def option(record: Record, name: str) -> str:
    return record.options.get(name, COMMON[name])


def vault_of(system: System, name: str) -> Vault:
    """Apart from any user's, so that no agent is told of a bot's token or can use it."""
    return Vault(system.server.database, system.server.home / SECRETS_KEY, f"gateway:{name}")


def build(system: System, record: Record, secrets: Mapping[str, str] | None = None) -> Gateway:
    """By default with its stored secrets. From now on they are redacted everywhere. Blocks."""
    kind = kind_of(record.kind)
    if secrets is None:
        secrets = {name: value for name, value in vault_of(system, record.name).read().items() if value}
    system.server.secrets.hide({value: f"{record.name}_{name}" for name, value in secrets.items()})
    if missing := [name for name in kind.secrets if name not in secrets]:
        raise InputError(
            f"The {missing[0]} of {record.name} cannot be read. Put {SECRETS_KEY} back, or give it again: "
            f"tenure gateways change {record.name} --secrets"
        )
    options = {name: record.options.get(name, default or "") for name, default in kind.options.items()}
    try:
        return kind(Setup(name=record.name, options=options, secrets=secrets, added=record.added))
    except TenureError:
        raise
    except Exception as error:
        raise InputError(f"The gateway {record.name} could not be set up: {explained(system, error)}") from None


def explained(system: System, error: BaseException) -> str:
    """A gateway may be anyone's code, and its errors may hold its token."""
    text = "the platform did not answer in time" if isinstance(error, TimeoutError) else describe(error)
    return one_line(system.redact(text), 400).rstrip(".")


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]
