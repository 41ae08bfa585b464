"""Opens sources, and finds skills in them by name or by words."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from tenure.core.errors import ForbiddenError, InputError, TenureError
from tenure.core.sandbox import under
from tenure.core.terms import terms
from tenure.core.text import first_few
from tenure.skills.choice import rank, searchable
from tenure.skills.format import slug
from tenure.skills.hub import folder, git, index
from tenure.skills.hub.offers import Offer
from tenure.skills.hub.sources import Source, basic, parse, site_of


@dataclass(frozen=True, kw_only=True)
class Catalogue:
    """Reads each source once. What it offers can be fetched until `opened` is closed."""

    opened: ExitStack
    configured: Sequence[Source]
    github: str
    token: Callable[[], str]  # for GitHub
    get: index.Get
    environ: Mapping[str, str]
    warn: Callable[[str], None]
    only_configured: bool = False  # any other could be a folder of this machine, or a host of its network
    _read: dict[Source, list[Offer] | TenureError] = field(default_factory=dict)

    def offers(self, source: Source) -> list[Offer]:
        if self.only_configured and not any(_covers(each, source) for each in self.configured):
            raise _unlisted()
        if source not in self._read:
            try:
                self._read[source] = self._open(replace(source, login=source.login or self._login(source)))
            except TenureError as error:
                self._read[source] = error
        if isinstance(found := self._read[source], TenureError):
            raise found
        return found

    def look_up(self, text: str, *, ref: str = "", path: str = "") -> list[Offer]:
        """All that a source offers; or, given just a name, that skill of the configured sources."""
        if not re.fullmatch(r"\w[\w.-]*", text) or (os.path.lexists(text) and not self.only_configured):
            source = self._parse(text, ref, path)
            if offers := self.offers(source):
                return offers
            raise InputError(f"{source} has no skill: none is listed, or no folder holds a SKILL.md.")
        offer = self.named(text)
        return self.look_up(str(offer.source), ref=ref) if ref else [offer]

    def named(self, text: str) -> Offer:
        """The skill of that name in the configured sources."""
        # A source that fails is an error here, or another's skill of that name would be taken in its stead.
        found = [each for source in self._sources() for each in self.offers(source) if slug(each.name) == slug(text)]
        if not found:
            raise InputError(f"No source has a skill named {text}. Try `tenure skills search`.")
        return only(found, text)

    def gather(self, named: Sequence[str]) -> tuple[list[Offer], list[str]]:
        """From the named sources, or else the configured ones, with the reasons why some could not be read."""
        sources = [self._parse(each) for each in named] or self._sources()
        offers: list[Offer] = []
        failures = {}
        for source in (distinct := dict.fromkeys(sources)):
            try:
                offers += self.offers(source)
            except TenureError as error:
                failures[source] = error
        if len(failures) == len(distinct):
            raise next(iter(failures.values()))
        return offers, [str(why) if str(each) in str(why) else f"{each}: {why}" for each, why in failures.items()]

    def _parse(self, text: str, ref: str = "", path: str = "") -> Source:
        try:
            return parse(text, self.github, ref=ref, path=path)
        except InputError as error:  # which may tell whether a folder exists
            raise _unlisted() if self.only_configured else error from None

    def _sources(self) -> Sequence[Source]:
        if not self.configured:
            raise InputError(
                "No sources of skills are configured. Name one, such as OWNER/REPO or ./FOLDER, "
                "or list some under `skills: {sources: [...]}` in config.yaml."
            )
        return self.configured

    def _login(self, source: Source) -> str:
        logins = (each.login for each in self.configured if each.site == source.site)
        return next(filter(None, logins), "")

    def _open(self, source: Source) -> list[Offer]:
        if source.kind == "folder":
            return folder.offers(source, self.warn)
        if source.kind == "index":
            return index.offers(source, self.get, self.warn)
        try:
            return self.opened.enter_context(git.offers(source, self.environ))
        except git.RefusedLoginError:
            # Only now, since a stale token would fail even where none is needed.
            if source.login or source.site != site_of(self.github) or not (token := self.token()):
                raise
        return self.opened.enter_context(
            git.offers(replace(source, login=basic("x-access-token", token)), self.environ)
        )


def _covers(configured: Source, source: Source) -> bool:
    if configured.kind == source.kind == "folder":
        return under(os.path.realpath(str(source)), str(configured))
    same = (configured.kind, configured.location, configured.tree) == (source.kind, source.location, source.tree)
    return same and under(f"/{source.path}", f"/{configured.path}")


def _unlisted() -> ForbiddenError:
    return ForbiddenError("Members install skills only from the sources that an admin has listed in `skills.sources`.")


def chosen(offers: Sequence[Offer], names: Sequence[str], every: bool) -> Sequence[Offer]:
    known = first_few(sorted({each.name for each in offers}), 30)
    if not names:
        if len(offers) > 1 and not every:
            raise InputError(f"It has {len(offers):,} skills: {known}. Name those you want after it, or add --all.")
        return offers
    alike = {name: [each for each in offers if slug(each.name) == slug(name)] for name in names}
    if missing := [name for name in alike if not alike[name]]:
        raise InputError(f"It has no skill named {missing[0]}. It has: {known}.")
    return [only(found, name) for name, found in alike.items()]


def only(alike: Sequence[Offer], name: str) -> Offer:
    if len(alike) > 1:
        raise InputError(
            f"Several skills are named {name}. Install one of: {', '.join(str(e.source) for e in alike[:8])}"
        )
    return alike[0]


def ranked(offers: Sequence[Offer], query: str) -> list[Offer]:
    if not terms(query):
        return sorted((each for each in offers if query.strip().lower() in each.name), key=lambda each: each.name)
    skills = {place: searchable(each.name, each.description) for place, each in enumerate(offers)}
    return [offers[place] for place, _ in rank(query, skills, starts=True)]
