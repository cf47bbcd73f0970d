"""Measure the shipped model again: the card's tables, and the HR diagram of the docs.

    python models/update_card.py DATA EXCLUDED

DATA holds the folders `training`, `benchmarks` and `catalogs`; EXCLUDED is the list
that was given to `train --exclude`. A table replaces what stands between the lines
`<!-- NAME -->` and `<!-- end -->` of the card.
"""

import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm

from stellar_dask.inference.model import load_model
from stellar_dask.inference.stack.predictor import StackPredictor
from stellar_dask.pages import TYPE_COLOURS, figure_png, new_figure
from stellar_dask.training import cross_validation, measured
from stellar_dask.training.calibration import networks_alone
from stellar_dask.training.calibration_set import estimates_of
from stellar_dask.training.cross_validation import Refits, accuracy_of, cross_validate
from stellar_dask.training.recipe import Training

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
MEMBERS = {
    "The whole stack": (),
    "Without the kernel regression": ("kernel", "kernel radius"),
    "Without the relations": ("relation", "relation with gravity"),
    "Without M = g R²": ("gravity",),
    "Without Stefan-Boltzmann": ("Stefan-Boltzmann",),
    "Without offsets": ("offset", "metallicity", "offset with gravity"),
}

Row = dict[str, object]


class Measurements:
    """Each public method yields the rows of the table of its name."""

    def __init__(self, data: Path, excluded: Path) -> None:
        self._data = data
        self._training = Training(data / "training", measured.read_names(excluded))
        predictor = load_model().predictor
        assert isinstance(predictor, StackPredictor)
        self._predictor = predictor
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
        networks = StackPredictor(networks_alone(self._predictor.stack))
        for name, title in BENCHMARKS.items():
            stars = pd.read_csv(self._data / "benchmarks" / f"{name}.csv")
            found, alone = (estimates_of(p, stars) for p in (self._predictor, networks))
            for quantity in (q for q in QUANTITIES if f"true_{q}" in stars):
                truth = stars[f"true_{quantity}"]
                yield {
                    "Stars": title,
                    **_scores(truth, found, quantity),
                    "Networks alone": accuracy_of(truth, alone, quantity).mard,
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
        for title, stars, found in self._held_out(()):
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

    def hr_diagram(self) -> bytes:
        stars = self._gaia("near_100pc_50k.csv")
        stars = stars.join(estimates_of(self._predictor, stars))
        stars["absolute_g"] = stars["phot_g_mean_mag"] + 5 * np.log10(
            stars["parallax"] / 100
        )
        figure = new_figure(9, 5)
        by_type, by_mass = figure.subplots(1, 2, sharex=True, sharey=True)
        dots = {"x": "bp_rp", "y": "absolute_g", "s": 1.5, "linewidths": 0}
        for axes in (by_type, by_mass):
            axes.scatter(
                data=stars[stars["mass"].isna()], color="0.85", label="no mass", **dots
            )
            axes.set(xlim=(-0.8, 5.4), ylim=(21, -2), xlabel="BP - RP")
        for word, group in stars.groupby("star_type", observed=True):
            by_type.scatter(
                data=group,
                color=TYPE_COLOURS[word],
                label=word.replace("_", " "),
                **dots,
            )
        by_type.set(ylabel="Absolute G", title="50,000 Gaia sources within 100 pc")
        by_type.legend(
            markerscale=5, fontsize="small", frameon=False, loc="upper right"
        )
        masses = by_mass.scatter(
            data=stars.dropna(subset="mass"),
            c="mass",
            norm=LogNorm(0.05, 3),
            cmap="turbo_r",
            **dots,
        )
        by_mass.set_title("Data: ESA/Gaia/DPAC", loc="right", fontsize="small")
        figure.colorbar(
            masses, label="Mass (M☉)", ticks=[0.05, 0.1, 0.3, 1, 3], format="%g"
        )
        return figure_png(figure)

    def _held_out(
        self, without: tuple[str, ...]
    ) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
        found = cross_validate(self._refits, self._stars, without=without)
        for title, stars in self._stars.groupby("title", sort=False):
            yield title, stars, found.loc[stars.index]

    def _trial(self, evidence: str) -> pd.DataFrame:
        return cross_validation.simulated_trial(
            self._training, self._predictor, evidence, 200_000
        )

    def _gaia(self, name: str) -> pd.DataFrame:
        stars = pd.read_csv(self._data / "catalogs" / name)
        return stars.assign(
            bp_rp=stars["phot_bp_mean_mag"] - stars["phot_rp_mean_mag"],
            parallax_error=stars["parallax"] / stars["parallax_over_error"],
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


def update(data: Path, excluded: Path) -> None:
    measurements = Measurements(data, excluded)
    (ROOT / "docs/images/hr-100pc.png").write_bytes(measurements.hr_diagram())

    def table(match: re.Match[str]) -> str:
        rows: Callable[[], Iterator[Row]] = getattr(measurements, match[1])
        return f"<!-- {match[1]} -->\n{_markdown(list(rows()))}<!-- end -->"

    card = ROOT / "models/README.md"
    text = re.sub(
        r"<!-- (\w+) -->\n.*?<!-- end -->", table, card.read_text("utf-8"), flags=re.S
    )
    card.write_text(text, "utf-8")


if __name__ == "__main__":
    update(*map(Path, sys.argv[1:]))
