"""The home's SIEM. An event is stored before it is sent, and deleted after, so it arrives at least once.

The destination, its secrets and the queue are the owner's, whoever's event it is. All of this blocks.
"""

import json
import os
import re
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tenure import Host, InputError, TenureError
from tenure.packs.soc import ocsf
from tenure.packs.soc.locking import turn
from tenure.packs.soc.ocsf import Json
from tenure.plugins import Records, open_sinks

BATCH_EVENTS, BATCH_BYTES = 100, 500_000
MOST_WAITING = 10_000  # events about findings, while the SIEM is down
HEC_PATH = "/services/collector/event"
FORMS = "Give https://HOST/PATH, splunk:https://HOST:8088, file:PATH, tcp://HOST:PORT, udp://HOST:PORT or unix:///PATH."
_UPDATE = "update:"


@dataclass(frozen=True)
class Standing:
    to: str = ""  # without what may be secret; empty if there is no SIEM
    sent: int = 0  # just now
    waiting: int = 0
    error: str = ""
    failing_since: float | None = None
    dropped: int = 0  # since then
    last_sent: float | None = None


def sink_of(host: Host, address: str, secret: str = "", headers: Sequence[str] = ()) -> Json:
    """From what a person typed, the options of one sink. Contacts nobody."""
    splunk = re.match(r"(?i)(splunk|hec)[:+](?=http)", address := address.strip())
    kind, _, rest = (address := address[splunk.end() :] if splunk else address).partition(":")
    sink: Json
    if (kind := kind.lower()) in ("http", "https"):
        sink = {"http": _http(f"{kind}:{rest}", bool(splunk), secret, headers)}
    elif secret or headers:
        raise InputError("Only an HTTP or Splunk SIEM takes a secret or a header.")
    elif kind in ("tcp", "udp", "unix"):
        sink = {"syslog": f"{kind}:{rest}"}
    elif kind == "file" or (not rest and address.startswith(("/", "~", "."))):
        sink = {"file": _file(rest.removeprefix("//") if kind == "file" else address)}
    else:
        raise InputError(f"That is not the address of a SIEM. {FORMS}")
    open_sinks(host, sink)
    return sink


def missing_secrets(host: Host) -> list[str]:
    owner, named = host.server or host, re.findall(r"\$\{(\w+)\}", json.dumps(_settings(host).get("sink")))
    return [name for name in named if name not in owner.secrets and name not in owner.environ]


def point_at(host: Host, sink: Json | None) -> None:
    """What waits goes to the new one."""
    if sink != _settings(host).get("sink"):
        _settings(host).put_all({"sink": sink, "standing": None})


def enqueue(host: Host, events: Iterable[Json]) -> None:
    """An update holds the whole finding, so it takes the place of an earlier one that still waits."""
    if _settings(host).get("sink"):
        now = time.time_ns()
        _queue(host).put_all({_key(each): [now + place, _redacted(host, each)] for place, each in enumerate(events)})


def flush(host: Host) -> Standing:
    """Try once to send all that waits. A SIEM that is down raises nothing."""
    owner, queue, sent, error = host.server or host, _queue(host), 0, ""
    if not (options := _settings(host).get("sink")) or not queue.items(limit=1):
        return standing(host)
    with turn(owner, "siem"):
        try:
            [sink] = open_sinks(owner, options)
            for batch in _batches(queue.items()):
                sink.send([event for _, event in batch.values()])
                _strike(queue, batch)
                sent += len(batch)
        except (OSError, ValueError, TenureError) as fault:
            error = owner.redact(getattr(fault, "strerror", "") or str(fault) or type(fault).__name__).rstrip(".")
        _settings(host).change("standing", partial(_after, sent, error, _shed(queue) if error else 0))
    return standing(host, sent)


def standing(host: Host, sent: int = 0) -> Standing:
    known = _settings(host).items()
    to = open_sinks(host.server or host, known["sink"])[0].shown if "sink" in known else ""
    return Standing(to, sent, len(_queue(host).items()), **known.get("standing", {}))


