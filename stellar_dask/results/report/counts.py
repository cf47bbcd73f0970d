"""Rows by type, status and flag, as the tables of a page."""

from collections.abc import Mapping

from stellar_dask.results.store import Counts
from stellar_dask.schema import FLAG_DESCRIPTIONS, StarType, Status

# A word, its rows, their percentage of all rows, and its meaning.
CountRow = tuple[str, int, float, str]


def count_tables(counts: Counts) -> dict[str, list[CountRow]]:
    total = sum(counts.status.values())

    def rows(found: Mapping[str, int], meanings: Mapping[str, str]) -> list[CountRow]:
        return [
            (word, found[word], 100 * found[word] / total, meaning)
            for word, meaning in meanings.items()
            if word in found
        ]

    flags = {f.word: f"{text} (bit value {f})" for f, text in FLAG_DESCRIPTIONS.items()}
    return {
        "star_type": rows(counts.star_type, {t.word: t.description for t in StarType}),
        "status": rows(counts.status, {s.word: s.description for s in Status}),
        "flags": rows(counts.flags, flags),
    }
