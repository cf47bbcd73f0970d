"""Measure the shipped model again: the card's tables, the figures and the demo's stars.

    python -m models.update_card DATA

DATA holds the folders `training`, `benchmarks` and `catalogs`. A table replaces what
stands between the lines `<!-- NAME -->` and `<!-- end -->` of the card.
"""

import re
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from astropy.coordinates import SkyCoord
from astropy.io import fits

from models import figures
from stellar_dask.inference.model import load_model
from stellar_dask.inference.stack.predictor import StackPredictor
from stellar_dask.pages import TYPE_COLOURS
from stellar_dask.runner.demo_catalogue import SAMPLE
from stellar_dask.training import cross_validation, measured
from stellar_dask.training.calibration import networks_alone
from stellar_dask.training.calibration_set import estimates_of
from stellar_dask.training.cross_validation import Refits, accuracy_of, cross_validate
from stellar_dask.training.recipe import Training, load_galaxy
from stellar_dask.training.training_set import as_gaia_lists

ROOT = Path(__file__).parents[1]
QUANTITIES = ("mass", "radius")
BENCHMARKS = {
    "dwarfs_spectra": "Seismic dwarfs, with spectra",
    "giants_spectra": "Seismic giants, with spectra",
    "giants_photometry": "Seismic giants, Gaia alone",
    "m_dwarfs": "M dwarfs, Gaia alone",
    "interferometric": "Interferometric radii, Gaia alone",
    "white_dwarfs": "White dwarfs, Gaia alone (agreement)",
    "planet_hosts_gspphot": "Planet hosts, Gaia alone (agreement)",
    "nearby_gspphot": "Nearby FGK stars, Gaia alone (agreement)",
}
GALAXY = {
    "cluster_dwarfs": ("Open-cluster dwarfs, Gaia alone (agreement)", "mass"),
    "cluster_hot_stars": ("Open-cluster B stars, Gaia alone (agreement)", "mass"),
    "cluster_hot_stars_known": ("The same, with distance, dust and [Fe/H]", "mass"),
    "cluster_faint": ("Open clusters, poor parallaxes (agreement)", "mass distance"),
    "globular_gaia_alone": (
        "Globular clusters, Gaia alone (agreement)",
        "mass distance",
    ),
    "globular_giants_known": ("Their giants, with distance, dust and [Fe/H]", "mass"),
    "globular_horizontal_branch": (
        "Their blue horizontal branch, with distance",
        "mass",
    ),
    "halo_giants": ("Seismic halo giants, Gaia alone", "mass radius"),
    "giants_spectra_alone": ("Seismic giants, spectra alone", "mass radius"),
    "giants_far": ("Seismic giants beyond 2.5 kpc, Gaia and 2MASS", "radius"),
    "giants_infrared": ("Seismic giants, Gaia and 2MASS", "mass radius"),
    "giants_everything": ("The same, with spectra", "mass radius age"),
    "dwarfs_ages": ("Seismic dwarfs, Gaia, 2MASS and spectra", "age density"),
}
OUTSIDERS = {
    "quasars": "Radio quasars, in Gaia DR2",
    "small_magellanic_cloud": "Small Magellanic Cloud",
    "sculptor": "Sculptor",
    "field_faint": "Faint field sources, unselected",
}
MEMBERS = {
    "The whole stack": "",
    "Without the kernel regression": "kernel kernel_radius",
    "Without the relations": "relation relation_with_gravity",
    "Without M = g R²": "gravity",
    "Without offsets": "offset metallicity offset_with_gravity",
    "The networks alone": "offset relation stefan_boltzmann metallicity gravity kernel "
    "offset_with_gravity relation_with_gravity kernel_radius",
}
GAIA_COLUMNS = [
    *("ra", "dec", "parallax", "parallax_error", "pmra", "pmra_error", "pmdec"),
    *("pmdec_error", "ruwe", "phot_g_mean_mag", "bp_rp", "phot_bp_rp_excess_factor"),
]
DEMO_STARS = 12_000

