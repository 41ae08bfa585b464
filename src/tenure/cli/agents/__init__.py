"""`tenure agents`."""

from tenure.cli.agents import desks
from tenure.cli.command import group

app = group("Hire specialists, give them work, and see what they have earned.")
for command in (desks.diff, desks.apply, desks.discard):
    app.command()(command)
