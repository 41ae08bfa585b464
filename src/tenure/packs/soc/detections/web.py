"""Scans, attacks and password guessing against a web server.

An access log and an error log tell of the same requests. They are counted apart, and the access log is preferred.
"""

import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from urllib.parse import unquote_plus

from tenure.packs.soc.detections.guessing import Guessing
from tenure.packs.soc.detections.tally import Table, Tally
from tenure.packs.soc.detections.timeline import FAILURES, WEB_ERRORS, Timeline
from tenure.packs.soc.findings import Finding
from tenure.packs.soc.logs.record import Record, Request
from tenure.packs.soc.quoting import counted

_WINDOW = 600
_PATHS = 10  # different ones that miss within the window
_TELLING_PATHS = 3
_MISSES = frozenset({400, 401, 403, 404, 405, 444})
_LONGEST = 4096  # of a target that is searched

_ASSETS = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".avif", ".svg", ".ico", ".css", ".js", ".map", ".woff", ".woff2")
_HARMLESS = (*_ASSETS, ".ttf", "/robots.txt", "/ads.txt", "/sitemap.xml", "/manifest.json", ".webmanifest")
_TELLING = re.compile(
    r"/\.(?:env|git|svn|hg|aws|ssh|ht|ds_store|docker|vscode)|/(?:wp-(?:login|admin|config)|xmlrpc\.php|php-?myadmin|pma\b"
    r"|myadmin|adminer|phpinfo|cgi-bin|actuator|manager/html|server-status|boaform|hnap1|vendor/phpunit|solr/|jenkins"
    r"|owa/|awstats|w00tw00t|_vti_bin|admin(?:istrator)?\b|(?:shell|cmd|config|setup|info)\.\w)|\.(?:sql|bak|old|swp)$"
).search
_TOOLS = re.compile(
    r"nikto|sqlmap|nmap script|masscan|zgrab|nuclei|gobuster|dirbuster|feroxbuster|fuzz faster|wfuzz|wpscan|acunetix"
    r"|nessus|openvas|zmeu|morfeus|whatweb|commix|netsparker"
).search
_CRAWLERS = re.compile(r"googlebot|bingbot|yandex|baiduspider|duckduckbot|applebot|slurp|ahrefsbot|semrushbot").search
_SUSPECT = re.compile(r"[%+<'(;$\\| ]|\.\.|/etc/|://").search  # what every attack below needs, and most targets lack
_ATTACKS = {
    "path traversal": r"(?:\.\.[/\\]){2}|/etc/(?:passwd|shadow)\b|/proc/self/|\bwin\.ini|\b(?:php|expect|phar)://",
    "SQL injection": r"\bunion(?:\s|/\*\*/){1,9}(?:all\s{1,9})?select\s{0,9}(?:\d|null|\(|@@|\w{1,40}\s?[,(])"
    r"|['\")]\s{0,9}(?:or|and)\s{1,9}['\"]?\w{1,9}['\"]?\s?=\s?['\"]?\w|\b(?:or|and) 1=1\b|information_schema\."
    r"|(?:\band|\bor|select|;) ?\(?(?:sleep|pg_sleep|benchmark)\(\d|waitfor delay '",
    "script injection": r"<script[\s>/]|<(?:img|svg|body)\b[^>]{0,80}\bon(?:error|load)=",
    "command injection": r"\$\{(?:jndi:|\$\{|lower:)|\(\) \{ ?:; ?\}|allow_url_include|invokefunction"
    r"|(?:[;|`]|\$\() ?(?:(?:wget|curl|nc|chmod|rm) [-\w]|cd /|cat /|/bin/|(?:id|whoami)(?:$|[;`)]))",
}
_ATTACK = re.compile("|".join(f"({each})" for each in _ATTACKS.values())).search
_LOGIN_PAGE = re.compile(r"log-?[io]n|sign[-_]?in|session|authenticate").search
_MISSING = re.compile(
    r"(?:AH\d+: )?(?:File does not exist|script not found or unable to stat|client denied by server configuration|"
    r"Directory index forbidden by \w+(?: directive)?): (.*?)(?:, referer: |$)"
).match
_MISSING_SCRIPT = re.compile(r"script '(.*)' not found or unable to stat").match
_NGINX_MISSING = ('open() "', '"/', "access forbidden by rule", "directory index of ", 'FastCGI sent in stderr: "Prim')
_WRONG_PASSWORD = re.compile(
    r'(?:AH\d+: |Digest: )?user "?(.{0,256}?)"?'
    r'(?::? authentication failure for "|:? password mismatch| (?:was )?not found)'
).match


@dataclass(slots=True)
class Misses(Tally):
    since: float = 0.0  # the start of the window
    paths: list[int] = field(default_factory=list)  # checksums of those that missed in the window
    balance: int = 0  # misses in the window, less the pages that were served
    telling: list[int] = field(default_factory=list)
    many: bool = False
    tool: bool = False

    def signs(self) -> int:
        return self.many + self.tool + (len(self.telling) >= _TELLING_PATHS)

    def weight(self) -> float:
        return self.count + 1000 * self.signs()


@dataclass(slots=True)
class Attacks(Tally):
    kinds: list[str] = field(default_factory=list)
    answered: bool = False


