"""Decide which of a table's columns holds each of ours, by spelling, unit and affix."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache

import pyarrow as pa

from stellar_dask.arrow import label
from stellar_dask.catalogs.columns import names
from stellar_dask.catalogs.columns.names import Catalogue, Rule, key
from stellar_dask.catalogs.layout import ReadOptions
from stellar_dask.errors import InputError, SettingsError
from stellar_dask.inputs import INPUT_COLUMNS, INPUTS
from stellar_dask.schema import IDENTITY_COLUMNS

_SUFFIX_UNITS = {unit.lower(): unit for unit in names.UNIT_SUFFIXES.split()}
_BRACKETED_UNIT = re.compile(r"(.+?)\s*(?:\((.*)\)|\[(.*)\])")
_SUFFIXED_UNIT = re.compile(rf"(.+?)[ _/]+({'|'.join(_SUFFIX_UNITS)})", re.IGNORECASE)
_GAIA_NAME = re.compile(
    rf"(.+[_.])?({'|'.join(names.GAIA_NAMES.split())})(_error|_lower|_upper)?([_.].+)?"
)
_GAIA_AFFIX = re.compile(r"(gaia|gaia_?e?dr[23]|[ge]?dr[23])(_?source)?")

MAPPABLE = ("source_id", "name", *INPUT_COLUMNS, *names.HELPER_UNITS)


@dataclass(frozen=True)
class Heading:
    """A column, its name less any unit or affix, and the unit that it states."""

    column: str
    stem: str
    unit: str


@dataclass
class Headings:
    """The columns that share one crossmatch affix, or have none."""

    affix: str = ""
    by_key: dict[str, list[Heading]] = field(default_factory=lambda: defaultdict(list))

    def add(self, heading: Heading) -> None:
        self.by_key[key(heading.stem)].append(heading)

    def spelled(self, spellings: str, cased: bool = False) -> list[Heading]:
        found = (
            heading
            for spelling in spellings.split()
            for heading in self.by_key.get(key(spelling), ())
            if not cased or heading.stem == spelling
        )
        return list(dict.fromkeys(found))


def stated_unit(column: pa.Field) -> str:
    return (label(column, "unit") or label(column, "units")).strip()


def plain_headings(schema: pa.Schema) -> Headings:
    headings = Headings()
    for column in schema:
        stem, unit = split_heading(column.name)
        stem = "" if stem in names.FALSE_FRIENDS else stem
        headings.add(Heading(column.name, stem, stated_unit(column) or unit))
    return headings


def split_heading(name: str) -> tuple[str, str]:
    """`Teff (K)` and `dist_kpc` as a name and a unit; `log(g)` is all name."""
    name = name.strip()
    if key(name) not in known_keys():
        bracketed = _BRACKETED_UNIT.fullmatch(name)
        if bracketed and key(bracketed[1]) in known_keys():
            return bracketed[1], (bracketed[2] or bracketed[3] or "").strip()
        suffixed = _SUFFIXED_UNIT.fullmatch(name)
        if suffixed and key(suffixed[1]) in known_keys():
            return suffixed[1], _SUFFIX_UNITS[suffixed[2].lower()]
    return name, ""


def crossmatched_headings(schema: pa.Schema) -> list[Headings]:
    """Gaia's columns behind each prefix or suffix that a crossmatch has added.

    An affix must name Gaia or hold both its parallax and its G, so that neither
    `hip_parallax` nor `abs_phot_g_mean_mag` is taken. DR2 gives way to any other.
    """
    groups: dict[str, Headings] = {}
    for column in schema:
        match = _GAIA_NAME.fullmatch(column.name.strip().lower())
        affix = f"{match[1] or ''}{match[4] or ''}".strip("_.") if match else ""
        if match and affix:
            stem = match[2] + (match[3] or "")
            group = groups.setdefault(affix, Headings(affix))
            group.add(Heading(column.name, stem, stated_unit(column)))
    trusted = [
        group
        for group in groups.values()
        if _GAIA_AFFIX.fullmatch(group.affix)
        or (group.spelled("parallax") and group.spelled("phot_g_mean_mag"))
    ]
    measured = [each for each in trusted if each.spelled("parallax phot_g_mean_mag")]
    if measured and all("dr2" in group.affix for group in measured):
        return measured
    return [group for group in trusted if "dr2" not in group.affix]


@lru_cache(maxsize=4096)
def is_known(name: str) -> bool:
    """Whether some catalogue calls a column of ours by this name."""
    return key(split_heading(name)[0]) in known_keys() or bool(
        _GAIA_NAME.fullmatch(name.strip().lower())
    )


def is_quantity(name: str) -> bool:
    return is_known(name) and key(name) not in map(key, names.NAME_SPELLINGS.split())


def unique_names(columns: Iterable[str]) -> list[str]:
    """Names that tell all columns apart; those repeated become `name #1` and so on."""
    stripped = [name.strip() or f"column {at}" for at, name in enumerate(columns, 1)]
    totals, seen = Counter(stripped), Counter[str]()
    for at, name in enumerate(stripped):
        if totals[name] > 1:
            seen[name] += 1
            stripped[at] = f"{name} #{seen[name]}"
    return stripped


@cache
def known_keys() -> frozenset[str]:
    rules = [*names.EVERYDAY, *(r for each in names.CATALOGUES for r in each.rules)]
    spellings = " ".join(rule.spellings for rule in rules).split()
    values = {key(name) for name in (*INPUT_COLUMNS, *names.HELPER_UNITS, *spellings)}
    identities = map(key, ["source_id", *names.NAME_SPELLINGS.split()])
    return frozenset({*values, *_companions(values), *identities})


def _companions(values: Iterable[str]) -> Iterator[str]:
    patterns = f"{names.ERROR_PATTERNS} {names.BOUND_PATTERNS} {names.OFFSET_PATTERNS}"
    for pattern in re.split("[ ,]", patterns):
        yield from map(pattern.format, values)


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
        name = INPUTS[value.rule.name].error_name
        if name in self._ignored or name in self.chosen:
            return self.explicit(name)
        if not name.endswith("_error") and (own := self.find(name)):
            return own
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
        if INPUTS[value.rule.name].error_name in (*self._ignored, *self.chosen):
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
