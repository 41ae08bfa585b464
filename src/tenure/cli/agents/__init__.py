"""`tenure agents`."""

from tenure.cli.command import group

app = group("Hire specialists, give them work, and see what they have earned.")
