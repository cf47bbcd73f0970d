"""Measured stars as level 1 sees them: drawn within their errors, by every route."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stellar_dask.batches import Stars
from stellar_dask.inference.arrays import Values
from stellar_dask.inference.model import Predictor
from stellar_dask.inference.physics import logg_of
from stellar_dask.inference.stack.block import Block, Stack
from stellar_dask.inference.stack.predictor import StackPredictor
from stellar_dask.training.measured import GIANT_SAMPLES, QUANTITIES
from stellar_dask.training.simulation.atmospheres import Atmospheres

DRAWS = 10
_KEPLER_FIELD, _KEPLER_GIANT_G = (290.7, 44.5), 11.8
_USUAL_AV = 0.15
_LIGHTEST_COMPUTED = np.log10(0.85)
_SPECTROSCOPIC_LOGG_ERROR = 0.1
# What each view of a star hides, so that the rest reaches another network.
_VIEWS = (
    (),
    ("luminosity",),
    ("luminosity", "phot_g_mean_mag"),
    ("luminosity", "teff", "logg", "feh"),
)


def augment(
    stars: pd.DataFrame, quantities: Iterable[str], draws: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Each star, then `draws` copies of it, all under the star's index label.

    In a copy each quantity is uniform between its `_lower` and `_upper` columns; the
    bounds move with it, so its error bar keeps its size. A value without bounds
    stays as it is. Split by index label, so that no star straddles two folds.
    """
    copies = stars.iloc[np.repeat(np.arange(len(stars)), draws + 1)].copy()
    is_drawn = np.arange(len(copies)) % (draws + 1) > 0
    for name in quantities:
        columns = [name, f"{name}_lower", f"{name}_upper"]
        values = copies[columns].to_numpy(float)
        value, lower, upper = values.T
        drawn = lower + rng.random(len(copies)) * (upper - lower)
        shift = np.nan_to_num(drawn - value) * is_drawn
        copies[columns] = values + shift[:, np.newaxis]
    return copies


@dataclass(frozen=True)
class CalibrationSet:
    """The rows of one input set. Pairs are for log mass, then log radius."""

    star: Values  # The index label in the table of measured stars.
    block: Block  # With level 0 worked out, and nothing that level 1 fits.
    truth: Values
    variance: Values  # Of truth less network: infinite where the truth is no test.

    def rows(self, mask: Values) -> "CalibrationSet":
        block = self.block.rows(np.flatnonzero(mask))
        return CalibrationSet(
            self.star[mask], block, self.truth[:, mask], self.variance[:, mask]
        )


def with_photometry(
    stars: pd.DataFrame, atmospheres: Atmospheres, rng: np.random.Generator
) -> pd.DataFrame:
    """Give Gaia's columns, computed, to the stars that lack them."""
    log_radius = np.log10(stars["radius"].to_numpy())
    logg = logg_of(np.log10(stars["mass"].to_numpy()), log_radius)
    absolute_g, colour, *_ = atmospheres.photometry(
        np.log10(stars["teff"].to_numpy()),
        log_radius,
        logg,
        stars["feh"].fillna(0).to_numpy(),
    ).values()
    # Most lie in Kepler's field, where its limit in magnitude sets a giant's distance.
    ra, dec = (
        stars["ra"].fillna(_KEPLER_FIELD[0]),
        stars["dec"].fillna(_KEPLER_FIELD[1]),
    )
    at_limit = np.fmin(10 ** (0.2 * (_KEPLER_GIANT_G - absolute_g) + 1), 3000)
    distance_pc = np.where(stars["sample"].isin(GIANT_SAMPLES), at_limit, 250)
    av = np.full(len(stars), _USUAL_AV)
    ag, excess = atmospheres.reddening(np.log10(stars["teff"].to_numpy()), av)
    computed = pd.DataFrame(
        {
            "ra": ra,
            "dec": dec,
            "phot_g_mean_mag": absolute_g + 5 * np.log10(distance_pc / 10) + ag,
            "bp_rp": colour + excess + rng.normal(0, 0.015, len(stars)),
            "distance": distance_pc * rng.normal(1, 0.015, len(stars)),
            "distance_error": distance_pc * 0.015,
            "av": np.fmax(rng.normal(av, 0.06), 0),
            "av_error": 0.06,
        },
        stars.index,
    )
    is_computed = stars["phot_g_mean_mag"].isna()
    return stars.combine_first(computed[is_computed]).assign(is_computed=is_computed)


