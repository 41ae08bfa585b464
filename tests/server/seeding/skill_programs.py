from tenure.app.skills import library
from tenure.skills.drafts import prepare
from tests.trials.making import script


async def seed(system, mark):
    library(system).add(prepare(script(f"echo {mark}", "program")))
    return {"skill": "program"}
