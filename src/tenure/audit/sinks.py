"""Where records go. A sink's `send` returns only once they have arrived, as far as its protocol can tell."""

import datetime
import errno
import os
import re
import socket
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal
from urllib.parse import SplitResult, urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from tenure.audit.ocsf import Json, line
from tenure.core.endpoints import HeaderName, filled_headers, http_url
from tenure.core.errors import InputError, TenureError
from tenure.core.paths import expanded
from tenure.core.plugins import Host

if TYPE_CHECKING:
    import httpx

TIMEOUT = 10  # seconds
_FACILITY = 13  # log audit
_SYSLOG_SEVERITY = {0: 6, 1: 6, 2: 5, 3: 4, 4: 3, 5: 2, 6: 1, 99: 6}  # by OCSF's


def _syslog_url(url: str) -> str:
    parts = urlsplit(f"unix://{url}" if url.startswith("/") else url)
    if parts.scheme == "unix" and parts.path.startswith("/") and not parts.netloc:
        return f"unix://{parts.path}"
    if parts.scheme in ("udp", "tcp") and parts.hostname and parts.port != 0 and "@" not in parts.netloc:
        return f"{parts.scheme}://{parts.netloc}{'' if parts.port else ':514'}"
    raise ValueError("it should be udp://HOST:PORT, tcp://HOST:PORT or unix:///PATH")


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, str_strip_whitespace=True)


class Http(_Strict):
    url: Annotated[str, AfterValidator(lambda url: http_url(url, "https://siem.example.com/ingest"))]
    headers: dict[HeaderName, str] = {}
    format: Literal["ndjson", "splunk"] = "ndjson"


class Options(_Strict):
    file: Annotated[str, Field(min_length=1)] | None = None
    syslog: Annotated[str, AfterValidator(_syslog_url)] | None = None
    http: Annotated[Http | None, BeforeValidator(lambda it: {"url": it} if isinstance(it, str) else it)] = None


@dataclass(frozen=True)
class Sink:
    address: str  # a new one is sent the journal from its start
    shown: str  # without the parts of the address that may be secret
    send: Callable[[Sequence[Json]], None]  # raises OSError or TenureError


def configured(host: Host) -> list[Sink]:
    host = host.server or host  # every user's events go to the same places
    return _sinks(host, Options.model_validate(host.options))


def open_sinks(host: Host, options: Mapping[str, Any]) -> list[Sink]:
    if host.confined:
        raise InputError("Only an admin can send records to a file or a server.")
    try:
        return _sinks(host, Options.model_validate(options))
    except ValidationError as error:
        fault = error.errors()[0]
        problem = fault["msg"].removeprefix("Value error, ")
        raise InputError(f"The sink's `{'.'.join(map(str, fault['loc']))}` is not valid: {problem}.") from None


def _sinks(host: Host, options: Options) -> list[Sink]:
    sinks = []
    if options.file:
        path = host.home / expanded(options.file)
        sinks.append(Sink(str(path), str(path), partial(_append, path)))
    if options.syslog:
        sinks.append(Sink(options.syslog, options.syslog, partial(_to_syslog, urlsplit(options.syslog))))
    if options.http:
        url = urlsplit(options.http.url)
        shown = f"{url.scheme}://{url.netloc.rpartition('@')[2]}"
        sinks.append(Sink(shown + url.path, shown, _Poster(options.http, host)))
    return sinks


def _lines(records: Sequence[Json]) -> bytes:
    return "".join(f"{line(record)}\n" for record in records).encode()


