"""The published grids and mean relations that the simulation rests on."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
from astropy.io import fits

from stellar_dask.inference.physics import SUN_LOGG
from stellar_dask.training.sources import source_path

INFRARED_COLOURS = ("g_j", "g_h", "g_ks")
COLOURS = ("colour", *INFRARED_COLOURS)  # The first is BP - RP.
SUN_BOLOMETRIC_MAG = 4.74
_JUPITER_MASS, _JUPITER_RADIUS = 9.546e-4, 0.10276  # In solar units.


def parsec(folder: Path) -> pd.DataFrame:
    """Isochrone points, up to the end of the asymptotic giant branch."""
    names = {
        "MH": "metallicity",
        "LOGAGE": "log_age",
        "MINI": "initial_mass",
        "MASS": "mass",
        "LOGL": "log_luminosity",
        "LOGTE": "log_teff",
        "LOGG": "logg",
        "LABEL": "phase",
        "GAIAEDR3_GMAG": "absolute_g",
        "GAIAEDR3_GBPMAG": "bp",
        "GAIAEDR3_GRPMAG": "rp",
        "TMASS_JMAG": "j",
        "TMASS_HMAG": "h",
        "TMASS_KSMAG": "ks",
    }
    table = fits.getdata(source_path("parsec", folder), 1)
    points = pd.DataFrame(
        {ours: table[name].astype(float) for name, ours in names.items()}
    )
    points["colour"] = points["bp"] - points["rp"]
    for name in INFRARED_COLOURS:
        points[name] = points["absolute_g"] - points[name.removeprefix("g_")]
    # Wolf-Rayet stars and the cores of planetary nebulae are beyond the model.
    return points.query(
        "phase <= 8 and log_luminosity > -9 and initial_mass <= 120 and log_teff < 4.75"
    )


def mean_dwarfs(folder: Path) -> pd.DataFrame:
    """Pecaut & Mamajek's mean dwarf of each spectral type, coolest first."""
    lines = source_path("dwarf_sequence", folder).read_text("utf-8").splitlines()
    first, last = [n for n, line in enumerate(lines) if line.startswith("#SpT")][:2]
    text = "\n".join(lines[first:last]).replace(":", "")
    table = pd.read_csv(io.StringIO(text), sep=r"\s+", index_col=False)
    table = table.apply(pd.to_numeric, errors="coerce")[::-1].reset_index(drop=True)
    return pd.DataFrame(
        {
            "log_teff": np.log10(table["Teff"]),
            "log_luminosity": table["logL"],
            "log_radius": np.log10(table["R_Rsun"]),
            "log_mass": np.log10(table["Msun"]),
            "colour": table["Bp-Rp"],
            "absolute_g": table["M_G"],
            "g_j": table["M_G"] - table["M_J"],
            "g_h": table["M_G"] - table["M_Ks"] - table["H-Ks"],
            "g_ks": table["M_G"] - table["M_Ks"],
        }
    )


def bolometric_corrections(folder: Path) -> pd.DataFrame:
    """Gaia DR3's BC_G from model atmospheres."""
    names = ["teff", "logg", "feh", "alpha", "correction"]
    table = pd.read_csv(
        source_path("bolometric_corrections", folder), sep=r"\s+", names=names
    )
    # The table has the Sun at -0.12; its makers say to move that to +0.08.
    return table.query("alpha == 0").assign(correction=table["correction"] + 0.20)


def colour_temperature(folder: Path) -> np.ndarray:
    """Casagrande's 15 coefficients for each of `COLOURS`."""
    table = pd.read_csv(
        source_path("colour_temperature", folder), sep="\t", index_col=0
    )
    return np.array(
        table.loc[["(BP-RP)", "(G-J)", "(G-H)", "(G-Ks)"], "a0":"a14"], float
    )


def extinction_law(folder: Path) -> pd.DataFrame:
    """Coefficients of A_band / A_0 in Teff / 5040 and A_0, a row for each band."""
    table = pd.read_csv(source_path("extinction_law", folder))
    return table.query("Xname == 'TeffNorm'").set_index("Kname").drop(columns="Xname")


def cooling_grid(name: str, folder: Path) -> pd.DataFrame:
    """White dwarfs by temperature and gravity."""
    table = pd.read_csv(source_path(name, folder), sep=r"\s+", skiprows=2, header=None)
    logg, log_mass = table[1], np.log10(table[2])
    return pd.DataFrame(
        {
            "logg": logg,
            "log_teff": np.log10(table[0]),
            "log_radius": 0.5 * (log_mass + SUN_LOGG - logg),
            "absolute_g": table[38],
            "colour": table[39] - table[40],
            **{
                name: table[38] - table[10 + n]
                for n, name in enumerate(INFRARED_COLOURS)
            },
        }
    )


def ultracool_dwarfs(folder: Path) -> pd.DataFrame:
    """Sanghi's dwarfs: measured luminosities, with masses and radii from models."""
    table = pd.read_csv(source_path("sanghi", folder), na_values=["Null"])
    stars = pd.DataFrame(
        {
            "star": table["name"],
            "aliases": list(zip(table["name"], table["name_simbadable"], strict=True)),
            "log_luminosity": table["log_lbol_lsun"],
            "log_radius": np.log10(table["radius_evo"] * _JUPITER_RADIUS),
            "log_mass": np.log10(table["mass_evo"] * _JUPITER_MASS),
        }
    )
    return stars.dropna().reset_index(drop=True)
