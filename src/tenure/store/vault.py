"""One owner's secrets. The database holds them encrypted, and the key lives in a file apart from it."""

import base64
import json
import os
import time
import zlib
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import text

from tenure.core.errors import InputError
from tenure.store.database import Database
from tenure.store.keys import load_key
from tenure.store.schema import secrets

_NONCE_BYTES = 12
_PUT = text(
    "INSERT INTO secrets (owner, name, sealed, updated) VALUES (:owner, :name, :sealed, :updated) "
    "ON CONFLICT (owner, name) DO UPDATE SET sealed = excluded.sealed, updated = excluded.updated"
)


@dataclass(frozen=True)
class Vault:
    database: Database
    key_file: Path
    owner: str

    def read(self) -> dict[str, str | None]:
        """Every secret by name, with None for each that the key does not open."""
        with self.database.read() as connection:
            rows = connection.execute(secrets.select().where(secrets.c.owner == self.owner)).all()
        key = self._existing_key() if rows else None
        return {row.name: self._open(key, row.name, row.sealed) if key else None for row in sorted(rows)}

    def put(self, name: str, value: str) -> None:
        row = self._row(name, value)
        with self.database.write(durable=True) as connection:
            connection.execute(_PUT, row)

    def swap(self, name: str, expected: str | None, value: str | None) -> bool:
        """Changes it only if it is as expected. None stands for no value, or one that the key does not open."""
        row = None if value is None else self._row(name, value)
        place = (secrets.c.owner == self.owner, secrets.c.name == name)
        with self.database.write(durable=True, lock=zlib.crc32(self._place(name))) as connection:
            had, key = connection.execute(secrets.select().where(*place)).first(), self._existing_key()
            if (self._open(key, name, had.sealed) if had and key else None) != expected:
                return False
            connection.execute(_PUT, row) if row else connection.execute(secrets.delete().where(*place))
            return True

    def _row(self, name: str, value: str) -> dict[str, object]:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        try:
            cipher = AESGCM(load_key(self.key_file))
        except InputError as error:
            raise InputError(f"{error} If there is none, delete the file and set each secret again.") from None
        nonce = os.urandom(_NONCE_BYTES)
        sealed = base64.b64encode(nonce + cipher.encrypt(nonce, value.encode(), self._place(name))).decode()
        return {"owner": self.owner, "name": name, "sealed": sealed, "updated": time.time_ns() // 1000}

    def remove(self, name: str) -> bool:
        with self.database.write(durable=True) as connection:
            chosen = secrets.delete().where(secrets.c.owner == self.owner, secrets.c.name == name)
            return bool(connection.execute(chosen).rowcount)

    def _existing_key(self) -> bytes | None:
        """Reading makes no new key, which would stand in the way of putting the right one back."""
        try:
            return load_key(self.key_file) if self.key_file.exists() else None
        except (InputError, OSError):
            return None

    def _open(self, key: bytes, name: str, sealed: str) -> str | None:
        from cryptography.exceptions import InvalidTag
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        try:
            data = base64.b64decode(sealed)
            return AESGCM(key).decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], self._place(name)).decode()
        except (InvalidTag, ValueError):
            return None

    def _place(self, name: str) -> bytes:
        """Authenticated with the value, so that a row cannot be given to another owner or name."""
        return json.dumps(["secret", self.owner, name]).encode()
