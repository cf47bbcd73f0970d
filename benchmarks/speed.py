"""Each interface against what users would do without it."""

import json
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.inputs import Inputs
from benchmarks.measure import (
    Row,
    medians,
    on_one_core,
    ours,
    output_of,
    python,
    seconds,
)

PLAIN_JOB_ROWS = 500_000


def _run(inputs: Inputs, source: Path, *options: object) -> Callable[[], float]:
    return partial(seconds, ours("run", source, "-o", inputs.out, *options), inputs.out)


def _plain(
    inputs: Inputs, name: str, source: Path, *options: str
) -> Callable[[], float]:
    command = python("baselines", name, source, inputs.out, *options)
    return partial(seconds, command, inputs.out)


def copy(inputs: Inputs) -> Iterator[Row]:
    sizes = (inputs.rows, "answerable"), (inputs.rows, "field")
    for rows, mix in (*sizes, (inputs.rows // 10, "answerable")):
        source = inputs.parquet(rows, mix)
        timings = _run(inputs, source), _plain(inputs, "copy", source)
        run, plain = medians(inputs.repeats, *timings)
        yield Row(f"`run`, {rows:,} {mix} rows", run, "plain Dask copy", plain, 1)


def plain_job(inputs: Inputs) -> Iterator[Row]:
    rows = inputs.rows // 2
    [run] = medians(inputs.repeats, _run(inputs, inputs.parquet(rows)))
    source = inputs.row_groups(PLAIN_JOB_ROWS, PLAIN_JOB_ROWS // 4)
    job = python("baselines", "plain_job", source, inputs.out / "job", inputs.stacks())
    plain = float(output_of(job)) * rows / PLAIN_JOB_ROWS
    baseline = f"plain job, scaled from {PLAIN_JOB_ROWS:,} rows"
    yield Row(f"`run`, {rows:,} answerable rows", run, baseline, plain, 1 / 20)


def in_memory(inputs: Inputs) -> Iterator[Row]:
    rows = inputs.rows // 20
    command = python("in_memory", inputs.parquet(rows), inputs.stacks())
    found = json.loads(output_of(on_one_core(command)))
    for kind in ("pandas", "Arrow", "astropy"):
        work = f"`estimate`, {rows:,} rows, {kind}, one core"
        yield Row(work, found[kind], "the paper's stacks", found["stacks"], 1 / 50)
    one, stacks = 1000 * found["one"], 1000 * found["stacks one"]
    yield Row("`estimate`, one star, warm", one, "the paper's stacks", stacks, 1, "ms")


def formats(inputs: Inputs) -> Iterator[Row]:
    bulk = inputs.bulk()
    run, parse = medians(
        inputs.repeats,
        partial(seconds, on_one_core(ours("run", bulk, "-o", inputs.out)), inputs.out),
        partial(seconds, on_one_core(python("baselines", "parse_bulk", bulk))),
    )
    yield Row(
        "`run`, one ESA-like `.csv.gz`, one core", run, "pandas parsing", parse, 1
    )
    rows = inputs.rows // 2
    for ending, library in (("csv", "pyarrow"), ("fits", "astropy")):
        source = inputs.single_file(rows, ending)
        run, parquet, read = medians(
            inputs.repeats,
            _run(inputs, source),
            _run(inputs, inputs.parquet(rows)),
            partial(_reading_seconds, source),
        )
        work = f"`run`, one {ending.upper()} file of {rows:,} rows"
        yield Row(work, run, f"{library} reading + Parquet run", read + parquet, 1.5)


def _reading_seconds(source: Path) -> float:
    return float(output_of(python("baselines", "read_columns", source)))


def workers(inputs: Inputs) -> Iterator[Row]:
    source = inputs.parquet(inputs.rows)
    two, one, lazy, tuned, reduced = medians(
        inputs.repeats,
        _run(inputs, source, "--workers=2"),
        _run(inputs, source, "--workers=1"),
        _plain(inputs, "lazy_estimate", source),
        _plain(inputs, "lazy_estimate", source, "tuned"),
        _plain(inputs, "lazy_estimate", source, "reduced"),
    )
    yield Row(f"`run`, {inputs.rows:,} rows, two workers", two, "one", one, 1 / 1.8)
    yield Row("`estimate` on a Dask DataFrame, `to_parquet()`", lazy, "`run`", two, 1.5)
    yield Row("The same, with dictionaries for words only", tuned, "`run`", two, 1.5)
    yield Row("The same, averaged and not written", reduced, "`run`", two, 1.5)


def start_up(inputs: Inputs) -> Iterator[Row]:
    baseline, *timings = medians(
        3 * inputs.repeats,
        partial(seconds, (sys.executable, "-c", "import dask.dataframe")),
        partial(seconds, ours("--help")),
        partial(seconds, ours("star", "--teff=5772", "--luminosity=1")),
        _run(inputs, inputs.single_file(5000, "csv")),
    )
    targets = {"`--help`": 0.3, "`star`": 1.5, "`run`, 5,000 rows of CSV": 2.5}
    for (work, most), timing in zip(targets.items(), timings, strict=True):
        yield Row(work, timing, "`import dask.dataframe`", baseline, most)


def after_the_run(inputs: Inputs) -> Iterator[Row]:
    source, out = inputs.parquet(inputs.rows), inputs.out
    fits, hats = inputs.scratch / "export.fits", inputs.scratch / "export_hats"
    steps = {
        "Rerun of the finished job": (0.2, ours("run", source, "-o", out), None),
        "`verify`": (0.3, ours("verify", out), None),
        "`report`": (0.7, ours("report", out), None),
        "`export` to FITS": (2, ours("export", out, fits), fits),
        "`export` to HATS": (2, ours("export", out, hats, "--format=hats"), hats),
    }
    later = (partial(seconds, command, writes) for _, command, writes in steps.values())
    run, *timings = medians(inputs.repeats, _run(inputs, source), *later)
    for (work, (most, _, _)), timing in zip(steps.items(), timings, strict=True):
        yield Row(f"{work}, {inputs.rows:,} rows", timing, "the run", run, most)
