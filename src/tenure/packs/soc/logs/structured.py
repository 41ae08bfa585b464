"""JSON lines: the journal's, Docker's, web servers' and log shippers'."""

import json
from collections.abc import Callable
from typing import Any

from pydantic_core import from_json

from tenure.packs.soc.logs.clock import Clock, unix
from tenure.packs.soc.logs.record import Record, Request, source_of
from tenure.packs.soc.logs.web import split_request

Fields = dict[str, Any]

_TIME = ("@timestamp", "timestamp", "time", "ts", "time_iso8601", "time_local", "timereported", "StartUTC", "date")
_MESSAGE = ("message", "msg", "log", "MESSAGE", "short_message")
_HOST = ("host.name", "host.hostname", "hostname", "host", "HOST")
_PROGRAM = ("process.name", "program", "programname", "appname", "app-name", "ident", "app", "PROGRAM")
_PID = ("process.pid", "pid", "procid", "PID")
_STATUS = ("status", "status_code", "http.response.status_code", "DownstreamStatus", "response")
_CLIENT = ("remote_addr", "request.client_ip", "request.remote_ip", "source.ip", "client.ip", "ClientHost")
_CLIENT_TOO = ("client_ip", "clientip", "remote_ip", "src_ip", "ip")
_METHOD = ("request_method", "method", "request.method", "http.request.method", "RequestMethod", "verb")
_TARGET = ("request_uri", "request.uri", "url.original", "RequestPath", "uri", "url", "path")
_USER = ("remote_user", "user_id", "user.name", "ClientUsername")
_AGENT = ("http_user_agent", "user_agent", "request.headers.User-Agent", "user_agent.original", "request_User-Agent")
_REFERRER = ("http_referer", "http_referrer", "referer", "request.headers.Referer", "http.request.referrer")


def parse(line: str, clock: Clock, parse_text: Callable[[str, Clock], Record | None]) -> Record | None:
    try:
        fields = from_json(line, cache_strings="keys")  # several times as fast
    except ValueError:  # a raw control character, or half of a character
        try:
            fields = json.loads(line, strict=False)
        except RecursionError:
            return None
    if "__REALTIME_TIMESTAMP" in fields or "SYSLOG_IDENTIFIER" in fields or "_COMM" in fields:
        return _journal(fields)
    fields = flat(fields)
    message, program = first_of(fields, _MESSAGE).rstrip("\r\n"), first_of(fields, _PROGRAM)
    request = _request(fields)
    # A shipper may wrap a whole line of another format.
    record = None if program or request else parse_text(message, clock)
    record = record or Record(0.0, "", program, first_of(fields, _PID), message.lstrip(" "), request)
    record.time = record.time or _time(first_of(fields, _TIME), clock)
    record.host = record.host or ("" if request else first_of(fields, _HOST))
    record.fields = fields
    return record


def flat(fields: Fields, prefix: str = "", depth: int = 6) -> Fields:
    """With the names of inner objects' fields joined by dots."""
    found = {}
    for name, value in fields.items():
        if type(value) is dict and depth:
            found.update(flat(value, f"{prefix}{name}.", depth - 1))
        else:
            found[prefix + name] = value
    return found


def _journal(fields: Fields) -> Record:
    get: Callable[[str], Any] = fields.get
    stamp, host, message = get("__REALTIME_TIMESTAMP"), get("_HOSTNAME"), get("MESSAGE")
    program, pid = get("SYSLOG_IDENTIFIER") or get("_COMM"), get("SYSLOG_PID") or get("_PID")
    try:
        plain = (stamp + host + program + pid + message).isascii()
    except (TypeError, AttributeError):
        plain = False
    if not plain:
        stamp, host, program, pid, message = map(_text, (stamp, host, program, pid, message))
    time = float(stamp or 0)
    return Record(time / 1e6 if 1e14 < time < 7e15 else unix(time), host, program, pid, message, None, fields)


def _request(fields: Fields) -> Request | None:
    status = first_of(fields, _STATUS)
    if not (len(status) == 3 and status.isdecimal() and (client := first_of(fields, _CLIENT + _CLIENT_TOO))):
        return None
    method, target = split_request(asked := first_of(fields, ("request",)))
    method, target = (method, target) if target else (first_of(fields, _METHOD), first_of(fields, _TARGET) or asked)
    user, referrer, agent = (first_of(fields, names) for names in (_USER, _REFERRER, _AGENT))
    return Request(source_of(client), "" if user == "-" else user, method, target, int(status), referrer, agent)


def _time(stamp: str, clock: Clock) -> float:
    try:
        if stamp.replace(".", "", 1).isdecimal():
            return unix(stamp)
        return clock.web(stamp) if "/" in stamp else clock.iso(stamp) if stamp else 0.0
    except ValueError:  # the rest of the line is still of use
        return 0.0


def first_of(fields: Fields, names: tuple[str, ...]) -> str:
    for name in names:
        if name in fields and (text := _text(fields[name])):
            return text
    return ""


def _text(value: object) -> str:
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()  # JSON can hold half a character
    if isinstance(value, list) and value:
        if all(type(each) is int and 0 <= each < 256 for each in value):  # how the journal gives unprintable text
            return bytes(value).decode(errors="replace")
        return _text(value[0]) if isinstance(value[0], str) else ""
    return str(value) if type(value) in (int, float) else ""
