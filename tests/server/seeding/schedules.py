import time

from tenure.app.services.schedules import keeping

BODIES = {
    "POST /api/schedules": {"schedule": "every 30d", "timezone": "UTC", "workflow": "{workflow}"},
    "PATCH /api/schedules/{schedule}": {"grace": "1h"},
}


async def seed(system, mark):
    wishes = keeping.Wishes(when="every 30d", zone="UTC", name="seeded", task=f"Report on {mark}")
    return {"schedule": keeping.add(system, keeping.draft(system, wishes, system.workspace, time.time())).id}
