"""Works out, from the several lines that one login attempt leaves, who tried what, and how often.

A user name is the client's own text. So each pattern starts at the start of the message, and takes the address from
the end that the name cannot reach.
"""

import re
from dataclasses import dataclass, field
from typing import Any

from tenure.packs.soc.detections.guessing import Guessing
from tenure.packs.soc.detections.timeline import FAILURES, LOGINS, Timeline
from tenure.packs.soc.logs.record import Record, is_address, source_of
from tenure.packs.soc.logs.structured import first_of

_GRACE = 600  # seconds for which a connection is remembered
_MOST_CONNECTIONS = 2000

_UNKNOWN = r"(?:(?:invalid|illegal) user )?"
_FAILED = re.compile(
    rf"Failed (password|keyboard-interactive\S*|challenge-response) for {_UNKNOWN}(.*) from (\S+)"
    r"(?: port \d+)?(?: ssh\d?)?(?: \[preauth\])?\s*",
    re.DOTALL,
).fullmatch
_FAILED_PLAINLY = re.compile(  # the commonest case of that, which needs no search for the name's end
    r"Failed password for (?:invalid user |)([^ ]++) from ([0-9.]{6,14}[0-9]) port [0-9]++ ssh2"
).fullmatch
_PAM_ERROR = re.compile(
    r"error: PAM: (?:[Aa]uthentication (?:failure|failed|error)|User not known to the underlying "
    rf"authentication module) for {_UNKNOWN}(.*) from (\S+)(?: via \S+)?\s*",
    re.DOTALL,
).fullmatch
# Here the name is a real account's, and the client's text, a certificate's id, comes last.
_ACCEPTED = re.compile(r"Accepted (\S+) for (.*?) from (\S+) port \d").match
_INVALID = re.compile(r"(?:Invalid|Illegal) user (.*) from (\S+)(?: port \d+)?\s*", re.DOTALL).fullmatch
# After "Disconnecting" comes a reason, which may quote the client.
_GAVE_UP = re.compile(
    r"(?:Connection (?:closed|reset) by|Disconnected from|Disconnecting(?= \S+ \S+ \S+ \S+ port \d+:))"
    r" authenticating user ([^:]*) (\S+) port \d"
).match
_NOT_ALLOWED = re.compile(r"User (\S+) from (\S+) not allowed because ").match
_REFUSALS = {"Inva": _INVALID, "Ille": _INVALID, "Conn": _GAVE_UP, "Disc": _GAVE_UP, "User": _NOT_ALLOWED}
_PAM = re.compile(
    r"(?:(pam_\w+)(?:\((?:[^\s:]+:)?auth\))?: |\(pam_unix\) |PAM )?(?:(\d{1,6}) more )?"
    r"authentication failures?; logname=(.*)",
    re.DOTALL,
).match
_FIRST_RHOST = re.compile(r"(?:\S*+ )+?rhost=(\S*)(?: +user=(.*))?", re.DOTALL).match
_LAST_RHOST = re.compile(r"(?>.*? ruser=)(.*) rhost=(\S*)(?: +user=(.*))?", re.DOTALL).match
_SESSION = re.compile(r"(?:pam_unix\(\S+:session\): |\(pam_unix\) )?session opened for user ([^\s(]+)").match
_OTHER_FAILURES = {
    "dropbear": re.compile(
        r"(?:[Bb]ad (?:PAM )?password attempt for '(?P<user>.*)'|[Ll]ogin attempt for nonexistent user)"
        r" from <?(?P<source>\S+):\d+>?\s*"
    ).fullmatch,
    "dovecot": re.compile(
        r"\w+-login: [^<]*?\(auth failed, (?P<count>\d{1,6}) attempts[^<]*"
        r"user=<(?P<user>.*)>, .*?rip=(?P<source>[^,]+),"
    ).match,
    "smtpd": re.compile(
        r"warning: [^\s\[]+\[(?P<source>[^\]]+)\](?::\d+)?: SASL \S+ authentication failed(?!: Connection lost)"
        r"(?:.*?, sasl_username=(?P<user>.*))?"
    ).match,
}
_OTHER_LOGINS = {
    "dropbear": re.compile(
        r"(?P<method>PAM password|Password|Pubkey) auth succeeded for '(?P<user>.*?)'.* from (?P<source>\S+):\d+\s*"
    ).fullmatch,
    "dovecot": re.compile(
        r"\w+-login: (?:Login|Logged in): user=<(?P<user>.*?)>, method=(?P<method>[^,]+), rip=(?P<source>[^,]+),"
    ).match,
    "smtpd": re.compile(
        r"\w+: client=[^\s\[]+\[(?P<source>[^\]]+)\](?::\d+)?, "
        r"sasl_method=(?P<method>[^,]+), sasl_username=(?P<user>[^,]+)"
    ).match,
}


