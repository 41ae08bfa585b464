from tenure.app.batch import working
from tenure.app.batch.orders import Order

BODIES = dict.fromkeys(("POST /api/batches", "POST /api/batches/preview"), {"upload": "{upload}"})


async def seed(system, mark):
    return {"batch": (await working.start(system, Order(name=f"{mark}.txt"), mark.encode())).batch}
