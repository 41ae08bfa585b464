"""One line of a log, whatever its format."""

import ipaddress
import re
from dataclasses import dataclass
from typing import Any

_WELL_FORMED = re.compile(r"[a-z0-9][a-z0-9._-]{0,252}").fullmatch


@dataclass(slots=True)
class Request:
    """What a web server says of a client. In an error log, `status` is 0 and the rest may be empty."""

    client: str
    user: str = ""
    method: str = ""
    target: str = ""
    status: int = 0
    referrer: str = ""
    agent: str = ""


@dataclass(slots=True)
class Record:
    time: float  # seconds since 1970, or 0 if the line has no date
    host: str
    program: str
    pid: str
    message: str
    request: Request | None = None
    fields: dict[str, Any] | None = None  # of a JSON line
    times: int = 1  # more than one for a line that says that a message was repeated
    file: str = ""
    number: int = 0
    line: str = ""


def source_of(text: str) -> str:
    """An address or a host's name in one spelling, or nothing if it is neither."""
    if _WELL_FORMED(text) and text[-1] != ".":
        return text
    if ":" not in text:
        return name if _WELL_FORMED(name := text.lower().rstrip(".")) else ""
    try:
        address = ipaddress.IPv6Address(text.strip("[]").partition("%")[0])
    except ValueError:
        return ""
    return str(address.ipv4_mapped or address)


def address_of(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        return None


def is_address(source: str) -> bool:
    """Quick, for what `source_of` has returned: no top-level domain is a number."""
    return ":" in source or source.rpartition(".")[2].isdecimal()
