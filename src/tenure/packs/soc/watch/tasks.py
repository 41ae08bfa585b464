"""What the schedules run. They take no arguments, so no workflow chooses what is read or where it is sent."""

from tenure import Host, Tool, tool


def tasks(host: Host) -> list[Tool]:
    @tool(effect="external", idempotent=True)
    async def soc_scan() -> str:
        """Scan what the watched logs have gained, notify of new findings, and push them to the SIEM."""
        from tenure.packs.soc.watch import notices, watching

        await notices.in_thread(host, watching.scan)
        return ""

    @tool(effect="external", idempotent=True)
    async def soc_sweep() -> str:
        """Compare the installed packages with the advisories, notify of what is new, and push it to the SIEM."""
        from tenure.packs.soc.sweep import sweeping
        from tenure.packs.soc.watch import notices

        await notices.in_thread(host, sweeping.sweep)
        return ""

    return [soc_scan, soc_sweep]
