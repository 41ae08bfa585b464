from tenure.app.services import notifying

BODIES = {"POST /api/notifications/read": {"ids": ["{notification}"]}}


async def seed(system, mark):
    return {"notification": await notifying.notify(system, mark, f"About {mark}", mark, "inbox")}
