"""The sample of Moya et al. 2018, on which the paper's stacks were fitted."""

import os

import pandas as pd

from stellar_dask.training.sources import source_path

_HEADINGS = {
    "mass": "M",
    "radius": "R",
    "teff": "Teff",
    "luminosity": "L",
    "logg": "logg",
    "feh": "Meta",
}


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
