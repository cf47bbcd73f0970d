"""Which of Gaia's data releases a table's photometry is from."""

import re
from dataclasses import dataclass

import pyarrow as pa

from stellar_dask.catalogs import cells
from stellar_dask.catalogs.cells import Mask
from stellar_dask.catalogs.columns.matching import Match, Matcher
from stellar_dask.schema import Flag

RELEASE_COLUMNS = ("designation", "solution_id")
USUAL_RELEASE = "DR3"


@dataclass(frozen=True)
class Release:
    """`flag` goes on its rows with photometry. EDR3 counts as DR3."""

    citation: str
    solution_id: int | None = None
    flag: Flag | None = None
    note: str = ""


_OLDER = (
    "The photometry is Gaia {0}'s, whose passbands differ from DR3's by a few "
    "hundredths of a magnitude; rows that have it are flagged older_passbands. An id "
    "of {0} can be another star's in DR3."
)
RELEASES = {
    "DR1": Release(
        "2016, A&A 595, A2",
        1635378410781933568,
        Flag.OLDER_PASSBANDS,
        _OLDER.format("DR1"),
    ),
    "DR2": Release(
        "2018, A&A 616, A1",
        1635721458409799680,
        Flag.OLDER_PASSBANDS,
        _OLDER.format("DR2"),
    ),
    "DR3": Release("2023, A&A 674, A1"),
    "DR4": Release(
        "the summary paper of Gaia DR4",
        flag=Flag.NEWER_PASSBANDS,
        note="The photometry is Gaia DR4's, whose passbands differ from DR3's; rows "
        "that have it are flagged newer_passbands.",
    ),
}


def citations(releases: set[str]) -> list[str]:
    return [
        f"For Gaia {name} data: Gaia Collaboration 2016, A&A 595, A1, and "
        + RELEASES[name].citation
        for name in sorted(releases)
    ]


def _sole_release(text: str) -> str:
    text = re.sub(r"\b(?!GAIA)[A-Z]{4,}[ _]DR\d", "", text)  # As in GALAH DR3.
    found = set(re.findall(r"dr[ _]?([1-4])(?!\d)", text, re.IGNORECASE))
    return f"DR{found.pop()}" if len(found) == 1 else ""


def stated_release(measured: Match) -> str:
    """The release that a column's own name or description gives, if any."""
    heading = measured.heading
    return _sole_release(heading.column) or _sole_release(heading.description)


def implied_release(matcher: Matcher, measured: Match, source_id: Match | None) -> str:
    """The release that the rest of the header points to."""
    if matcher.has("tentative_parallax_bias"):
        return "DR4"
    for catalogue in matcher.catalogues:
        own = [each.column for each in matcher.plain.spelled(catalogue.photometry)]
        if catalogue.release and (
            not catalogue.photometry or measured.heading.column in own
        ):
            return catalogue.release
    if source_id and (release := stated_release(source_id)):
        return release
    # The TIC's ids say nothing of the photometry that was joined to it.
    is_joined = any(catalogue.dr2_ids for catalogue in matcher.catalogues)
    if not (source_id or is_joined) and matcher.dr2_id_columns():
        return "DR2"
    is_of_gaia = re.search(r"gaia[ _]?e?dr[ _]?\d", matcher.title, re.IGNORECASE)
    return (is_of_gaia and _sole_release(matcher.title)) or USUAL_RELEASE


def rows_by_release(column: pa.Array) -> dict[str, Mask]:
    """The rows of each release that designations or solution ids show."""
    if not cells.can_hold_numbers(column.type):
        return {}
    text = column.cast(pa.string())
    found = {
        name: cells.matches(
            text,
            rf"\W*(b')?(?i:gaia[ _]*e?{name}[ _].*)"
            + (rf"|\s*{release.solution_id}\s*" if release.solution_id else ""),
        )
        for name, release in RELEASES.items()
    }
    return {name: rows for name, rows in found.items() if rows.any()}
