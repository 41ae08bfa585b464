from tenure.app import own_settings

BODIES = {"PUT /api/policy/file": {"source": "- allow: shell(true)\n"}}


async def seed(system, mark):
    """An allow rule: the owner's other rules bind everyone, who can therefore read them."""
    own_settings.save(system, "policy.yaml", f"- allow: shell(echo {mark})\n", None)
