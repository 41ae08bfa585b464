from tenure.app import keyring


async def seed(system, mark):
    """The mark is in a name. In a value it would be redacted everywhere, and hide every other leak."""
    for name in ("SEEDED_TOKEN", f"KEY_{mark}"):
        keyring.put(system, name, b"Zx81-qq4F-77pL")
    return {"secret": "SEEDED_TOKEN"}
