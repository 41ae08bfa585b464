"""Where a skill comes from, read from the ways in which people write that."""

import os
import re
from base64 import b64encode
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal
from urllib.parse import unquote, urlsplit

from tenure.core.errors import InputError
from tenure.core.paths import expanded, resolved

Kind = Literal["folder", "git", "index"]

_URL = re.compile(r"(?:git\+)?([a-z][a-z0-9+.-]*)://(?:([^/?#]*)@)?([^/?#]*)([^?#]*)(\?[^#]*)?(?:#(.*))?", re.I)
_SCP = re.compile(r"(\w[\w.-]*@\w[\w.-]*:[^\s#:-][^#]*)(?:#(.*))?")
_GITHUB = re.compile(r"(?:github:)?([A-Za-z0-9][\w-]*)/(\w[\w.-]*|\.\w[\w.-]*)(?:/([^@]*))?(?:@(.+))?")
_HOST = re.compile(r"(\w[\w.-]*|\[[0-9a-fA-F:.]+\])(:\d{1,5})?")
_FORMS = "a folder, a git URL, OWNER/REPO[/PATH][@REF] on GitHub, or the URL of a site with a .well-known index"


@dataclass(frozen=True)
class Source:
    kind: Kind
    location: str  # an absolute path, or a URL with no password
    ref: str = ""
    path: str = ""  # a folder inside it; in an index, a skill's name
    tree: str = ""  # REF/PATH from a GitHub page, which only the repository can tell apart
    login: str = field(default="", repr=False, compare=False)  # an Authorization header, never stored

    def __str__(self) -> str:
        """In a form that `parse` reads."""
        if self.kind == "folder":
            return str(Path(self.location, self.path))
        if self.kind == "index":
            return f"{self.location}#{self.path}" if self.path else self.location
        return f"{self.location}#{self.ref or self.tree}:{self.path}".removesuffix(":").removesuffix("#")

    @property
    def whole(self) -> str:
        """The same for every ref, and however a folder's path is divided."""
        return str(replace(self, ref=""))

    @property
    def site(self) -> str:
        return site_of(self.location)


def site_of(url: str) -> str:
    found = _URL.fullmatch(url)
    return f"{found[1]}://{found[3]}".lower() if found else ""


def basic(user: str, password: str) -> str:
    return f"Basic {b64encode(f'{user}:{password}'.encode()).decode()}"


def parse(text: str, github: str, *, ref: str = "", path: str = "", here: Path = Path()) -> Source:
    """`github` is GitHub's address. No error quotes a URL, which may hold a token."""
    text = text.strip()
    if re.search(r"[\0-\x1f\x7f]", text) or not 0 < len(text) <= 2000:
        raise InputError(f"That is not a source of skills. Give {_FORMS}.")
    source = _recognised(text, github.rstrip("/"), here)
    if ref and source.kind == "folder":
        source = Source("git", Path(source.location).as_uri())
    if ref and source.kind == "index":
        raise InputError("An index has no branches or tags. Leave out --ref, or write a git URL as git+URL.")
    if ref and source.tree:
        raise InputError("That page names its branch already. Leave out --ref.")
    return replace(
        source, ref=checked_ref(ref or source.ref), path=_inner(path or source.path), tree=_inner(source.tree)
    )


def checked_ref(ref: str) -> str:
    # A leading - would be an option, and : + * ^ mean something in a refspec.
    if ref and (not re.fullmatch(r"\w[\w./@+-]*", ref) or ".." in ref):
        raise InputError(f"{ref[:80]!r} is not a branch, tag or commit.")
    return ref


def _recognised(text: str, github: str, here: Path) -> Source:
    if url := _URL.fullmatch(text):
        return _from_url(url, github)
    if scp := _SCP.fullmatch(text):
        return _git(scp[1], scp[2])
    local = here / expanded(text)
    if os.path.lexists(local):
        local = resolved(local.absolute())
        if (local / "HEAD").is_file() and (local / "objects").is_dir():
            return Source("git", local.as_uri())
        return Source("folder", str(local.parent if local.name.upper() == "SKILL.MD" else local))
    if text.startswith(("/", ".", "~")):
        raise InputError(f"There is no folder {text}.")
    if (here / text.partition("/")[0]).is_dir():  # a slip in a folder's name must not fetch a stranger's repository
        raise InputError(f"There is no folder {text}. For a repository on GitHub, write github:{text}")
    if short := _GITHUB.fullmatch(text):
        return Source("git", f"{github}/{short[1]}/{short[2].removesuffix('.git')}.git", short[4] or "", short[3] or "")
    scheme, _, address = github.partition("://")
    if text.lower().startswith(f"{address.lower()}/"):
        return _recognised(f"{scheme}://{text}", github, here)
    raise InputError(f"That is not a source of skills. Give {_FORMS}.")


def _from_url(url: re.Match[str], github: str) -> Source:
    scheme, user, host, path, query, fragment = url[1].lower(), url[2] or "", url[3], url[4], url[5], url[6]
    if scheme not in ("https", "http", "ssh", "git", "file"):
        raise InputError("A source's URL starts with https://, http://, ssh://, git:// or file://.")
    if not (_HOST.fullmatch(host) or (scheme == "file" and not host)):
        raise InputError("The host in that URL is not valid.")
    if not scheme.startswith("http"):
        if user and not re.fullmatch(r"\w[\w.-]*", user):
            raise InputError(f"A {scheme}:// URL may hold a user's name, but no password.")
        return _git(f"{scheme}://{user}{'@' * bool(user)}{host}{path}", fragment)
    name, _, password = user.partition(":")
    login = basic(unquote(name), unquote(password)) if user else ""
    address = f"{scheme}://{host.lower()}{path.rstrip('/')}"
    if page := re.fullmatch(rf"{re.escape(github)}(/[^/]+/[^/]+?)(?:\.git)?(?:/(?:tree|blob)/(.+))?", address):
        found = _git(f"{github}{page[1]}.git", None if page[2] else fragment)
        return replace(found, tree=unquote(page[2] or ""), login=login)
    if query:
        raise InputError("A source's URL has no ? part. If it needs a token, write https://USER:TOKEN@HOST/PATH.")
    listed = "/.well-known/" in path or path.endswith(".json") or not urlsplit(address).path
    if url[0].lower().startswith("git+") or not listed:
        return replace(_git(address, fragment), login=login)
    if inside := re.fullmatch(r"(.*/\.well-known/[^/]+)(?:/(?!index\.json$)([^/]+).*)?", address):
        return Source("index", f"{inside[1]}/index.json", path=inside[2] or fragment or "", login=login)
    return Source("index", address, path=fragment or "", login=login)


def _git(location: str, fragment: str | None) -> Source:
    ref, _, path = (fragment or "").partition(":")
    return Source("git", location, ref, path)


def _inner(path: str) -> str:
    steps = [step for step in path.replace("\\", "/").split("/") if step not in ("", ".")]
    if ".." in steps:
        raise InputError("A path inside a source cannot hold `..`.")
    return "/".join(steps[:-1] if steps and steps[-1].upper() == "SKILL.MD" else steps)
