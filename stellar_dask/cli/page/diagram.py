"""The HR diagram on which the page draws a star, in the coordinates of its SVG."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from stellar_dask.api.estimator import Estimator
from stellar_dask.batches import NO_CODE, Stars
from stellar_dask.schema import StarType

WIDTH, HEIGHT = 360, 320
CELL = 2
_LOG_TEFF = (5.2, 2.8)  # From left to right.
_LOG_LUMINOSITY = (7.0, -6.0)  # From top to bottom.
_TEFF_TICKS = (100_000, 30_000, 10_000, 3_000, 1_000)


@dataclass(frozen=True)
class Diagram:
    """`regions` holds an SVG path for each type; ticks are places by their labels."""

    regions: dict[str, str]
    teff_ticks: dict[str, float]
    luminosity_ticks: dict[int, float]
    width: int = WIDTH
    height: int = HEIGHT

    @staticmethod
    def place(teff_k: float, luminosity_lsun: float) -> tuple[float, float]:
        """Where a star is drawn; at the edge, if it lies beyond."""
        x = np.interp(np.log10(teff_k), _LOG_TEFF[::-1], (WIDTH, 0))
        y = np.interp(np.log10(luminosity_lsun), _LOG_LUMINOSITY[::-1], (HEIGHT, 0))
        return round(float(x), 1), round(float(y), 1)


def draw_diagram(estimator: Estimator) -> Diagram:
    """Shade each place by the type that this model gives to a star there."""
    across, down = (np.arange(CELL / 2, size, CELL) for size in (WIDTH, HEIGHT))
    teff, luminosity = np.meshgrid(
        10 ** np.interp(across, (0, WIDTH), _LOG_TEFF),
        10 ** np.interp(down, (0, HEIGHT), _LOG_LUMINOSITY),
    )
    inputs = {"teff": teff, "luminosity": luminosity}
    stars = Stars(
        teff.size, {n: v.ravel().astype(np.float32) for n, v in inputs.items()}
    )
    kinds = estimator.predict(stars).star_type.reshape(teff.shape)
    regions = dict.fromkeys((kind.word for kind in StarType), "")
    for row, codes in enumerate(kinds.tolist()):
        left = 0
        for code, run in groupby(codes):
            width = CELL * len(list(run))
            if code != NO_CODE:
                strip = f"M{left} {row * CELL}h{width}v{CELL}h-{width}z"
                regions[StarType(code).word] += strip
            left += width
    return Diagram(
        {word: path for word, path in regions.items() if path},
        {f"{teff:,}": Diagram.place(teff, 1)[0] for teff in _TEFF_TICKS},
        {power: Diagram.place(1, 10.0**power)[1] for power in range(-4, 7, 2)},
    )
