"""Finds secrets that nobody told us about.

An approver sees commands masked, so no shape may take in a space or anything else that starts another command.
Patterns are compiled only once a text holds their hint, which keeps start-up and short texts cheap.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from tenure.policy.redaction.looks import (
    Span,
    constant_case,
    is_path,
    is_random,
    is_stand_in,
    may_name_a_secret,
    names_a_secret,
)

SHORTEST = 12

# The mask's name, a hint that every such token holds, its prefix, its body's characters and the least of them.
_TOKENS = (
    ("API_KEY", "sk-", r"sk-", r"\w-", 20),  # Anthropic, OpenAI, OpenRouter and many more
    ("GITHUB_TOKEN", "gh", r"gh[pousr]_", r"A-Za-z0-9", 30),
    ("GITHUB_TOKEN", "github_pat_", r"github_pat_", r"\w", 40),
    ("GITLAB_TOKEN", "gl", r"gl(?:pat|ptt|rt|dt|oas|cbt)-", r"\w.-", 20),
    ("AWS_KEY_ID", "IA", r"A[KS]IA", r"A-Z0-9", 16),
    ("BEDROCK_KEY", "ABSK", r"ABSK", r"A-Za-z0-9+/=", 100),
    ("GOOGLE_KEY", "AIza", r"AIza", r"\w-", 35),
    ("GOOGLE_TOKEN", "ya29.", r"ya29\.", r"\w.-", 30),
    ("GOOGLE_SECRET", "GOCSPX-", r"GOCSPX-", r"\w-", 28),
    ("SLACK_TOKEN", "xox", r"xox[abeprs]-", r"A-Za-z0-9-", 20),
    ("SLACK_TOKEN", "xapp-", r"xapp-\d-", r"A-Za-z0-9-", 20),
    ("STRIPE_KEY", "k_", r"[sr]k_(?:live|test|prod)_", r"A-Za-z0-9", 20),
    ("WEBHOOK_SECRET", "whsec_", r"whsec_", r"A-Za-z0-9+/=", 24),
    ("HUGGING_FACE_TOKEN", "hf_", r"hf_", r"A-Za-z0-9", 34),
    ("TENURE_TOKEN", "tenure_", r"tenure_", r"a-f0-9", 48),
    ("GROQ_KEY", "gsk_", r"gsk_", r"A-Za-z0-9", 48),
    ("API_KEY", "xai-", r"xai-", r"A-Za-z0-9", 40),
    ("API_KEY", "pplx-", r"pplx-", r"A-Za-z0-9", 40),
    ("NPM_TOKEN", "npm_", r"npm_", r"A-Za-z0-9", 36),
    ("PYPI_TOKEN", "pypi-Ag", r"pypi-Ag", r"\w-", 50),
    ("DOCKER_TOKEN", "dckr_pat_", r"dckr_pat_", r"\w-", 27),
    ("SENDGRID_KEY", "SG.", r"SG\.", r"\w.-", 66),
    ("DIGITALOCEAN_TOKEN", "_v1_", r"do[opr]_v1_", r"a-z0-9", 64),
    ("SHOPIFY_TOKEN", "shp", r"shp(?:at|ca|pa|ss)_", r"A-Za-z0-9", 32),
    ("VAULT_TOKEN", "hvs.", r"hvs\.", r"\w-", 24),
    ("AGE_KEY", "AGE-SECRET-KEY-1", r"AGE-SECRET-KEY-1", r"A-Z0-9", 58),
)
# The mask's name, a hint, and a pattern whose first group is the secret.
_PLACES = (
    ("JWT", "eyJ", r"(eyJ[\w-]{8,}+\.(?:eyJ[\w-]{4,}+|)\.[\w.-]{15,}[\w-])|eyJ[\w-]*"),  # or skip it, once
    ("BOT_TOKEN", "/bot", r"/bot(\d{5,16}(?::|%3[Aa])[\w-]{20,})"),
    ("BOT_TOKEN", ":AA", r"(\d{5,16}:AA[\w-]{32,})"),
    ("WEBHOOK_SECRET", "hooks.slack.com/", r"hooks\.slack\.com/(?:services|workflows|triggers)/([A-Za-z0-9/]{30,})"),
    ("WEBHOOK_SECRET", "/api/webhooks/", r"/api/webhooks/\d{15,22}/([\w-]{40,})"),
    ("PASSWORD", "@", r"""://[\w.%+@-]{0,64}:((?:[^\s/\\"'`;|&<>()\[\]@]{1,256}+@){1,4})(?=[\w\[])"""),
)
_HEADER = r"""(?x)
    authorization \\?["']?\]? [ \t]? (?: [:=] | ,(?=.{1,4}(?:bearer|basic|token)[ ]) ) [ \t]{0,4} b?\\?["']?
    (?:[a-z-]{3,12}[ ])? ([\w.~+/:-]{8,}+=*) (?![(\[])"""
