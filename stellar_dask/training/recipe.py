"""The recipe of the shipped model."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from stellar_dask.callbacks import Log, MapFunction
from stellar_dask.inference import blend
from stellar_dask.inference.blend import Relations
from stellar_dask.inference.kernel import COORDINATES, Kernel
from stellar_dask.inference.model_file import model_bytes, pack_arrays
from stellar_dask.inference.stack import Experts, Stack
from stellar_dask.inference.triage import Evidence
from stellar_dask.training import measured
from stellar_dask.training.calibration import fit_blend, zero_weights
from stellar_dask.training.calibration_set import Examples, examples_of, with_photometry
from stellar_dask.training.networks import Lessons, fit_network
from stellar_dask.training.simulation import grids
from stellar_dask.training.simulation.observing import placed
from stellar_dask.training.simulation.other_stars import white_dwarfs
from stellar_dask.training.simulation.physics import Physics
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
    Evidence.SPECTRUM: Schedule(2_400_000, (95, 63, 63), 15_000),
    Evidence.PHOTOMETRY: Schedule(2_400_000, (63, 63, 47), 15_000),
    Evidence.LUMINOSITY: Schedule(2_000_000, (63, 63, 63), 12_000),
    Evidence.GRAVITY: Schedule(800_000, (47, 47, 47), 4_000),
}
_WHITE_DWARF = {
    **dict.fromkeys(Evidence, Schedule(300_000, (47, 47, 31), 4_000)),
    # Nearly every white dwarf comes this way.
    Evidence.PHOTOMETRY: Schedule(1_200_000, (47, 47, 31), 12_000),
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
    fit = functools.partial(fit_experts, training)
    if training.excluded:
        counts = ", ".join(f"{count:,} of {name}" for name, count in removed.items())
        log(f"Stars left out: {counts}.")
    log(f"Training the networks for {len(_GENERAL)} sets of inputs on simulated stars.")
    experts = {}
    for evidence, fitted in map_tasks(fit, list(_GENERAL)):
        log(f"  {evidence.name.lower()}: done")
        experts[evidence] = fitted
    stack = unblended(physics, experts)
    log(f"Fitting level 1 to {len(stars):,} measured stars.")
    with threadpool_limits(1):
        examples = measured_examples(training, stack, stars)
        stack = fit_blend(stack, stars, examples, training.seed)
    return model_bytes(_card(training, stars, removed), pack_arrays(stack.to_arrays()))


def fit_experts(training: Training, evidence: Evidence) -> tuple[Evidence, Experts]:
    """Simulate and observe stars, and fit the two networks of one kind of evidence."""
    rng = np.random.default_rng([training.seed, evidence])
    physics = load_physics(training)
    sequence = physics.atmospheres.dwarf_sequence(physics.dwarfs)
    networks = []
    # With more threads the rounding, and so the model, would vary with the cores.
    with threadpool_limits(1):
        for schedule, draw, select in (
            (_GENERAL[evidence], population, Lessons.for_general_network),
            (_WHITE_DWARF[evidence], white_dwarfs, Lessons.quantities_only),
        ):
            size = max(round(schedule.simulated_stars * training.effort), 20_000)
            stars = placed(physics, draw(physics, size, rng), rng)
            lessons = select(Lessons.of(evidence, stars, sequence, rng))
            steps = round(schedule.steps * training.effort)
            fitted = fit_network(lessons, schedule.hidden, steps, training.seed)
            networks.append(fitted.to_network())
    return evidence, Experts(*networks)


def unblended(physics: Physics, experts: Mapping[Evidence, Experts]) -> Stack:
    return Stack(
        sequence=physics.atmospheres.dwarf_sequence(physics.dwarfs),
        experts={evidence: experts[evidence] for evidence in Evidence},
        relations=Relations(
            np.zeros((len(blend.SERVES), blend.RELATION_TERMS), np.float32),
            Kernel(np.zeros((0, COORDINATES), np.float32), np.zeros(1, np.float32)),
        ),
        weights={evidence: zero_weights(evidence) for evidence in Evidence},
    )


def fitting_stars(training: Training) -> tuple[pd.DataFrame, dict[str, int]]:
    """The measured stars to fit, and how many each table lost to the excluded list."""
    stars = measured.measured_stars(training.folder)
    is_excluded = measured.is_listed(stars, training.excluded)
    removed = is_excluded.groupby(stars["sample"], sort=False).sum().to_dict()
    ultracool = grids.ultracool_dwarfs(training.folder)
    removed["sanghi"] = int(measured.is_listed(ultracool, training.excluded).sum())
    return measured.thinned(stars[~is_excluded], training.seed), removed


def measured_examples(
    training: Training, stack: Stack, stars: pd.DataFrame
) -> dict[Evidence, Examples]:
    rng = np.random.default_rng(training.seed)
    return examples_of(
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
        "recipe": "default",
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
