"""The extinction towards a star: from the dust map, the user, or GSP-Phot."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from stellar_dask.inference.arrays import (
    Span,
    Values,
    both,
    choose,
    clip,
    known,
    otherwise,
    ramp,
)
from stellar_dask.inference.stack.block import Block, formula


class SkyCell(NamedTuple):
    """The map's node south-west of each star, and the way on to the next nodes."""

    node: Values
    east: Values
    north: Values


class UsersAv(NamedTuple):
    av: Values
    error: Values
    weight: Values  # 0 where there is none, or where the distance rules it out.
    is_conflict: Values


@formula
def sky_cell(s: Block) -> SkyCell:
    """The map's last two rows hold a typical sight line, for stars with no position."""
    rows, columns, _ = s.stack.arrays["dust"].shape
    turns = s["ra"] * (1 / 360)
    x = clip((turns - np.floor(turns)) * (columns - 1), 0, columns - 1.001)
    y = clip((s["dec"] + 90) * ((rows - 3) / 180), 0, rows - 3.001)
    x, y = choose(s["has_position"], x, 0), choose(s["has_position"], y, rows - 2)
    west, south = np.floor(x), np.floor(y)
    return SkyCell((south * columns + west).astype(np.intp), x - west, y - south)


@formula
def dust_profile(
    s: Block,
    *,
    log_pc: Span = (1.6, 4.2),
    av_range: Span = (0.003, 40),
    nearer_nodes: int = 5,
) -> list[Values]:
    """A_V at the first guess of the distance, well before it, and behind all the dust.

    The map holds bytes, even in log A_V, by declination, right ascension and log
    distance. It is interpolated in all three.
    """
    table = s.stack.arrays["dust"]
    _, columns, nodes = table.shape
    cell, log_distance = s["sky_cell"], s["log_distance_guess"]
    corners = (0, nodes, columns * nodes, (columns + 1) * nodes)
    flat, first = table.reshape(-1), cell.node * nodes
    west, south = 1 - cell.east, 1 - cell.north
    weights = (
        west * south,
        cell.east * south,
        west * cell.north,
        cell.east * cell.north,
    )

    def code(index: Values, node: int) -> Any:
        bytes_at = (flat[corner + node :].take(index) for corner in corners)
        return sum(map(np.multiply, weights, bytes_at))

    def av(code: Values) -> Values:
        step = math.log(av_range[1] / av_range[0]) / 255
        return np.asarray(np.exp(code * step + math.log(av_range[0])))

    def at(place: Values) -> Values:
        node = np.floor(place)
        index = first + node.astype(np.intp)
        near = code(index, 0)
        return av(near + (code(index, 1) - near) * (place - node))

    place = ramp(log_distance, *log_pc) * (nodes - 1.001)
    total = av(code(first, nodes - 1))
    # Nearer than the first node, the dust is even.
    share = np.fmin(s["distance_kpc"] * 10 ** (3 - log_pc[0]), 1)
    return [at(place) * share, at(np.fmax(place - nearer_nodes, 0)) * share, total]


@formula
def root_map_av(s: Block) -> Values:
    return np.asarray(np.sqrt(s["dust_profile"][0]))


@formula
def root_nearer_av(s: Block) -> Values:
    return np.asarray(np.sqrt(s["dust_profile"][1]))


@formula
def log_total_av(s: Block, *, least: float = 0.2) -> Values:
    return np.asarray(np.log(s["dust_profile"][2] + least))


@formula
def users_av(
    s: Block,
    *,
    av_per_ebv: float = 3.1,
    most: Sequence[float] = (0.05, 1.0, 10),  # Always, for each kpc, and times the map.
    beyond_bubble_kpc: Span = (0.09, 0.13),
    cloud_av: float = 12,
    useful_error: Span = (3, 1),
) -> UsersAv:
    """More dust than can lie before the star is a whole sight line's, or a mistake.

    Beyond the Local Bubble, any star that may be near a cloud may be behind one.
    """
    av = np.maximum(otherwise(s["av"], s["ebv"] * av_per_ebv), 0)
    error = choose(known(s["av"]), s.error("av"), s.error("ebv") * av_per_ebv)
    weight, is_conflict = ramp(error, *useful_error) * known(av), np.array(False)
    if s["uses_photometry"] and known(av).any():
        here, _, total = s["dust_profile"]
        clouds = choose(s["has_position"], ramp(total, 0.3, 1), 1) * cloud_av
        limit = most[0] + most[1] * s["distance_kpc"] + most[2] * here
        limit = limit + clouds * ramp(s["distance_kpc"], *beyond_bubble_kpc)
        trust = ramp((av - np.fmin(error, 0.2 * av)) / limit, 2, 1)
        weight, is_conflict = weight * trust, both(trust < 0.5, known(av))
    return UsersAv(av, error, weight, is_conflict)


