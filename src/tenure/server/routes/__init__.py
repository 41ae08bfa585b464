"""The modules here, each with a `router`. The first route that fits a request takes it."""

MODULES = (
    "health",
    "session",
    "conversations",
    "uploads",
    "canvas",
    "runs",
    "approvals",
    "reviews",
    "agents",
    "cases",
    "craft",
    "errands",
    "memory",
    "skills",
    "skill_hub",
    "skill_programs",
    "rendering",
    "openai",
)
