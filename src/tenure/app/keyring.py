"""What a person does with their stored secrets. No function here returns a value, and all block."""

from dataclasses import dataclass

from tenure.app.direct import note_change
from tenure.app.secrets import check_name, value_of
from tenure.app.system import System
from tenure.core.errors import NotFoundError
from tenure.policy.redaction.values import can_hide


@dataclass(frozen=True)
class SecretName:
    name: str
    readable: bool  # with the key that this home has


@dataclass(frozen=True)
class StoredSecret:
    name: str
    replaced: bool
    redacted: bool  # false if it is too short to tell from ordinary text


def names(system: System) -> list[SecretName]:
    return [SecretName(name, value is not None) for name, value in system.vault.read().items()]


def put(system: System, name: str, data: bytes) -> StoredSecret:
    check_name(name)
    value, replaced = value_of(data), name in system.vault.read()
    with system.database.together():
        system.vault.put(name, value)
        system.secrets.refresh()  # which names any others that the key does not open
        note_change(system, "secret replaced" if replaced else "secret stored", name)
    return StoredSecret(name, replaced, can_hide(value))


def remove(system: System, name: str) -> None:
    with system.database.together():
        if name not in system.vault.read() or not system.vault.remove(name):
            raise NotFoundError(f"There is no secret named {name!r}. `tenure secrets` lists them.")
        note_change(system, "secret removed", name)
