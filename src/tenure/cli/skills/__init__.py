"""`tenure skills`."""

from tenure.cli.command import group
from tenure.cli.skills import hub, library, programs, scan, trial

app = group("Install, inspect and run skills.")
app.command("list")(library.list_skills)
app.command("import")(library.import_skills)
app.command()(scan.scan)
app.command()(trial.trial)
for own in (library.show, library.new, library.history, library.diff, library.rollback, library.remove, library.export):
    app.command()(own)
for each in (hub.search, hub.install, hub.update, hub.origin):
    app.command()(each)
for other in (programs.run, programs.test, programs.deploy, programs.undeploy, programs.deployments):
    app.command()(other)
