"""Which inputs answer each row, or why none can."""

from collections.abc import Sequence

import numpy as np

from stellar_dask.inference.arrays import (
    Values,
    both,
    either,
    first_that_holds,
    known,
)
from stellar_dask.inference.stack.block import Block, formula
from stellar_dask.inputs import SUFFICIENT
from stellar_dask.schema import Route, Status

# Any of these needs the network that reads more than Gaia's own columns.
_FURTHER_INPUTS = ("teff", "logg", "feh", "distance", "av", "ebv", "j_m", "h_m", "ks_m")


@formula
def has_position(s: Block) -> Values:
    return both(known(s["ra"]), known(s["dec"]))


@formula
def has_poor_parallax(s: Block, *, least_snr: float = 5) -> Values:
    """By the catalogue's own parallax_over_error, so that users can check it."""
    is_good = (s["parallax"] >= least_snr * s["quoted_parallax_error"]) & (
        s["parallax"] > 0
    )
    return both(known(s["parallax"]), ~is_good)


@formula
def is_plainly_spurious(
    s: Block, *, fainter_than_g: float = 18, error_mas: float = 0.6, snr: float = 20
) -> Values:
    """In crowded fields faint sources get large, false parallaxes with large errors."""
    error = s["quoted_parallax_error"]
    return both(
        s["phot_g_mean_mag"] > fainter_than_g,
        error > error_mas,
        s["parallax"] < snr * error,
        ~s["has_poor_parallax"],
    )


@formula
def has_usable_parallax(s: Block) -> Values:
    """A poor one serves with the prior, which needs the position and the true error."""
    has_prior = both(s["has_position"], s["parallax_error"] > 0)
    is_informative = either(~s["has_poor_parallax"], has_prior)
    return both(known(s["parallax"]), is_informative, ~s["is_plainly_spurious"])


@formula
def filled_sets(
    s: Block, *, sets: Sequence[Sequence[Sequence[str]]] = tuple(SUFFICIENT.values())
) -> list[Values]:
    """Whether each row has enough by luminosity, by gravity, and by magnitude."""

    def has(name: str) -> Values:
        return (
            np.asarray(s["has_usable_parallax"])
            if name == "parallax"
            else known(s[name])
        )

    return [both(*(either(*map(has, group)) for group in groups)) for groups in sets]


@formula
def route_status(s: Block) -> Values:
    has_g, has_distance = known(s["phot_g_mean_mag"]), known(s["distance"])
    has_either = either(has_distance, known(s["parallax"]))
    return first_that_holds(
        s.size,
        (s["is_impossible"], Status.IMPOSSIBLE_VALUE),
        (either(*s["filled_sets"]), Status.OK),
        (s["has_placeholder"], Status.IMPOSSIBLE_VALUE),
        (s["is_too_uncertain"], Status.TOO_UNCERTAIN),
        (~either(has_either, has_g), Status.TOO_FEW_INPUTS),
        (~has_either, Status.NO_PARALLAX),
        (~has_g, Status.NO_MAGNITUDE),
        (both(~has_distance, s["is_plainly_spurious"]), Status.SPURIOUS_PARALLAX),
        (~either(has_distance, s["has_usable_parallax"]), Status.POOR_PARALLAX),
        (np.array(True), Status.NO_COLOUR),
    )


@formula
def input_set_code(s: Block) -> Values:
    by_luminosity, _, by_magnitude = s["filled_sets"]
    has_more = either(
        *(known(s[name]) for name in _FURTHER_INPUTS),
        s["is_too_uncertain"],  # So that a growing error switches no network.
        ~known(s["bp_rp"]),
    )
    cases = {
        "luminosity": by_luminosity,
        "gravity": ~by_magnitude,
        "spectrum": has_more,
        "prior": s["prior_weight"] == 1,
        "photometry": np.array(True),
    }
    names = list(s.stack.spec.input_sets)
    return first_that_holds(s.size, *((x, names.index(n)) for n, x in cases.items()))


@formula
def route(s: Block) -> Values:
    if not s["uses_photometry"]:
        return np.array(Route[s.input_set.upper()].value)
    return np.where(known(s["given_teff"]), Route.TEMPERATURE, Route.PHOTOMETRY)
