from tenure.app.services.workflows import library, starting
from tenure.app.users import accounts, sharing
from tests.server.seeding.workflows import SOURCE

BODIES = {"POST /api/shares": {"kind": "workflow", "name": "{workflow}", "audience": "confidant"}}


async def seed(system, mark):
    """A workflow that is shared with one user, who takes no part in the tests."""
    if not system.directory.find("confidant", fresh=True):
        accounts.add(system.server, "confidant")
    library.add(system, starting.from_text(system, SOURCE.format("offered", mark, mark), system.workspace))
    return {"share": sharing.share(system, "workflow", "offered", "confidant").id}