Row = dict[str, object]


class Measurements:
    """Each method that yields rows gives the table of its name."""

    def __init__(self, data: Path) -> None:
        self._data = data
        self._training = Training(data / "training", measured.held_out_names())
        predictor = load_model().predictor
        assert isinstance(predictor, StackPredictor)
        self._predictor = predictor
        self._networks = StackPredictor(networks_alone(predictor.stack))
        self._trial = cache(self._simulated)
        self._refits = Refits(self._training)
        giants = self._refits.stars.query("sample == 'apokasc'")
        paper = cross_validation.paper_sample(self._training)
        # In one table, so that one fit to a fold serves every sample.
        samples = {
            "Moya": paper,
            "Moya, no log g": paper.assign(logg=np.nan),
            "DEBCat, no log g": cross_validation.debcat_sample(self._training),
            "APOKASC-3": giants,
            "APOKASC-3, no log g": giants.assign(logg=np.nan),
        }
        tables = [stars.assign(title=title) for title, stars in samples.items()]
        self._stars = pd.concat(tables, ignore_index=True)

    def benchmarks(self) -> Iterator[Row]:
        for name, title in BENCHMARKS.items():
            stars = pd.read_csv(self._data / "benchmarks" / f"{name}.csv")
            found, alone = (
                estimates_of(p, stars) for p in (self._predictor, self._networks)
            )
            for quantity in (q for q in QUANTITIES if f"true_{q}" in stars):
                truth = stars[f"true_{quantity}"]
                yield {
                    "Stars": title,
                    **_scores(truth, found, quantity),
                    "Networks alone": accuracy_of(truth, alone, quantity).mard,
                }

    def galaxy(self) -> Iterator[Row]:
        for name, (title, quantities) in GALAXY.items():
            stars = self._galaxy(name)
            found, alone = (
                estimates_of(p, stars, None, p.extras)
                for p in (self._predictor, self._networks)
            )
            for quantity in quantities.split():
                truth = stars[f"true_{quantity}"]
                column = quantity if quantity in found else f"{quantity}_adopted"
                errors = [
                    100 * (each[column] / truth - 1).abs().median()
                    for each in (found, alone)
                ]
                scores = _scores(truth, found, column)
                yield {
                    "Stars": title,
                    **scores,
                    "Quantity": quantity,
                    "Error": errors[0],
                    "Networks alone": errors[1],
                }

    def outsiders(self) -> Iterator[Row]:
        for name, title in OUTSIDERS.items():
            status = estimates_of(self._predictor, self._galaxy(name))["status"]
            shares = {
                f"`{word}`": 100 * (status == word).mean()
                for word in ("extragalactic", "ok")
            }
            yield {"Sources": title, "Number": f"{len(status):,}", **shares}

    def likeness(self) -> Iterator[Row]:
        table = fits.getdata(self._data / "catalogs" / "stil_gdr3_sm.fits", 1)
        real = pd.DataFrame({name: table[name].astype(float) for name in GAIA_COLUMNS})
        rng = np.random.default_rng(0)
        simulated = as_gaia_lists(load_galaxy(self._training), 100_000, 0, rng)
        real, simulated = (_by_region(stars.dropna()) for stars in (real, simulated))
        for region in real.index:
            pairs = zip(real.loc[region].items(), simulated.loc[region], strict=True)
            yield {"Region": region} | {
                name: f"{a:.3g} / {b:.3g}" for (name, a), b in pairs
            }

    def coverage(self) -> Iterator[Row]:
        trial, outputs = self._trial("photometry"), self._predictor.stack.spec.output
        trial = pd.concat([trial, self._trial("prior")], ignore_index=True)
        for title, bins in cross_validation.gaia_bins(trial).items():
            table = cross_validation.coverage(trial, outputs, bins).drop(
                columns="stars"
            )
            yield {"In bins of": title} | {
                name.removesuffix("_adopted"): f"{inside.min():.0f}-{inside.max():.0f}"
                for name, inside in table.items()
            }

    def types(self) -> Iterator[Row]:
        stars = pd.read_csv(self._data / "benchmarks" / "types.csv")
        found = estimates_of(self._predictor, stars)["star_type"].astype(str)
        for word, group in found.groupby(stars["true_type"]):
            yield {
                "Type": word,
                "Stars": len(group),
                "Found": 100 * (group == word).mean(),
            }

    def cross_validation(self) -> Iterator[Row]:
        for title, stars, found in self._held_out(""):
            for quantity in QUANTITIES:
                yield {"Stars": title, **_scores(stars[quantity], found, quantity)}

    def members(self) -> Iterator[Row]:
        for name, without in MEMBERS.items():
            row: Row = {"": name}
            for title, stars, found in self._held_out(without):
                errors = (accuracy_of(stars[q], found, q).mard for q in QUANTITIES)
                row[title] = " / ".join(f"{error:.2f}" for error in errors)
            yield row

    def simulated(self) -> Iterator[Row]:
        trials = {
            name: self._trial(name) for name in self._predictor.stack.spec.input_sets
        }
        for word in TYPE_COLOURS:
            row: Row = {"True type": word}
            for name, trial in trials.items():
                stars = trial[trial["true_type"] == word]
                errors = ((stars[q] / stars[f"true_{q}"] - 1).abs() for q in QUANTITIES)
                row[name] = " / ".join(f"{100 * e.median():.0f}" for e in errors)
            yield row
        yield {"True type": "Inside the interval"} | {
            name: " / ".join(
                f"{accuracy_of(trial[f'true_{q}'], trial, q).coverage:.0f}"
                for q in QUANTITIES
            )
            for name, trial in trials.items()
        }

    def reliability(self) -> Iterator[Row]:
        table = cross_validation.reliability(self._trial("photometry"))
        for _, stated, right, stars in table.itertuples():
            yield {
                "Mean stated probability": 100 * stated,
                "Right": 100 * right,
                "Stars": stars,
            }

    def flame(self) -> Iterator[Row]:
        flame = pd.read_csv(self._data / "catalogs" / "flame_random500.csv")
        gaia = self._gaia("random20k_gspphot_radius.csv")
        stars = gaia.merge(flame.drop(columns="teff_gspphot"), on="source_id")
        for title, hidden in (("With GSP-Phot", []), ("Without", ["teff_gspphot"])):
            found = estimates_of(self._predictor, stars.drop(columns=hidden))
            for quantity in QUANTITIES:
                yield {
                    "Inputs": title,
                    **_scores(stars[f"{quantity}_flame"], found, quantity),
                }

    def beside_flame(self) -> Iterator[Row]:
        stars = self._galaxy("beside_flame")
        radii = {
            "Ours": estimates_of(self._predictor, stars)["radius"],
            "FLAME": stars["radius_flame"],
        }
        for name, radius in radii.items():
            miss = 100 * (radius / stars["true_radius"] - 1)
            yield {
                "Radii": name,
                "Stars": int(miss.count()),
                "Error": miss.abs().mean(),
                "Bias": f"{miss.median():+.1f}",
            }

    def write_files(self) -> None:
        def answered(stars: pd.DataFrame) -> pd.DataFrame:
            return stars.join(estimates_of(self._predictor, stars, None, ["distance"]))

        near, images = answered(self._gaia("near_100pc_50k.csv")), ROOT / "docs/images"
        globular = pd.concat(
            map(self._galaxy, ("globular_giants_known", "globular_horizontal_branch")),
            ignore_index=True,
        )
        alone = self._galaxy("globular_gaia_alone")
        young = pd.concat(
            map(self._galaxy, ("cluster_dwarfs", "cluster_hot_stars", "cluster_faint")),
            ignore_index=True,
        )
        young = young.query("true_age < 0.2 and true_av > 1.2")
        panels = {
            "50,000 sources within 100 pc": near,
            "Globular clusters, Gaia alone": answered(alone),
            "The same, given distance and dust": answered(globular),
            "Young, reddened clusters, Gaia alone": answered(young),
        }
        (images / "hr-diagrams.png").write_bytes(figures.hr_diagrams(panels))
        rng = np.random.default_rng(0)
        stars = as_gaia_lists(load_galaxy(self._training), DEMO_STARS, 0.35, rng)
        stars[GAIA_COLUMNS].to_parquet(
            str(SAMPLE),
            index=False,
            compression="zstd",
            use_dictionary=False,
            use_byte_stream_split=True,
        )

    def _held_out(
        self, without: str
    ) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
        found = cross_validate(
            self._refits, self._stars, [f"{term}_term" for term in without.split()]
        )
        for title, stars in self._stars.groupby("title", sort=False):
            yield title, stars, found.loc[stars.index]

    def _galaxy(self, name: str) -> pd.DataFrame:
        return pd.read_csv(self._data / "benchmarks" / "galaxy" / f"{name}.csv")

    def _simulated(self, input_set: str) -> pd.DataFrame:
        return cross_validation.simulated_trial(
            self._training, self._predictor, input_set, 200_000
        )

    def _gaia(self, name: str) -> pd.DataFrame:
        stars = pd.read_csv(self._data / "catalogs" / name)
        return stars.assign(
            bp_rp=stars["phot_bp_mean_mag"] - stars["phot_rp_mean_mag"],
            parallax_error=stars["parallax"] / stars["parallax_over_error"],
        )


