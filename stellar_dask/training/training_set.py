"""The simulated rows that each network learns from.

Common rows are thinned out by what the network is shown, and by nothing else. That
leaves the odds between the truths behind any one row as they are in the Galaxy, so the
network learns the posterior, and yet it sees enough of the bright, near and rare stars.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from stellar_dask.batches import Stars
from stellar_dask.inference.arrays import Values, ramp
from stellar_dask.inference.stack.block import Block
from stellar_dask.inference.stack.predictor import StackPredictor
from stellar_dask.schema import StarType, Status
from stellar_dask.training.definition import WHITE_DWARF_HEADS
from stellar_dask.training.networks import TrainingSet
from stellar_dask.training.simulation.galaxy import Galaxy
from stellar_dask.training.simulation.observing import HIDDEN, Observed, observe
from stellar_dask.training.simulation.physics import Rng
from stellar_dask.training.simulation.sampling import Plane, evened, resampled

_UNREAL_SHARE = 0.02
_CHUNK_ROWS = 500_000


def simulated_rows(
    galaxy: Galaxy, input_set: str, size: int, rng: Rng, *, surplus: float = 4
) -> pd.DataFrame:
    """Weighted stars, drawn roughly as `training_set` will want them."""

    def preference(stars: pd.DataFrame) -> Values:
        g_mag, distance = stars["g_mag"].to_numpy(), stars["distance_kpc"].to_numpy()
        error = distance * (0.022 + 0.47 * 10 ** (0.32 * (np.fmin(g_mag, 21) - 20)))
        weight = stars["weight"].to_numpy(float) * _reach(input_set, g_mag, error)
        if input_set in ("luminosity", "gravity"):
            weight *= ~_is_far(stars)
        hr_diagram = (
            stars["log_radius"].to_numpy() / 0.1,
            stars["log_teff"].to_numpy() / 0.025,
        )
        rest = (
            (g_mag, np.log10(error) / 0.25),
            (np.abs(stars["z"].to_numpy()) * 10,),
            (stars["feh"].to_numpy() / 0.25, hr_diagram[1] / 3),
        )
        return evened(weight, *_planes(input_set, hr_diagram, *rest))

    stars = galaxy.sample(
        size, preference, rng, depth=3 if input_set == "prior" else 1.6, surplus=surplus
    )
    if input_set in ("luminosity", "gravity"):
        stars["weight"] *= _reach(input_set, stars["g_mag"].to_numpy(), np.zeros(()))
    return stars


def _is_far(stars: pd.DataFrame) -> Values:
    return np.asarray(stars["distance_kpc"].to_numpy() > 1000)


def _reach(input_set: str, g_mag: Values, error: Values) -> Values:
    """How likely a star is to come to an input set, by G and its parallax's error."""
    if input_set == "prior":
        return np.asarray(0.003 + ramp(error, 0.07, 0.15))
    if input_set == "photometry":
        return np.asarray(0.004 + ramp(error, 0.7, 0.25))
    # Spectra are taken of bright stars, and of ever fewer of the faint.
    return np.asarray(10 ** (-0.4 * np.clip(g_mag - 12, 0, 10)))


def _planes(
    input_set: str,
    hr_diagram: Sequence[Values],
    depth: Sequence[Values],
    latitude: Sequence[Values],
    oddity: Sequence[Values],
) -> list[Plane]:
    if input_set == "prior":
        return [(depth, 0.5), (latitude, 0.55), (hr_diagram, 0.45), (oddity, 0.2)]
    if input_set in ("luminosity", "gravity"):
        return [(hr_diagram, 0.72), (oddity, 0.35)]
    return [(depth, 0.6), (latitude, 0.4), (hr_diagram, 0.62), (oddity, 0.35)]


