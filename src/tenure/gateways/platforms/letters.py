"""Reads an email: who is proved to have sent it, and what they wrote."""

import html
import re
from email import message_from_bytes, policy
from email.message import EmailMessage, MIMEPart

from tenure.core.errors import InputError

DEEPEST_COMMENT = 5
_QUOTED = re.compile(
    r"(?im)^(?:On [^\n]{5,200}(?:\n[^\n]{0,200})?wrote:\s*$|-{2,} ?(?:Original|Forwarded) message ?-{2,}"
    r"|Begin forwarded message:|_{10,}\s*$|From: [^\n]+\n(?:Sent|Date): )"
)


def parsed(data: bytes) -> EmailMessage:
    return message_from_bytes(data, policy=policy.default)


def is_automatic(mail: EmailMessage) -> bool:
    """To answer one might start a loop."""
    bulk = str(mail.get("Precedence", "")).strip().lower() in ("bulk", "list", "junk", "auto_reply")
    generated = not str(mail.get("Auto-Submitted", "no")).strip().lower().startswith("no")
    return bulk or generated or "List-Id" in mail or str(mail.get("Return-Path", "")).strip() == "<>"


def proved_sender(mail: EmailMessage, verifier: str, own: str) -> tuple[str, str]:
    """The address and its name. Raises InputError unless the receiving server has vouched for it."""
    senders = [each for header in mail.get_all("From", []) for each in header.addresses]
    if (
        len(senders) != 1
        or len(mail.get_all("From", [])) != 1
        or not re.fullmatch(r"\S+@[\w.-]+", senders[0].addr_spec)
    ):
        raise InputError("a mail without exactly one From address")
    address = senders[0].addr_spec.lower()
    # Anyone can write this header, but only the receiving server can write the first.
    first = next((value for name, value in mail.raw_items() if name.lower() == "authentication-results"), "")
    by, results = _results(str(first))
    if by != verifier.lower():
        raise InputError(f"mail from {address}: it was verified by {by or 'nobody'}, not {verifier}")
    domain = address.rpartition("@")[2]
    proofs = ({"dmarc=pass", f"header.from={domain}"}, {"dkim=pass", f"header.d={domain}"})
    if not any(proof <= words for proof in (*proofs, {"dkim=pass", f"header.i=@{domain}"}) for words in results):
        raise InputError(f"mail from {address}: it passed neither DMARC nor DKIM for {domain}")
    # Or whoever once got a signed mail from them could send it on to the bot.
    named = [each.addr_spec for name in ("To", "Cc") for header in mail.get_all(name, []) for each in header.addresses]
    if own.lower() not in map(str.lower, named) or len(mail.get_all("To", [])) > 1 or len(mail.get_all("Cc", [])) > 1:
        raise InputError(f"mail from {address}: it is not addressed to {own}")
    return address, senders[0].display_name


def words(mail: EmailMessage) -> tuple[str, str]:
    """The sender's own, and those that they quote or forward."""
    body = mail.get_body(("plain", "html"))
    text = _text(body) if body else ""
    cut = found.start() if (found := _QUOTED.search(text)) else len(text)
    lines = text[:cut].partition("\n-- \n")[0].split("\n")
    own, quoted = ("\n".join(each for each in lines if each.startswith(">") is wanted) for wanted in (False, True))
    return own.strip(), f"{quoted}\n{text[cut:]}".strip()


def files(mail: EmailMessage) -> list[tuple[str, bytes]]:
    found = ((part.get_filename(), part.get_payload(decode=True)) for part in mail.walk())
    return [(name, data) for name, data in found if name and isinstance(data, bytes)]


def ids(mail: EmailMessage, *headers: str) -> list[str]:
    raw = (str(value) for header in headers for name, value in mail.raw_items() if name.lower() == header.lower())
    return re.findall(r"<[!-;=?-~]{1,250}>", " ".join(raw))


def _results(header: str) -> tuple[str, list[set[str]]]:
    """Who wrote it, and the words of each pass. Quoted strings and comments may hold the sender's own text."""
    text = re.sub(r'"[^"]*"', "", re.sub(r"(?s)\\.", "", header[:20_000].lower()))
    for _ in range(DEEPEST_COMMENT):
        text = re.sub(r"\([^()]*\)", " ", text)
    by, *results = text.split(";")
    passes = [each for each in results if each.split()[:1] in (["dmarc=pass"], ["dkim=pass"])]
    return next(iter(by.split()), ""), [] if re.search(r'["()]', text) else [{*each.split()} for each in passes]


def _text(part: MIMEPart) -> str:
    data = part.get_payload(decode=True)
    data = data if isinstance(data, bytes) else b""
    try:
        text = data.decode(part.get_content_charset() or "utf-8", "replace")
    except LookupError:
        text = data.decode("utf-8", "replace")
    text = text.replace("\r\n", "\n").removeprefix("\ufeff")
    return _from_html(text) if part.get_content_subtype() == "html" else text


def _from_html(text: str) -> str:
    text = re.sub(r"(?is)<(style|script|head)\b.*?(?:</\1>|\Z)", "", text[:1_000_000])
    text = re.sub(r"(?i)<blockquote\b", "\n--Original message--\n<p", " ".join(text.split()))
    text = re.sub(r"(?i)<(?:br|/p|/div|/li|/tr|/h\d)\b[^<>]*>", "\n", text)
    return html.unescape(re.sub(r"<[^<>]*>", "", text))
