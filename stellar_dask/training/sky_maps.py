"""The model's tables of the sky: dust, satellites and the parallax zero point."""

from pathlib import Path

import astropy.units as u
import numpy as np
import pandas as pd
from astropy.io import fits
from astropy_healpix import HEALPix
from scipy.ndimage import map_coordinates
from scipy.optimize import least_squares

from stellar_dask.batches import Floats
from stellar_dask.inference.arrays import Values, ramp
from stellar_dask.inference.formulas.astrometry import ICRS_TO_GALACTIC
from stellar_dask.inference.stack.spec import Spec
from stellar_dask.training.simulation.satellites import SATELLITES, local_axes
from stellar_dask.training.sources import source_path

_STEP_DEG, _NODES, _STEPS_PER_NODE = 0.5, 32, 4
_PLANCK_AV_PER_EBV = 2.31
# Planck sees the dust of these galaxies too. The radius to mask, in degrees.
_DUSTY = {"LMC": 6.0, "SMC": 3.5, "M31": 2.0, "M33": 0.8}
# Beyond the cubes: scale length, scale height and the length over which it flares.
_DISC_PC = (4000, 110, 9000)
_SUN_PC = 8200
# Far clusters are found where the dust is thin. With these factors on the three parts
# of the map, simulated field stars in the plane are as red as real ones.
_FIELD_PER_CLUSTER = (1.06, 1.25, 1.3)
_BUBBLE_PC, _BUBBLE_AV_PER_PC = 62, 2e-4
_FEWEST_MEMBERS_PER_DEG2 = 0.3


def sky_arrays(spec: Spec, folder: Path) -> dict[str, Values]:
    dec, ra = np.mgrid[-90:90.1:_STEP_DEG, 0:360.1:_STEP_DEG]
    direction = local_axes(ra.ravel(), dec.ravel())[0]
    av = _dust_map(folder, direction, spec.formulas["dust_profile"]["log_pc"])
    # The median sight line at the latitudes where most well-measured stars lie.
    typical = np.median(av[np.abs(np.abs(direction[2]) - 0.25) < 0.05], axis=0)
    av = np.vstack([av, np.tile(typical, (2 * ra.shape[1], 1))])
    codes = 255 * ramp(np.log(av), *np.log(spec.formulas["dust_profile"]["av_range"]))
    table = np.array([satellite.parameters() for satellite in SATELLITES], np.float32)
    numbers = np.append(_satellite_numbers(table, direction), [0] * 2 * ra.shape[1])
    return {
        "dust": codes.round().astype(np.uint8).reshape(-1, ra.shape[1], _NODES),
        "satellites/map": numbers.astype(np.uint8),
        "satellites/table": table.T.copy(),
        "zero_point": _zero_point(folder, spec.formulas["dr3_zero_point"]["g_range"]),
    }


def _zero_point(folder: Path, g_range: tuple[float, float]) -> Floats:
    """Each coefficient in mas, at every hundredth of a magnitude."""
    table = np.loadtxt(source_path("zero_point", folder), delimiter=",", skiprows=2)
    g_mag = np.linspace(*g_range, 1501)
    return np.array([np.interp(g_mag, table[:, 0], q / 1000) for q in table.T[1:]], "f")


def _satellite_numbers(table: Floats, direction: Floats) -> Values:
    """For each node, the densest satellite there, counted from 1; or 0."""
    densities = []
    for satellite, row in zip(SATELLITES, table, strict=True):
        lengths = np.hypot(row[:3] @ direction, row[3:6] @ direction)
        # A star may lie a cell's diagonal nearer than its node.
        lengths = np.fmax(lengths - 1.5 * _STEP_DEG / satellite.minor_deg, 0)
        is_facing = satellite.axes[0] @ direction > 0.5
        densities.append(row[9] * np.exp(-lengths) * is_facing)
    is_near = np.max(densities, axis=0) > _FEWEST_MEMBERS_PER_DEG2
    return np.asarray((np.argmax(densities, axis=0) + 1) * is_near)


def _dust_map(folder: Path, direction: Floats, log_pc: tuple[float, float]) -> Values:
    """A_V by direction and distance, with three scales fitted to open clusters."""
    log_nodes = np.linspace(*log_pc, _NODES)
    clusters = reddened_clusters(folder)
    towards = local_axes(*clusters[["ra", "dec"]].to_numpy().T)[0]
    parts, total = _columns(folder, towards, log_nodes), _planck_av(folder, towards)
    place = [
        np.arange(len(clusters)),
        ramp(np.log10(clusters["distance"]), *log_pc) * (_NODES - 1),
    ]

    def misfit(numbers: Values) -> Values:
        av = map_coordinates(_combined(parts, total, numbers), place, order=1)
        return np.asarray(np.log((av + 0.3) / (clusters["av"] + 0.3)))

    fitted = least_squares(
        misfit, [1, 1, 1], bounds=(0, 5), loss="soft_l1", f_scale=0.15
    ).x
    parts, total = _columns(folder, direction, log_nodes), _planck_av(folder, direction)
    return _combined(parts, total, fitted.round(2) * _FIELD_PER_CLUSTER)