_NAME_END = (
    r"""(?:key(?:[_-]base|[_-]data)?|token|secret|pass(?:word|wd|phrase)?|_pwd|_pat|auth|credentials?)_?\d{0,3}"""
)
_ASSIGNMENT = rf"""({_NAME_END})\\?["']?\]?([ \t]{{0,24}}[:=][ \t]{{0,24}})(?![=>:])"""
_NAME_HINTS = ("key", "token", "secret", "pass", "_pwd", "_pat", "auth", "credential")
_VALUE = r"""\\?["']((?:[^\s\\"'`;|<>$]|\$(?![({]))++)(?=\\?["'…]|$)|([^\s\\"'`;|<>&(),\[\]{}]++)(?![(\[{])"""
_ARMOUR = r"-----(BEGIN|END) ([A-Z0-9 ]{1,40})-----"
_LONGEST_GAP = 160  # between two lines of a key: a line number, a file's name, a cipher's header


def find(text: str) -> Iterator[Span]:
    if len(text) < SHORTEST:
        return
    for name, hint, prefix, characters, least in _TOKENS:
        if hint in text:
            yield from _tokens(text, name, f"{prefix}([{characters}]+)", least)
    for name, hint, pattern in _PLACES:
        if hint in text:
            for found in re.finditer(pattern, text, re.ASCII):
                secret = (found[1] or "").removesuffix("@")
                if len(secret) >= 6 and not is_stand_in(secret):
                    yield Span(found.start(1), found.start(1) + len(secret), name)
    if "PRIVATE KEY" in text:
        yield from _private_keys(text)
    if "=" in text or ":" in text or "," in text:
        lower = text.encode("ascii", "replace").lower().decode()  # unlike str.lower, this keeps every offset
        if "authorization" in lower:
            yield from _headers(text, lower)
        if any(hint in lower for hint in _NAME_HINTS):
            yield from _assignments(text, lower)


def _tokens(text: str, name: str, pattern: str, least: int) -> Iterator[Span]:
    search, at = re.compile(pattern, re.ASCII).search, 0
    while found := search(text, at):
        start, body = found.start(), found[1].rstrip(".")
        at = found.end()
        before = text[max(start - 3, 0) : start]
        if (
            before[-1:].isalnum()
            and before.isascii()
            and not re.search(r"(?:\\[nrt]|%[0-9A-F]{2}|[\[;\d]\dm)$", before)
        ):
            at = found.start(1) if len(body) < 256 else at  # as in `task-sk-...`, a token may yet begin inside
        elif len(body) >= (4 if text.startswith("…", at) else least) and _is_generated(body):
            yield Span(start, found.start(1) + len(body), name)


def _is_generated(body: str) -> bool:
    if re.search(r"(?i)example|your|xxxxx", body) or len(set(body)) < 4:
        return False
    if re.fullmatch(r"(?:[a-z0-9]{1,10}+-)++[a-z0-9]{0,10}", body):
        return False  # sk-ecdsa-sha2-nistp256-cert-v01
    # Nor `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`.
    return is_random(body) or not re.fullmatch(r"(?:[A-Z]?[a-z]{1,15}+\d{0,2}+[_.-]*+)++", body)


def _headers(text: str, lower: str) -> Iterator[Span]:
    for found in re.finditer(_HEADER, lower, re.ASCII):
        value = text[found.start(1) : found.end(1)]
        if (
            (is_random(value) or re.search(r"\d.*\d.*\d|=$", value))
            and not is_stand_in(value)
            and "//" not in value[:8]
        ):
            yield Span(*found.span(1), "AUTHORIZATION")


