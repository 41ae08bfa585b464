"""The tools that probe and remediate. The commands call them too, so there is no second way to a machine."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

from tenure import Context, Effect, Effects, Host, Tool, ToolResult, tool
from tenure.packs.soc import levels, probing
from tenure.packs.soc.remedies import acting, planning
from tenure.packs.soc.remedies.ledger import Action, Ledger
from tenure.packs.soc.remedies.planning import Request
from tenure.packs.soc.targets import RefusedError, Response

FindingId = Annotated[str, "The id of a stored finding that names the target"]
Where = Annotated[str, "A registered SSH host's name; by default this machine"]
Duration = Annotated[str, "Such as 15m, 2h or 7d; by default until it is reverted"]
DryRun = Annotated[bool, "Only show what would be done. Needs no approval"]

MOST_LISTED = 50


def tools(host: Host, options: Response) -> list[Tool]:
    return [_probe(host, options), *_remedies(host, options), *_upkeep(host, options)]


def _probe(host: Host, options: Response) -> Tool:
    def effects(target: str, ports: list[int], dry_run: bool) -> Effects:
        def assess() -> Effects:
            probe = probing.plan(options, target, ports)
            why = f"it sends packets to {probe.target}, which is in scope"
            return _effects(f"probe {probe.target}", why, lambda: probe, dry_run, remote=False)

        return _unless_refused(host, options, assess)

    @tool(effect=effects, rare=True)
    async def soc_probe(
        context: Context,
        target: Annotated[str, "An address or name in the declared scope"],
        ports: Annotated[list[int], "Up to 100; by default 22, 80 and 443"] = [],  # noqa: B006
        dry_run: DryRun = False,
    ) -> ToolResult:
        """Check which TCP ports of one of our own machines are open. An analyst must approve it."""
        probe = probing.plan(options, target, ports)
        if dry_run:
            return _dry(str(probe), role="analyst")
        levels.approval_of(context, "soc_probe")
        return await probing.run(options, probe)

    return soc_probe


def _remedies(user: Host, options: Response) -> list[Tool]:
    def effects(request: Request, dry_run: bool) -> Effects:
        def assess() -> Effects:
            action, stored = planning.admit(user, options, request)
            why = planning.grounds(action, stored)
            return _effects(str(action), why, lambda: planning.plan(user, options, request), dry_run, bool(action.host))

        return _unless_refused(user, options, assess)

    def remedy(context: Context, request: Request, dry_run: bool) -> ToolResult:
        if dry_run:
            plan, why = planning.plan(user, options, request), planning.grounds(*planning.admit(user, options, request))
            return _dry(f"{plan}\nT{why[1:]}.", role="ciso", commands=plan.commands, finding=plan.action.finding)
        action = acting.apply(user, options, request, levels.approval_of(context, f"soc_{request.kind}"))
        if action.state == "failed":
            return _done(action, f"The action {action.id} failed, and changed nothing. {action.error}", failed=True)
        return _done(action, f"Done: {action}. To take it back: tenure soc revert {action.id}")

    def of_block(address: str, finding: str, host: str, duration: str, dry_run: bool) -> Effects:
        return effects(Request("block", address, finding, host, duration), dry_run)

    def of_lock(account: str, finding: str, host: str, dry_run: bool) -> Effects:
        return effects(Request("lock", account, finding, host), dry_run)

    def of_isolate(finding: str, host: str, duration: str, dry_run: bool) -> Effects:
        return effects(Request("isolate", "", finding, host, duration), dry_run)

    @tool(effect=of_block, rare=True)
    def soc_block(
        context: Context,
        address: str,
        finding: FindingId,
        host: Where = "",
        duration: Duration = "",
        dry_run: DryRun = False,
    ) -> ToolResult:
        """Block a finding's source IP address in a machine's firewall. The CISO must approve it."""
        return remedy(context, Request("block", address, finding, host, duration), dry_run)

    @tool(effect=of_lock, rare=True)
    def soc_lock(
        context: Context, account: str, finding: FindingId, host: Where = "", dry_run: DryRun = False
    ) -> ToolResult:
        """Lock a compromised local account: its password and its SSH keys. The CISO must approve it."""
        return remedy(context, Request("lock", account, finding, host), dry_run)

    @tool(effect=of_isolate, rare=True)
    def soc_isolate(
        context: Context, finding: FindingId, host: Where = "", duration: Duration = "", dry_run: DryRun = False
    ) -> ToolResult:
        """Isolate a compromised host from the network, but for its management path. The CISO must approve it."""
        return remedy(context, Request("isolate", "", finding, host, duration), dry_run)

    return [soc_block, soc_lock, soc_isolate]


def _upkeep(host: Host, options: Response) -> list[Tool]:
    def of_revert(action: str, dry_run: bool) -> Effects:
        def assess() -> Effects:
            found = planning.revertible(host, action)
            why = f"it takes back what {found.approved_by} approved for the finding {found.finding}"
            summary, remote = f"revert {found}", bool(found.host)
            return _effects(summary, why, lambda: planning.plan_revert(host, action), dry_run, remote)

        return _unless_refused(host, options, assess)

    @tool(effect=of_revert, rare=True)
    def soc_revert(
        context: Context, action: Annotated[str, "Its id, from soc_actions"], dry_run: DryRun = False
    ) -> ToolResult:
        """Take back a block, a lock or an isolation. The CISO must approve it."""
        if dry_run:
            plan = planning.plan_revert(host, action)
            return _dry(str(plan), role="ciso", commands=plan.commands)
        done = acting.revert(host, action, levels.approval_of(context, "soc_revert"))
        if done.state != "reverted":
            return _done(done, f"The action {done.id} is still in force. {done.error}", failed=True)
        return _done(done, f"Reverted: {done}.")

    @tool(effect=lambda: _unless_refused(host, options, lambda: Effects(effect=Effect.READ)), rare=True)
    def soc_actions() -> str:
        """List the latest blocks, locks and isolations, and the state of each."""
        found = Ledger(host).all()
        lines = [f"{each.id} {each.as_json()['state']}: {each}, for the finding {each.finding}" for each in found]
        more = [f"And {len(lines) - MOST_LISTED} earlier ones."] * (len(lines) > MOST_LISTED)
        return "\n".join(lines[:MOST_LISTED] + more) or "There are none."

    return [soc_revert, soc_actions]


def _unless_refused(host: Host, options: Response, assess: Callable[[], Effects]) -> Effects:
    try:
        levels.check_user(host, options)
        return assess()
    except RefusedError as error:
        return Effects(effect=Effect.EXTERNAL, forbidden=error.why)


def _effects(summary: str, why: str, plan: Callable[[], object], dry_run: bool, remote: bool) -> Effects:
    if not dry_run:
        asking = Effects(effect=Effect.EXTERNAL, summary=summary, insists=why, preview=lambda: str(plan()))
        return replace(asking, source="outside") if remote else asking
    if remote:
        vouched = "it only reads the state of a registered host"
        return Effects(effect=Effect.EXTERNAL, summary=f"dry run: {summary}", vouched=vouched, source="outside")
    return Effects(effect=Effect.READ, summary=f"dry run: {summary}")


def _dry(text: str, role: str, **more: Any) -> ToolResult:
    text = f"{text}\nThis was a dry run. The real one needs the role {role}."
    return ToolResult(text, {"dry_run": True, "role": role, **more})


def _done(action: Action, text: str, failed: bool = False) -> ToolResult:
    return ToolResult(
        text.strip(), {"action": action.as_json(), "note": f"{action.id} {action.state}"}, is_error=failed
    )
