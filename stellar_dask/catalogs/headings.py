"""A table's column names, as things to look up: by spelling, unit and affix."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache

import pyarrow as pa

from stellar_dask.arrow import label
from stellar_dask.catalogs import names
from stellar_dask.catalogs.names import key
from stellar_dask.schema import INPUT_COLUMNS

_SUFFIX_UNITS = {unit.lower(): unit for unit in names.UNIT_SUFFIXES.split()}
_BRACKETED_UNIT = re.compile(r"(.+?)\s*(?:\((.*)\)|\[(.*)\])")
_SUFFIXED_UNIT = re.compile(rf"(.+?)[ _/]+({'|'.join(_SUFFIX_UNITS)})", re.IGNORECASE)
_GAIA_NAME = re.compile(
    rf"(.+[_.])?({'|'.join(names.GAIA_NAMES.split())})(_error|_lower|_upper)?([_.].+)?"
)
_GAIA_AFFIX = re.compile(r"(gaia|gaia_?e?dr[23]|[ge]?dr[23])(_?source)?")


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
