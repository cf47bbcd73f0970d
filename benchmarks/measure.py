"""Timing whole processes, and watching their memory."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pyarrow.compute as pc
import pyarrow.parquet as pq

BIN = Path(sys.executable).parent
Command = Sequence[object]


@dataclass(frozen=True)
class Row:
    """One line of the table: ours over the baseline should be at most `most`."""

    work: str
    ours: float
    baseline_name: str
    baseline: float
    most: float | None
    unit: str = "s"

    def __str__(self) -> str:
        ratio = self.ours / self.baseline
        cells = (
            self.work,
            self._amount(self.ours),
            f"{self.baseline_name}: {self._amount(self.baseline)}",
            f"{ratio:#.3g}",
            self._target(ratio),
        )
        return f"| {' | '.join(cells)} |"

    def _amount(self, value: float) -> str:
        three_figures = float(f"{value:.3g}")
        return f"{three_figures:g} {self.unit}"

    def _target(self, ratio: float) -> str:
        if self.most is None:
            return ""
        return f"{self.most:.3g}" + (" **missed**" if ratio > self.most else "")


HEADER = "| Work | Ours | Baseline | Ratio | Target, at most |\n|---|---|---|---|---|"


def ours(*arguments: object) -> Command:
    return BIN / "stellar-dask", *arguments


def python(module: str, *arguments: object) -> Command:
    return sys.executable, "-m", f"benchmarks.{module}", *arguments


def on_one_core(command: Command) -> Command:
    return "taskset", "--cpu-list", min(os.sched_getaffinity(0)), *command


def output_of(command: Command) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr}")
    return done.stdout


def seconds(command: Command, writes: Path | None = None) -> float:
    """Wall time, with the disk at rest and nothing at `writes` beforehand."""
    if writes:
        output_of(["rm", "-rf", writes])
    os.sync()
    started = time.perf_counter()
    output_of(command)
    return time.perf_counter() - started


def share_answered(result: Path) -> float:
    status = pq.read_table(result, columns=["status"])["status"]
    return float(pc.mean(pc.equal(status, "ok")).as_py())


def blas_kernel() -> str:
    """The kernels that NumPy's BLAS chose for this processor."""
    import numpy  # noqa: F401
    from threadpoolctl import threadpool_info

    libraries = (each for each in threadpool_info() if "numpy" in each["filepath"])
    return next((each.get("architecture", "unknown") for each in libraries), "unknown")


def medians(repeats: int, *timings: Callable[[], float]) -> list[float]:
    """The timings take turns, so that a slow spell costs them alike."""
    rounds = [[timing() for timing in timings] for _ in range(repeats)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def peak_megabytes(process: psutil.Process) -> float:
    """The kernel's high-water mark of resident memory (Linux)."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1000


def peaks_of(command: Command) -> tuple[float, float]:
    """Peak megabytes of the command's own process, and of its largest child."""
    own = child = 0.0
    with tempfile.TemporaryFile("w+") as log:
        running = psutil.Popen(list(map(str, command)), stdout=log, stderr=log)
        while running.poll() is None:
            with suppress(psutil.Error, OSError, IndexError):
                own = peak_megabytes(running)
                children = running.children(recursive=True)
                child = max([child, *map(peak_megabytes, children)])
            time.sleep(0.1)
        if running.returncode:
            log.seek(0)
            sys.exit(f"{command} failed:\n{log.read()}")
    return own, child
