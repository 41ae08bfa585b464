"""What `tenure soc init` was told. It is in the database, so a running worker sees a change at once."""

from dataclasses import asdict, dataclass, field, fields

from tenure import Host, InputError
from tenure.packs.soc.findings import Severity

COLLECTION = "soc.watch"


@dataclass(frozen=True, kw_only=True)
class Settings:
    logs: list[str] = field(default_factory=list)  # files, folders and globs; every path here is absolute
    every: str = "5m"
    sigma: list[str] = field(default_factory=list)
    indicators: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    threshold: int = 5
    tz: str = ""
    notify_from: Severity = "medium"
    deliver: str = ""
    keep_days: int = 0  # for ever
    advisories: str = ""
    sweep_at: str = "daily at 03:30"
    root: str = "/"
    python: list[str] = field(default_factory=list)
    ecosystem: str = ""


def load(host: Host) -> Settings:
    admins_only(host)
    stored = host.records(COLLECTION).get("settings") or {}
    return Settings(**{each.name: stored[each.name] for each in fields(Settings) if each.name in stored})


def save(host: Host, settings: Settings) -> None:
    host.records(COLLECTION).put("settings", asdict(settings))


def admins_only(host: Host) -> None:
    if host.confined:
        raise InputError("Only an admin can watch this machine's logs or sweep its packages.")