def _assignments(text: str, lower: str) -> Iterator[Span]:
    value_at, done = re.compile(_VALUE).match, 0
    for found in re.finditer(_ASSIGNMENT, lower):
        if found.start() < done or not (given := value_at(text, found.end(), found.end() + 8192)):
            # A value that is not a literal can be long too, and each name inside it would read it again.
            done = max(done, _end_of_long_word(text, found.end()) if found.start() >= done else 0)
            continue
        group = 1 if given[1] else 2
        value = given[group]
        done = given.end() if len(value) > 64 else done
        if len(value) < 8:
            continue
        before = text[max(found.start() - 64, 0) : found.end(1)]
        written = re.split(r"\\[nrt]|[^\w-]", before)[-1].lstrip("-")
        is_part_of_name = found[2] == ":" and group == 2 and before.endswith(f":{written}")  # arn:…:secret:NAME
        if not is_part_of_name and _holds_secret(written, found[2], value, quoted=group == 1):
            yield Span(*given.span(group), constant_case(written))


def _end_of_long_word(text: str, start: int) -> int:
    word = re.compile(r"\S{256,}").match(text, start)
    return word.end() if word else 0


def _holds_secret(written: str, sign: str, value: str, quoted: bool) -> bool:
    name = constant_case(written)
    if not may_name_a_secret(name) or is_stand_in(value) or is_path(value) or "://" in value:
        return False
    generated = is_random(value)
    if not generated and re.fullmatch(
        r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+|[A-Z\d]*(?:_[A-Z\d]*)+|[a-z]*(?:_[a-z]*)+", value
    ):
        return False  # the name of something else
    if not (quoted or written.isupper()) and re.fullmatch(r"[a-z_][a-z_\d]*(?:\.\w+)+|\w+Key", value):
        return False  # a type, as in `private_key: x25519.X25519PrivateKey`
    is_id = bool(re.fullmatch(r"[0-9a-fA-F]{32,}|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}", value))
    if not names_a_secret(name):
        return written.isupper() and generated and len(value) >= 16 and (sign == "=" or not is_id)
    if written.isupper() and sign == "=":
        return True  # a line of an env file or a shell script
    if "PASS" in name and (not quoted or written.isupper()) and re.search(r"[A-Za-z]\d|\d[A-Za-z]", value):
        return sign.strip() == ":" or written.isupper() or generated  # a line of a settings file
    if is_id and name.endswith("TOKEN") and not re.search("API|AUTH|ACCESS|REFRESH", name):
        return False  # many APIs call a request's id a token
    return generated and len(value) >= (10 if "PASS" in name else 16)


def _private_keys(text: str) -> Iterator[Span]:
    """Each line by itself, so that line numbers stay. Either end of the block may have been cut off."""
    for opening, closing in pairwise([None, *re.finditer(_ARMOUR, text), None]):
        start, end = opening.end() if opening else 0, closing.start() if closing else len(text)
        opens = bool(opening and opening[1] == "BEGIN" and "PRIVATE KEY" in opening[2])
        if opens or (closing and closing[1] == "END" and "PRIVATE KEY" in closing[2]):
            runs = re.compile(r"(?<!\\)[A-Za-z0-9+/]{2,}=*").finditer(text, start, end)
            yield from _key_lines(text, runs if opens else reversed(list(runs)), start if opens else end)


def _key_lines(text: str, runs: Iterable[re.Match[str]], edge: int) -> list[Span]:
    lines, whole = [], False
    for run in runs:
        if min(abs(run.start() - edge), abs(run.end() - edge)) > _LONGEST_GAP:
            break
        line, after = run[0], text[run.end() : run.end() + 1]
        if sum(map(str.isupper, line)) * 6 < len(line) and not line.endswith("="):
            continue
        if (len(line) >= 40 and not line.isalpha()) or len(line) >= 60 or (len(line) >= 16 and is_random(line)):
            whole, edge = True, run.end() if run.end() > edge else run.start()
        elif not (after in ("", "…") or (len(line) % 4 == 0 and after in "\r\n\\\"' ")):
            continue
        lines.append(Span(*run.span(), "PRIVATE_KEY"))
    return lines if whole else []
