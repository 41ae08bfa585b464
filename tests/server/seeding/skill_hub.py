from tenure.app import skill_hub
from tenure.skills.hub.offers import Offer
from tenure.skills.hub.sources import Source
from tests.trials.making import prose


async def seed(system, mark):
    hub, source = skill_hub.installs(system), Source("folder", str(system.workspace / "shelf" / mark))
    offer = Offer("installed", mark, source, lambda: prose(mark, "installed"))
    [done] = hub.carry_out([(offer.name, lambda: hub.install(offer))])
    return {"skill": done.name}
