"""What users measure of a star themselves, with the errors that they quote and have."""

from collections.abc import Mapping

import numpy as np

from stellar_dask.inference.arrays import LN_10, Values, ramp
from stellar_dask.inputs import INPUTS
from stellar_dask.training.simulation.physics import Columns, Rng


def users_measurements(
    star: Columns, truth: Columns, hidden: Mapping[str, float], rng: Rng
) -> Columns:
    """The user's measurements, with the errors that surveys have and do not quote."""
    if "feh" not in hidden:
        return {}
    size, log_teff, logg = len(star["av"]), truth["log_teff"], truth["logg"]
    teff_floor = np.interp(
        log_teff, [3.52, 3.64, 3.85, 4.05], [0.015, 0.008, 0.008, 0.03]
    )
    columns = {
        **_measured("teff", 10**log_teff, teff_floor, rng),
        **_measured(
            "feh", star["feh"], np.interp(log_teff, [3.55, 3.65], [0.12, 0.05]), rng
        ),
        **_measured("av", star["av"], 0.02 + 0.08 * star["av"], rng),
    }
    columns["av"] = np.fmax(columns["av"], 0)
    error = np.where(
        rng.random(size) < 0.3,
        10 ** rng.uniform(-3, -1.55, size),
        _quoted_error("logg", rng, size),
    )
    is_seismic = rng.random(size) < np.interp(error, [0.01, 0.025], [0.95, 0])
    floor = np.where(is_seismic, 0.004, np.interp(logg, [3.3, 3.9], [0.06, 0.14]))
    floor += ~is_seismic * 0.1 * ramp(log_teff, 3.62, 3.55)
    noise = np.hypot(error, floor) * 0.85 * rng.standard_t(4, size)
    # Many analyses of F stars' spectra find gravities that are too high.
    is_biased = ~is_seismic & (logg > 3.5) & (rng.random(size) < 0.6)
    noise += is_biased * np.interp(log_teff, [3.76, 3.82, 3.88, 3.95], [0, 0.3, 0.3, 0])
    # Beside a luminosity, a gravity may simply be wrong.
    noise += ("logg" in hidden) * (rng.random(size) < 0.02) * rng.normal(0, 1.5, size)
    columns |= {
        "logg": np.clip(logg + noise, *INPUTS["logg"].possible),
        "logg_error": error,
    }
    if "distance" in hidden:
        columns |= _measured("distance", 1000 * star["distance_kpc"], 0.005, rng)
    elif "logg" in hidden:
        columns |= _measured("luminosity", 10 ** truth["log_luminosity"], 0.01, rng)
    return columns


def _quoted_error(name: str, rng: Rng, size: int) -> Values:
    kind = INPUTS[name].uncertainty
    assert kind
    usual = kind.typical * np.exp(rng.normal(-0.4, 0.7, size))
    any_size = np.exp(
        rng.uniform(np.log(kind.typical / 30), np.log(kind.largest), size)
    )
    return np.fmin(
        np.where(rng.random(size) < 0.3, any_size, usual), 0.999 * kind.largest
    )


def _measured(name: str, truth: Values, floor: Values | float, rng: Rng) -> Columns:
    """A value and its quoted error. `floor` is the error that nobody quotes."""
    kind, error = INPUTS[name].uncertainty, _quoted_error(name, rng, len(truth))
    noise = np.hypot(error, floor) * 0.9 * rng.standard_t(6, len(truth))
    if not (kind and kind.is_relative):
        return {
            name: np.clip(truth + noise, *INPUTS[name].possible),
            f"{name}_error": error,
        }
    value = truth * np.exp(np.clip(noise, -2 * LN_10, 2 * LN_10))
    return {name: value, f"{name}_error": error * value}