def _shed(queue: Records) -> int:
    """Drop what is over the limit: the least grave, and of those the oldest. A remedy's event is never dropped."""
    waiting = queue.items().items()
    found = [(each["severity_id"], at, key) for key, (at, each) in waiting if each["class_uid"] != ocsf.REMEDIATION]
    dropped = sorted(found)[:-MOST_WAITING]
    queue.put_all({key: None for *_, key in dropped})
    return len(dropped)


def _after(sent: int, error: str, dropped: int, was: Json | None) -> Json:
    was, now = was or {}, time.time()
    since = (was.get("failing_since") or now) if error else None
    dropped += was.get("dropped", 0) if error else 0
    last_sent = now if sent else was.get("last_sent")
    return {"error": error, "failing_since": since, "last_sent": last_sent, "dropped": dropped}


def _batches(waiting: Json) -> Iterable[Json]:
    batch: Json = {}
    size = 0
    for key, entry in sorted(waiting.items(), key=lambda pair: pair[1][0]):
        batch[key], size = entry, size + len(ocsf.line(entry[1]))
        if len(batch) == BATCH_EVENTS or size > BATCH_BYTES:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch


def _strike(queue: Records, batch: Json) -> None:
    def unless_newer(sent: Any, stored: Any) -> Any:
        return None if stored == sent else stored

    queue.put_all({key: None for key in batch if not key.startswith(_UPDATE)})
    for key in batch:
        if key.startswith(_UPDATE):
            queue.change(key, partial(unless_newer, batch[key]))


def _key(event: Json) -> str:
    if "finding_info" in event and event["activity_id"] == ocsf.UPDATE[0]:
        return f"{_UPDATE}{event['finding_info']['uid']}"
    return f"event:{event['metadata']['uid']}"


def _redacted(host: Host, value: Any) -> Any:
    if isinstance(value, dict):
        return {key: each if key.endswith("uid") else _redacted(host, each) for key, each in value.items()}
    if isinstance(value, list):
        return [_redacted(host, each) for each in value]
    return host.redact(value) if isinstance(value, str) else value


def _http(url: str, splunk: bool, secret: str, headers: Sequence[str]) -> Json:
    try:
        parts = urlsplit(url)
    except ValueError:
        raise InputError(f"That is not the address of a SIEM. {FORMS}") from None
    if "@" in parts.netloc:
        raise InputError("Keep the password out of the URL. Store it with `tenure secrets set`, and give its name.")
    if secret and not re.fullmatch(r"[A-Z_][A-Z0-9_]{0,63}", secret):
        raise InputError("--siem-secret takes a secret's name, such as SIEM_TOKEN: tenure secrets set SIEM_TOKEN")
    found = {"Authorization": f"{'Splunk' if splunk else 'Bearer'} ${{{secret}}}"} if secret else {}
    for header in headers:
        name, colon, value = (each.strip() for each in header.partition(":"))
        if not (colon and value):
            raise InputError("Write a header as 'X-Api-Key: ${NAME}', where NAME is a stored secret.")
        if re.search(r"(?i)auth|key|token|secret", name) and "${" not in value:
            raise InputError("Name a stored secret in that header, within single quotes: 'X-Api-Key: ${NAME}'.")
        found[name] = value
    if splunk and not found:
        raise InputError("Splunk needs a token. Store it with `tenure secrets set NAME`, and add --siem-secret NAME.")
    if splunk and not parts.path.strip("/"):
        url = parts._replace(path=HEC_PATH).geturl()
    return {"url": url, "headers": found, "format": "splunk" if splunk else "ndjson"}


def _file(name: str) -> str:
    path = Path(os.path.realpath(os.path.expanduser(name))) if name and "\0" not in name else None  # noqa: PTH111
    if not path or name.endswith("/") or path.is_dir():
        raise InputError("Name the file to append to, as in file:findings.jsonl")
    return str(path)


def _settings(host: Host) -> Records:
    return (host.server or host).records("soc.siem")


def _queue(host: Host) -> Records:
    return (host.server or host).records("soc.siem-queue")
