"""Level 0: the networks' outputs, and the type and flags that follow from them."""

import math
from collections.abc import Sequence

import numpy as np

from stellar_dask.batches import Floats
from stellar_dask.inference.arrays import Values
from stellar_dask.inference.stack.block import Block, formula
from stellar_dask.schema import StarType

_TYPE_CODES = np.arange(len(StarType), dtype=np.int8)[:, np.newaxis]


@formula
def features(s: Block) -> Floats:
    return s.matrix(s.stack.spec.input_sets[s.input_set].features)


@formula
def network_outputs(s: Block) -> Floats:
    """The input set's network, moved towards each expert by that expert's weight."""
    input_set = s.stack.spec.input_sets[s.input_set]
    # An expert's weight may depend on the outputs so far.
    outputs = s.values["network_outputs"] = s.stack.network(input_set.network)(
        s["features"]
    )
    for name, weight in input_set.experts.items():
        rows = np.flatnonzero(s[weight] != 0)
        if len(rows):
            own = s.stack.network(name)(s["features"].take(rows, axis=1))
            share = s[weight][rows]
            rest = 1 - share
            # Row by row is several times faster than one two-dimensional assignment.
            for whole, part in zip(outputs, own * share, strict=False):
                whole[rows] = part + whole[rows] * rest
    return outputs


@formula
def widest(s: Block, *, log_width: float = 3.0) -> Values:
    return np.array(log_width, np.float32)


@formula
def relative_logits(s: Block) -> Floats:
    logits = s.head("star_type")
    relative: Floats = logits - logits.max(axis=0)
    return relative


@formula
def star_type(s: Block) -> Values:
    # An argmax along the short axis would transpose the block.
    codes: Values = ((s["relative_logits"] == 0).view(np.int8) * _TYPE_CODES).max(
        axis=0
    )
    return codes


@formula
def type_probabilities(s: Block) -> Floats:
    probabilities: Floats = np.exp(s["relative_logits"])
    probabilities *= 1 / probabilities.sum(axis=0)
    return probabilities


@formula
def fits_type(
    s: Block,
    *,
    masses: Sequence[Sequence[float]] = (
        (0.003, 0.06, 0.12, 0.4, 0.4, 0.4, 0.5, 7),
        (0.085, 0.75, 1.44, 120, 120, 20, 80, 120),
    ),
    radii: Sequence[Sequence[float]] = (
        (0.05, 0.06, 0.002, 0.35, 0.7, 0.5, 5, 15),
        (1.2, 3.5, 0.06, 30, 40, 700, 2500, 3000),
    ),
) -> Values:
    """Whether the answer lies within the least and greatest size of its own type.

    Odd combinations of inputs can lie far from any simulated row, where the outputs
    stop agreeing. The limits overlap, since a median may fall beyond a boundary.
    """
    index, fits = s["star_type"].astype(np.intp), np.array(True)
    for column, limits in (("mass", masses), ("radius", radii)):
        least, greatest = np.log10(limits, dtype=np.float32).take(index, axis=1)
        median = s.network_median(column)
        fits = (least < median) & (median < greatest) & fits
    return fits


@formula
def has_wide_mass(s: Block, *, factor: float = 1.15) -> Values:
    below, above = s.widths("mass")
    is_wide: Values = below + above > 2 * math.log10(factor)
    return is_wide


@formula
def has_high_ruwe(s: Block, *, ruwe: float = 1.4) -> Values:
    return np.asarray(s["ruwe"] > ruwe)


@formula
def has_unreliable_colour(
    s: Block,
    *,
    faintest_bp: float = 20.3,
    bp_g_per_colour: float = 0.55,  # For the red stars that this concerns.
    brightest_g: float = 4.0,
) -> Values:
    if not s["uses_photometry"]:
        return np.array(False)
    g_mag, colour = s["phot_g_mean_mag"], s["bp_rp"]
    is_faint = g_mag + bp_g_per_colour * colour > faintest_bp
    return np.asarray(is_faint | ((g_mag < brightest_g) & (colour == colour)))


@formula
def uses_photometry(s: Block) -> bool:
    return s.input_set not in ("luminosity", "gravity")