def training_set(galaxy: Galaxy, network: str, size: int, rng: Rng) -> TrainingSet:
    """`network` is an input set's name, then `/general` or `/white_dwarf`."""
    input_set, kind = network.split("/")
    heads = None
    if kind == "white_dwarf":
        own = {
            name: stars[stars["star_type"] == StarType.WHITE_DWARF]
            for name, stars in galaxy.populations.items()
        }
        galaxy, heads = (
            replace(galaxy, populations={n: s for n, s in own.items() if len(s)}),
            WHITE_DWARF_HEADS,
        )
    stars = simulated_rows(galaxy, input_set, size if heads else 3 * size // 2, rng)
    real, weight, planes = _observed(galaxy, stars, input_set, heads, rng)
    rows = list(planes)
    weight = evened(
        weight, *_planes(input_set, rows[:2], rows[2:4], rows[4:5], rows[5:])
    )
    real = real.rows(resampled(weight, size, rng))
    if heads:
        return real
    unreal, *_ = _observed(
        galaxy, galaxy.unreal(stars[::10], size // 10, rng), input_set, heads, rng
    )
    data = TrainingSet.joined(
        [real, unreal.rows(np.arange(len(unreal.truth))[: int(size * _UNREAL_SHARE)])]
    )
    return data.rows(rng.permutation(len(data.truth)))


@np.errstate(all="ignore")
def _observed(
    galaxy: Galaxy, stars: pd.DataFrame, input_set: str, heads: int | None, rng: Rng
) -> tuple[TrainingSet, Values, Values]:
    """The rows that reach the network, their weights, and what they are thinned by."""
    parts, weights, planes = [], [], []
    for start in range(0, len(stars), _CHUNK_ROWS):
        seen = observe(
            galaxy, stars[start : start + _CHUNK_ROWS], HIDDEN[input_set], rng
        )
        block, rows = _reaching(galaxy, seen, input_set)
        truth = {head: values[rows] for head, values in seen.truth.items()}
        is_used = block["is_in_range"] & np.isfinite(block["features"]).all(axis=0)
        parts.append(TrainingSet.of(block, truth, heads).rows(is_used))
        weight, coordinates = seen.weight[rows], _coordinates(block)
        if input_set == "spectrum":
            weight = weight * _reach(input_set, block["phot_g_mean_mag"], np.zeros(()))
        weights.append(weight[is_used])
        planes.append(coordinates[:, is_used])
    return TrainingSet.joined(parts), np.concatenate(weights), np.hstack(planes)


def _reaching(galaxy: Galaxy, seen: Observed, input_set: str) -> tuple[Block, Values]:
    predictor = StackPredictor(galaxy.stack)
    whole = predictor.block(Stars(len(seen.weight), seen.inputs), 0)
    is_member = dict(predictor.input_sets(whole))[input_set]
    if input_set == "prior":  # It is the photometry's expert too, and overlaps with it.
        is_member = (
            (whole["route_status"] == Status.OK)
            & whole["has_position"]
            & (whole["parallax_snr"] < 9)
        )
    rows = np.flatnonzero(is_member & (seen.weight > 0))
    return whole.rows(rows, input_set), rows


def _coordinates(s: Block) -> Values:
    """For `_planes`, from the features alone."""
    depth = latitude = speed = 0 * s["temperature"]
    error = depth
    if s["uses_photometry"]:
        depth, error = s["faintness"], 2 * np.log10(s["root_distance_error"]) / 0.25
        latitude, speed = np.abs(s["sky"].direction[2]) * 10, s["log_speed"]
    oddity = (
        speed
        if s.input_set in ("photometry", "prior")
        else np.fmax(speed, 2 - 3 * s["weighted_feh"])
    )
    if s["uses_photometry"] and s.input_set != "spectrum":
        warmth = np.sign(s["colour"]) * np.log1p(np.abs(s["colour"])) / 0.045
    else:
        warmth = s["temperature"] / 0.025
    return np.array(
        np.broadcast_arrays(
            s["log_radius_guess"] / 0.1,
            warmth,
            depth,
            error,
            latitude,
            oddity,
            warmth / 3,
        ),
        "f",
    )


def as_gaia_lists(galaxy: Galaxy, size: int, evenness: float, rng: Rng) -> pd.DataFrame:
    """Random rows like Gaia DR3's; with `evenness`, more of the bright and near."""

    def preference(stars: pd.DataFrame) -> Values:
        plane = (
            stars["g_mag"].to_numpy(),
            np.log10(stars["distance_kpc"].to_numpy()) / 0.2,
        )
        return evened(stars["weight"].to_numpy(float), (plane, evenness))

    stars = galaxy.sample(max(3 * size, 200_000), preference, rng, depth=2.5, surplus=7)
    seen = observe(galaxy, stars, dict.fromkeys(HIDDEN["prior"], 0), rng, is_dr3=True)
    rows = resampled(preference(stars.assign(weight=seen.weight)), size, rng)
    inputs = {name: values[rows] for name, values in seen.inputs.items()}
    inputs["parallax"] += StackPredictor(galaxy.stack).block(Stars(size, inputs))[
        "dr3_zero_point"
    ]
    return pd.DataFrame(inputs)
