from tenure.app import memory_changing


async def seed(system, mark):
    kept = memory_changing.add(system, f"The password hint is {mark}.")
    with system.memory.memories.changing() as change:  # so that it waits for review too
        change.relabel(change.named([kept.id])[0], tainted=True)
    return {"memory": kept.path.lstrip("/"), "path": "/user", "query": "password hint"}
