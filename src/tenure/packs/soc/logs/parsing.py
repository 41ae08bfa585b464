"""Recognises each line's format by itself, so that one file may mix them."""

import re
from collections.abc import Callable

from tenure.packs.soc.logs import structured, web
from tenure.packs.soc.logs.clock import Clock, unix
from tenure.packs.soc.logs.record import Record

_TAG = r"([^\s:\[]++)(?:\[(\d++)\])?: (.*)"
_TIME = r"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?"
_ISO = rf"\d{{4}}-\d\d-\d\d[T ]{_TIME}(?:Z|[-+]\d\d:?\d\d)?"
_FACILITY = r"<?[a-z0-9]+\.(?:emerg|alert|crit|err|error|warn|warning|notice|info|debug)>?"


def _pattern(text: str) -> Callable[[str], re.Match[str] | None]:
    return re.compile(text, re.DOTALL).match


# The commonest spellings take one step. `_text` reads them too, with their variants.
# Ranges are quicker than \w, \d and \S, which look each character up in Unicode's tables.
_PLAIN = r" ([a-zA-Z0-9_.-]++) ([a-zA-Z0-9_./()-]++)(?:\[([0-9]++)\]|): (.*)"
_CLASSIC = _pattern(r"([A-Z][a-z][a-z] [ 0-9][0-9] [0-9][0-9]:[0-9][0-9]):([0-9][0-9])" + _PLAIN)
_MODERN = _pattern(r"([0-9]{4}-[0-9][0-9]-[0-9][0-9]T[0-9:.+Z-]++)" + _PLAIN)
_PLAIN_5424 = _pattern(r"<[0-9]{1,3}>1 ([0-9][^ ]++) (\w[^ ]*+) (\w[^ ]*+) ([0-9]++) [^ ]++ - (\w.*)")
_REST = _pattern(rf"(?:{_FACILITY} )?(?:(?!{_FACILITY} )(\S*[^\s:]) )?(?:{_FACILITY} )?(?:{_TAG}|(.*))")
# An application's own log may have such a stamp too, but then a level stands where syslog has the host.
_LEVEL = _pattern(r"(?:[-|] +|\[[^\]]*+\] +)?\[?(?:TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|FATAL|CRITICAL)[\]: ]")
_PRIORITY = _pattern(r"(?:\d{1,5} )?<\d{1,3}>")
_RFC_5424 = _pattern(
    r'1 (\S+) (\S+) (\S+) (\S+) \S+ (?:-|(?:\[(?:[^"\]]++|"(?:[^"\\]++|\\.)*+")*+\])++) ?[\ufeff ]*(.*)'
)
_AUDIT = _pattern(r"(?:node=(\S+) )?type=\S+ msg=audit\((\d+\.\d+):\d+\)")
_CONTAINER = _pattern(rf"({_ISO}) (?:std(?:out|err) F )?(.*)")
# What `sshd -e` and `journalctl -o cat` print: the message alone.
_BARE = _pattern(
    r"(?:Failed|Accepted|Postponed) \S+ for |Invalid user |Connection (?:closed|reset|from) |Disconnect(?:ed|ing)"
    r"|Received (?:disconnect|signal) |Server listening on |pam_\w+\(sshd:|PAM \d+ more "
    r"|error: (?:PAM: |maximum authentication |kex_exchange)"
)
_JOURNAL_NOTE = _pattern(r"-- (?:Boot \w+|Reboot|No entries|(?:Logs|Journal) begins? .*) --")


def _zoned(clock: Clock, found: re.Match[str]) -> float:
    zone = found[2]  # other names are ambiguous, and most likely the reader's own zone
    return clock.iso(found[1] + ("Z" if zone in ("UTC", "GMT") else zone if zone[0] in "+-" else ""))


_HEADS: tuple[tuple[Callable[[str], re.Match[str] | None], Callable[[Clock, re.Match[str]], float]], ...] = (
    (
        _pattern(rf"(?:\w{{3}} )?(\w{{3}}) +(\d\d?) ({_TIME}) ((?:19|2\d)\d\d) "),
        lambda clock, found: clock.spelled(found[4], found[1], found[2], found[3]),
    ),
    (
        _pattern(rf"(\w{{3}}) +(\d\d?) (\d{{4}}) ({_TIME}):? "),
        lambda clock, found: clock.spelled(found[3], found[1], found[2], found[4]),
    ),
    (
        _pattern(r"(\w{3,5}\.? +\d\d? \d\d:\d\d):(\d\d(?:\.\d{1,9})?) "),
        lambda clock, found: clock.yearless(found[1]) + float(found[2]),
    ),
    (_pattern(rf"(\d{{4}}) (\w{{3}}) +(\d\d?) ({_TIME}) "), lambda clock, found: clock.spelled(*found.groups())),
    (_pattern(rf"({_ISO}) "), lambda clock, found: clock.iso(found[1])),
    (_pattern(rf"\w{{2,3}} (\d{{4}}-\d\d-\d\d {_TIME}) (\S+) "), _zoned),
    (_pattern(r" *(\d{9,10}\.\d{6}) "), lambda clock, found: unix(found[1])),
    (_pattern(r"\[ *\d+\.\d{6}(?: <[ \d.*]+>)? *\] "), lambda clock, found: 0.0),  # seconds since the boot
)


def parse(line: str, clock: Clock) -> Record | None:
    """None if the line is in no known format."""
    try:
        if line[:1] in "{\x1e \t" and (bare := line.lstrip("\x1e \t"))[:1] == "{":
            return structured.parse(bare, clock, _text)
        if found := _CLASSIC(line):
            minute, second, host, program, pid, message = found.groups("")
            return Record(clock.yearless(minute) + int(second), host, program, pid, message)
        if found := _MODERN(line) if line[4:5] == "-" else _PLAIN_5424(line) if line[:1] == "<" else None:
            stamp, host, program, pid, message = found.groups("")
            return Record(clock.iso(stamp), host, program, pid, message)
        return _text(line, clock)
    except (ValueError, OverflowError):
        return None


def _text(line: str, clock: Clock) -> Record | None:
    if record := web.parse(line, clock):
        return record
    if found := _PRIORITY(line):
        line = line[found.end() :]
    if found := _RFC_5424(line):
        stamp, host, program, pid = ("" if each == "-" else each for each in found.groups()[:4])
        return Record(clock.iso(stamp) if stamp else 0.0, host, program, pid, found[5])
    if (found := _CONTAINER(line)) and (record := web.parse(found[2], clock) or _headless(found[2])):
        record.time = record.time or clock.iso(found[1])
        return record
    for pattern, time_of in _HEADS:
        if found := pattern(line):
            return _syslog(time_of(clock, found), line[found.end() :])
    return _headless(line)


def _syslog(time: float, rest: str) -> Record | None:
    if rest.startswith(("last message repeated ", "--- last message repeated ")):
        return Record(time, "", "", "", rest)
    found = _REST(rest)
    if not (found and (found[2] or found[1])) or _LEVEL(rest):
        return None
    host, program, pid, message, untagged = found.groups("")
    if host.startswith("[") and not program:  # metalog gives no host, and the program in brackets
        host, program = "", host.strip("[]")
    return Record(time, host, program, pid, message or untagged)


def _headless(line: str) -> Record | None:
    if _BARE(line):
        return Record(0.0, "", "sshd", "", line)
    if found := _AUDIT(line):
        return Record(unix(found[2]), found[1] or "", "audit", "", line)
    return Record(0.0, "", "journalctl", "", line) if _JOURNAL_NOTE(line) else None