@dataclass(slots=True)
class Held:
    """PAM's word of failures, kept until it is clear whether the server reports them too."""

    record: Record
    source: str
    user: str
    count: int
    module: str
    ssh: bool


@dataclass(slots=True)
class Prompts:
    """A keyboard-interactive failure may be told in either of two ways, or in both."""

    source: str
    errors: int = 0
    failures: int = 0


@dataclass(slots=True)
class Logins:
    guessing: Guessing = field(default_factory=Guessing)
    timeline: Timeline = field(default_factory=Timeline)
    held: dict[str, list[Held]] = field(default_factory=dict)  # by connection
    prompts: dict[str, Prompts] = field(default_factory=dict)  # by connection
    # When a server last reported a failure itself: by connection, and by the machine and the source.
    spoke: dict[str, float] = field(default_factory=dict)

    def see_sshd(self, record: Record) -> None:
        message = record.message
        start = message[:4]
        if start == "Fail":
            if found := _FAILED_PLAINLY(message):
                self._failed(record, found[2], found[1], "")
            elif found := _FAILED(message):
                method, user, source = found.groups()
                self._failed(record, source_of(source), user, "" if method == "password" else "failures")
        elif start in {"pam_", "PAM ", "auth", "(pam", "sess"} or " more a" in message[:12]:
            self.see_pam(record, True)
        elif start == "Acce":
            if found := _ACCEPTED(message):
                self._accepted(record, source_of(found[3]), found[2], found[1])
        elif start == "erro":
            if found := _PAM_ERROR(message):
                self._failed(record, source_of(found[2]), found[1], "errors")
        elif (pattern := _REFUSALS.get(start)) and (found := pattern(message)):
            self.guessing.refused(record, source_of(found[2]), found[1])

    def see_other(self, record: Record) -> None:
        server = record.program.rpartition("/")[2]
        if server in _OTHER_FAILURES and len(record.message) < 2000:
            if found := _OTHER_FAILURES[server](record.message):
                source, count = source_of(found["source"]), int(found.groupdict().get("count", 1))
                self._expire(record.time)
                self._note(f"{record.host} {source} other", record.time)
                self._count(record, source, found["user"] or "", count * record.times)
            elif found := _OTHER_LOGINS[server](record.message):
                self._log_in(record, source_of(found["source"]), found["user"], found["method"])
        elif record.fields and "event.outcome" in record.fields and not _PAM(record.message):
            self._see_ecs(record, record.fields)
        self.see_pam(record, False)

    def _see_ecs(self, record: Record, fields: dict[str, Any]) -> None:
        """A login in the Elastic Common Schema, as shippers write them for Windows and for applications."""
        source, user = source_of(first_of(fields, ("source.ip", "client.ip"))), first_of(fields, ("user.name",))
        if source and "authentication" in str(fields.get("event.category")):
            if fields["event.outcome"] == "failure":
                self._count(record, source, user, 1)
            elif fields["event.outcome"] == "success":
                self._log_in(record, source, user, "password")

    def see_pam(self, record: Record, ssh: bool) -> None:
        if found := _PAM(record.message):
            module, count, rest = found.groups("")
            # sshd leaves `ruser` empty. Other servers put the client's text there, and name only real users after.
            if ssh and (found := _FIRST_RHOST(rest)):
                source, user = found.groups("")
            elif found := _LAST_RHOST(rest):
                source, user = found[2], found[3] or found[1]
            else:
                return
            if source := source_of(source):
                self._hold(Held(record, source, user.rstrip(), int(count or 1) * record.times, module, ssh))
        elif self.held and (found := _SESSION(record.message)) and (held := self.held.get(_connection(record))):
            self._settle_source((last := held[-1]).source)
            if abs(record.time - last.record.time) < _GRACE:  # or else the process id has come round again
                self._log_in(record, last.source, found[1], "password")

    def _failed(self, record: Record, source: str, user: str, prompt: str) -> None:
        count, connection = record.times, _connection(record)
        if self.held:
            self._expire(record.time)  # while `spoke` still says what was told near their time
        if prompt:
            if not (seen := self.prompts.get(key := connection if record.pid else f"{connection} {source}")) or (
                seen.source != source and is_address(seen.source) and is_address(source)
            ):
                seen = self.prompts[key] = Prompts(source)
                _trim(self.prompts)
            before = max(seen.errors, seen.failures)
            setattr(seen, prompt, getattr(seen, prompt) + count)
            self._note(f"{record.host} {source}", record.time)  # PAM may know it by this name
            source, count = seen.source, max(seen.errors, seen.failures) - before
        if self.held and (held := self.held.get(connection)):
            held[:] = [each for each in held if each.source != source and is_address(each.source)]
            if not held:
                del self.held[connection]
        self.spoke[connection] = record.time
        self._note(f"{record.host} {source}", record.time)
        if count:
            self._count(record, source, user, count)

    def _accepted(self, record: Record, source: str, user: str, method: str) -> None:
        if self.held:
            # One module may refuse a password that the next accepts, as for every user in a directory.
            held = self.held.get(connection := _connection(record), [])
            if len(held) == 1 and held[0].count == 1 and (held[0].source == source or not is_address(held[0].source)):
                del self.held[connection]
            self._settle_source(source)
        self._log_in(record, source, user, method)

    def _count(self, record: Record, source: str, user: str, count: int) -> None:
        self.timeline.add(record.time, FAILURES, count)
        self.guessing.failed(record, source, user, count)

    def _log_in(self, record: Record, source: str, user: str, method: str) -> None:
        self.timeline.add(record.time, LOGINS, record.times)
        self.guessing.succeeded(record, source, user, method)

    def _hold(self, new: Held) -> None:
        if self._told(new):
            return
        held = self.held.setdefault(connection := _connection(new.record), [])
        if held and new.module and held[-1].module not in ("", new.module) and held[-1].source == new.source:
            return  # the next module of the stack, on the same password
        held.append(new)
        if len(held) > 20:  # no connection has so many: the process serves them all
            self._settle(connection)
        self._expire(new.record.time)

    def _expire(self, now: float) -> None:
        while self.held:
            oldest = next(iter(self.held))
            if len(self.held) <= _MOST_CONNECTIONS and abs(now - self.held[oldest][0].record.time) < _GRACE:
                break
            self._settle(oldest)

    def _told(self, held: Held) -> bool:
        """Does the server itself report this source's failures?"""
        record = held.record
        when = self.spoke.get(f"{record.host} {held.source}" if held.ssh else f"{record.host} {held.source} other")
        if when is None and held.ssh and not is_address(held.source):  # PAM gives a name where sshd gives an address
            when = self.spoke.get(_connection(record))
        return when is not None and abs(record.time - when) < _GRACE

    def _note(self, key: str, time: float) -> None:
        self.spoke.pop(key, None)
        self.spoke[key] = time
        if len(self.spoke) > 4 * _MOST_CONNECTIONS:
            _trim(self.spoke)

    def _settle(self, connection: str) -> None:
        for held in self.held.pop(connection):
            if not self._told(held):
                self._count(held.record, held.source, held.user, held.count)

    def _settle_source(self, source: str) -> None:
        for connection in [key for key, held in self.held.items() if held[-1].source == source]:
            self._settle(connection)

    def settle(self, before: float = float("inf")) -> None:
        """Count what only PAM has reported."""
        for connection in [key for key, held in self.held.items() if held[-1].record.time < before]:
            self._settle(connection)


def is_sshd(program: str) -> bool:
    """Also sshd-session, sshd(pam_unix), and the names of its systemd units."""
    return program.startswith(("sshd", "ssh.service", "ssh@")) or program.endswith("/sshd")


def _connection(record: Record) -> str:
    return f"{record.host}[{record.pid}]"


def _trim(recent: dict[str, float] | dict[str, Prompts]) -> None:
    if len(recent) > 4 * _MOST_CONNECTIONS:
        for key in list(recent)[: 2 * _MOST_CONNECTIONS]:
            del recent[key]