@dataclass(slots=True)
class Witness:
    """What one kind of log says."""

    misses: Table[Misses] = field(default_factory=Table)
    attacks: Table[Attacks] = field(default_factory=Table)
    guessing: Guessing = field(default_factory=Guessing)

    def missed(self, record: Record, request: Request, path: str, tool: bool = False) -> None:
        path = path.partition("?")[0][:_LONGEST].lower()
        if not tool and (path.endswith(_HARMLESS) or "/.well-known/" in path):
            return
        seen = self.misses.rows.get(request.client) or self.misses.open(request.client, Misses())
        self.misses.add(seen, record, "", record.times)
        seen.tool |= tool
        if seen.many and len(seen.telling) >= _TELLING_PATHS:
            return
        checksum = zlib.crc32(path.encode(errors="replace"))
        if len(seen.telling) < _TELLING_PATHS and checksum not in seen.telling and _TELLING(path):
            seen.telling.append(checksum)
        if abs(record.time - seen.since) > _WINDOW:
            seen.since, seen.paths, seen.balance = record.time, [], 0
        seen.balance += 1
        if len(seen.paths) < _PATHS and checksum not in seen.paths:
            seen.paths.append(checksum)
        if len(seen.paths) >= _PATHS and seen.balance > 0 and _agent_kind(request.agent) != "crawler":
            seen.many = True

    def inspect(self, record: Record, request: Request, text: str) -> None:
        text = text[:_LONGEST]
        if "%" in text or "+" in text:
            text = unquote_plus(unquote_plus(text))
        if found := _ATTACK(text.lower()):
            seen = self.attacks.rows.get(request.client) or self.attacks.open(request.client, Attacks())
            self.attacks.add(seen, record, "", record.times)
            seen.answered |= 200 <= request.status < 300
            if (kind := list(_ATTACKS)[(found.lastindex or 1) - 1]) not in seen.kinds:
                seen.kinds.append(kind)

    def findings(self) -> Iterator[Finding]:
        yield from self.guessing.findings()
        for source, seen in self.misses.rows.items():
            if signs := seen.signs():
                yield seen.finding(
                    "web_scan",
                    source,
                    severity="medium" if seen.count >= 100 else "low",
                    confidence=0.9 if signs > 1 or seen.tool else 0.6 if seen.many else 0.7,
                    technique="T1595.002" if seen.tool else "T1595.003",
                    title=f"A web scan of {counted(seen.count, 'request')} from {source}",
                )
        for source, attacks in self.attacks.rows.items():
            yield attacks.finding(
                "web_attack",
                source,
                severity="high" if attacks.answered else "medium",
                confidence=0.9 if attacks.count >= 3 else 0.7,
                technique="T1190",
                title=f"{counted(attacks.count, 'request')} with {', '.join(attacks.kinds)} from {source}",
            )


@dataclass(slots=True)
class Web:
    access: Witness = field(default_factory=Witness)
    errors: Witness = field(default_factory=Witness)

    def see(self, record: Record, request: Request, timeline: Timeline) -> None:
        if not (client := request.client):
            return
        if not (status := request.status):
            self._see_error(record, request)
            return
        access, target = self.access, request.target
        tool = _agent_kind(request.agent) == "tool"
        if (request.user or request.method == "POST") and self._logs_in(record, request, timeline):
            return
        if status in _MISSES:
            timeline.add(record.time, WEB_ERRORS, record.times)
        if tool or (status in _MISSES and status != 401):
            access.missed(record, request, target, tool)
        elif status < 400 and (seen := access.misses.rows.get(client)) and not target.endswith(_ASSETS):
            seen.balance -= 1
        if "{" in request.agent or "{" in request.referrer:
            access.inspect(record, request, f"{request.agent[:500]} {request.referrer[:500]} {target}")
        elif _SUSPECT(target):
            access.inspect(record, request, target)

    def _logs_in(self, record: Record, request: Request, timeline: Timeline) -> bool:
        """Notes a login. True if it failed."""
        path, status, guessing = request.target.partition("?")[0].lower(), request.status, self.access.guessing
        form = request.method == "POST" and _LOGIN_PAGE(path)
        # WordPress answers a wrong password with the form again, and a right one with a redirection.
        if (status == 401 and (request.user or form)) or (form and status == 200 and path.endswith("/wp-login.php")):
            timeline.add(record.time, FAILURES, record.times)
            guessing.failed(record, request.client, request.user, record.times)
            return True
        # nginx logs the name that a client sent even where no password is asked for, so only a known name counts.
        failures = guessing.failures.rows.get(request.client)
        if failures and request.user in failures.names and (request.user or form) and status < (300 + 4 * bool(form)):
            guessing.succeeded(record, request.client, request.user, "password")
        return False

    def _see_error(self, record: Record, request: Request) -> None:
        errors, message = self.errors, record.message
        if found := _WRONG_PASSWORD(message):
            # This log has no successes to excuse a slip, so a pause does.
            if (failures := errors.guessing.failures.rows.get(request.client)) and record.time > failures.last + 3600:
                failures.streak, failures.names = 0, {}
            errors.guessing.failed(record, request.client, found[1], record.times)
        elif found := _MISSING(message) or _MISSING_SCRIPT(message):
            errors.missed(record, request, found[1])
            errors.inspect(record, request, found[1])
        elif request.target and message.startswith(_NGINX_MISSING):
            errors.missed(record, request, request.target)
            errors.inspect(record, request, request.target)
        elif "Invalid URI in request " in message[:40] or "invalid URI path (" in message[:40]:
            errors.inspect(record, request, message)

    def findings(self) -> Iterator[Finding]:
        told = {("brute_force", source) for source in self.access.guessing.failures.rows}
        for finding in self.access.findings():
            told.add((finding.kind, finding.source))
            yield finding
        yield from (each for each in self.errors.findings() if (each.kind, each.source) not in told)


@lru_cache(maxsize=256)
def _agent_kind(agent: str) -> str:
    agent = agent[:500].lower()
    return "tool" if _TOOLS(agent) else "crawler" if _CRAWLERS(agent) else ""
