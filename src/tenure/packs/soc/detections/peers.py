"""Who was at the other end, according to the part of a line that they could not write."""

import re

from tenure.packs.soc.detections.logins import is_sshd
from tenure.packs.soc.logs.record import Record, source_of

_BEFORE_THEIR_TEXT = re.compile(
    r"(?:error: |banner exchange: )?(?:Received disconnect from|Connection from|Unable to negotiate with|Address"
    r"|Did not receive identification string from|(?:Accepted \S+ for|Failed publickey for|User) \S+ from) "
    r"(\S+?):?(?: |$)|(?:pam_\w+\(\S+\): |PAM )?(?:\d+ more )?authentication failures?;.*? rhost=(\S+)"
).match
_ENDS_WITH_THE_PEER = re.compile(
    r"Failed (?:password|none|keyboard)|I(?:nvalid|llegal) user |Connection (?:closed|reset) by |Disconnected from "
    r"|Bad protocol version |error: (?:maximum authentication attempts|PAM: .* from )"
).match
_CUT_AT = 490  # sshd cuts a message at 500 characters, and then it may end in the client's text
_END = re.compile(r" (\S+)(?: port \d+)?(?: ssh\d)?(?: \[preauth\])?\s*\Z").search


def peer(record: Record) -> str:
    if record.request:
        return record.request.client
    if not is_sshd(record.program):
        return ""
    message = record.message
    whole = len(message) < _CUT_AT
    found = _BEFORE_THEIR_TEXT(message) or (whole and _ENDS_WITH_THE_PEER(message) and _END(message))
    return source_of(found[found.lastindex or 1]) if found else ""
