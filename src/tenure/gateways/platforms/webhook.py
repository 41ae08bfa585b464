"""Signed HTTP in both directions, as the Standard Webhooks specification has it. GitHub's signature is taken too."""

import base64
import hashlib
import hmac
import json
import time
from collections.abc import Mapping, Sequence
from typing import ClassVar

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, ValidationError

from tenure.app.services.channels import signature, signing_key
from tenure.core.errors import ForbiddenError, InputError
from tenure.gateways.contract import Attachment, GatewayError, Incoming, Outgoing, Place, Setup
from tenure.gateways.platforms.wire import HttpGateway

TOLERANCE = 300  # seconds
SHORTEST_SECRET = 16  # bytes
SENDER = "default"
OURS = "tenure_"  # how the ids of replies begin, so that none can be played back as a message


class _File(BaseModel):
    name: str = Field(min_length=1, max_length=255)
    data: Base64Bytes


class _Message(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
    text: str = ""
    sender: str = Field(default=SENDER, pattern=r"^[\w.@+-]{1,200}$")
    conversation: str = Field(default="", max_length=200)
    quote: str = ""
    files: list[_File] = []


class Webhook(HttpGateway):
    secrets: ClassVar = {"secret": "the secret that signs each request"}
    options: ClassVar = {"reply_url": "", "prompt": ""}
    longest = 500_000
    largest_file = 10_000_000
    buttons = idempotent = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._key = signing_key(setup.secrets["secret"], "The secret")
        self._url = setup.options["reply_url"] and self.url_option("reply_url")
        if len(self._key) < SHORTEST_SECRET:
            raise InputError(f"The secret should have {SHORTEST_SECRET} bytes or more. Make one with `openssl rand`.")

    async def check(self) -> str:
        return f"/api/webhooks/{self.setup.name}"

    async def receive(self, headers: Mapping[str, str], body: bytes) -> Sequence[Incoming]:
        id = self._proved_id(headers, body)
        if prompt := self.setup.options["prompt"]:
            data = body.decode("utf-8-sig", "replace")
            return [Incoming(id=id, sender=SENDER, place=Place(SENDER, id), text=prompt, quote=data)]
        try:
            given = _Message.model_validate_json(body.removeprefix(b"\xef\xbb\xbf"))
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))[:60] or "The body"
            raise InputError(f'{where}: {first["msg"]}. Send JSON such as {{"text": "Hello"}}.') from None
        if not (given.text.strip() or given.quote.strip() or given.files):
            raise InputError('The message is empty. Send JSON such as {"text": "Hello"}.')
        files = tuple(
            Attachment(each.name, base64.b64encode(each.data).decode(), len(each.data)) for each in given.files
        )
        place = Place(given.sender, given.conversation)
        return [
            Incoming(id=id, sender=given.sender, place=place, text=given.text, quote=given.quote, attachments=files)
        ]

    async def send(self, message: Outgoing) -> str:
        id, now, file = OURS + message.id, str(int(time.time())), message.file
        if not self._url:
            return id
        said = {"sender": message.place.chat, "conversation": message.place.thread, "text": message.text}
        files = [{"name": file.name, "data": base64.b64encode(file.data).decode()}] if file else []
        body = json.dumps(
            {"id": id, **said, "buttons": [vars(each) for each in message.buttons], "files": files}
        ).encode()
        headers = {"Content-Type": "application/json", "webhook-id": id, "webhook-timestamp": now}
        headers["webhook-signature"] = signature(self._key, id, now, body)
        if not (response := await self.request("POST", self._url, content=body, headers=headers)).is_success:
            raise GatewayError(f"`reply_url` answered HTTP {response.status_code}")
        return id

    async def download(self, attachment: Attachment, most: int) -> bytes:
        return base64.b64decode(attachment.source)

    def _proved_id(self, headers: Mapping[str, str], body: bytes) -> str:
        if github := headers.get("x-hub-signature-256"):  # it covers no id or time, so a repeat is known by its body
            digest = hmac.digest(self.setup.secrets["secret"].encode(), body, "sha256")  # GitHub decodes no secret
            if self.setup.options["prompt"] and _same(github, f"sha256={digest.hex()}"):
                return hashlib.sha256(body).hexdigest()[:32]
            raise ForbiddenError("The signature is wrong, or this webhook has no `prompt` for GitHub's events.")
        id, at, given = (headers.get(f"webhook-{part}", "") for part in ("id", "timestamp", "signature"))
        if not (id.isascii() and at.isascii() and at.isdigit() and 0 < len(id) <= 200 and len(at) < 15) or "." in id:
            raise ForbiddenError("Give the headers webhook-id (with no dot), webhook-timestamp and webhook-signature.")
        right = signature(self._key, id, at, body)
        if id.startswith(OURS) or not any(_same(each, right) for each in given.split()):
            raise ForbiddenError("The signature is wrong.")
        if abs(time.time() - int(at)) > TOLERANCE:
            raise ForbiddenError(f"webhook-timestamp is more than {TOLERANCE} seconds from this server's time.")
        return id


def _same(given: str, right: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), right.encode())