def reddened_clusters(folder: Path) -> pd.DataFrame:
    table = pd.read_csv(source_path("clusters", folder))
    table = table.query("Type in ('o', 'm') and CST > 5 and CMDCl50 > 0.5")
    names = {"RA_ICRS": "ra", "DE_ICRS": "dec", "dist50": "distance", "AV50": "av"}
    return table[list(names)].rename(columns=names).reset_index(drop=True)


def _combined(parts: Values, total: Values, numbers: Values) -> Values:
    """Scaled towards Planck's total, fully so only behind all the dust."""
    av = np.tensordot(numbers, parts, 1) + 1e-5
    behind = av[:, -1:]
    scaled = av * (total[:, np.newaxis] / behind) ** ((av / behind) ** 4)
    return np.minimum.accumulate(scaled[:, ::-1], axis=1)[:, ::-1]


def _columns(folder: Path, direction: Floats, log_nodes: Values) -> Values:
    """Extinction within the fine cube, then the coarse one, then a smooth disc."""
    fine = np.fromfile(source_path("fine_dust", folder), np.uint8).reshape(81, 201, 201)
    coarse = np.fromfile(source_path("coarse_dust", folder), np.uint8).reshape(
        32, 128, 128
    )
    cubes = (
        (0.00165 * 0.02 * (79.8145 / 0.02) ** (fine / 255), (400, 1000, 1000)),
        (10 ** (-3.960132 + 1.641889 * coarse / 255) - 1e-5, (400, 1500, 1500)),
    )
    parts = np.zeros((3, direction.shape[1], len(log_nodes)), np.float32)
    for node, (near, far) in enumerate(
        zip([0, *10**log_nodes], 10**log_nodes, strict=False)
    ):
        # The fine cube has 10 pc cells, and no step within it may skip one.
        steps = int(np.ceil((far - near) / 12)) if near < 1500 else _STEPS_PER_NODE
        for distance in near + (np.arange(steps) + 0.5) * (far - near) / steps:
            zyx, is_left = direction[::-1] * distance, np.ones(direction.shape[1], bool)
            for part, (cube, reach) in zip(parts, cubes, strict=False):
                scaled = zyx / np.array(reach, np.float32)[:, np.newaxis]
                inside = is_left & (np.abs(scaled) < 1).all(axis=0)
                cells = (
                    (scaled[:, inside] + 1)
                    * (np.array(cube.shape)[:, np.newaxis] - 1)
                    / 2
                )
                part[inside, node] += (
                    map_coordinates(cube, cells, order=1) * (far - near) / steps
                )
                is_left &= ~inside
            outward = np.hypot(zyx[2] - _SUN_PC, zyx[1]) - _SUN_PC
            height = _DISC_PC[1] * np.exp(np.fmax(outward, 0) / _DISC_PC[2])
            disc = np.exp(
                -np.fmax(outward, -4000) / _DISC_PC[0] - np.abs(zyx[0]) / height
            )
            parts[2, :, node] += 1e-3 * disc * is_left * (far - near) / steps
    # The fine cube has a false cloud around the Sun.
    is_inner = 10**log_nodes < _BUBBLE_PC
    most = _BUBBLE_AV_PER_PC * np.diff(10 ** log_nodes[is_inner], prepend=0)
    parts[:, :, is_inner] = np.fmin(parts[:, :, is_inner], most)
    return np.cumsum(parts, axis=2)


def _planck_av(folder: Path, direction: Floats) -> Values:
    x, y, z = ICRS_TO_GALACTIC.T @ direction.astype(float)
    sky = HEALPix(256, order="ring")
    ebv = fits.getdata(source_path("planck", folder)).astype(float)
    lon, lat = sky.healpix_to_lonlat(np.arange(sky.npix))
    pixels = local_axes(lon.deg, lat.deg)[0]
    for satellite in (each for each in SATELLITES if each.name in _DUSTY):
        radii = (
            np.degrees(np.arccos(np.fmin(satellite.axes[0] @ pixels, 1)))
            / _DUSTY[satellite.name]
        )
        ebv[radii < 1] = np.median(ebv[(radii > 1) & (radii < 1.4)])
    place = (
        np.arctan2(y, x) % (2 * np.pi) * u.rad,
        np.arcsin(np.clip(z, -0.99999, 0.99999)) * u.rad,
    )
    av = _PLANCK_AV_PER_EBV * sky.interpolate_bilinear_lonlat(*place, ebv)
    return np.asarray(np.fmax(av, 0.01))
