"""Real stars with measured masses and radii, in one table.

Each quantity comes with the ends of its error bar, `_lower` and `_upper`. Stars of
one `system` are never split between folds; `aliases` are all of a star's names.
"""

import hashlib
import os
import re
from collections.abc import Iterable
from importlib import resources
from pathlib import Path

import numpy as np
import pandas as pd

from stellar_dask.errors import InputError
from stellar_dask.inference.physics import SUN_LOG_TEFF
from stellar_dask.training.sources import source_path

_HEADINGS = {
    "mass": "M",
    "radius": "R",
    "teff": "Teff",
    "luminosity": "L",
    "logg": "logg",
    "feh": "Meta",
}

QUANTITIES = ("mass", "radius", "teff", "luminosity", "logg", "feh")
GIANT_SAMPLES = ("apokasc", "apo_k2")
# More giants than this would cost time and add nothing to a fit with so few weights.
_MOST_GIANTS = {"apokasc": 2000, "apo_k2": 2000}
# Log mass in powers of M_K - 7.5, from the orbits of binaries (Mann et al. 2019).
_MANN_2019 = (-0.642, -0.208, -8.43e-4, 7.87e-3, 1.42e-4, -2.13e-4)


def name_key(name: object) -> str:
    """One spelling for `KIC 123`, `KIC_123` and `kic123`."""
    return re.sub(r"[\s_]", "", str(name)).upper()


def system_of(names: pd.Series) -> pd.Series:
    """The same key for both stars of a binary."""
    return names.str.replace(r" [AB]$", "", regex=True).map(name_key)


def read_names(path: Path) -> frozenset[str]:
    """A list of stars, one name to a line."""
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "not UTF-8 text")
        raise InputError(
            f"{path}: {cause}. Give a list of names, one to a line."
        ) from error
    keys = frozenset(map(name_key, lines)) - {""}
    # Tables of Kepler's stars often give the KIC number alone.
    return keys | {f"KIC{key}" for key in keys if key.isdigit()}


def held_out_names() -> frozenset[str]:
    """The stars of our benchmarks, to which the shipped model is never fitted."""
    return read_names(
        Path(str(resources.files("stellar_dask.models") / "held_out_stars.txt"))
    )


def fingerprint(keys: frozenset[str]) -> str:
    return hashlib.sha256("\n".join(sorted(keys)).encode()).hexdigest()


def is_listed(stars: pd.DataFrame, keys: frozenset[str]) -> pd.Series:
    return (
        stars["aliases"]
        .map(lambda names: not keys.isdisjoint(map(name_key, names)))
        .astype(bool)
    )


def moya_stars(data_dir: str | os.PathLike[str] | None = None) -> pd.DataFrame:
    """All 934 stars in file order, NaN where a value is missing.

    Columns: `star`, `is_main_sequence`, `method` (A asteroseismology, EB eclipsing
    binary, I interferometry), and `mass`, `radius`, `teff`, `luminosity`, `logg` and
    `feh`, each with the ends of its error bar in `_lower` and `_upper`.
    """
    table = pd.read_csv(source_path("moya", data_dir), sep="\t")
    stars = {
        "star": table["SIMBAD_ID"],
        "is_main_sequence": table["class"] == "MS",
        "method": table["mode"],
    }
    for name, heading in _HEADINGS.items():
        stars[name] = table[heading].astype(float)
        stars[f"{name}_lower"] = table[heading] - table[f"e{heading}1"]
        stars[f"{name}_upper"] = table[heading] + table[f"e{heading}2"]
    return pd.DataFrame(stars).astype({"teff_lower": float, "teff_upper": float})


def paper_stars(data_dir: str | os.PathLike[str] | None = None) -> pd.DataFrame:
    """The 645 stars with every value and error, in file order and numbered from 0."""
    return moya_stars(data_dir).dropna().reset_index(drop=True)


def measured_stars(folder: Path) -> pd.DataFrame:
    moya = _moya(folder)
    samples = {
        "moya": moya,
        "debcat": _apart_from(_debcat(folder), moya),
        "cifuentes": _cifuentes(folder),
        "apokasc": _apokasc(folder),
        "apo_k2": _apo_k2(folder),
    }
    tables = [table.assign(sample=name) for name, table in samples.items()]
    return pd.concat(tables, ignore_index=True)


def debcat_stars(folder: Path) -> pd.DataFrame:
    """All of DEBCat. A system that Moya lists too goes by Moya's name for it."""
    return _named_as(_debcat(folder), _moya(folder))


def thinned(stars: pd.DataFrame, seed: int) -> pd.DataFrame:
    """The table with a random selection of its giants."""
    order = stars.sample(frac=1, random_state=seed).groupby("sample").cumcount()
    limit = stars["sample"].map(_MOST_GIANTS).fillna(len(stars))
    return stars[order.sort_index() < limit].reset_index(drop=True)


def _table(
    names: Iterable[pd.Series], **quantities: tuple[pd.Series, pd.Series]
) -> pd.DataFrame:
    """From the names of each star, the usual one first, and (value, error) pairs."""
    star, *_ = names = list(names)
    aliases = pd.Series(list(zip(*names, strict=True)), star.index)
    columns = {"star": star, "system": star.map(name_key), "aliases": aliases}
    for name, (value, error) in quantities.items():
        columns |= {
            name: value,
            f"{name}_lower": value - error,
            f"{name}_upper": value + error,
        }
    return pd.DataFrame(columns).dropna(subset=["mass", "radius", "teff"])


