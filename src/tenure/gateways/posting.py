"""Puts what is to be said in the outbox, in pieces. Any process may, and nothing is sent from here. It blocks."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from tenure.app.system import System
from tenure.core.text import valid_unicode
from tenure.gateways import kinds
from tenure.gateways.contract import Button, File, Gateway, Outgoing, Place
from tenure.gateways.remarks import say
from tenure.gateways.splitting import split
from tenure.store.gateways import Chat, Chats, Record
from tenure.store.gateways_post import LONG_TEXT, Piece, Post

SAY, NOTICE = "say", "notice"
MARGIN = 100  # of each piece, left for the mark of a repeat, or for an approval's verdict
MOST_PIECES = 8  # a longer text goes as a file


@dataclass(frozen=True)
class Mailbox:
    """For one user's messages to one place. Each has a `key`, and a second with that key is dropped."""

    system: System
    record: Record
    owner: str
    place: Place

    @property
    def kind(self) -> type[Gateway]:
        return kinds.kind_of(self.record.kind)

    @property
    def post(self) -> Post:
        return Post(self.system.server.database, self.record.name)

    def batch(self, key: str) -> str:
        return kinds.digest(self.record.name, self.owner, self.place.chat, key)

    def say(self, key: str, text: str, buttons: Sequence[Button] = (), purpose: str = SAY, title: str = "") -> None:
        kind, text = self.kind, self.system.redact(valid_unicode(text))
        if buttons and not kind.buttons:
            text, buttons = "\n\n".join([text, say("type_one"), *(each.command for each in buttons)]), ()
        texts, files = split(text, kind.longest - MARGIN), []
        if len(texts) > MOST_PIECES and len(text.encode()) <= kind.largest_file:
            start = split(text, kind.longest - 2 * MARGIN)[0] if kind.longest > 4 * MARGIN else ""
            texts = [f"{start}\n\n{say('whole_in_file', name=LONG_TEXT)}".strip()]
            files = [File(LONG_TEXT, text.encode())]
        bodies = [{"text": each, "title": title} for each in texts]
        if bodies and buttons:
            bodies[-1]["buttons"] = json.dumps([[each.label, each.command] for each in buttons])
        self._add(
            key, purpose, [*(({"file": e.name, "title": title}, e.data) for e in files), *((e, None) for e in bodies)]
        )

    def send_file(self, key: str, file: File) -> None:
        self._add(key, SAY, [({"file": file.name}, file.data)])

    def _add(self, key: str, purpose: str, contents: Sequence[tuple[dict[str, str], bytes | None]]) -> None:
        batch, place, pieces = self.batch(key), self.place, []
        for index, (body, data) in enumerate(contents):
            piece = Piece(
                id=kinds.digest(batch, index),
                owner=self.owner,
                batch=batch,
                chat=place.chat,
                thread=place.thread,
                purpose=purpose,
                body=json.dumps(body | {"place": stored(place)}),
            )
            pieces.append((piece, data))
        if pieces:
            self.post.add(pieces)


def mailbox_of(system: System, chat: Chat) -> Mailbox:
    return Mailbox(system, kinds.record_of(system, chat.gateway), chat.owner, place_of(chat.place))


def own_chat(system: System, id: str) -> Chat | None:
    """None once its sender is unpaired."""
    chat = Chats(system.server.database).find(id)
    return chat if chat and chat.owner == system.principal.user else None


def outgoing(piece: Piece, data: bytes = b"") -> Outgoing:
    body = json.loads(piece.body)
    return Outgoing(
        id=piece.id,
        place=place_of(body["place"]),
        text=body.get("text", ""),
        title=body.get("title", ""),
        buttons=tuple(Button(*each) for each in json.loads(body.get("buttons", "[]"))),
        file=File(body["file"], data) if "file" in body else None,
    )


def stored(place: Place) -> str:
    return json.dumps(vars(place))


def place_of(text: str) -> Place:
    return Place(**json.loads(text))


def verbatim(text: str, language: str = "") -> str:
    """A code block that nothing in it can end, with the characters spelled out that could hide a part of it."""
    text = "".join(each if each.isprintable() or each in "\n\t" else ascii(each)[1:-1] for each in text)
    text = re.sub(r"(?<=``)`", "\u200b`", text)  # Discord knows only fences of three
    return f"```{language}\n{text.rstrip()}\n```"