@formula
def users_av_weight(s: Block) -> Values:
    return np.asarray(s["users_av"].weight)


@formula
def root_av_error(s: Block) -> Values:
    return np.asarray(np.sqrt(s["users_av"].error) * s["users_av_weight"])


@formula
def reddening_per_av(s: Block, *, ratio: float = 0.41) -> float:
    """E(BP-RP) / A_V of a Sun-like star."""
    return ratio


@formula
def av_guess(s: Block, *, bluest: float = -0.35) -> Values:
    """The map is never believed to make a star bluer than any is."""
    most = np.maximum(s["bp_rp"] - bluest, 0) * (1 / s["reddening_per_av"])
    av, users = np.fmin(s["dust_profile"][0], most), s["users_av"]
    return np.asarray(
        av + users.weight * otherwise(users.av - av, 0) if users.weight.any() else av
    )


@formula
def root_av(s: Block) -> Values:
    return np.asarray(np.sqrt(s["av_guess"]))


@formula
def ag_per_av(
    s: Block,
    *,
    law: Sequence[float] = (0.996, -0.158, 0.014, -0.019),
    colours: Span = (-0.3, 3),
    largest_av: float = 8,
) -> Values:
    return extinction_ratio(law, colours, largest_av, s["colour"], _known_av(s))


def _known_av(s: Block) -> Values:
    return np.asarray(s["av_guess"] if s["uses_photometry"] else s["users_av"].av)


def extinction_ratio(
    law: Sequence[float], colours: Span, largest_av: float, colour: Values, av: Values
) -> Values:
    """A_G / A_V, by the leading terms of Gaia's EDR3 extinction law."""
    colour = clip(colour, *colours)
    return np.asarray(
        law[0] + colour * (law[1] + law[2] * colour) + law[3] * np.fmin(av, largest_av)
    )


@formula
def ag_guess(s: Block) -> Values:
    return np.asarray(s["ag_per_av"] * _known_av(s))


@formula
def ag_scale(s: Block, *, map_error: Span = (0.01, 0.3), least: float = 0.02) -> Values:
    users = s["users_av"]
    if not s["uses_photometry"]:
        return np.asarray(users.error + least)
    from_map = map_error[0] + map_error[1] * s["root_map_av"]
    return np.asarray(from_map + users.weight * (users.error + least - from_map))


@formula
def given_ag(s: Block) -> Values:
    return choose(s["users_av_weight"] == 1, s["ag_guess"], math.nan)


@formula
def gspphot_av(s: Block) -> Values:
    """Its extinction, or the one that its temperature implies."""
    quoted = (
        s["ag_gspphot"] / s["ag_per_av"] if s["ag_gspphot"].ndim else s["ag_gspphot"]
    )
    if not both(known(s["teff_gspphot"]), ~known(quoted)).any():
        return np.asarray(quoted)
    excess = s["bp_rp"] - s["dwarfs"].by_log_teff(np.log10(s["teff_gspphot"]))[0]
    implied = np.maximum(excess * (1 / s["reddening_per_av"]), 0)
    return otherwise(quoted, implied)


@formula
def gspphot_weight(
    s: Block,
    *,
    map_av: Span = (0.3, 0.9),
    own_av: Span = (0.7, 1.7),
    teff: Span = (3900, 4400),
) -> Values:
    """Behind little dust, GSP-Phot's errors are larger than the map's.

    In a cool star, colour depends too much on gravity to imply a reddening.
    """
    share = 1 - s["prior_weight"]
    if not (share.any() and known(av := s["gspphot_av"]).any()):
        return np.zeros((), np.float32)
    weight = np.fmax(ramp(s["dust_profile"][0], *map_av), ramp(av, *own_av))
    weight = weight * np.fmax(ramp(s["teff_gspphot"], *teff), known(s["ag_gspphot"]))
    return np.asarray(weight * known(av) * (1 - s["users_av_weight"]) * share)


@formula
def gspphot_av_excess(s: Block, *, limits: Span = (-5, 8)) -> Values:
    weight: Values = s["gspphot_weight"]
    if not weight.any():
        return weight
    return np.asarray(clip(s["gspphot_av"] - s["av_guess"], *limits) * weight)


@formula
def is_extinction_assumed(s: Block) -> Values:
    if not s["uses_photometry"]:
        return np.array(False)
    by_gspphot = both(s["gspphot_weight"] > 0.5, known(s["ag_gspphot"]))
    return both(s["users_av_weight"] < 0.5, ~by_gspphot)
