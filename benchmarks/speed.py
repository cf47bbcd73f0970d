"""Each interface against what users would do without it."""

import json
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.inputs import Inputs
from benchmarks.measure import (
    Row,
    blas_kernel,
    medians,
    on_one_core,
    ours,
    output_of,
    python,
    seconds,
    share_answered,
)

PLAIN_JOB_ROWS = 500_000
SMALL_FILES = 2000
UPLOAD_ROWS = 50_000
AVX_512_KERNELS = ("SkylakeX", "Cooperlake", "SapphireRapids")


def _run(inputs: Inputs, source: Path, *options: object) -> Callable[[], float]:
    return partial(seconds, ours("run", source, "-o", inputs.out, *options), inputs.out)


def _plain(name: str, source: Path) -> Callable[[], float]:
    return partial(seconds, python("baselines", name, source))


def copy(inputs: Inputs) -> Iterator[Row]:
    field_target = 0.6 if blas_kernel() in AVX_512_KERNELS else 0.75
    # For each input, the options of each run and its target.
    cases: dict[tuple[int, str], dict[tuple[str, ...], float]] = {
        (inputs.rows, "field"): {(): field_target, ("--extra", "all"): 1},
        (inputs.rows, "answerable"): {(): 1},
        (inputs.rows, "spectra"): {(): 1},
        (inputs.rows // 10, "answerable"): {(): 1},
    }
    for (rows, mix), targets in cases.items():
        source = inputs.parquet(rows, mix)
        plain, *runs = medians(
            inputs.repeats,
            partial(
                seconds, python("baselines", "copy", source, inputs.out), inputs.out
            ),
            *(_run(inputs, source, *options) for options in targets),
        )
        kind = "rows with spectra and 2MASS" if mix == "spectra" else f"{mix} rows"
        stars = f"{rows:,} {kind}, {share_answered(inputs.out):.0%} answered"
        for (options, most), run in zip(targets.items(), runs, strict=True):
            work = f"`{' '.join(('run', *options))}`, {stars}"
            yield Row(work, run, "plain Dask copy", plain, most)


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
    command = python("in_memory", "estimate", inputs.parquet(rows), inputs.stacks())
    found = json.loads(output_of(on_one_core(command)))
    for kind in ("pandas", "Arrow", "astropy", "Polars"):
        work = f"`estimate`, {rows:,} rows, {kind}, one core"
        yield Row(work, found[kind], "the paper's stacks", found["stacks"], 1 / 50)
    one, stacks = 1000 * found["one"], 1000 * found["stacks one"]
    yield Row("`estimate`, one star, warm", one, "the paper's stacks", stacks, 1, "ms")
    few, alone = 1000 * found["few"], 1000 * found["prediction"]
    yield Row("`estimate`, 1,000 rows, pandas", few, "prediction alone", alone, 2, "ms")


def upload(inputs: Inputs) -> Iterator[Row]:
    command = python("in_memory", "upload", inputs.single_file(UPLOAD_ROWS, "csv"))
    found = json.loads(output_of(on_one_core(command)))
    work = f"The page's upload, {UPLOAD_ROWS:,} rows"
    baseline = "pandas reading, `estimate` and writing"
    yield Row(work, found["page"], baseline, found["by hand"], 1.5)


def bulk(inputs: Inputs) -> Iterator[Row]:
    file = inputs.bulk()
    run, parse = medians(
        inputs.repeats,
        partial(seconds, on_one_core(ours("run", file, "-o", inputs.out)), inputs.out),
        partial(seconds, on_one_core(python("baselines", "parse_bulk", file))),
    )
    share = share_answered(inputs.out)
    work = f"`run`, one ESA-like `.csv.gz`, {share:.0%} answered, one core"
    yield Row(work, run, "pandas parsing", parse, 0.75)


def many_files(inputs: Inputs) -> Iterator[Row]:
    rows = inputs.rows // 10
    small = inputs.small_files(rows, SMALL_FILES)
    run, read, hats, one = medians(
        inputs.repeats,
        _run(inputs, small),
        _plain("read_parquet", small),
        _run(inputs, inputs.hats(rows)),
        _run(inputs, inputs.row_groups(rows, max(rows // 4, 1))),
    )
    work = f"`run`, {rows:,} rows in {SMALL_FILES:,} Parquet files"
    yield Row(work, run, "Arrow reading them", read, 4)
    yield Row(f"`run`, {rows:,} rows in 192 HATS tiles", hats, "one file", one, 1.5)


def text(inputs: Inputs) -> Iterator[Row]:
    rows = inputs.rows // 10
    source = inputs.single_file(rows, "csv")
    csv, ecsv, kept = medians(
        inputs.repeats,
        _run(inputs, source),
        _run(inputs, inputs.single_file(rows, "ecsv")),
        _run(inputs, source, "--keep=parallax,ruwe,bp_rp"),
    )
    yield Row(f"`run`, {rows:,} rows of ECSV with spaces", ecsv, "CSV", csv, 1.5)
    yield Row(f"`run`, {rows:,} rows of CSV, keeping three", kept, "none", csv, 1.3)


def formats(inputs: Inputs) -> Iterator[Row]:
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
    two, one, lazy = medians(
        inputs.repeats,
        _run(inputs, source, "--workers=2"),
        _run(inputs, source, "--workers=1"),
        _plain("lazy_estimate", source),
    )
    yield Row(f"`run`, {inputs.rows:,} rows, two workers", two, "one", one, 1 / 1.65)
    yield Row("`estimate` on a Dask DataFrame, not written", lazy, "`run`", two, 1.5)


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