def calibration_sets(
    stack: Stack,
    stars: pd.DataFrame,
    rng: np.random.Generator,
    offset_mas: float | None = None,
) -> dict[str, CalibrationSet]:
    """Draw each star within its error bars, and run the networks on every draw."""
    rows = pd.concat(_views(augment(stars, QUANTITIES, DRAWS, rng), rng))
    return level_0(stack, rows, offset_mas)


@np.errstate(all="ignore")
def level_0(
    stack: Stack, rows: pd.DataFrame, offset_mas: float | None = None
) -> dict[str, CalibrationSet]:
    """For each input set that has a level 1, the rows taken for ordinary stars."""
    predictor, sets = StackPredictor(stack), {}
    whole = predictor.block(stars_of(predictor, rows), offset_mas)
    for name, is_member in predictor.input_sets(whole):
        if is_member.any() and stack.spec.input_sets[name].terms:
            block = whole.rows(np.flatnonzero(is_member), name)
            found = _calibration_set(rows[is_member], block)
            block.work_out("shares", *["kernel_points"] * (name == "luminosity"))
            sets[name] = found.rows(block["status"] == 0)
    return sets


def stars_of(predictor: Predictor, table: pd.DataFrame) -> Stars:
    names = predictor.inputs & set(table)
    return Stars(len(table), {name: table[name].to_numpy("f") for name in names})


def estimates_of(
    predictor: Predictor,
    table: pd.DataFrame,
    offset_mas: float | None = None,
    extra: Sequence[str] = (),
) -> pd.DataFrame:
    """The predictor's answers for a table in standard names, under its index."""
    estimates = predictor.predict(stars_of(predictor, table), offset_mas, extra)
    return estimates.to_arrow().to_pandas().set_axis(table.index)


def _views(draws: pd.DataFrame, rng: np.random.Generator) -> Iterator[pd.DataFrame]:
    draws = draws.drop(columns=["star", "system", "aliases"], errors="ignore")
    draws["is_drawn"] = draws.index.duplicated()
    fate = np.where(draws["is_drawn"], rng.random(len(draws)), 0.5)
    # Most users have no gravity, or a spectroscopic one.
    is_blurred = (fate < 0.2) & (draws["logg_upper"] - draws["logg"] < 0.05).to_numpy()
    blurred = draws["logg"] + rng.normal(0, _SPECTROSCOPIC_LOGG_ERROR, len(draws))
    for suffix, side in (("", 0), ("_lower", -1), ("_upper", 1)):
        column = f"logg{suffix}"
        draws[column] = np.where(
            is_blurred, blurred + side * _SPECTROSCOPIC_LOGG_ERROR, draws[column]
        )
    # The samples of giants were cut in metallicity, so they are fair only given it.
    is_giant = draws["sample"].isin(GIANT_SAMPLES).to_numpy()
    draws["feh"] = draws["feh"].mask((rng.random(len(draws)) < 0.15) & ~is_giant)
    for hidden in _VIEWS:
        view = draws.assign(**dict.fromkeys(hidden, np.nan))
        if "phot_g_mean_mag" not in hidden:
            view["logg"] = view["logg"].mask(fate > 0.6)
        if "teff" in hidden:  # Computed photometry alone would test nothing.
            view = view[~view["is_computed"]]
        yield view


def _calibration_set(rows: pd.DataFrame, block: Block) -> CalibrationSet:
    truth, variance = [], []
    for name in ("mass", "radius"):
        value = rows[name].to_numpy()
        error = (rows[f"{name}_upper"] - rows[f"{name}_lower"]).to_numpy() / 2
        error_dex = np.nan_to_num(error / value, nan=0.05) / np.log(10)
        width = block.network_widths(name).mean(axis=0)
        truth.append(np.log10(value))
        variance.append(error_dex**2 + width**2 + 0.01**2)
    # These masses come from a relation, and are no measurements of the stars.
    variance[0][(rows["sample"] == "cifuentes").to_numpy()] = np.inf
    # The kernel is fitted to published values, which already hold their errors once.
    # Draws would add them again, so there the published row stands for them all.
    stand_in = np.where(rows["is_drawn"], np.inf, 1 / DRAWS)
    variance = [
        np.where(block["kernel_weight"] > 0.5, v * stand_in, v) for v in variance
    ]
    if block["uses_photometry"]:
        # Photometry computed from a radius says nothing about how good radii are.
        is_computed = rows["is_computed"].to_numpy()
        variance[1][is_computed] = np.inf
        # Light stars in close binaries are inflated and spotted, unlike single ones.
        variance[0][is_computed & (block["hr_position"][0] < _LIGHTEST_COMPUTED)] = (
            np.inf
        )
    return CalibrationSet(
        rows.index.to_numpy(), block, np.array(truth), np.array(variance)
    )
