"""A column's name taken apart: its stem, its unit and any crossmatch's affix."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache

import pyarrow as pa

from stellar_dask.arrow import label
from stellar_dask.catalogs.columns import names
from stellar_dask.catalogs.columns.catalogues import CATALOGUES
from stellar_dask.catalogs.columns.names import key
from stellar_dask.inputs import INPUT_COLUMNS

_SUFFIX_UNITS = {unit.lower(): unit for unit in names.UNIT_SUFFIXES.split()}
_SUFFIXED_UNIT = re.compile(rf"(.+?)[ _/]+({'|'.join(_SUFFIX_UNITS)})", re.IGNORECASE)
_SURVEY = re.compile(
    r"(?<![a-z0-9])(gaia(?:_?e?dr[2-4])?|g?e?dr[2-4]|"
    rf"(?:{names.TWO_MASS})(?:_psc)?)(?:_?source(?![_.]?id))?(?![a-z0-9])",
    re.IGNORECASE,
)
# Any other affix is found by these, and must be on both of a pair.
_PAIRS = (
    ("parallax plx", "phot_g_mean_mag Gmag"),
    *((f"{band}_m", f"{band}_msigcom") for band in ("j", "k", "ks")),
)
_ANCHOR = re.compile(
    rf"(.+[_.])?(?:{'|'.join(' '.join(p[0] for p in _PAIRS).split())})([_.].+)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Heading:
    """A column, its name less any unit or affix, and what the table says of it."""

    column: str
    stem: str
    unit: str
    description: str = ""


@dataclass
class Headings:
    """The columns that share one crossmatch affix, or have none."""

    affix: str = ""
    by_key: dict[str, list[Heading]] = field(default_factory=lambda: defaultdict(list))

    def __iter__(self) -> Iterator[Heading]:
        return (heading for alike in self.by_key.values() for heading in alike)

    @property
    def is_two_mass(self) -> bool:
        return bool(re.match(names.TWO_MASS, self.affix))

    def add(self, heading: Heading) -> None:
        self.by_key[key(heading.stem)].append(heading)

    def spelled(self, spellings: str, cased: bool = False) -> list[Heading]:
        found = (
            heading
            for spelling in spellings.split()
            for heading in self.by_key.get(key(spelling), ())
            if not cased or heading.stem.replace(" ", "_") == spelling
        )
        return list(dict.fromkeys(found))


def stated_unit(column: pa.Field) -> str:
    return (label(column, "unit") or label(column, "units")).strip()


def plain_headings(columns: Iterable[tuple[str, str, str]]) -> Headings:
    """From each column's name, unit and description."""
    headings = Headings()
    for name, stated, description in columns:
        stem, unit = split_heading(name)
        stem = "" if stem in names.FALSE_FRIENDS else stem
        headings.add(Heading(name, stem, stated or unit, description))
    return headings


def split_heading(name: str) -> tuple[str, str]:
    """`Teff (K)` and `dist_kpc` as a name and a unit; `log(g)` is all name."""
    name = name.strip()
    if key(name) in known_keys():
        return name, ""
    closing = max(name.rfind(")"), name.rfind("]"))
    for opening in re.finditer(r"(?<=.)[(\[]", name[: max(closing, 0)]):
        stem = name[: opening.start()].rstrip() + name[closing + 1 :]
        unit = name[opening.end() : closing].strip()
        if key(stem) in known_keys() and key(unit) not in ("feh", "mh"):
            return stem, unit
    suffixed = _SUFFIXED_UNIT.fullmatch(name)
    if suffixed and key(suffixed[1]) in known_keys():
        unit = _SUFFIX_UNITS[suffixed[2].lower()]
        if unit != "K" or "t" in key(suffixed[1]):  # J_K is a colour.
            return suffixed[1], unit
    return name, ""


def crossmatched_headings(plain: Headings) -> list[Headings]:
    """The columns behind each prefix or suffix that a crossmatch has added.

    An affix must name Gaia or 2MASS, or be on both a parallax and G, so that neither
    `hip_parallax` nor `abs_phot_g_mean_mag` is taken.
    """
    groups: dict[str, Headings] = {}
    for heading in plain:
        if survey := _SURVEY.search(heading.column):
            affix = key(survey[1])
            rest = heading.column[: survey.start()] + heading.column[survey.end() :]
            groups.setdefault(affix, Headings(affix)).add(_with_stem(heading, rest))
    taken = {h.column for g in groups.values() for h in g if _is_plainly_known(h.stem)}
    anchors = (_ANCHOR.fullmatch(h.column) for h in plain if h.column not in taken)
    affixes = {(found[1] or "", found[2] or "") for found in anchors if found}
    for prefix, suffix in sorted(affixes - {("", "")}):
        group = Headings(key(prefix + suffix))
        around = re.compile(f"{re.escape(prefix)}(.+){re.escape(suffix)}", re.I)
        for heading in plain:
            if inner := around.fullmatch(heading.column):
                group.add(_with_stem(heading, inner[1]))
        if any(all(map(group.spelled, pair)) for pair in _PAIRS):
            groups.setdefault(group.affix, group)
    return [groups[affix] for affix in sorted(groups)]


def _with_stem(heading: Heading, rest: str) -> Heading:
    stem, unit = split_heading(rest.strip("_. "))
    return replace(heading, stem=stem, unit=heading.unit or unit)


def _is_plainly_known(name: str) -> bool:
    return key(split_heading(name)[0]) in known_keys()


@lru_cache(maxsize=4096)
def is_known(name: str) -> bool:
    """Whether some catalogue calls a column of ours by this name."""
    words = "_".join(re.split(r"[_.]", name.strip().lower()))
    return _is_plainly_known(name) or any(
        f"_{each}_" in f"_{words}_" for each in names.CROSSMATCHED
    )


def is_quantity(name: str) -> bool:
    return is_known(name) and key(name) not in _identity_keys()


@cache
def _identity_keys() -> frozenset[str]:
    spellings = (names.NAME_SPELLINGS, names.ID_SPELLINGS, names.DR2_ID_SPELLINGS)
    return frozenset(map(key, " ".join(spellings).split()))


@cache
def value_keys() -> frozenset[str]:
    rules = [*names.EVERYDAY, *(rule for each in CATALOGUES for rule in each.rules)]
    spellings = " ".join(rule.spellings for rule in rules).split()
    return frozenset(map(key, (*INPUT_COLUMNS, *names.HELPER_UNITS, *spellings)))


@cache
def known_keys() -> frozenset[str]:
    patterns = (*names.ERROR_PATTERNS, names.BOUND_PATTERNS, names.OFFSET_PATTERNS)
    companions = (
        pattern.replace("{}", value)
        for pattern in re.split("[ ,]", " ".join(patterns))
        for value in value_keys()
    )
    return frozenset({*value_keys(), *companions, *_identity_keys(), "sourceid"})
