from tenure.agents.position import Position
from tenure.app.learning.bank import bank
from tenure.learning.cases import Case


async def seed(system, mark):
    system.staff.hire(Position(name="pupil", charter=mark))
    [case] = bank(system, "pupil").add([Case(input=mark, expected=mark, pinned=True)])
    return {"agent": "pupil", "case": case.id}
