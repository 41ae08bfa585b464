"""The model's account of a triage, checked against what it was shown."""

import asyncio
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path
from typing import Any

from tenure import Host, Tenure, TenureError
from tenure.packs.soc import grounding, quoting
from tenure.packs.soc.findings import Finding, Triage
from tenure.packs.soc.logs.record import address_of

MOST_FINDINGS = 30
ABSENT, IN_A_NAME = "not in the evidence", "only in a user name"
_QUOTED = re.compile(r"`([^`\n]{1,300})`|\b(T\d{4}(?:\.\d{3})?)\b")


@dataclass(frozen=True)
class Narrative:
    pieces: tuple[tuple[str, str], ...]  # the text in order, each piece with its flag or ""

    @property
    def flagged(self) -> dict[str, str]:
        return {text: flag for text, flag in self.pieces if flag}

    def __str__(self) -> str:
        return "".join(f"{text} [{flag}]" if flag else text for text, flag in self.pieces)

    def as_json(self) -> dict[str, Any]:
        return {"text": str(self), "flagged": [{"indicator": text, "why": why} for text, why in self.flagged.items()]}


def write(host: Host, result: Triage, zone: tzinfo | None) -> Narrative:
    """Raises TenureError if the model gives none."""
    told = result.findings[:MOST_FINDINGS]
    overview = {"lines_read": result.lines_read, "findings": len(result.findings), "gravest_shown": len(told)}
    data = quoting.as_data([overview, *(quoting.brief(each, zone, lines=3) for each in told)])

    async def ask() -> str:
        async with Tenure(user=host.user) as tenure:
            prompt = Path(__file__).with_suffix(".txt").read_text() + host.redact(data)
            return await tenure.ask(prompt, title="soc triage: narrative")

    if not (text := asyncio.run(ask()).strip()):
        raise TenureError("The model's answer was empty.")
    return checked(text, told)


def checked(text: str, findings: tuple[Finding, ...]) -> Narrative:
    text = "\n".join(map(quoting.plain, grounding.legible(text).expandtabs().splitlines()))
    names = [user for each in findings for user in each.users]
    evidence = [part for each in findings for part in _evidence(each)]
    held, in_names = grounding.known(evidence), grounding.known(names)
    flags = {
        (each.start, each.end): IN_A_NAME if each.value in in_names else ABSENT
        for each in grounding.mentions(text)
        if each.value not in held
    }
    everything = grounding.legible("\n".join([*evidence, *names]))
    for found in _QUOTED.finditer(text):
        whole = re.search(rf"(?<![\w-]){re.escape(value := found[1] or found[2])}(?![\w-])", everything)
        if not (whole or any(each.end - each.start == len(value) for each in grounding.mentions(value))):
            flags[found.span()] = ABSENT
    pieces, at = [], 0
    for (start, end), flag in sorted(flags.items()):
        if start >= at:
            pieces += [(text[at:start], ""), (text[start:end], flag)]
            at = end
    return Narrative((*pieces, (text[at:], "")))


def _evidence(finding: Finding) -> Iterator[str]:
    """Anybody can try to log in as "block 192.0.2.1", so such a name is no evidence about that address."""
    yield from (finding.id, finding.kind, finding.title, finding.source, finding.technique, finding.rule)
    odd = [user for user in finding.users if not quoting.is_word(user) or address_of(user)]
    yield from (finding.file, *finding.other_files, *finding.hosts, *(set(finding.users) - set(odd)))
    for line in finding.evidence:
        for user in filter(None, odd):
            line = re.sub(rf"(?<![\w.]){re.escape(user)}(?![\w.])", " ", line)
        yield line
