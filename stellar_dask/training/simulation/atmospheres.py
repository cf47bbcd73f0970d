"""Gaia's and 2MASS's photometry of a star of given temperature, gravity and [Fe/H]."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d, map_coordinates
from sklearn.linear_model import Ridge
from sklearn.preprocessing import SplineTransformer

from stellar_dask.inference.arrays import Values, ramp
from stellar_dask.inference.formulas.photometry import COLOUR_RANGE, LOG_TEFF_RANGE
from stellar_dask.inference.physics import log_luminosity_of
from stellar_dask.training.simulation import grids
from stellar_dask.training.simulation.grids import COLOURS

_LOG_TEFF = np.linspace(*LOG_TEFF_RANGE, 581)
_LOGG = np.linspace(-0.5, 5.5, 7)
_FEH = np.linspace(-2.5, 0.5, 13)
_AXES = (_LOG_TEFF, _LOGG, _FEH)
# PARSEC's photometry is trusted between these temperatures.
_PARSEC_LOG_TEFF = (3.42, 4.7)
_CURVE_POINTS = 256
_REDDEST = (2.3, 2.6, 3.4, 3.6)  # Where each of Casagrande's relations ends.


@dataclass(frozen=True)
class Atmospheres:
    """Tables on one grid, and Gaia's extinction law.

    PARSEC's photometry gives the trends. The scale is then moved to observed stars
    where there are any: Casagrande's for 4,000 to 7,500 K, Mamajek's for cool dwarfs.
    """

    colours: Values  # Each of `COLOURS`.
    corrections: Values  # BC_G
    law: pd.DataFrame

    @classmethod
    def fit(cls, parsec: pd.DataFrame, dwarfs: pd.DataFrame, folder: Path) -> Self:
        points = parsec.query("phase < 8").iloc[::3]
        state = (points["log_teff"], points["logg"], points["metallicity"])
        bolometric = grids.SUN_BOLOMETRIC_MAG - 2.5 * points["log_luminosity"]
        colours = np.array([_surface(*state, points[name]) for name in COLOURS])
        corrections = _surface(*state, bolometric - points["absolute_g"])
        # Hotter than the grid, Gaia sees the Rayleigh-Jeans tail.
        corrections -= 7.5 * np.fmax(_mesh()[0] - _PARSEC_LOG_TEFF[1], 0)

        log_teff = _mesh()[0]
        warm = ramp(log_teff, 3.58, 3.62) * ramp(log_teff, 3.92, 3.86)
        relations = grids.colour_temperature(folder)
        for own, relation, reddest in zip(colours, relations, _REDDEST, strict=True):
            own += warm * _casagrande_shift(own, relation, reddest)
        table = grids.bolometric_corrections(folder).query("3500 <= teff <= 9000")
        table = table[table["feh"].between(-2.5, 0.5)]
        state = (np.log10(table["teff"]), table["logg"], table["feh"])
        corrections += warm * (_surface(*state, table["correction"]) - corrections)

        bolometric = grids.SUN_BOLOMETRIC_MAG - 2.5 * dwarfs["log_luminosity"]
        # Beyond M8 BP is too faint to measure, and the colour stops changing.
        observed = dwarfs.assign(
            colour=dwarfs["colour"].where(dwarfs["log_teff"] > 3.38, 5.0)
        )
        pairs = zip(colours, COLOURS, strict=True)
        return cls(
            np.array([_on_cool_dwarfs(own, dwarfs, observed[n]) for own, n in pairs]),
            _on_cool_dwarfs(corrections, dwarfs, bolometric - dwarfs["absolute_g"]),
            grids.extinction_law(folder),
        )

    def photometry(
        self, log_teff: Values, log_radius: Values, logg: Values, feh: Values
    ) -> dict[str, Values]:
        """`absolute_g` and the colours, with no dust."""
        place = [
            (values - axis[0]) / (axis[1] - axis[0])
            for values, axis in zip((log_teff, logg, feh), _AXES, strict=True)
        ]
        *colours, correction = (
            map_coordinates(table, place, order=1, mode="nearest")
            for table in (*self.colours, self.corrections)
        )
        log_luminosity = log_luminosity_of(log_radius, log_teff)
        absolute_g = grids.SUN_BOLOMETRIC_MAG - 2.5 * log_luminosity - correction
        return {"absolute_g": absolute_g, **dict(zip(COLOURS, colours, strict=True))}

    def reddening(self, log_teff: Values, av: Values) -> tuple[Values, Values]:
        """A_G and E(BP-RP)."""
        x, a = np.clip(10**log_teff, 3500, 10000) / 5040, av
        powers = [x**0, x, x * x, x**3, a, a * a, a**3, x * a, a * x * x, x * a * a]
        g, bp, rp = self.law.loc[["kG", "kBP", "kRP"]].to_numpy() @ np.array(powers)
        return g * av, (bp - rp) * av

    def dwarf_sequence(self, dwarfs: pd.DataFrame) -> dict[str, Values]:
        """Smooth reference curves, for the features."""
        sized = dwarfs.dropna(subset="log_radius")
        log_radius = np.interp(_LOG_TEFF, sized["log_teff"], sized["log_radius"])
        zero = np.zeros_like(_LOG_TEFF)
        unit_g, colour, *infrared = self.photometry(
            _LOG_TEFF, zero, zero + 4.5, zero
        ).values()
        by_teff = gaussian_filter1d(
            [colour, 0.2 * unit_g, log_radius], 2, mode="nearest"
        )

        # Outside this span colour hardly depends on temperature, so the curves go flat.
        span = np.flatnonzero((_LOG_TEFF > 3.41) & (_LOG_TEFF < 4.4))[::-1]
        colours = np.linspace(*COLOUR_RANGE, _CURVE_POINTS)
        rising = np.maximum.accumulate(by_teff[0, span])
        by_colour = [
            np.interp(colours, rising, y[span])
            for y in (_LOG_TEFF, *by_teff[1:], *infrared)
        ]
        smooth = gaussian_filter1d(by_colour, 1.5, mode="nearest")
        return {
            "sequence/by_colour": smooth[:3].astype(np.float32),
            "sequence/infrared": smooth[3:].astype(np.float32),
            "sequence/by_log_teff": by_teff.astype(np.float32),
        }


def _mesh() -> tuple[Values, ...]:
    return tuple(np.meshgrid(*_AXES, indexing="ij"))


def _surface(log_teff: Values, logg: Values, feh: Values, target: Values) -> Values:
    """Smooth points onto the grid: splines in Teff, low orders in the rest."""
    low, high = np.clip([np.min(log_teff), np.max(log_teff)], *_PARSEC_LOG_TEFF)
    knots = low + (high - low) * np.linspace(0, 1, 22)[:, np.newaxis] ** 1.7
    splines = SplineTransformer(degree=2, knots=knots).fit(knots)

    def design(log_teff: Values, logg: Values, feh: Values) -> Values:
        basis = splines.transform(np.reshape(np.asarray(log_teff), (-1, 1)))
        g, z = (np.ravel(logg) - 4.5) / 4, np.ravel(feh)
        factors = (g**0, g, g * g, z, z * z / 2, g * z)
        return np.hstack([basis * factor[:, np.newaxis] for factor in factors])

    ridge = Ridge(alpha=0.01, fit_intercept=False).fit(
        design(log_teff, logg, feh), target
    )
    surface: Values = ridge.predict(design(*_mesh())).reshape(_mesh()[0].shape)
    return surface


def _casagrande_shift(colours: Values, a: Values, reddest: float) -> Values:
    """What takes each colour to the one that Casagrande's relation gives."""
    log_teff, logg, feh = _mesh()
    teff, logg = np.clip(10**log_teff, 3800, 8400), np.clip(logg, 1, 4.7)

    def temperature(x: Values) -> Values:
        powers = np.array([x**0, x, x**2, x**3, x**5])
        plain, by_logg = np.tensordot([a[:5], a[5:10]], powers, 1)
        by_feh = np.tensordot(a[10:14], powers[:4], 1) + a[14] * logg * x
        return np.asarray(plain + logg * by_logg + feh * by_feh)

    colour = np.clip(colours, 0.1, 0.83 * reddest)
    for _ in range(8):
        slope = (temperature(colour + 0.01) - temperature(colour)) / 0.01
        step = (teff - temperature(colour)) / np.fmin(slope, -300)
        colour = np.clip(colour + step, 0, reddest)
    return np.asarray(np.clip(colour - colours, -0.15, 0.15))


def _on_cool_dwarfs(table: Values, dwarfs: pd.DataFrame, observed: pd.Series) -> Values:
    """Move the table so that it passes through the observed sequence under 4,000 K."""
    is_known = observed.notna()
    sequence = np.interp(_LOG_TEFF, dwarfs["log_teff"][is_known], observed[is_known])
    # Late K dwarfs have log g = 4.65, late M dwarfs 5.2.
    logg = np.interp(_LOG_TEFF, [3.43, 3.6], [5.25, 4.65])
    at_solar_feh = table[:, :, np.searchsorted(_FEH, 0)]
    own = [np.interp(g, _LOGG, row) for g, row in zip(logg, at_solar_feh, strict=True)]
    shift = gaussian_filter1d(sequence - own, 2, mode="nearest")
    log_teff, gravity, _ = _mesh()
    weight = ramp(log_teff, 3.63, 3.59) * ramp(gravity, 1.5, 3.5)
    return np.asarray(table + weight * shift[:, np.newaxis, np.newaxis])