def _append(path: Path, records: Sequence[Json]) -> None:
    """Opened anew each time, so the file can be rotated."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "a+b", opener=partial(os.open, mode=0o600)) as file:
        size = file.seek(0, os.SEEK_END)
        torn = size and os.pread(file.fileno(), 1, size - 1) != b"\n"  # by a crash or a full disk
        file.write(b"\n" * bool(torn) + _lines(records))
        file.flush()
        os.fsync(file.fileno())


def _to_syslog(url: SplitResult, records: Sequence[Json]) -> None:
    messages = [_rfc5424(record) for record in records]
    if url.scheme == "tcp":
        with socket.create_connection((url.hostname, url.port or 0), TIMEOUT) as stream:
            _send_stream(stream, b"".join(b"%d %s" % (len(each), each) for each in messages))  # RFC 6587
    elif url.scheme == "udp":
        _over_udp(url, messages)
    else:
        _over_unix(url.path, messages)


def _rfc5424(record: Json) -> bytes:
    priority = _FACILITY * 8 + _SYSLOG_SEVERITY[record["severity_id"]]
    time = datetime.datetime.fromtimestamp(record["time"] / 1000, datetime.UTC).isoformat(timespec="milliseconds")
    names = socket.gethostname(), record["metadata"].get("event_code") or "-"
    host, kind = (re.sub(r"[^!-~]", "_", each) for each in names)
    return f"<{priority}>1 {time} {host or '-'} tenure - {kind[:32]} - {line(record)}".encode()


def _send_stream(stream: socket.socket, data: bytes) -> None:
    """Syslog acknowledges nothing, but a server that closes cleanly after our end has read all that came before."""
    stream.sendall(data)
    stream.shutdown(socket.SHUT_WR)
    if stream.recv(1):
        raise TenureError("it answers, which no syslog server does")


def _over_udp(url: SplitResult, messages: Sequence[bytes]) -> None:
    *others, last = socket.getaddrinfo(url.hostname, url.port, type=socket.SOCK_DGRAM)
    for family, *_, address in others:
        with suppress(OSError):  # `localhost` has two addresses, and a server may listen on either
            return _send_datagrams(family, address, messages)
    return _send_datagrams(last[0], last[4], messages)


def _send_datagrams(family: int, address: Any, messages: Sequence[bytes]) -> None:
    with socket.socket(family, socket.SOCK_DGRAM) as datagrams:
        datagrams.connect(address)
        for number, message in enumerate(messages, 1):
            datagrams.send(message)
            if number % 10 == 0 or number == len(messages):
                # The pause spares the server's buffer, and lets a closed port's refusal come back.
                datagrams.settimeout(0.05 if number == len(messages) else 0.005)
                with suppress(TimeoutError):
                    datagrams.recv(1)


def _over_unix(path: str, messages: Sequence[bytes]) -> None:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagrams:
        datagrams.settimeout(TIMEOUT)
        if (code := datagrams.connect_ex(path)) == 0:
            for message in messages:
                datagrams.send(message)
            return
    if code != errno.EPROTOTYPE:
        raise OSError(code, os.strerror(code))
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM) as stream:
        stream.settimeout(TIMEOUT)
        stream.connect(path)
        _send_stream(stream, b"".join(message + b"\n" for message in messages))


class _Poster:
    def __init__(self, options: Http, host: Host) -> None:
        self._options = options
        self._host = host
        self._context: Any = None  # loading the certificates takes longer than a request

    def __call__(self, records: Sequence[Json]) -> None:
        import httpx

        self._context = self._context or httpx.create_ssl_context()
        if self._options.format == "splunk":
            records = [{"time": each["time"] / 1000, "source": "tenure", "event": each} for each in records]
        try:
            with httpx.Client(verify=self._context, timeout=TIMEOUT) as client:
                request = client.stream("POST", self._options.url, content=_lines(records), headers=self._headers())
                with request as response:
                    if not response.is_success:
                        raise TenureError(f"it answered HTTP {response.status_code}")
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise TenureError(str(error) or type(error).__name__) from None

    def _headers(self) -> "httpx.Headers":
        import httpx

        kind = "application/json" if self._options.format == "splunk" else "application/x-ndjson"
        headers = httpx.Headers({"Content-Type": kind})
        headers.update(filled_headers(self._options.headers, self._host.secrets, self._host.environ))
        return headers
