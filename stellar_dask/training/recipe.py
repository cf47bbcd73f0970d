"""The recipe of the shipped model."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from stellar_dask.batches import Stars
from stellar_dask.callbacks import Log, MapFunction
from stellar_dask.inference import format1
from stellar_dask.inference.arrays import Values
from stellar_dask.inference.model import stack_model_bytes
from stellar_dask.inference.stack.block import Stack
from stellar_dask.inference.stack.predictor import StackPredictor
from stellar_dask.inference.stack.spec import Spec
from stellar_dask.schema import StarType
from stellar_dask.training import measured
from stellar_dask.training.calibration import CalibrationSets, fit_level_1
from stellar_dask.training.calibration_set import calibration_sets, with_photometry
from stellar_dask.training.networks import TrainingSet, fit_network
from stellar_dask.training.simulation import grids
from stellar_dask.training.simulation.observing import catalogue, placed
from stellar_dask.training.simulation.other_stars import white_dwarfs
from stellar_dask.training.simulation.physics import Nature, Physics
from stellar_dask.training.simulation.population import population
from stellar_dask.training.sources import SOURCES

NAME = "default-1"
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


_GENERAL = {
    "spectrum": Schedule(2_400_000, (95, 63, 63), 15_000),
    "photometry": Schedule(2_400_000, (63, 63, 47), 15_000),
    "luminosity": Schedule(2_000_000, (63, 63, 63), 12_000),
    "gravity": Schedule(800_000, (47, 47, 47), 4_000),
}
_WHITE_DWARF = {
    **dict.fromkeys(_GENERAL, Schedule(300_000, (47, 47, 31), 4_000)),
    # Nearly every white dwarf comes this way.
    "photometry": Schedule(1_200_000, (47, 47, 31), 12_000),
}


@dataclass(frozen=True)
class Training:
    """`effort` scales the simulation and the steps; 1 builds the shipped model."""

    folder: Path
    excluded: frozenset[str] = frozenset()
    seed: int = 1
    effort: float = 1.0


def train_default(training: Training, map_tasks: MapFunction, log: Log) -> bytes:
    """The content of a model file."""
    # Reading everything here finds a missing file before any work is spent.
    physics = load_physics(training)
    stars, removed = fitting_stars(training)
    fit = functools.partial(fit_networks, training)
    if training.excluded:
        counts = ", ".join(f"{count:,} of {name}" for name, count in removed.items())
        log(f"Stars left out: {counts}.")
    log(f"Training the networks for {len(_GENERAL)} sets of inputs on simulated stars.")
    stack = unfitted(physics)
    for name, arrays in map_tasks(fit, list(_GENERAL)):
        log(f"  {name}: done")
        stack = stack.with_arrays(arrays)
    log(f"Fitting level 1 to {len(stars):,} measured stars.")
    with threadpool_limits(1):
        sets = measured_sets(training, stack, stars)
        stack = fit_level_1(stack, stars, sets, training.seed)
    return stack_model_bytes(_card(training, stars, removed), stack)


@np.errstate(all="ignore")
def fit_networks(training: Training, name: str) -> tuple[str, dict[str, Values]]:
    """Simulate and observe stars, and fit the two networks of one input set."""
    rng = np.random.default_rng([training.seed, list(_GENERAL).index(name)])
    physics = load_physics(training)
    predictor = StackPredictor(unfitted(physics))
    arrays: dict[str, Values] = {}
    for kind, schedule, draw, heads in (
        ("general", _GENERAL[name], population, None),
        ("white_dwarf", _WHITE_DWARF[name], white_dwarfs, 4),
    ):
        size = max(round(schedule.simulated_stars * training.effort), 20_000)
        stars = placed(physics, draw(physics, size, rng), rng)
        whole = predictor.block(Stars(len(stars), catalogue(name, stars, rng)), 0)
        rows = np.flatnonzero(dict(predictor.input_sets(whole))[name])
        block, stars = whole.rows(rows, name), stars.iloc[rows]
        truth = stars.assign(
            is_young=stars["nature"] == Nature.YOUNG,
            is_stripped=stars["nature"] == Nature.STRIPPED,
        ).astype(float)
        truth[stars["nature"] == Nature.UNREAL] = np.nan
        if not heads:
            is_remnant = stars["star_type"] == StarType.WHITE_DWARF
            truth.loc[is_remnant, ["log_mass", "log_radius", "log_teff", "ag"]] = np.nan
        truth["is_unreal"] = stars["nature"] == Nature.UNREAL
        data = TrainingSet.of(block, truth, heads).rows(block["is_in_range"])
        steps = round(4 * schedule.steps * training.effort)
        layers = fit_network(data, schedule.hidden, steps, training.seed).layers
        arrays |= {f"{name}/{kind}/{n}": layer for n, layer in enumerate(layers)}
    return name, arrays


def unfitted(physics: Physics) -> Stack:
    spec = Spec.from_json(format1.migrated({"recipe": "default"})["spec"])
    weights = {
        f"{name}/weights": np.zeros((2, len(input_set.terms), 13), np.float32)
        for name, input_set in spec.input_sets.items()
    }
    return Stack(spec, weights | physics.atmospheres.dwarf_sequence(physics.dwarfs))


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
