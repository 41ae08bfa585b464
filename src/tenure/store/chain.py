"""The keyed hashes that make the journal tamper-evident. Stored journals depend on every byte of these."""

import hashlib
import hmac
import json
from dataclasses import dataclass, field

AMENDED = "amended:"


def digest(salt: str, payload: str) -> str:
    return hashlib.sha256((salt + payload).encode()).hexdigest()


@dataclass(frozen=True)
class Chain:
    key: bytes = field(repr=False)

    @property
    def key_id(self) -> str:
        return self._mac("key")[:8]

    def origin(self, owner: str, number: int, run: str, session: str) -> str:
        return self._mac("origin", owner, number, run, session)

    def link(self, previous: str, seq: int, at: int, kind: str, version: int, digest: str) -> str:
        return self._mac("link", previous, seq, at, kind, version, digest)

    def amendment(self, link: str, payload: str) -> str:
        """Vouches for what is left of an event after words were erased from it."""
        return AMENDED + self._mac("amendment", link, payload)

    def run_seal(self, last_link: str, status: str) -> str:
        """Shows whether events were cut off the end."""
        return self._mac("run", last_link, status)

    def owner_seal(self, owner: str, runs: int) -> str:
        """Shows whether the latest runs were removed whole."""
        return self._mac("owner", owner, runs)

    def fingerprint(self, *parts: str) -> str:
        """By which something is known again, without being kept."""
        return self._mac("fingerprint", *parts)[:32]

    def expiry_seal(self, owner: str, low: int, high: int) -> str:
        """Vouches that retention removed the runs of these numbers."""
        return self._mac("expired", owner, low, high)

    def _mac(self, *parts: str | int) -> str:
        return hmac.digest(self.key, json.dumps(parts, default=repr).encode(), "sha256").hex()
