"""Decide which of a table's columns holds each of ours, by spelling, unit and affix."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from stellar_dask.catalogs.columns import names
from stellar_dask.catalogs.columns.catalogues import CATALOGUES, Catalogue
from stellar_dask.catalogs.columns.headings import (
    Heading,
    Headings,
    crossmatched_headings,
)
from stellar_dask.catalogs.columns.names import Rule, key
from stellar_dask.catalogs.columns.units import is_angle
from stellar_dask.catalogs.layout import ReadOptions
from stellar_dask.errors import InputError, SettingsError
from stellar_dask.inputs import INPUT_COLUMNS
from stellar_dask.schema import IDENTITY_COLUMNS

MAPPABLE = ("source_id", "name", *INPUT_COLUMNS, *names.HELPER_UNITS)
_MEASURED = "parallax plx phot_g_mean_mag Gmag"


def unique_names(columns: Iterable[str]) -> list[str]:
    """Names that tell all columns apart; those repeated become `name #1` and so on."""
    stripped = [name.strip() or f"column {at}" for at, name in enumerate(columns, 1)]
    totals, seen = Counter(stripped), Counter[str]()
    for at, name in enumerate(stripped):
        if totals[name] > 1:
            seen[name] += 1
            stripped[at] = f"{name} #{seen[name]}"
    return stripped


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
    """Finds our columns in one table. `refused` says why some were passed over."""

    def __init__(self, plain: Headings, title: str, options: ReadOptions) -> None:
        for name in options.columns:
            if name not in MAPPABLE:
                raise SettingsError(
                    f"--column {name}=...: '{name}' is not an input. Write "
                    f"--column NAME=THEIRS, where NAME is one of {', '.join(MAPPABLE)}."
                )
        self.plain, self.title = plain, title
        self.refused: dict[str, str] = {}
        self._crossmatched = crossmatched_headings(plain)
        self._columns = [heading.column for heading in plain]
        self._ignored = {name for name, theirs in options.columns.items() if not theirs}
        self.chosen = {
            name: column
            for name, theirs in options.columns.items()
            if theirs and (column := named_column(self._columns, theirs))
        }
        self.catalogues = [each for each in CATALOGUES if self._is_from(each)]
        self._particular = [rule for each in self.catalogues for rule in each.rules]
        self.owners = self._catalogue_owners() | {
            column: name for name, column in self.chosen.items()
        }

    def is_settled(self, name: str) -> bool:
        """Whether the user has given a column for `name`, or said to take none."""
        return name in self._ignored or name in self.chosen

    def find(self, name: str) -> Match | None:
        """The column that holds `name`, by the first rule that finds any."""
        if self.is_settled(name):
            return self.explicit(name)
        for matches in self._candidates(name):
            free = [match for match in matches if self._may_be(name, match)]
            exact = [match for match in free if match.heading.column == name]
            columns = list(dict.fromkeys(m.heading.column for m in exact or free))
            if len(columns) > 1 and name not in IDENTITY_COLUMNS:
                raise ambiguity(name, columns)
            if free:
                return (exact or free)[0]
        return None

    def has(self, name: str) -> bool:
        """Whether the table holds `name`, even if it goes unused."""
        return name in self.chosen or any(self._candidates(name))

    def explicit(self, name: str) -> Match | None:
        """The column that the user gave for `name`, with what its spelling implies."""
        for heading in self.plain:
            if heading.column == self.chosen.get(name):
                rule = self._rule_for(heading, self.rules(name)) or Rule(name, "")
                return Match(heading, rule, self.plain)
        return None

    def rules(self, name: str) -> list[Rule]:
        return [r for r in (*self._particular, *names.EVERYDAY) if r.name == name]

    def dr2_id_columns(self) -> list[str]:
        spellings = [names.DR2_ID_SPELLINGS, *(c.dr2_ids for c in self.catalogues)]
        found = self.plain.spelled(" ".join(spellings)) + [
            heading
            for heading in self.plain.spelled("Source GAIA gaia_id gaia_source")
            if set(re.findall(r"DR ?(\d)", heading.description)) == {"2"}
        ]
        for group in self._crossmatched:
            found += group.spelled("source_id") if "dr2" in group.affix else []
        return list(dict.fromkeys(heading.column for heading in found))

    def name_columns(self, has_source_id: bool) -> list[str]:
        """The star's name and its ids in other catalogues, to copy to the result."""
        if self.is_settled("name"):
            return [self.chosen["name"]] if "name" in self.chosen else []
        own, ids = (
            [h.column for h in self.plain.spelled(each) if h.column not in self.owners]
            for each in (names.NAME_SPELLINGS, names.ID_SPELLINGS)
        )
        return own[:1] + ids + ([] if has_source_id else self.dr2_id_columns()[:1])

    def _rule_for(self, heading: Heading, rules: Iterable[Rule]) -> Rule | None:
        return next(
            (r for r in rules if heading in self.plain.spelled(r.spellings)), None
        )

    def _candidates(self, name: str) -> Iterator[list[Match]]:
        standard, rules = Rule(name, name), self.rules(name)
        own = [rule for rule in self._particular if rule.name == name]
        tiers = self._affixed(name)
        if name in names.OPTIONAL:  # Gaia's proper motion, before another's.
            gaias = [g for groups in tiers for g in groups if g.spelled(_MEASURED)]
            if not self.plain.spelled(_MEASURED):
                yield self._matches(standard, gaias[:1])
        yield [
            Match(heading, self._rule_for(heading, own) or standard, self.plain)
            for heading in self.plain.spelled(name)
        ]
        yield from (self._matches(standard, groups) for groups in tiers)
        for groups in ([self.plain], *tiers):
            yield from (self._matches(rule, groups) for rule in rules)
        if name == "source_id":
            gaias = [group for group in tiers[0] if group.affix.startswith("gaia")]
            yield self._matches(Rule(name, "id"), gaias)

    def _affixed(self, name: str) -> list[list[Headings]]:
        """The crossmatched columns that may hold `name`. DR2 gives way to any other."""
        if re.sub("_(lower|upper)$", "", name) not in names.CROSSMATCHED:
            return []
        is_infrared = name.removesuffix("sigcom") in names.INFRARED_BANDS
        groups = [g for g in self._crossmatched if is_infrared or not g.is_two_mass]
        groups.sort(key=lambda group: not group.spelled(_MEASURED))
        older = [group for group in groups if "dr2" in group.affix]
        later = [group for group in groups if "dr2" not in group.affix]
        is_older = any(group.spelled(f"{_MEASURED} G") for group in older) and not any(
            group.spelled(_MEASURED) for group in later
        )
        return [later, older] if is_older else [later]

    def _matches(self, rule: Rule, groups: Iterable[Headings]) -> list[Match]:
        return [
            Match(heading, rule, group)
            for group in groups
            for heading in self._spelled(rule, group)
            if not rule.stating or heading.unit in rule.stating.split()
        ]

    def _spelled(self, rule: Rule, group: Headings) -> list[Heading]:
        if rule.name in names.INFRARED_BANDS:
            is_vouched = group.is_two_mass
        else:  # An affix that names the survey leaves no doubt whose G it is.
            is_vouched = rule.name == "phot_g_mean_mag" and "gaia" in group.affix
        found = group.spelled(rule.spellings, rule.cased and not is_vouched)
        if not found or is_vouched:
            return found
        is_apt = (
            (not rule.beside or group.spelled(rule.beside))
            and not group.spelled(rule.unless)
            and not (rule.without and self.has(rule.without))
        )
        return found if is_apt else []

    def _may_be(self, name: str, match: Match) -> bool:
        column = match.heading.column
        if self.owners.get(column, name) != name and not match.rule.part:
            return False
        if name == "source_id":
            return column not in self.dr2_id_columns()
        if reason := self.denial(name, match.heading):
            self.refused[column] = (
                f"Column '{column}' is unused, since it seems to be {reason}. To use "
                f"it anyway: --column '{name}={column}'."
            )
        return not reason

    def denial(self, name: str, heading: Heading) -> str:
        """What a column is instead of `name`, if the table shows that."""
        pattern, reason = names.DENIALS.get(name, ("", ""))
        if pattern and re.search(pattern, heading.description, re.IGNORECASE):
            return reason
        if name == "distance" and is_angle(heading.unit):
            return "an angle"
        if name in names.INFRARED_BANDS and not key(heading.stem).endswith("m"):
            own = f"{heading.column} {heading.description}"
            everything = " ".join([own, self.title, *self._columns])
            if not re.search(names.TWO_MASS, own, re.IGNORECASE) and re.search(
                names.OTHER_INFRARED, everything, re.IGNORECASE
            ):
                return "from another survey than 2MASS"
        return ""

    def _is_from(self, catalogue: Catalogue) -> bool:
        plain, (described, words) = self.plain, catalogue.says
        for rule in catalogue.rules:  # The user knows better whose temperature it is.
            theirs = [heading.column for heading in plain.spelled(rule.spellings)]
            if rule.name == "teff_gspphot" and self.chosen.get("teff") in theirs:
                return False
        if catalogue.mention and re.search(catalogue.mention, self.title):
            return True
        if any(words in heading.description for heading in plain.spelled(described)):
            return True
        if catalogue.unless_title and re.search(catalogue.unless_title, self.title):
            return False
        return not plain.spelled(catalogue.unless, cased=True) and any(
            all(map(plain.spelled, signature)) for signature in catalogue.signatures
        )

    def _catalogue_owners(self) -> dict[str, str]:
        """Columns whose meaning the catalogue fixes. Our own names stay the user's."""
        owners: dict[str, str] = {}
        for catalogue in self.catalogues:
            for rule in (Rule("", catalogue.unused), *catalogue.rules):
                for heading in self.plain.spelled(rule.spellings, rule.cased):
                    column = heading.column
                    if column not in INPUT_COLUMNS or column in rule.spellings.split():
                        owners.setdefault(column, rule.name)
                    else:
                        owners.setdefault(column, column)
        return owners


def ambiguity(name: str, columns: list[str]) -> InputError:
    return InputError(
        f"columns {' and '.join(map(repr, columns))} could each be {name}. Choose "
        f"one, as in --column '{name}={columns[0]}'."
    )
