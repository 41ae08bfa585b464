"""`tenure agents`."""

from tenure.cli.agents import craft, desks, positions, records, tasks, train
from tenure.cli.command import group

app = group("Hire specialists, give them work, and see what they have earned.")
app.command("list")(records.list_agents)
app.command("import")(positions.import_agent)
for own in (positions.new, positions.edit, positions.templates, positions.export):
    app.command()(own)
for each in (records.show, records.grant, records.sign_off, records.pause, records.resume, records.retire):
    app.command()(each)
for other in (tasks.assign, tasks.inbox, tasks.work, train.train):
    app.command()(other)
for command in (desks.diff, desks.apply, desks.discard):
    app.command()(command)
for learned in (craft.craft, craft.proposals, craft.publish):
    app.command()(learned)
