"""`tenure soc findings`, `verdict`, `delete`, `profile`, `investigate` and `incidents`."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from tenure import InputError
from tenure.plugins import open_host
from tenure.terminal import AsJson, announce, err, out, out_json, paint, run_and_exit, table

if TYPE_CHECKING:
    from tenure import Host
    from tenure.packs.soc.team.incidents import Incident

MOST_LISTED = 50


def findings(
    id: Annotated[str, typer.Argument(metavar="[ID]", help="Show this one, with its lines.")] = "",
    everything: Annotated[bool, typer.Option("--all", help=f"List more than the gravest {MOST_LISTED}.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the stored findings, and the verdicts on them."""
    from tenure.packs.soc import record
    from tenure.packs.soc.quoting import when
    from tenure.packs.soc.team import showing

    with open_host("soc") as host:
        found = [record.find(host, id)] if id else record.gravest(record.latest(host))
    if as_json:
        out_json(found[0].as_json() if id else [each.as_json() for each in found])
    elif id or not found:
        out(showing.finding(found[0]) if id else "No finding is stored. Try: tenure soc triage --sample")
    else:
        shown = found if everything else found[:MOST_LISTED]
        rows = [[e.finding.id, e.finding.severity, when(e.finding.last), e.verdict, str(e)] for e in shown]
        out(table(["ID", "SEVERITY", "LAST", "VERDICT", "FINDING"], rows))
        if more := len(found) - len(shown):
            announce(f"Add --all to see the other {more:,}.")


def verdict(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="From `tenure soc findings`.")],
    said: Annotated[str, typer.Argument(metavar="VERDICT", help="malicious, benign or false-positive.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. The team learns from it.")] = "",
    as_json: AsJson = False,
) -> None:
    """Give your verdict on findings. It becomes a case for the team."""
    from tenure.packs.soc.team import verdicts

    with open_host("soc") as host:
        judged, faults = verdicts.give(host, ids, said, reason), verdicts.teach(host)
    if as_json:
        out_json([each.as_json() for each in judged])
    for each in () if as_json else judged:
        cases = "" if faults else f" It is now a case for {' and '.join(verdicts.pupils(each.finding))}."
        out(f"{each.finding.id} is {each.verdict}.{cases}\n  {each}")
    for fault in faults:
        err(paint(fault, "yellow"))


def delete(
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID...]", help="From `tenure soc findings`.")] = None,
    sample: Annotated[bool, typer.Option("--sample", help="Those of the example log.")] = False,
    as_json: AsJson = False,
) -> None:
    """Delete stored findings and the verdicts on them. Cases and reports stay."""
    from tenure.packs.soc import record
    from tenure.packs.soc.locking import turn
    from tenure.packs.soc.quoting import counted
    from tenure.packs.soc.triaging import SAMPLE

    if not (ids or sample):
        raise InputError("Name the findings to delete, or give --sample.")
    with open_host("soc") as host, turn(host, "verdicts"):
        found = [record.find(host, each) for each in ids or ()]
        found += [each for each in record.latest(host) if each.logs == (str(SAMPLE.resolve()),)] if sample else []
        gone = {each.finding.id: each.finding for each in found}
        record.delete(host, list(gone.values()))
    out_json(list(gone)) if as_json else out(f"Deleted {counted(len(gone), 'finding')}.")


def profile(
    name: Annotated[str, typer.Argument(help="An address, a host or an actor.")],
    note: Annotated[str, typer.Option(metavar="TEXT", help="Add a note.")] = "",
    actor: Annotated[str | None, typer.Option(metavar="NAME", help="Who is behind it; '' for nobody.")] = None,
    clear: Annotated[bool, typer.Option("--clear", help="First delete its notes and its actor.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show what is known of a source or an actor, or add to it."""
    from tenure.packs.soc.team import profiles, showing

    with open_host("soc") as host:
        if clear:
            profiles.clear(host, name)
        if note or actor is not None:
            profiles.add(host, name, note, actor)
        found = profiles.of(host, name)
    if not (found or clear):
        raise InputError(f"Nothing is known of {name[:80]!r}. `tenure soc findings` lists what is stored.")
    out_json(found) if as_json else out(showing.profile(found) if found else "Cleared.")


def investigate(
    ids: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ID...]", help="An incident, or findings. By default, those that no report covers."),
    ] = None,
    budget: Annotated[float | None, typer.Option(metavar="USD", help="The most that the team may spend.")] = None,
    as_json: AsJson = False,
) -> None:
    """Have the team investigate findings and write a report. It uses your model."""
    from tenure.packs.soc.team import checks, showing, verdicts

    with open_host("soc") as host:
        if not host.active:
            raise InputError("The team is not hired. To hire it: tenure packs add soc")
        incident = _chosen(host, ids or [])
        verdicts.teach(host)

        def show(answer: str) -> str:
            report = checks.parsed(answer)
            return showing.report(report, _actions(host, incident)) if report else answer

        announce(f"Investigating {incident.id}. To see its report later: tenure soc incidents {incident.id}")
        run_and_exit(incident.task, agent="coordinator", budget=budget, here=False, show=show, as_json=as_json)


def incidents(
    id: Annotated[str, typer.Argument(metavar="[ID]", help="Show this one's report.")] = "", as_json: AsJson = False
) -> None:
    """List the incidents, or show the report on one."""
    from tenure.packs.soc.quoting import plain, when
    from tenure.packs.soc.team import incidents as kept
    from tenure.packs.soc.team import showing

    with open_host("soc") as host:
        found = [kept.find(host, id)] if id else kept.latest(host)
        done = _actions(host, found[0]) if id else []
    if as_json:
        out_json(found[0].as_json() if id else [each.as_json() for each in found])
    elif id and (report := found[0].report):
        out(showing.report(report, done))
    elif id:
        out("\n".join([*found[0].indicators, f"It has no report yet: tenure soc investigate {found[0].id}"]))
    else:
        rows = [
            [each.id, when(datetime.fromtimestamp(each.opened, UTC)), "reported" if each.report else "open"]
            + [plain((each.report or each.as_json())[key]) for key in ("severity", "title")]
            for each in found
        ]
        out(table(["ID", "OPENED", "STATE", "SEVERITY", "TITLE"], rows) if rows else "There is no incident.")


def _chosen(host: "Host", ids: list[str]) -> "Incident":
    from tenure.packs.soc import record
    from tenure.packs.soc.team import incidents as kept

    if len(ids) == 1 and ids[0].strip().lower().startswith("inc"):
        return kept.find(host, ids[0])
    if len(ids) > kept.MOST_FINDINGS:
        raise InputError(f"An incident holds up to {kept.MOST_FINDINGS} findings.")
    if not (found := [record.find(host, each).finding for each in ids] or kept.waiting(host)):
        raise InputError("No finding waits for a report. `tenure soc triage LOG` stores new ones.")
    if len(found) > kept.MOST_FINDINGS:
        announce(f"Taking the gravest {kept.MOST_FINDINGS} of {len(found):,} findings.")
    return kept.begin(host, found)


def _actions(host: "Host", incident: "Incident") -> list[str]:
    from tenure.packs.soc.remedies.ledger import Ledger

    taken = [each for each in Ledger(host).all() if each.finding in incident.findings]
    return [f"{each.id}  {each.as_json()['state']}: {each}" for each in taken]
