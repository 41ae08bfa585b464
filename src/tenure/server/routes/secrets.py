"""Secrets that agents use by name. A value goes in, and never comes back."""

from dataclasses import dataclass

from fastapi import APIRouter
from pydantic import SecretStr

from tenure.app import keyring
from tenure.app.keyring import SecretName, StoredSecret
from tenure.server.access import Me
from tenure.server.shapes import Body

router = APIRouter(prefix="/api/secrets", tags=["secrets"])


class SecretValue(Body):
    value: SecretStr


@dataclass(frozen=True)
class RemovedSecret:
    name: str
    removed: bool = True


@router.get("")
def list_secrets(me: Me) -> list[SecretName]:
    return keyring.names(me)


@router.put("/{secret}")
def set_secret(me: Me, secret: str, body: SecretValue) -> StoredSecret:
    return keyring.put(me, secret, body.value.get_secret_value().encode(errors="surrogatepass"))


@router.delete("/{secret}")
def remove_secret(me: Me, secret: str) -> RemovedSecret:
    keyring.remove(me, secret)
    return RemovedSecret(secret)
