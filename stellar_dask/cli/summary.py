"""A result in a few lines."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stellar_dask.results.result import Result


def print_summary(result: "Result") -> None:
    provenance = result.provenance
    counts = provenance.counts

    def line(label: str, rows: int) -> None:
        print(f"{label:<26}{rows:>14,}{rows / max(provenance.rows, 1):>8.1%}")

    answered = counts.status.get("ok", 0)
    print(f"{'Rows in':<26}{provenance.rows:>14,}")
    line("Answered", answered)
    line("Unanswered", provenance.rows - answered)
    reasons = {word: rows for word, rows in counts.status.items() if word != "ok"}
    sections = {"": reasons, "Types": counts.star_type, "Flags": counts.flags}
    for title, tally in sections.items():
        if title and tally:
            print(title)
        for word, rows in tally.items():
            line(f"  {word}", rows)
    print(f"Result: {result.folder.url}")
