from tenure.gateways import managing, pairing

BODIES = {
    "POST /api/gateways": {"kind": "webhook", "name": "another", "secrets": {"secret": "made-up-for-tests-Hs73kP"}}
}


async def seed(system, mark):
    """A webhook with no `reply_url`, which contacts nobody."""
    server = system.server
    if not managing.listed(server):
        await managing.add(
            server, managing.draft(server, "webhook", "seeded", {}), {"secret": "made-up-for-tests-Zq8x1L"}
        )
    pairing.pair_sender(server, "seeded", mark, system.principal.user)
    return {"gateway": "seeded", "sender": mark}
