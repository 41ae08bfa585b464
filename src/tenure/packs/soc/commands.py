"""`tenure soc`. Every `tenure --help` imports this, so each command imports what it needs when it runs."""

import typer

from tenure.packs.soc import response_commands, triaging
from tenure.packs.soc.team import commands as team_commands
from tenure.packs.soc.watch import commands as watch_commands

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)


@app.callback()
def soc() -> None:
    """Find attacks in logs, investigate them and respond."""


app.command()(triaging.triage)
app.command()(team_commands.findings)
app.command()(team_commands.verdict)
app.command()(team_commands.delete)
app.command()(team_commands.profile)
app.command()(team_commands.investigate)
app.command()(team_commands.incidents)
app.command()(watch_commands.init)
app.command()(watch_commands.scan)
app.command()(watch_commands.sweep)
app.command()(watch_commands.status)
app.command()(response_commands.probe)
app.command()(response_commands.block)
app.command()(response_commands.lock)
app.command()(response_commands.isolate)
app.command()(response_commands.actions)
app.command()(response_commands.revert)
