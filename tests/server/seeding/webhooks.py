async def seed(system, mark):
    """The gateways' seed has made it."""
    return {"gateway": "seeded"}
