from tenure.app import own_settings

HOOK = "- name: {}\n  on: before_compaction\n  notify: {}\n"
BODIES = {"PUT /api/hooks/file": {"source": HOOK.format("another", "plain")}}


async def seed(system, mark):
    own_settings.save(system, "hooks.yaml", HOOK.format("seeded", mark), None)
    return {"hook": "seeded"}