def _by_region(stars: pd.DataFrame) -> pd.DataFrame:
    place = SkyCoord(stars["ra"], stars["dec"], unit="deg").galactic
    longitude, latitude = np.abs(place.l.wrap_at("180d").deg), np.abs(place.b.deg)
    regions = {
        "Over 30° from the plane": latitude > 30,
        "10° to 30° from it": latitude > 10,
        "Outer disc": longitude > 90,
        "Inner disc": longitude > 15,
    }
    region = np.select(list(regions.values()), list(regions), "Bulge")
    snr = stars["parallax"] / stars["parallax_error"]
    groups = stars.assign(
        motion=np.hypot(stars["pmra"], stars["pmdec"]), is_good=100 * (snr > 5)
    ).groupby(region)
    return pd.DataFrame(
        {
            "Share of rows": 100 * groups.size() / len(stars),
            "G": groups["phot_g_mean_mag"].median(),
            "BP - RP": groups["bp_rp"].median(),
            "Parallax": groups["parallax"].median().round(2),
            "Proper motion": groups["motion"].median(),
            "Share above 5 sigma": groups["is_good"].mean().round(),
        }
    )


def _scores(truth: pd.Series, found: pd.DataFrame, quantity: str) -> Row:
    score = accuracy_of(truth, found, quantity)
    return {
        "Quantity": quantity,
        "Answered": f"{score.answered:,} of {score.stars:,}",
        "Error": score.mard,
        "Bias": f"{100 * (found[quantity] / truth - 1).median():+.1f}",
        "Inside": round(score.coverage),
    }


def _markdown(rows: list[Row]) -> str:
    def cell(value: object) -> str:
        return f"{value:.1f}" if isinstance(value, float) else str(value)

    lines = [list(rows[0]), ["---"] * len(rows[0])]
    lines += [list(map(cell, row.values())) for row in rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def update(data: Path) -> None:
    measurements = Measurements(data)
    measurements.write_files()

    def table(match: re.Match[str]) -> str:
        rows: Callable[[], Iterator[Row]] = getattr(measurements, match[1])
        return f"<!-- {match[1]} -->\n{_markdown(list(rows()))}<!-- end -->"

    card = ROOT / "models/README.md"
    text = re.sub(
        r"<!-- (\w+) -->\n.*?<!-- end -->", table, card.read_text("utf-8"), flags=re.S
    )
    card.write_text(text, "utf-8")


if __name__ == "__main__":
    update(Path(sys.argv[1]))
