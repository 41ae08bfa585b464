"""New accounts, changes of privilege, and attempts at it that were denied."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from posixpath import basename

from tenure.packs.soc.detections.tally import NAME_LENGTH, Table, Tally
from tenure.packs.soc.findings import Finding, Severity
from tenure.packs.soc.logs.record import Record, source_of

PROGRAMS = frozenset(
    {"useradd", "adduser", "newusers", "usermod", "gpasswd", "passwd", "chpasswd", "sudo", "sudo-rs", "su"}
    | {"su(pam_unix)", "passwd(pam_unix)"}
)
_GROUPS = {"root", "sudo", "wheel", "admin", "adm", "shadow", "disk", "docker", "lxd", "incus-admin", "libvirt"}
_SHELLS = {"sh", "bash", "dash", "zsh", "ksh", "fish", "csh", "tcsh", "su"}
_VIEWERS = {"cat", "less", "more", "grep", "ls", "head", "tail", "stat", "test"}

_NEW = re.compile(r"new user: name=([^,]+), UID=(\d{1,10}), GID=(\d+)(?:.*?, shell=([^,]*))?", re.IGNORECASE).match
_JOINED = re.compile(r"add [`'](.+?)' to group [`'](.+?)'|user (\S+) added by \S+ to group (\S+)").match
_MEMBERS = re.compile(r"members of group (\S+) set by \S+ to (\S+)").match
_RENUMBERED = re.compile(r"change user [`'](.+?)' ([UG]ID) from [`']\d+' to [`']0'").match
_ROOT_PASSWORD = re.compile(r"(?:pam_unix\(\w+:chauthtok\): )?password changed for root\s*").fullmatch
_SUDO = re.compile(
    r"(\S+) : (?:([^;=]+) ; )?(?:(?!USER=)\w+=[^;]* ; )*USER=(\S+) ; (?:\w+=[^;]* ; )*?COMMAND=(.*)"
).match
_SU_OPENED = re.compile(
    r"(?:pam_unix\(su(?:-l)?:session\): )?session opened for user root(?:\(uid=0\))? by ([^\s(]*)\(uid=([1-9]\d*)\)"
).match
_SU_PAM = re.compile(
    r"(?:pam_unix\(su(?:-l)?:auth\): )?authentication failure; logname=\S* .*? ruser=(\S+) rhost=\S* +user="
).match
_SU_FAILED = re.compile(r"FAILED SU \(to \S+\) (\S+)|FAILED su for \S+ by (\S+)|BAD SU (\S+)").match


@dataclass(slots=True)
class Change(Tally):
    kind: str = ""
    source: str = ""
    severity: Severity = "medium"
    technique: str = ""
    title: str = ""
    needed: int = 1  # the count that makes it a finding


@dataclass(slots=True)
class Accounts:
    threshold: int = 5
    changes: Table[Change] = field(default_factory=Table)

    def see(self, record: Record) -> None:
        if record.program.startswith("sudo"):
            self._see_sudo(record)
        elif record.program.startswith("su"):
            self._see_su(record)
        else:
            self._see_change(record)

    def _see_change(self, record: Record) -> None:
        message = record.message
        if found := _NEW(message):
            user, uid, gid, shell = found.groups("")
            if "0" in (uid, gid):
                what = f"A new account with root's {'user' if uid == '0' else 'group'} id"
                self._note(record, user, "new_account", "critical" if uid == "0" else "high", "T1136.001", what)
            elif int(uid) < 1000 and shell.rstrip().endswith(("/nologin", "/false")):
                self._note(record, user, "new_account", "info", "T1136.001", "A new service account")
            else:
                self._note(record, user, "new_account", "medium", "T1136.001", "A new account")
        elif found := _JOINED(message):
            self._joined(record, found[1] or found[3], found[2] or found[4])
        elif found := _MEMBERS(message):
            for user in found[2].split(",")[:50]:
                self._joined(record, user, found[1])
        elif found := _RENUMBERED(message):
            self._note(record, found[1], "privilege_change", "critical", "T1098", f"An account's {found[2]} became 0")
        elif _ROOT_PASSWORD(message):
            self._note(record, "root", "privilege_change", "medium", "T1098", "Root's password was changed")

    def _joined(self, record: Record, user: str, group: str) -> None:
        if group in _GROUPS:
            self._note(record, user, "privilege_change", "high", "T1098.007", f"An account joined the group {group}")

    def _see_sudo(self, record: Record) -> None:
        if not (found := _SUDO(record.message)):
            return
        user, problem, target, command = found.groups("")
        if "incorrect password" in problem:
            tries = int(number) if (number := problem.partition(" ")[0][:6]).isdecimal() else 1
            self._mistyped(record, user, "sudo", tries)
        elif "NOT" in problem or "not allowed" in problem:
            self._note(record, user, "privilege_denied", "medium", "T1548.003", "sudo was denied to an account")
        elif not problem:
            self._excuse(record, user, "sudo")
            program, *arguments = command.split() or [""]
            program = basename(program)
            if " -c" not in command if program == "visudo" else program not in _VIEWERS and "/etc/sudoers" in command:
                self._note(record, user, "privilege_change", "medium", "T1548.003", "sudo's rules were edited")
            elif target == "root" != user and program in _SHELLS and {*arguments} <= {"-", "-i", "-l", "root"}:
                self._note(record, user, "privilege_change", "low", "T1548.003", "A root shell through sudo")

    def _see_su(self, record: Record) -> None:
        if found := _SU_OPENED(record.message):
            self._excuse(record, user := found[1] or f"uid {found[2]}", "su")
            self._note(record, user, "privilege_change", "low", "T1078", "A root shell through su")
        elif found := _SU_PAM(record.message):
            self._mistyped(record, found[1], "su", 1, "PAM")
        elif found := _SU_FAILED(record.message):
            self._mistyped(record, found[found.lastindex or 1], "su", 1)

    def _mistyped(self, record: Record, user: str, program: str, tries: int, witness: str = "") -> None:
        what, technique = f"Wrong passwords for {program}", "T1548.003" if program == "sudo" else "T1110.001"
        self._note(record, user, "privilege_denied", "medium", technique, what, tries, witness).needed = self.threshold

    def _excuse(self, record: Record, user: str, program: str) -> None:
        for witness in ("", "PAM"):
            key = _key(record, user, f"Wrong passwords for {program}", witness)
            if (change := self.changes.rows.get(key)) and change.count < change.needed:
                self.changes.remove(key)

    def _note(
        self,
        record: Record,
        user: str,
        kind: str,
        severity: Severity,
        technique: str,
        what: str,
        tries: int = 1,
        witness: str = "",
    ) -> Change:
        if not (change := self.changes.rows.get(key := _key(record, user, what, witness))):
            title = f"{what} on {host}" if (host := source_of(record.host)) else what
            change = Change(kind=kind, source=user[:NAME_LENGTH], severity=severity, technique=technique, title=title)
            self.changes.open(key, change)
        self.changes.add(change, record, user, tries * record.times)
        return change

    def findings(self) -> Iterator[Finding]:
        due = {key: each for key, each in self.changes.rows.items() if each.count >= each.needed}
        for key, each in due.items():
            if f"PAM{key}" not in due:  # su and PAM both report a failure, and PAM does so first
                confidence = 0.99 if each.needed == 1 else 0.7
                details = {"severity": each.severity, "technique": each.technique, "title": each.title}
                yield each.finding(each.kind, each.source, key, confidence=confidence, **details)


def sudo_command(record: Record) -> tuple[str, str] | None:
    """As whom sudo ran a command, and the command."""
    found = _SUDO(record.message) if record.program.startswith("sudo") else None
    return (found[3], found[4]) if found and not found[2] else None


def _key(record: Record, user: str, what: str, witness: str) -> str:
    return f"{witness} {what} {record.host[:NAME_LENGTH]} {user[:NAME_LENGTH]}"
