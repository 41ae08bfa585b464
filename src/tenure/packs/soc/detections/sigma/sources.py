"""Sigma's log sources: which lines a rule is about, and the fields that they have."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from tenure.packs.soc.detections.accounts import PROGRAMS, sudo_command
from tenure.packs.soc.detections.logins import is_sshd
from tenure.packs.soc.logs.record import Record

Event = dict[str, Any]  # by field names in lower case. Keywords are looked for under TEXT
Source = Callable[[Record], Event | None]
TEXT = ""

_SERVICES = {
    "cron": ("cron", "anacron"),
    "clamav": ("clam", "freshclam"),
    "guacamole": ("guac", "tomcat"),
    "apache": ("apache", "httpd"),
    "auth": (*PROGRAMS, "sshd", "login", "systemd-logind", "pkexec", "polkit", "group", "userdel"),
}
_AUDIT_FIELDS = re.compile(r"""(\w+)=(?:"([^"]*)"|([^\s']*))""").findall
_AUDIT_TEXTS = re.compile(r"a\d+|name|exe|comm|cwd|proctitle|cmd|acct").fullmatch  # in hex, unless they are quoted
_CRON = re.compile(r"\((\S+)\) CMD \((.*)\)").match
_ECS = {
    "image": "process.executable",
    "commandline": "process.command_line",
    "parentimage": "process.parent.executable",
    "parentcommandline": "process.parent.command_line",
    "targetfilename": "file.path",
}


def source_for(product: str, category: str, service: str) -> Source:
    if category == "webserver":
        return _request
    if category or product not in ("", "linux", "apache", "nginx"):
        return _CATEGORIES.get(category, _json) if product in ("", "linux") else _json
    if service == "auditd":
        return _audit
    if service in ("", "syslog") and product in ("", "linux"):
        return _system
    name = product if product in ("apache", "nginx") else service
    return partial(_service, _SERVICES.get(name, (name,)))


def _any(record: Record) -> Event:
    event = {name.lower(): value for name, value in (record.fields or {}).items()}
    own = {"message": record.message, "program": record.program, "host": record.host, "pid": record.pid}
    whole = record.fields and "MESSAGE" not in record.fields
    text = " ".join(map(str, event.values())) if whole else f"{record.program} {record.message}"
    return {name: value for name, value in own.items() if value} | event | {TEXT: text}


def _system(record: Record) -> Event | None:
    return None if record.request or (record.fields and not record.program) else _any(record)


def _service(programs: tuple[str, ...], record: Record) -> Event | None:
    name = "sshd" if is_sshd(record.program) else record.program.rpartition("/")[2].lower()
    return _any(record) if name.startswith(programs) else None


def _json(record: Record) -> Event | None:
    if not record.fields:
        return None
    event = _any(record)
    return {name: event[other] for name, other in _ECS.items() if other in event} | event


def _request(record: Record) -> Event | None:
    if not (request := record.request) or not request.status:
        event = _json(record)
        return event if event and any(name.startswith(("cs-", "c-")) for name in event) else None
    agent, referrer = ("" if each == "-" else each for each in (request.agent, request.referrer))
    return _any(record) | {
        TEXT: record.line,
        "c-ip": request.client,
        "cs-username": request.user,
        "cs-method": request.method,
        "cs-uri-stem": request.target.partition("?")[0],
        "sc-status": request.status,
        "cs-referer": referrer,
        # Published rules look for paths in cs-uri-query too.
        **dict.fromkeys(("cs-uri", "c-uri", "cs-uri-query", "c-uri-query"), request.target),
        **dict.fromkeys(("cs-user-agent", "c-useragent"), agent),
    }


def _audit(record: Record) -> Event | None:
    if not record.program.startswith(("audit", "audisp")):
        event = _json(record)
        return event if event and "type" in event else None
    event = _any(record)
    # Inside msg='...' are more fields. The journal gives the type as the first word.
    pairs = _AUDIT_FIELDS(record.message.replace("msg='", " ").replace("\x1d", " "))
    kind = next((bare for name, _, bare in pairs if name == "type"), record.message.partition(" ")[0])
    for name, quoted, bare in pairs:
        if bare and _AUDIT_TEXTS(name) and not (kind == "SYSCALL" and name[1:].isdecimal()):
            with suppress(ValueError):
                bare = bytes.fromhex(bare).decode(errors="replace").replace("\0", " ")
                event[TEXT] += f" {bare}"
        event.setdefault(name.lower(), quoted or bare)
    return event | {"type": kind}


def _process(record: Record) -> Event | None:
    user = ""
    if found := sudo_command(record):
        user, command = found
    elif "cron" in record.program.lower() and (job := _CRON(record.message)):
        user, command = job[1], job[2].strip()
    elif (event := _audit(record)) and event["type"] == "EXECVE":
        command = " ".join(str(value) for name, value in event.items() if re.fullmatch(r"a\d+", name))
    else:
        return _json(record)
    image = command.partition(" ")[0]
    # Rules expect a whole path, and test how it ends.
    return {TEXT: command, "commandline": command, "image": image if "/" in image else f"/{image}", "user": user}


def _file(record: Record) -> Event | None:
    if (event := _audit(record)) and event.get("nametype") == "CREATE":
        return event | {"targetfilename": event.get("name")}
    return _json(record)


_CATEGORIES: dict[str, Source] = {"process_creation": _process, "file_event": _file}
