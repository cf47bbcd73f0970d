"""The picture of the README and the model card."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm

from stellar_dask.pages import figure_png, new_figure


def hr_diagrams(panels: Mapping[str, pd.DataFrame]) -> bytes:
    """Real stars by their observed colour and absolute G, coloured by our mass."""
    figure = new_figure(12, 4.2)
    all_axes = figure.subplots(1, len(panels))
    for axes, (title, stars) in zip(all_axes, panels.items(), strict=True):
        distance_pc = stars.get("true_distance", 1000 / stars["parallax"])
        stars = stars.assign(
            y=stars["phot_g_mean_mag"] - 5 * np.log10(distance_pc / 10)
        )
        size = 1.5 if len(stars) > 10_000 else 7
        dots = {"x": "bp_rp", "y": "y", "s": size, "linewidths": 0}
        axes.scatter(data=stars[stars["mass"].isna()], color="0.8", **dots)
        masses = axes.scatter(
            data=stars.dropna(subset="mass"),
            c="mass",
            norm=LogNorm(0.08, 8),
            cmap="turbo_r",
            **dots,
        )
        axes.set_title(title, fontsize="medium")
        axes.set_xlabel("BP - RP")
        axes.invert_yaxis()
    all_axes[0].set(
        xlim=(-0.8, 5.4), ylim=(20, -2), ylabel="G less the distance modulus"
    )
    figure.colorbar(
        masses,
        ax=all_axes,
        label="Mass (M☉); grey for none",
        ticks=[0.1, 0.3, 0.6, 1, 2, 5],
        format="%g",
    )
    return figure_png(figure)
