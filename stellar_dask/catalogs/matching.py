"""Decide which of a table's columns holds each of ours."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from stellar_dask.catalogs import names
from stellar_dask.catalogs.headings import (
    Heading,
    Headings,
    crossmatched_headings,
    plain_headings,
)
from stellar_dask.catalogs.names import Catalogue, Rule, key
from stellar_dask.catalogs.source import ReadOptions
from stellar_dask.errors import InputError, SettingsError
from stellar_dask.schema import IDENTITY_COLUMNS, INPUT_COLUMNS

MAPPABLE = ("source_id", "name", *INPUT_COLUMNS, *names.HELPER_UNITS)


@dataclass(frozen=True)
class Match:
    """A column, the rule that chose it, and where to look for its errors."""

    heading: Heading
    rule: Rule
    among: Headings


def named_column(columns: Sequence[str], name: str) -> str | None:
    """The column that a user means: that spelling, or the only one like it."""
    if name in columns:
        return name
    folded = name.strip().lower()
    alike = [each for each in columns if each.strip().lower() == folded]
    return alike[0] if len(alike) == 1 else None


class Matcher:
    """Finds our columns in one table."""

    def __init__(self, schema: pa.Schema, title: str, options: ReadOptions) -> None:
        for name in options.columns:
            if name not in MAPPABLE:
                raise SettingsError(
                    f"--column {name}=...: '{name}' is not an input. Write "
                    f"--column NAME=THEIRS, where NAME is one of {', '.join(MAPPABLE)}."
                )
        self._plain = plain_headings(schema)
        self._crossmatched = crossmatched_headings(schema)
        self.catalogues = [
            each for each in names.CATALOGUES if self._is_from(each, title)
        ]
        self._ignored = {name for name, theirs in options.columns.items() if not theirs}
        self.chosen = {
            name: column
            for name, theirs in options.columns.items()
            if theirs and (column := named_column(schema.names, theirs))
        }
        self._owners = self._catalogue_owners() | {
            column: name for name, column in self.chosen.items()
        }

    def find(self, name: str) -> Match | None:
        """The column that holds `name`, by the first rule that finds any."""
        if name in self._ignored or name in self.chosen:
            return self.explicit(name)
        for matches in self._candidates(name):
            free = [
                m for m in matches if self._owners.get(m.heading.column, name) == name
            ]
            exact = [m for m in free if m.heading.column == name]
            if len(exact or free) > 1 and name not in IDENTITY_COLUMNS:
                raise _ambiguity(name, [match.heading for match in free])
            if free:
                return (exact or free)[0]
        return None

    def explicit(self, name: str) -> Match | None:
        """The column that the user gave for `name`, with what its spelling implies."""
        for headings in self._plain.by_key.values():
            for heading in headings:
                if heading.column == self.chosen.get(name):
                    rules = (
                        rule
                        for rule in self._rules(name)
                        if heading in self._plain.spelled(rule.spellings)
                    )
                    return Match(heading, next(rules, Rule(name, "")), self._plain)
        return None

    def name_column(self) -> str | None:
        if "name" in self._ignored or "name" in self.chosen:
            return self.chosen.get("name")
        found = self._plain.spelled(names.NAME_SPELLINGS)
        free = (each.column for each in found if each.column not in self._owners)
        return next(free, None)

    def error(self, value: Match) -> Match | None:
        """The column with the symmetric error of a value."""
        name = f"{value.rule.name}_error"
        if name in self._ignored or name in self.chosen:
            return self.explicit(name)
        for stem, rule in self._stems(value):
            found = value.among.spelled(names.ERROR_PATTERNS.replace("{}", stem))
            found = [each for each in found if each.column == name] or found
            if len(found) > 1:
                raise _ambiguity(name, found)
            if found:
                return Match(found[0], rule, value.among)
        return None

    def bounds(self, value: Match) -> list[Match | None]:
        """The columns with a value's lower and upper bounds, each of them or None."""
        pair = self._pair(value, names.VIZIER_BOUNDS, names.BOUND_PATTERNS)
        sides = [f"{value.rule.name}_{side}" for side in ("lower", "upper")]
        return [
            self.explicit(name)
            if name in (*self._ignored, *self.chosen)
            else match or self.find(name)
            for name, match in zip(sides, pair or (None, None), strict=True)
        ]

    def offsets(self, value: Match) -> tuple[Match, Match] | None:
        """The columns with a value's errors downwards and upwards."""
        if f"{value.rule.name}_error" in (*self._ignored, *self.chosen):
            return None
        return self._pair(value, names.VIZIER_OFFSETS, names.OFFSET_PATTERNS)

    def _pair(
        self, value: Match, cased: tuple[str, str], patterns: str
    ) -> tuple[Match, Match] | None:
        among, own = value.among, value.heading.stem
        pairs = [(value.rule, [among.spelled(p.format(own), True) for p in cased])]
        pairs += [
            (rule, [among.spelled(side.format(stem)) for side in pattern.split(",")])
            for stem, rule in self._stems(value)
            for pattern in patterns.split()
        ]
        for rule, (lower, upper) in pairs:
            if lower and upper:
                return Match(lower[0], rule, among), Match(upper[0], rule, among)
        return None

    def _stems(self, value: Match) -> Iterator[tuple[str, Rule]]:
        """Names that a value's errors may be built on: its own, then its synonyms."""
        yield key(value.heading.stem), value.rule
        name = value.rule.name
        for rule in (Rule(name, name), *self._rules(name)):
            for spelling in rule.spellings.split():
                if not value.among.spelled(spelling):
                    yield key(spelling), rule

    def _rules(self, name: str) -> list[Rule]:
        particular = [rule for each in self.catalogues for rule in each.rules]
        return [rule for rule in (*particular, *names.EVERYDAY) if rule.name == name]

    def _candidates(self, name: str) -> Iterator[list[Match]]:
        standard = Rule(name, name)
        for groups in ([self._plain], self._crossmatched):
            yield [
                Match(heading, standard, group)
                for group in groups
                for heading in group.spelled(name)
            ]
        plain = self._plain
        for rule in self._rules(name):
            is_apt = not rule.beside or plain.spelled(rule.beside)
            if is_apt and not plain.spelled(rule.unless):
                found = plain.spelled(rule.spellings, rule.cased)
                yield [
                    Match(heading, rule, plain)
                    for heading in found
                    if not rule.stating or heading.unit in rule.stating.split()
                ]

    def _is_from(self, catalogue: Catalogue, title: str) -> bool:
        if catalogue.mention and catalogue.mention in title:
            return True
        return not self._plain.spelled(catalogue.unless, cased=True) and any(
            all(self._plain.spelled(group) for group in signature)
            for signature in catalogue.signatures
        )

    def _catalogue_owners(self) -> dict[str, str]:
        """Columns whose meaning the catalogue fixes. Our own names stay the user's."""
        owners: dict[str, str] = {}
        for catalogue in self.catalogues:
            for rule in (Rule("", catalogue.unused), *catalogue.rules):
                for heading in self._plain.spelled(rule.spellings):
                    column = heading.column
                    if column not in INPUT_COLUMNS or column in rule.spellings.split():
                        owners.setdefault(column, rule.name)
                    else:
                        owners.setdefault(column, column)
        return owners


def _ambiguity(name: str, headings: list[Heading]) -> InputError:
    columns = [heading.column for heading in headings]
    return InputError(
        f"columns {' and '.join(map(repr, columns))} could each be {name}. Choose "
        f"one, as in --column '{name}={columns[0]}'."
    )