def _luminosity(
    radius: pd.Series, teff: pd.Series, error: float
) -> tuple[pd.Series, pd.Series]:
    luminosity = radius**2 * (teff / 10**SUN_LOG_TEFF) ** 4
    return luminosity, error * luminosity


def _moya(folder: Path) -> pd.DataFrame:
    stars = moya_stars(folder).dropna(subset="luminosity")
    systems = system_of(stars["star"])
    return stars.drop(columns=["is_main_sequence", "method"]).assign(
        system=systems, aliases=list(zip(stars["star"], systems, strict=True))
    )


def _debcat(folder: Path) -> pd.DataFrame:
    path = source_path("debcat", folder)
    headings = path.read_text("utf-8").partition("\n")[0].split()[1:]
    table = pd.read_csv(path, sep=r"\s+", skiprows=1, names=headings, na_values=[-9.99])
    table = table.drop_duplicates("System")

    def linear(heading: str) -> tuple[pd.Series, pd.Series]:
        value = 10 ** table[heading]
        return value, value * np.log(10) * table[f"{heading}e"].abs()

    components = [
        _table(
            [table["System"] + f" {letter}", table["System"]],
            mass=linear(f"logM{n}"),
            radius=linear(f"logR{n}"),
            teff=linear(f"logT{n}"),
            luminosity=linear(f"logL{n}"),
            logg=(table[f"logg{n}"], table[f"logg{n}e"].abs()),
            feh=(table["MoH"], table["MoHe"].abs()),
        ).assign(system=table["System"].map(name_key))
        for n, letter in ((1, "A"), (2, "B"))
    ]
    return pd.concat(components, ignore_index=True).dropna(
        subset=["mass", "luminosity"]
    )


def _named_as(stars: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """Give a binary the name of one in `others` whose two stars match its own."""

    def pairs(table: pd.DataFrame) -> pd.DataFrame:
        sizes = np.log(table[["mass", "radius"]]).groupby(table["system"])
        return sizes.agg(["min", "max"])[sizes.size() == 2]

    ours, theirs = pairs(stars), pairs(others)
    gaps = np.abs(ours.to_numpy()[:, np.newaxis] - theirs.to_numpy()).max(axis=2)
    twins = pd.Series(theirs.index[gaps.argmin(axis=1)], ours.index)
    twins = twins[(gaps.min(axis=1) < 0.02) & ~ours.index.isin(others["system"])]
    return stars.assign(system=stars["system"].replace(twins.to_dict()))


def _apart_from(stars: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    return stars[~_named_as(stars, others)["system"].isin(others["system"])]


def _cifuentes(folder: Path) -> pd.DataFrame:
    """Single M dwarfs: the only measured stars here with Gaia's own photometry."""
    table = pd.read_csv(
        source_path("cifuentes", folder), dtype={"GaiaDR3_id": str}, low_memory=False
    )
    table = table.query(
        "Type == 'Single' and MR_ref == 'This work' and ruwe < 1.4 and M_Msol < 0.8"
    )
    names = [
        table["Name"],
        "Gaia DR3 " + table["GaiaDR3_id"],
        "Karmn " + table["Karmn"],
        "2MASS J" + table["2MASS_id"].astype(str),
        "GJ " + table["GJ"].astype(str),
    ]
    # The catalogue's masses follow its radii, and so its noisy temperatures.
    absolute_k = table["Ks_mag"] + 5 * np.log10(table["parallax"] / 100)
    absolute_k = absolute_k[absolute_k.between(4.5, 10.5)].reindex(table.index)
    mass = 10 ** np.polynomial.Polynomial(_MANN_2019)(absolute_k - 7.5)
    stars = _table(
        names,
        mass=(mass, 0.03 * mass),
        radius=(table["R_Rsol"], table["eR_Rsol"]),
        teff=(table["Teff_K"], table["eTeff_K"]),
        luminosity=(table["L_Lsol"], table["eL_Lsol"]),
    )
    gaia = table[["ra", "dec", "parallax", "parallax_error"]].assign(
        phot_g_mean_mag=table["G_mag"], bp_rp=table["BP_mag"] - table["RP_mag"]
    )
    return stars.join(gaia).dropna(subset=["luminosity", "bp_rp"])


def _apokasc(folder: Path) -> pd.DataFrame:
    table = pd.read_csv(source_path("apokasc", folder))
    return _table(
        ["KIC " + table["KIC"].astype(str)],
        mass=(table["Mass"], table["S_Mass"]),
        radius=(table["Radius"], table["S_Radius"]),
        teff=(table["Teff"], table["S_Teff"]),
        luminosity=_luminosity(table["Radius"], table["Teff"], 0.05),
        logg=(table["Logg_Seis"], table["S_Logg_Seis"]),
        feh=(table["[Fe/H]"], table["S_[Fe/H]"]),
    )


def _apo_k2(folder: Path) -> pd.DataFrame:
    table = pd.read_csv(
        source_path("apo_k2", folder), dtype={"gaia_source": str}, na_values=[-999]
    )
    table = table.dropna(subset="feh")
    # The catalogue's errors in Teff and [Fe/H] are internal; these are APOKASC's.
    return _table(
        ["EPIC " + table["epic"].astype(str), "Gaia DR3 " + table["gaia_source"]],
        mass=(table["mass"], table["mass_err"]),
        radius=(table["radius"], table["radius_err"]),
        teff=(table["teff"], 45),
        luminosity=_luminosity(table["radius"], table["teff"], 0.08),
        feh=(table["feh"], 0.058),
    ).join(table[["ra", "dec"]])
