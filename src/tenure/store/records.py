"""A plugin's durable records: JSON values by key, in one collection of one user."""

import hashlib
import json
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Select, func, select

from tenure.core.errors import InputError
from tenure.core.text import valid_unicode
from tenure.store.database import Database
from tenure.store.schema.records import records

KEY_BYTES = 1_000  # PostgreSQL indexes no row of over 2,700
VALUE_BYTES = 64_000_000


@dataclass(frozen=True)
class StoredRecords:
    database: Database
    owner: str
    collection: str

    def get(self, key: str) -> Any:
        with self.database.read() as connection:
            return self._get(connection, key)

    def items(self, prefix: str = "", limit: int | None = None) -> dict[str, Any]:
        if not _storable(prefix):
            return {}
        query = self._rows().order_by(records.c.changed.desc(), records.c.key).limit(limit)
        if prefix:  # not LIKE, which ignores case on SQLite
            query = query.where(func.substr(records.c.key, 1, len(prefix)) == prefix)
        if prefix and not self.database.shared:  # SQLite orders by bytes, so its index can narrow the search
            query = query.where(records.c.key.between(prefix, prefix + "\U0010ffff" * 2))
        with self.database.read() as connection:
            return {key: json.loads(value) for key, value in connection.execute(query)}

    def put(self, key: str, value: Any) -> None:
        self.put_all({key: value})

    def put_all(self, values: Mapping[str, Any]) -> None:
        if values:
            with self._writing() as connection:
                self._put(connection, values)

    def change(self, key: str, apply: Callable[[Any], Any]) -> Any:
        with self._writing() as connection:
            self._put(connection, {key: (value := apply(self._get(connection, key)))})
        return value

    def delete(self, key: str) -> bool:
        with self._writing() as connection:
            return self._delete(connection, key)

    def _writing(self) -> AbstractContextManager[Connection]:
        lock = hashlib.sha256(f"records\0{self.owner}\0{self.collection}".encode()).digest()[:7]
        return self.database.write(durable=True, lock=int.from_bytes(lock))

    def _rows(self) -> Select[str, str]:
        return select(records.c.key, records.c.value).filter_by(owner=self.owner, collection=self.collection)

    def _get(self, connection: Connection, key: str) -> Any:
        row = connection.execute(self._rows().filter_by(key=key)).first() if _storable(key) else None
        return json.loads(row.value) if row else None

    def _delete(self, connection: Connection, key: str) -> bool:
        statement = records.delete().filter_by(owner=self.owner, collection=self.collection, key=key)
        return _storable(key) and bool(connection.execute(statement).rowcount)

    def _put(self, connection: Connection, values: Mapping[str, Any]) -> None:
        rows, shared = [], {"owner": self.owner, "collection": self.collection, "changed": time.time_ns() // 1000}
        for key, value in values.items():
            if value is None:
                self._delete(connection, key)
            elif not _storable(key):
                raise InputError(f"A record's key is text of up to {KEY_BYTES:,} bytes with no NUL, not {key[:60]!r}.")
            elif len(text := json.dumps(value)) > VALUE_BYTES:
                raise InputError(f"The record {key[:60]!r} is over {VALUE_BYTES:,} bytes of JSON.")
            else:
                rows.append(shared | {"key": key, "value": text})
        if rows:
            insert = self.database.insert(records)
            newer = {"changed": insert.excluded.changed, "value": insert.excluded.value}
            connection.execute(insert.on_conflict_do_update(index_elements=records.primary_key, set_=newer), rows)


def _storable(key: str) -> bool:
    return "\0" not in key and valid_unicode(key) == key and len(key.encode()) <= KEY_BYTES
