"""The recipe of the shipped model."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from stellar_dask.callbacks import Log, MapFunction
from stellar_dask.errors import missing_extra
from stellar_dask.inference.arrays import Values
from stellar_dask.inference.formulas.level1 import REGIONS
from stellar_dask.inference.model import stack_model_bytes
from stellar_dask.inference.stack.block import Stack
from stellar_dask.training import measured
from stellar_dask.training.calibration import CalibrationSets, fit_level_1
from stellar_dask.training.calibration_set import calibration_sets, with_photometry
from stellar_dask.training.definition import default_spec
from stellar_dask.training.networks import fit_network
from stellar_dask.training.simulation import grids
from stellar_dask.training.simulation.galaxy import Galaxy
from stellar_dask.training.simulation.physics import Physics
from stellar_dask.training.sky_maps import sky_arrays
from stellar_dask.training.sources import SOURCES
from stellar_dask.training.training_set import training_set

NAME = "default-2"
METHOD_CITATION = "Moya & López-Sastre 2022, doi:10.1051/0004-6361/202142930"
_SOURCES = (
    "parsec",
    "hydrogen_white_dwarfs",
    "helium_white_dwarfs",
    "dwarf_sequence",
    "sanghi",
    "bolometric_corrections",
    "colour_temperature",
    "extinction_law",
    "fine_dust",
    "coarse_dust",
    "planck",
    "clusters",
    "zero_point",
    "moya",
    "debcat",
    "cifuentes",
    "apokasc",
    "apo_k2",
)


@dataclass(frozen=True)
class Schedule:
    """A layer of 63 is 64 wide with its constant, which suits matrix kernels."""

    simulated_stars: int
    hidden: tuple[int, ...]
    steps: int


# The longest first, so that two workers finish together.
SCHEDULES = {
    "spectrum/general": Schedule(4_000_000, (159, 127, 95), 60_000),
    "photometry/general": Schedule(3_000_000, (95, 79, 63), 70_000),
    "prior/general": Schedule(3_500_000, (63, 63, 47), 55_000),
    "luminosity/general": Schedule(2_500_000, (79, 79, 63), 55_000),
    "gravity/general": Schedule(1_500_000, (47, 47, 47), 20_000),
    "photometry/white_dwarf": Schedule(600_000, (47, 47, 31), 15_000),
    "spectrum/white_dwarf": Schedule(400_000, (47, 47, 31), 8_000),
    "luminosity/white_dwarf": Schedule(200_000, (31, 31), 5_000),
    "gravity/white_dwarf": Schedule(200_000, (31, 31), 4_000),
}
_POPULATION_STARS = 2_400_000


@dataclass(frozen=True)
class Training:
    """`effort` scales the simulation and the steps; 1 builds the shipped model."""

    folder: Path
    excluded: frozenset[str] = frozenset()
    seed: int = 1
    effort: float = 1.0


def train_default(training: Training, map_tasks: MapFunction, log: Log) -> bytes:
    """The content of a model file."""
    if not find_spec("optax"):
        raise missing_extra("train", "Rebuilding the model")
    # Reading everything here finds a missing file before any work is spent.
    stack = unfitted(training)
    stars, removed = fitting_stars(training)
    if training.excluded:
        counts = ", ".join(f"{count:,} of {name}" for name, count in removed.items())
        log(f"Stars left out: {counts}.")
    log(f"Training {len(SCHEDULES)} networks on simulated stars.")
    for name, layers in map_tasks(
        functools.partial(fit_layers, training), list(SCHEDULES)
    ):
        log(f"  {name}: done")
        stack = stack.with_arrays(layers)
    log(f"Fitting level 1 to {len(stars):,} measured stars.")
    with threadpool_limits(1):
        sets = measured_sets(training, stack, stars)
        stack = fit_level_1(stack, stars, sets, training.seed)
    return stack_model_bytes(_card(training, stars, removed), stack)


def fit_layers(training: Training, network: str) -> tuple[str, dict[str, Values]]:
    """Simulate and observe stars, and fit one network to them."""
    rng = np.random.default_rng([training.seed, list(SCHEDULES).index(network)])
    schedule = SCHEDULES[network]
    size = max(round(schedule.simulated_stars * training.effort), 20_000)
    # With more threads the rounding, and so the model, would vary with the cores.
    with threadpool_limits(1):
        data = training_set(load_galaxy(training), network, size, rng)
        steps = max(round(schedule.steps * training.effort), 100)
        fitted = fit_network(data, schedule.hidden, steps, training.seed)
    return network, fitted.arrays(network)


@functools.lru_cache(maxsize=1)
def unfitted(training: Training) -> Stack:
    """With the tables that the features need, and no networks."""
    spec, physics = default_spec(), load_physics(training)
    weights = {
        f"{name}/weights": np.zeros((2, len(input_set.terms), REGIONS), np.float32)
        for name, input_set in spec.input_sets.items()
        if input_set.terms
    }
    with threadpool_limits(1):
        sky = sky_arrays(spec, training.folder)
    return Stack(
        spec, weights | sky | physics.atmospheres.dwarf_sequence(physics.dwarfs)
    )


@functools.lru_cache(maxsize=1)
def load_galaxy(training: Training) -> Galaxy:
    size = max(round(_POPULATION_STARS * min(training.effort, 1)), 100_000)
    rng = np.random.default_rng(training.seed)
    return Galaxy.draw(load_physics(training), unfitted(training), size, rng)


def fitting_stars(training: Training) -> tuple[pd.DataFrame, dict[str, int]]:
    """The measured stars to fit, and how many each table lost to the excluded list."""
    stars = measured.measured_stars(training.folder)
    is_excluded = measured.is_listed(stars, training.excluded)
    removed = is_excluded.groupby(stars["sample"], sort=False).sum().to_dict()
    ultracool = grids.ultracool_dwarfs(training.folder)
    removed["sanghi"] = int(measured.is_listed(ultracool, training.excluded).sum())
    return measured.thinned(stars[~is_excluded], training.seed), removed


def measured_sets(
    training: Training, stack: Stack, stars: pd.DataFrame
) -> CalibrationSets:
    rng = np.random.default_rng(training.seed)
    return calibration_sets(
        stack, with_photometry(stars, load_physics(training).atmospheres, rng), rng
    )


@functools.lru_cache(maxsize=1)
def load_physics(training: Training) -> Physics:
    ultracool = grids.ultracool_dwarfs(training.folder)
    with threadpool_limits(1):
        return Physics.load(
            training.folder,
            ultracool[~measured.is_listed(ultracool, training.excluded)],
        )


def _card(
    training: Training, stars: pd.DataFrame, removed: Mapping[str, int]
) -> dict[str, Any]:
    sources = [SOURCES[name] for name in _SOURCES]
    return {
        "name": NAME,
        "citations": [METHOD_CITATION, *dict.fromkeys(s.credit for s in sources)],
        "seed": training.seed,
        "effort": training.effort,
        "sources": {source.file: source.sha256 for source in sources},
        "measured_stars": stars.groupby("sample", sort=False).size().to_dict(),
        "excluded": {
            "names": len(training.excluded),
            "names_sha256": measured.fingerprint(training.excluded),
            "removed": dict(removed),
        },
    }
