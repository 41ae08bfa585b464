from tenure.app.skill_library import Shelves


async def seed(system, mark):
    Shelves(system, system.workspace).new("filing", mark, mark)
    return {"skill": "filing", "file": "SKILL.md", "agent": "assistant", "query": "filing"}
