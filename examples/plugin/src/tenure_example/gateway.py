"""A gateway for a shared folder: in/SENDER/*.txt are messages, and the answers appear in out/SENDER.

Whoever can write to a sender's folder counts as that sender.
"""

import asyncio
from pathlib import Path
from typing import ClassVar

from tenure.gateways import Gateway, Inbox, Incoming, Outgoing, Place


class FolderGateway(Gateway):
    options: ClassVar = {"folder": None}
    idempotent = True  # a message that is sent again replaces its own file

    async def listen(self, inbox: Inbox) -> None:
        await inbox.put()
        while True:
            for file in sorted(Path(self.setup.options["folder"], "in").glob("*/*.txt")):
                sender, text = file.parent.name, file.read_text("utf-8-sig", "replace")
                id = f"{sender}/{file.name}/{file.stat().st_mtime_ns}"
                await inbox.put(Incoming(id=id, sender=sender, place=Place(sender), text=text))
                file.unlink()  # only now, so that a crash loses nothing
            await asyncio.sleep(0.2)

    async def send(self, message: Outgoing) -> str:
        folder = Path(self.setup.options["folder"], "out", Path(message.place.chat).name)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{message.id}.md").write_text(message.text, "utf-8")
        return message.id
