"""Loads the user's rules, and tries them on records."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import yaml
from sigma.collection import SigmaCollection
from sigma.filters import SigmaFilter
from sigma.rule import SigmaRule

from tenure import InputError
from tenure.packs.soc.detections.matches import Match, Matches
from tenure.packs.soc.detections.peers import peer
from tenure.packs.soc.detections.sigma.conditions import Test, UnsupportedError, compiled
from tenure.packs.soc.detections.sigma.sources import Source, source_for
from tenure.packs.soc.findings import Severity
from tenure.packs.soc.logs.reading import read_text
from tenure.packs.soc.logs.record import Record, source_of

_MOST_BYTES = 2**20
_MOST_ALIASES = 20  # which multiply when they are nested
_SEVERITIES: dict[str, Severity] = {"informational": "info", "low": "low", "high": "high", "critical": "critical"}
_CONFIDENCES = {"stable": 0.8, "test": 0.7}
_TECHNIQUE = re.compile(r"attack\.(t\d{4}(?:\.\d{3})?)", re.IGNORECASE).fullmatch


@dataclass(frozen=True)
class _Rule:
    match: Match
    tests: list[Test]
    fields: set[str]


class Rules:
    def __init__(self, paths: Iterable[Path], warnings: list[str]) -> None:
        """A rule that cannot be used is refused in `warnings`, with the reason."""
        self._warnings = warnings
        self._by_source: dict[tuple[str, str, str], tuple[Source, list[_Rule]]] = {}
        self._keys: set[str] = set()
        collections = dict(self._read(paths))
        filters = [each for collection in collections.values() for each in collection.filters]
        for path, collection in collections.items():
            for rule in collection.rules:
                try:
                    self._add(path, rule, filters)
                except Exception as error:  # pySigma lets many kinds out for a malformed rule
                    self._refuse(path, error)
        if not self._keys:
            raise InputError("\n".join(["No Sigma rule could be loaded.", *warnings[:10]]))

    def __len__(self) -> int:
        return len(self._keys)

    def _read(self, paths: Iterable[Path]) -> Iterator[tuple[Path, SigmaCollection]]:
        for given in paths:
            if not given.exists():
                raise InputError(f"There is no Sigma rule or folder at {given}.")
            inside = (each for each in given.rglob("*") if each.suffix.lower() in (".yml", ".yaml") and each.is_file())
            for path in sorted(inside) if given.is_dir() else [given]:
                try:
                    text = "\n".join(read_text(path, _MOST_BYTES))
                    if "&" in text and sum(type(each) is yaml.AliasToken for each in yaml.scan(text)) > _MOST_ALIASES:
                        raise UnsupportedError(f"it has more than {_MOST_ALIASES} YAML aliases")
                    yield path, SigmaCollection.from_yaml(text, collect_filters=True, resolve_references=False)
                except Exception as error:
                    self._refuse(path, error)

    def _refuse(self, path: Path, error: Exception) -> None:
        reason = "it is not a mapping" if isinstance(error, AttributeError) else " ".join(str(error).split())[:300]
        self._warnings.append(f"A Sigma rule in {path} was refused: {reason.rstrip('.')}.")

    def _add(self, path: Path, rule: object, filters: list[SigmaFilter]) -> None:
        if not isinstance(rule, SigmaRule):
            raise UnsupportedError("correlation rules are not supported")
        for each in filters:
            each.apply_on_rule(rule)
        fields: set[str] = set()
        tests = [compiled(each.parsed, fields) for each in rule.detection.parsed_condition]
        key = f"{rule.title} {rule.id or path.name}"
        if key in self._keys:
            raise UnsupportedError("an earlier rule has the same title and id")
        techniques = [found[1].upper() for tag in rule.tags if (found := _TECHNIQUE(str(tag)))]
        match = Match(
            kind="sigma",
            key=key,
            rule=rule.title,
            title=rule.title,
            severity=_SEVERITIES.get(str(rule.level), "medium"),
            confidence=_CONFIDENCES.get(str(rule.status), 0.5),
            technique=techniques[0] if techniques else "",
            author=rule.author or "an unnamed author",
        )
        source = rule.logsource
        product, category, service = (
            (each or "").lower() for each in (source.product, source.category, source.service)
        )
        group = self._by_source.setdefault((product, category, service), (source_for(product, category, service), []))
        group[1].append(_Rule(match, tests, fields))
        self._keys.add(key)

    def see(self, record: Record, matches: Matches) -> None:
        for source, rules in self._by_source.values():
            if not (event := source(record)):
                continue
            for rule in rules:
                # A rule that only excludes must not match lines that have none of its fields.
                if not rule.fields.isdisjoint(event) and self._holds(rule, event, record):
                    matches.note(record, rule.match, peer(record) or source_of(str(event.get("c-ip", ""))))

    def _holds(self, rule: _Rule, event: dict[str, object], record: Record) -> bool:
        try:
            return any(test(event) for test in rule.tests)
        except TimeoutError:
            rule.tests.clear()
            where = f"{record.file}:{record.number}"
            self._warnings.append(f"The Sigma rule `{rule.match.rule}` took too long on {where}, and was switched off.")
            return False
