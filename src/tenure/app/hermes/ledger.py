"""What earlier imports brought, so that what the user has removed since does not come back."""

from tenure.app.system import System
from tenure.store.records import StoredRecords


class Ledger:
    """It holds no words: only a keyed digest of each thing, and for a conversation the last row that was taken."""

    def __init__(self, system: System, *, restore: bool) -> None:
        self._records = StoredRecords(system.database, system.principal.user, "tenure.hermes")
        self._fingerprint = system.journal.chain.fingerprint
        self._had: dict[str, int] = {} if restore else self._records.items()
        self.noted: list[tuple[str, int]] = []

    def had(self, *thing: str) -> int:
        return self._had.get(self._fingerprint(*thing), 0)

    def note(self, *thing: str, upto: int = 1) -> None:
        if upto > self.had(*thing):
            self.noted.append((self._fingerprint(*thing), upto))

    def save(self) -> None:
        self._records.put_all(dict(self.noted))
