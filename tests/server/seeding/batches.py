from tenure.app.batch import working
from tenure.app.batch.orders import Order

BODIES = {f"POST /api/batches{end}": {"upload": "{upload}"} for end in ("", "/preview")}


async def seed(system, mark):
    return {"batch": (await working.start(system, Order(name=f"{mark}.txt"), mark.encode())).batch}
