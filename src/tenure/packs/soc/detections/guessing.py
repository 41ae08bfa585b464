"""Password guessing and spraying, a success after them, and probing for accounts."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any

from tenure.packs.soc.detections.tally import NAME_LENGTH, Table, Tally, joined, quote
from tenure.packs.soc.findings import Finding
from tenure.packs.soc.logs.clock import DAY
from tenure.packs.soc.logs.record import Record
from tenure.packs.soc.quoting import counted

MANY = "many sources"  # never the account, whose name may be somebody's address
_SPRAYED_ACCOUNTS = 5
_MOST_NAMES = 50
_MISDATED = 270 * DAY  # a pipe's years are guessed as it goes, so its clock may fall back by most of one


@dataclass(slots=True)
class Failures(Tally):
    """One source's. Those that a login has not excused are its streak."""

    streak: int = 0
    names: dict[str, int] = field(default_factory=dict)  # in the streak
    worst: int = 0  # the longest streak


@dataclass(slots=True)
class Breach(Tally):
    guessed: bool = False  # a password opened an account that the source had failed on


@dataclass(slots=True)
class Guessing:
    threshold: int = 5
    failures: Table[Failures] = field(default_factory=Table)
    refusals: Table[Failures] = field(default_factory=Table)  # connections that were turned away
    breaches: Table[Breach] = field(default_factory=Table)  # by source and user
    opening: str = ""  # the first failure's line, which gives an id to what no one source did

    def failed(self, record: Record, source: str, user: str, count: int) -> None:
        if not self.failures.rows:
            self.opening = quote(record)
        _fail(self.failures, record, source, user, count)

    def refused(self, record: Record, source: str, user: str) -> None:
        guesses = self.failures.rows.get(source)
        if not (guesses and guesses.worst >= self.threshold):
            _fail(self.refusals, record, source, user, record.times)

    def succeeded(self, record: Record, source: str, user: str, method: str) -> None:
        user = user[:NAME_LENGTH]
        if failures := self.failures.rows.get(source):
            earlier = record.time and 0 < failures.first - record.time < _MISDATED
            if failures.streak >= self.threshold and not earlier:
                self._breached(record, source, user, method, failures)
            _excuse(failures, user)
        if refusals := self.refusals.rows.get(source):
            _excuse(refusals, user)

    def _breached(self, record: Record, source: str, user: str, method: str, failures: Failures) -> None:
        if not (breach := self.breaches.rows.get(key := f"{source} {user}")):
            file, lines = next(reversed(failures.lines.items()))
            lines = lines[-10:]
            breach = Breach(failures.streak, failures.first, cited=len(lines), lines={record.file: []})
            breach.lines[file] = lines
            breach.evidence = failures.evidence[:3]
            self.breaches.open(key, breach)
        self.breaches.add(breach, record, user, 0)
        by_password = not method.lower().startswith(("pub", "gssapi", "hostbased"))
        breach.guessed |= by_password and (user in failures.names or len(failures.names) >= _MOST_NAMES)

    def tables(self) -> list[Table[Any]]:
        return [self.failures, self.refusals, self.breaches]

    def findings(self) -> Iterator[Finding]:
        for source, failures in self.failures.rows.items():
            if failures.worst >= self.threshold:
                yield from self._guessing(source, failures)
        for source, refusals in self.refusals.rows.items():
            guesses = self.failures.rows.get(source)
            # Where passwords are allowed, these are the connections that the guesses were made on.
            if refusals.worst - (guesses.count if guesses else 0) >= self.threshold and not (
                guesses and guesses.worst >= self.threshold
            ):
                title = f"{counted(refusals.count, 'refused login')} from {source}"
                confidence = self._confidence(refusals) - 0.2
                yield refusals.finding(
                    "login_probing",
                    source,
                    severity="low",
                    confidence=round(confidence, 2),
                    technique="T1110",
                    title=title,
                )
        for key, breach in self.breaches.rows.items():
            source = key.partition(" ")[0]
            yield breach.finding(
                "success_after_failures",
                source,
                key,
                severity="critical" if breach.guessed else "high",
                confidence=(0.9 if breach.count >= 2 * self.threshold else 0.7) if breach.guessed else 0.5,
                technique="T1078",
                title=f"A login from {source} after {counted(breach.count, 'failed attempt')}",
            )

    def distributed(self, is_ignored: Callable[[str], bool]) -> Iterator[Finding]:
        """Accounts that many sources have tried, each too seldom for a finding of its own."""
        quiet: dict[str, list[Failures]] = defaultdict(list)
        for source, failures in self.failures.rows.items():
            if failures.worst < self.threshold and not is_ignored(source):
                for user in filter(None, failures.names):
                    quiet[user].append(failures)
        for user, sources in quiet.items():
            if len(sources) >= 2 * self.threshold:
                count = sum(each.names[user] for each in sources)
                yield joined(sources).finding(
                    "distributed_guessing",
                    MANY,
                    user,
                    self.opening,
                    count=count,
                    users=(user,),
                    confidence=0.7,
                    technique="T1110.001",
                    title=f"{count:,} failed password attempts on one account from {len(sources):,} sources",
                )

    def _guessing(self, source: str, failures: Failures) -> Iterator[Finding]:
        confidence = self._confidence(failures)
        yield failures.finding(
            "brute_force",
            source,
            severity="high" if failures.worst >= 20 * self.threshold else "medium",
            confidence=confidence,
            technique="T1110.001",
            title=f"{counted(failures.count, 'failed password attempt')} from {source}",
        )
        names = failures.names
        if len(names) >= _SPRAYED_ACCOUNTS and 3 * max(names.values()) <= failures.streak:
            accounts = f"{len(names)}{' or more' * (len(names) >= _MOST_NAMES)} accounts"
            title = f"Password attempts spread over {accounts} from {source}"
            yield failures.finding("password_spray", source, confidence=confidence, technique="T1110.003", title=title)

    def _confidence(self, failures: Failures) -> float:
        return 0.99 if failures.worst >= 4 * self.threshold else 0.9 if failures.worst >= 2 * self.threshold else 0.7


def _fail(table: Table[Failures], record: Record, source: str, user: str, count: int) -> None:
    if not source:
        return
    user = user[:NAME_LENGTH]
    if not (failures := table.rows.get(source)):  # in one step, since a flood of sources comes here on every line
        time, host, lines = record.time, record.host[:NAME_LENGTH], {record.file: [record.number]}
        users, hosts, names = {user: count} if user else {}, [host] if host else [], {user: count}
        table.open(source, Failures(count, time, time, 1, 0, lines, users, hosts, [quote(record)], count, names, count))
        return
    table.add(failures, record, user, count)
    failures.streak += count
    if failures.streak > failures.worst:
        failures.worst = failures.streak
    names = failures.names
    if user in names or len(names) < _MOST_NAMES:
        names[user] = names.get(user, 0) + count


def _excuse(failures: Failures, user: str) -> None:
    """A login excuses the failures on its own account, and on one name that looks like a slip for it.

    It excuses no others, or an attacker with one account could hide by logging in between guesses.
    """
    names = failures.names
    failures.streak -= names.pop(user, 0)
    if len(names) < _SPRAYED_ACCOUNTS:
        for name in names:
            if not name or SequenceMatcher(None, name.lower(), user.lower()).ratio() >= 0.75:
                failures.streak -= names.pop(name)
                break
