"""The access and error logs of Apache and nginx."""

import re

from tenure.packs.soc.logs.clock import Clock
from tenure.packs.soc.logs.record import Record, Request, source_of

_QUOTED = r'"([^"\\]*+(?:\\.[^"\\]*+)*+)"'
# The user's name is the client's own text, but both servers escape a quote in it, so it cannot hold `] "`.
_ACCESS = re.compile(
    rf"(?:[\w.*-]++(?::\d++)? (?=[\d.]++ |[\da-f]*+:))?([\w.:%-]++) \S++ (.*?) \[(\d[^\[\]]{{18,34}}+)\] "
    rf"{_QUOTED} (\d{{3}})(?: \S++ {_QUOTED} {_QUOTED})?"
).match
_APACHE = re.compile(
    r"\[\w{3} (\w{3}) +(\d\d?) ([\d:.]+) (\d{4})\] \[[\w:-]+\] (?:\[pid (\d+)[^\]]*\] )?"
    r"(?:\(-?\d+\)[^\[:]*: )?(?:\[(?:client|remote) ([^\]]+)\] )?(.*)"
).match
_NGINX = re.compile(r"(\d{4}/\d\d/\d\d \d\d:\d\d:\d\d) \[\w+\] (\d+)#\d+: (?:\*\d+ )?(.*)").match
_NGINX_CLIENTS = re.compile(r", client: ([^\s,]+), server: ").findall
_NGINX_REQUEST = re.compile(r', request: "([A-Z]+) (\S+)').search


def parse(line: str, clock: Clock) -> Record | None:
    if found := _ACCESS(line):
        client, user, stamp, asked, status, referrer, agent = found.groups("")
        method, target = split_request(asked)
        user = "" if user in ("-", '""') else user
        request = Request(source_of(client), user, method, target, int(status), referrer, agent)
        return Record(clock.web(stamp), "", "web", "", line, request)
    if found := _APACHE(line):
        month, day, time, year, pid, client, message = found.groups("")
        if pid:  # since 2.4, which also gives the port
            client = client.rpartition(":")[0] or client
        asker = Request(source_of(client)) if client else None
        return Record(clock.spelled(year, month, day, time), "", "apache", pid, message, asker)
    if found := _NGINX(line):
        stamp, pid, message = found.groups()
        return Record(clock.iso(stamp.replace("/", "-")), "", "nginx", pid, message, _nginx_request(message))
    return None


def request_in(message: str, clock: Clock) -> Request | None:
    """For a line that a web server sent through syslog."""
    try:
        record = parse(message, clock)
    except ValueError:
        return None
    return record.request if record and record.program == "web" else None


def split_request(asked: str) -> tuple[str, str]:
    """The method and the target of `GET /path HTTP/1.1`."""
    method, _, rest = asked.partition(" ")
    return method, rest.rpartition(" HTTP/")[0] or rest


def _nginx_request(message: str) -> Request | None:
    # The client's text stands unescaped on both sides of its address. With two addresses, nobody can be blamed.
    clients = set(_NGINX_CLIENTS(message))
    if len(clients) != 1:
        return None
    found = _NGINX_REQUEST(message)
    return Request(source_of(clients.pop()), "", *(found.groups() if found else ()))  # type: ignore[arg-type]
