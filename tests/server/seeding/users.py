from tenure.app.users import tokens


async def seed(system, mark):
    return {"user": system.principal.user, "token": tokens.issue(system, "seeded").token.id}
