"""What the commands print: progress on standard error, and a result's summary."""

import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from stellar_dask.callbacks import OnProgress

PLAIN_LINE_SECONDS = 5.0

if TYPE_CHECKING:
    from stellar_dask.results.result import StoredResult


def log(message: str) -> None:
    """Tell the user something that is not the command's result."""
    print(message, file=sys.stderr, flush=True)


@contextmanager
def progress(noun: str) -> Iterator[OnProgress]:
    """Yield a function to call with (done, total), first with what is already done."""
    meter = _Meter(noun)
    if not sys.stderr.isatty():
        yield meter.print_now_and_then
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    columns = BarColumn(bar_width=20), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None, visible=False)

        def update(done: int, total: int) -> None:
            text = meter.describe(done, total)
            bar.update(
                task, completed=done, total=total, description=text, visible=True
            )

        yield update


class _Meter:
    def __init__(self, noun: str) -> None:
        self.noun = noun
        self.first: tuple[float, int] | None = None
        self.printed_at = time.monotonic()

    def describe(self, done: int, total: int) -> str:
        now = time.monotonic()
        self.first = self.first or (now, done)
        started_at, done_before = self.first
        noun = self.noun if total != 1 else re.sub(r"s\b", "", self.noun, count=1)
        text = f"{done:,} of {total:,} {noun} ({done / max(total, 1):.0%})"
        if done <= done_before or now <= started_at:
            return text
        rate = (done - done_before) / (now - started_at)
        left = timedelta(seconds=round(max(total - done, 0) / rate))
        return f"{text}, {rate:,.{0 if rate >= 10 else 2}f} {self.noun}/s, {left} left"

    def print_now_and_then(self, done: int, total: int) -> None:
        text = self.describe(done, total)
        if (
            done >= total > 0
            or time.monotonic() - self.printed_at >= PLAIN_LINE_SECONDS
        ):
            self.printed_at = time.monotonic()
            log(text)


def print_summary(result: "StoredResult") -> None:
    provenance = result.provenance
    counts = provenance.counts

    def line(label: str, rows: int) -> None:
        print(f"{label:<26}{rows:>14,}{rows / max(provenance.rows, 1):>8.1%}")

    answered = counts.status.get("ok", 0)
    print(f"{'Rows in':<26}{provenance.rows:>14,}")
    line("Answered", answered)
    for label, rows in counts.answers_by_distance.items():
        line(f"  {label}", rows)
    line("Unanswered", provenance.rows - answered)
    reasons = {word: rows for word, rows in counts.status.items() if word != "ok"}
    sections = {"": reasons, "Types": counts.star_type, "Flags": counts.flags}
    for title, tally in sections.items():
        if title and tally:
            print(title)
        for word, rows in tally.items():
            line(f"  {word}", rows)
    print(f"Result: {result.folder.url}")
