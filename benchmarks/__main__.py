"""Time each feature beside its baseline, and print a Markdown table. Linux only."""

import argparse
import tempfile
from pathlib import Path

from benchmarks import scale, speed
from benchmarks.inputs import Inputs
from benchmarks.measure import HEADER, blas_kernel

CASES = {
    case.__name__: case
    for case in (
        *(speed.copy, speed.plain_job, speed.in_memory, speed.formats, speed.workers),
        *(speed.bulk, speed.many_files, speed.text, speed.upload),
        *(speed.start_up, speed.after_the_run),
        *(scale.memory, scale.growth, scale.long_plan, scale.disk),
    )
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--rows", type=int, default=20_000_000, help="the large input")
    parser.add_argument("--repeats", type=int, default=3, help="the median is shown")
    parser.add_argument(
        "--data",
        type=Path,
        default=Path("../shared/data"),
        help="holds catalogs/ with real Gaia rows, and training/",
    )
    parser.add_argument(
        "--scratch", type=Path, help="keep and reuse the inputs (25 GB) here"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = (options.scratch or Path(temporary)).absolute()
        scratch.mkdir(parents=True, exist_ok=True)
        inputs = Inputs(options.data, scratch, options.rows, options.repeats)
        print(f"OpenBLAS's kernels: {blas_kernel()}\n\n{HEADER}")
        for name in options.only:
            for row in CASES[name](inputs):
                print(row, flush=True)


main()
