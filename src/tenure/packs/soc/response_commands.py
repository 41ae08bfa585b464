"""`tenure soc probe`, `block`, `lock`, `isolate`, `revert` and `actions`."""

import re
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from tenure.plugins import open_host
from tenure.terminal import AsJson, call_and_exit, err, out, out_json, paint, table

if TYPE_CHECKING:
    from tenure.packs.soc.remedies.ledger import Kind

DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show what would be done.")]
FindingId = Annotated[str, typer.Option("--finding", metavar="ID", help="By default, the surest that names it.")]
Where = Annotated[str, typer.Option("--host", metavar="HOST", help="From `tenure hosts`. By default, this machine.")]
Duration = Annotated[str, typer.Option("--for", metavar="TIME", help="Such as 2h. By default, until it is reverted.")]


def probe(
    target: Annotated[str, typer.Argument(help="An address or name in the declared scope.")],
    ports: Annotated[list[str] | None, typer.Argument(help="Such as 22 8000-8010. By default 22, 80 and 443.")] = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Check which TCP ports of a machine are open. An analyst must approve."""
    arguments = {"target": target, "ports": _ports(ports or []), "dry_run": dry_run}
    call_and_exit("soc_probe", arguments, title=f"soc probe {target[:80]}", as_json=as_json)


def block(
    address: str,
    finding: FindingId = "",
    host: Where = "",
    duration: Duration = "",
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Block an address that a finding names. The CISO must approve."""
    _remedy("block", address, finding, host, {"address": address, "duration": duration, "dry_run": dry_run}, as_json)


def lock(
    account: str, finding: FindingId = "", host: Where = "", dry_run: DryRun = False, as_json: AsJson = False
) -> None:
    """Lock an account that a finding names. The CISO must approve."""
    _remedy("lock", account, finding, host, {"account": account, "dry_run": dry_run}, as_json)


def isolate(
    host: Annotated[str, typer.Argument(help="From `tenure hosts`.")] = "",
    here: Annotated[bool, typer.Option("--here", help="This machine.")] = False,
    finding: FindingId = "",
    duration: Duration = "",
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Cut a host that a finding names off from the network. The CISO must approve."""
    if here == bool(host.strip()):
        raise typer.BadParameter("give either a host's name or --here.")
    _remedy("isolate", "", finding, host, {"duration": duration, "dry_run": dry_run}, as_json)


def revert(
    action: Annotated[str, typer.Argument(help="From `tenure soc actions`.")],
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Take back a block, a lock or an isolation. The CISO must approve."""
    arguments = {"action": action, "dry_run": dry_run}
    call_and_exit("soc_revert", arguments, title=f"soc revert {action[:80]}", as_json=as_json)


def actions(
    check: Annotated[bool, typer.Option("--check", help="First see on each machine what is in force.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the blocks, locks and isolations, the latest first."""
    from tenure.packs.soc import levels, options
    from tenure.packs.soc.remedies import acting
    from tenure.packs.soc.remedies.ledger import Ledger

    with open_host("soc") as host:
        levels.check_user(host, options.of(host).response)
        faults = acting.check(host) if check else []
        found = [each.as_json() for each in Ledger(host).all()]
    if as_json:
        out_json(found)
    else:
        header = ["ID", "STATE", "ACTION", "TARGET", "ON", "SINCE", "EXPIRES", "APPROVED BY", "FINDING"]
        shown = [e | {"host": e["host"] or e["place"], "at": _at(e["at"]), "expires": _at(e["expires"])} for e in found]
        keys = ("id", "state", "kind", "target", "host", "at", "expires", "approved_by", "finding")
        out(table(header, [[each[key] for key in keys] for each in shown]) if found else "No action has been taken.")
    if not check and any(each["state"] in ("started", "reverting") for each in found):
        err(paint("Some are under way, or were cut short. --check sees how they came out.", "yellow"))
    elif not (check or as_json) and any(each["state"] == "active" for each in found):
        err(paint("These are as last seen. A restart ends a block or an isolation: --check looks again.", "dim"))
    for fault in faults:
        err(paint(fault, "red"))
    raise typer.Exit(bool(faults))


def _remedy(kind: "Kind", target: str, finding: str, host: str, arguments: dict[str, object], as_json: bool) -> None:
    from tenure.packs.soc import levels, options
    from tenure.packs.soc.remedies import planning

    if not finding:
        with open_host("soc") as user:
            levels.check_user(user, response := options.of(user).response)
            finding = planning.surest(user, response, planning.Request(kind, target, "", host))
    title = " ".join(filter(None, ("soc", kind, target[:80], host[:80])))
    call_and_exit(f"soc_{kind}", arguments | {"finding": finding, "host": host}, title=title, as_json=as_json)


def _ports(words: list[str]) -> list[int]:
    ports: set[int] = set()
    for word in re.findall(r"[^,;\s]+", " ".join(words)):
        found = re.fullmatch(r"([0-9]{1,5})(?:-([0-9]{1,5}))?", word)
        if not (found and (span := range(int(found[1]), int(found[2] or found[1]) + 1))):
            raise typer.BadParameter(f"{word[:20]!r} is no port, or range such as 8000-8010.")
        ports.update(span[:1000])  # far past the limit, which the tool names
    return sorted(ports)


def _at(time: float | None) -> str:
    return f"{datetime.fromtimestamp(time):%F %R}" if time else ""
