"""Level 1 of the stack: a linear blend of the members, region by region.

The networks know simulated stars only. Here measured stars correct them: through
relations fitted to those stars, and through weights fitted out of fold. A region
with no measured stars has zero weights, and keeps the network's answer.
"""

from dataclasses import dataclass

import numpy as np

from stellar_dask.batches import Floats
from stellar_dask.inference import kernel
from stellar_dask.inference.arrays import Values, clip, ramp
from stellar_dask.inference.physics import (
    SUN_LOG_TEFF,
    SUN_LOGG,
    log_luminosity_of,
    log_mass_of,
    logg_of,
)

# Dwarfs and subgiants share out between these masses, as overlapping triangles.
_DWARF_KNOTS = np.log10([0.07, 0.12, 0.28, 0.55, 0.7, 1.0, 1.5, 2.5, 8, 30])
_KNOT_STARTS = _DWARF_KNOTS[:-1, np.newaxis].astype(np.float32)
_KNOT_SLOPES = (1 / np.diff(_DWARF_KNOTS))[:, np.newaxis].astype(np.float32)
_DWARFS = len(_DWARF_KNOTS)
RED_GIANTS, OTHER_GIANTS, WHITE_DWARFS = range(_DWARFS, _DWARFS + 3)
REGIONS = WHITE_DWARFS + 1

# Each relation serves some regions, around a centre in (log Teff, log L).
RELATION_REGIONS = {
    "red dwarfs": (1, 2, 3),
    "Sun-like stars": (4, 5, 6),
    "hot stars": (7, 8, 9),
    "red giants": (RED_GIANTS,),
}
SERVES = np.array(
    [np.isin(range(REGIONS), regions) for regions in RELATION_REGIONS.values()],
    np.float32,
)
RELATION_TERMS = 12
# A relation is a polynomial: far from its stars it may not pull further than this.
_LARGEST_PULL_DEX = 0.12

TERMS = (
    "offset",
    "relation",
    "Stefan-Boltzmann",
    "metallicity",
    "offset with gravity",
    "relation with gravity",
    "gravity",
    "kernel",
    "kernel radius",
)
PHOTOMETRY_TERMS = 2  # Photometry alone has use for the first two only.
# Scales that give every weight a like size, as the ridge's one prior assumes.
_OFFSET_DEX, _DEX_PER_FEH = 0.03, 0.1


@dataclass(frozen=True)
class Members:
    """What level 0 says of a block of stars; logarithms are decimal."""

    log_mass: Values  # These three are the network's medians.
    log_radius: Values
    log_teff: Values
    plain_log_radius: Values  # Stefan-Boltzmann's.
    feh: Values  # 0 where unknown.
    logg: Values  # Likewise.
    logg_error: Values
    gravity_weight: Values
    track_log_mass: Values  # The gravity network's, from Teff, log g and [Fe/H] alone.
    kernel_weight: Values  # 0 where the kernel regression has no say.

    @property
    def gravity_log_mass(self) -> Values:
        """From M = g R²."""
        return log_mass_of(self.logg, self.plain_log_radius)

    @property
    def kernel_points(self) -> Floats:
        discord = self.gravity_log_mass - self.track_log_mass
        return kernel.coordinates(
            self.log_teff, self.logg, self.logg_error, self.feh, discord
        )

    @property
    def log_luminosity(self) -> Values:
        return log_luminosity_of(self.log_radius, self.log_teff)


@dataclass(frozen=True)
class Relations:
    """The members that are fitted to measured stars."""

    polynomials: Floats  # Relation by term.
    kernel: kernel.Kernel


@dataclass(frozen=True)
class Blend:
    """The relations, and for one kind of evidence the weights of level 1."""

    relations: Relations
    weights: Floats  # Mass or radius, by term, by region.

    def __call__(self, members: Members) -> Floats:
        """Corrections to log mass and log radius."""
        shares = region_shares(members.log_mass, members.log_radius)
        count = self.weights.shape[1]
        local = (self.weights.reshape(-1, REGIONS) @ shares).reshape(2, count, -1)
        corrections = np.zeros_like(local[:, 0])
        for index, term in enumerate(terms(members, shares, self.relations, count)):
            corrections += local[:, index] * term
        return corrections


def region_shares(log_mass: Values, log_radius: Values) -> Floats:
    """How far each star belongs to each region; a column sums to 1."""
    logg = logg_of(log_mass, log_radius)
    giant, remnant = ramp(logg, 3.6, 3.3), ramp(logg, 6, 6.5)
    passed = clip((log_mass - _KNOT_STARTS) * _KNOT_SLOPES, 0, 1)
    shares = np.empty((REGIONS, len(log_mass)), np.float32)
    shares[0], shares[1:_DWARFS] = 1, passed
    shares[: _DWARFS - 1] -= passed
    shares[:_DWARFS] *= 1 - giant - remnant
    # Seismology has weighed giants below about 2 solar masses and 40 solar radii.
    shares[RED_GIANTS] = giant * ramp(log_mass, 0.45, 0.25) * ramp(log_radius, 1.8, 1.4)
    shares[OTHER_GIANTS] = giant - shares[RED_GIANTS]
    shares[WHITE_DWARFS] = remnant
    return shares


def relation_terms(log_teff: Values, log_luminosity: Values, feh: Values) -> Floats:
    """The polynomial in which a relation gives log mass."""
    heat, light = 5 * (log_teff - SUN_LOG_TEFF), 0.5 * log_luminosity
    polynomial = np.empty((RELATION_TERMS, len(heat)), np.float32)
    polynomial[0], polynomial[1], polynomial[2], polynomial[3] = 1, heat, light, feh
    np.multiply(polynomial[1:4], heat, out=polynomial[4:7])
    np.multiply(polynomial[2:4], light, out=polynomial[7:9])
    np.multiply(polynomial[4:6], light, out=polynomial[9:11])
    np.multiply(polynomial[7], light, out=polynomial[11])
    return polynomial


def terms(
    members: Members, shares: Floats, relations: Relations, count: int
) -> list[Values | float]:
    """The first `count` of `TERMS`: each member's departure from the network."""
    polynomial = relation_terms(members.log_teff, members.log_luminosity, members.feh)
    pulls = _limited(relations.polynomials @ polynomial - members.log_mass)
    relation = (pulls * (SERVES @ shares)).sum(axis=0)
    if count == PHOTOMETRY_TERMS:
        return [_OFFSET_DEX, relation]
    weight, plain = members.gravity_weight, members.plain_log_radius
    rows = np.flatnonzero(members.kernel_weight)
    regressed = members.track_log_mass
    if len(rows):
        regressed = regressed + relations.kernel(members.kernel_points, rows)
    usual: list[Values | float] = [
        _OFFSET_DEX,
        relation,
        _limited(plain - members.log_radius),
        _DEX_PER_FEH * members.feh,
        _OFFSET_DEX * weight,
        relation * weight,
        _limited(members.gravity_log_mass - members.log_mass) * weight,
    ]
    # The kernel has heard all that the others have, and takes their place.
    say = members.kernel_weight
    pull = clip(regressed - members.log_mass, -0.2, 0.2)
    # With the gravity known, the radius follows from the mass.
    slack = 0.5 * (members.log_mass - members.logg + SUN_LOGG) - members.log_radius
    return [*(term * (1 - say) for term in usual), pull * say, _limited(slack) * say]


def _limited(departure: Values) -> Values:
    return clip(departure, -_LARGEST_PULL_DEX, _LARGEST_PULL_DEX)
