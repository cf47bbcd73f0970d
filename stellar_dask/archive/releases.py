"""Which Gaia release a table or a query belongs to. Ids mean nothing across two."""

import re

from stellar_dask.errors import SettingsError

# Only DR4 has this column, so readers know its rows by it.
DR4_COLUMN = "tentative_parallax_bias"

_VIZIER = {"337": "DR1", "345": "DR2", "347": "DR2", "350": "EDR3", "352": "EDR3"}
_VIZIER |= dict.fromkeys(("355", "356", "357", "358", "359", "360"), "DR3")
_OTHER_SURVEYS = re.compile(
    r"(apass|apogee|des|desi|galah|ges|lamost|panstarrs|ps1|rave|sdss|skymapper)_?dr\d+",
    re.IGNORECASE,
)
_TABLE_IN_QUERY = re.compile(r"\b(gaia_?e?dr\d\.\w+)(?=\s+(?:AS\s+)?(\w+)|)", re.I)
_SAME_ID = re.compile(r"([\w.]+)\.source_id\s*=\s*([\w.]+)\.source_id\b", re.I)
_USING_ID = re.compile(r"(\s+AS)?(\s+\w+)?\s+USING\s*\(\s*source_id\s*\)", re.I)


def named_release(table: str) -> str | None:
    if catalogue := re.match(r'"I/(\d+)/', table):
        return _VIZIER.get(catalogue[1])
    name = _OTHER_SURVEYS.sub("", table).upper()
    found = re.search(r"GAIA_?(E?DR\d)", name) or re.search(r"(E?DR\d)(?!\d)", name)
    return found[1] if found else None


def share_ids(one: str, other: str) -> bool:
    """EDR3 and DR3 are one list of sources."""
    return one.removeprefix("E") == other.removeprefix("E")


def require_one_release(table: str, release: str, joined: str, theirs: str) -> None:
    if not share_ids(release, theirs):
        raise SettingsError(
            f"{table} is Gaia {release}'s and {joined} is {theirs}'s, where the same "
            f"source_id can be another star. Join a table of {release}, or go through "
            "the archive's neighbourhood table with --query."
        )


def query_release(adql: str) -> str | None:
    """The release of a query's sources, if it names just one."""
    tables = [found[1] for found in _TABLE_IN_QUERY.finditer(adql)]
    sources = [table for table in tables if "source" in table.lower()]
    releases = set(map(named_release, sources or tables))
    return releases.pop() if len(releases) == 1 else None


def refuse_ids_across_releases(adql: str) -> None:
    """Refuse a query that plainly joins two releases by source_id."""
    found = list(_TABLE_IN_QUERY.finditer(adql))
    tables: dict[str, set[str]] = {}
    for each in found:
        for name in filter(None, (each[1], each[1].partition(".")[2], each[2])):
            tables.setdefault(name.lower(), set()).add(each[1])
    pairs = [
        (*tables.get(left.lower(), ()), *tables.get(right.lower(), ()))
        for left, right in _SAME_ID.findall(adql)
        if len(tables.get(left.lower(), ())) == 1 == len(tables.get(right.lower(), ()))
    ]
    if "neighbourhood" not in adql.lower():
        using = (each for each in found[1:] if _USING_ID.match(adql, each.end()))
        pairs += [(found[0][1], each[1]) for each in using]
    for left, right in pairs:
        ours, theirs = str(named_release(left)), str(named_release(right))
        require_one_release(left, ours, right, theirs)
