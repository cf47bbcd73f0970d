"""HEALPix tiles of roughly equal size, planned from a sample of positions."""

from collections.abc import Iterator
from dataclasses import dataclass

import astropy.units as u
import numpy as np
from astropy_healpix import lonlat_to_healpix
from numpy.typing import NDArray

Keys = NDArray[np.int64]

KEY_COLUMN = "_healpix_29"
KEY_ORDER = 29
NO_POSITION = -1
# 0.4 arcsec: stars that still share a tile here share a position.
DEEPEST_ORDER = 19


@dataclass(frozen=True)
class Tile:
    order: int
    pixel: int

    @property
    def keys(self) -> tuple[int, int]:
        """The first key in the tile, and the first after it."""
        shift = 2 * (KEY_ORDER - self.order)
        return self.pixel << shift, (self.pixel + 1) << shift

    @property
    def folder(self) -> str:
        return f"dataset/Norder={self.order}/Dir={self.pixel // 10_000 * 10_000}"

    @property
    def path(self) -> str:
        return f"{self.folder}/Npix={self.pixel}.parquet"


def position_keys(ra_deg: NDArray[np.float64], dec_deg: NDArray[np.float64]) -> Keys:
    """Each position's nested pixel. A Gaia id's own pixel is not always that one."""
    is_placed = np.isfinite(ra_deg) & (np.abs(dec_deg) <= 90)
    keys = np.full(len(ra_deg), NO_POSITION)
    keys[is_placed] = lonlat_to_healpix(
        ra_deg[is_placed] % 360 << u.deg,
        dec_deg[is_placed] << u.deg,
        2**KEY_ORDER,
        order="nested",
    )
    return keys


def plan_tiles(sample: Keys, most_sampled: float) -> Iterator[Tile]:
    """Tiles that cover the whole sky, each with at most that many sampled keys."""
    ordered = np.sort(sample)

    def split(tile: Tile) -> Iterator[Tile]:
        start, stop = np.searchsorted(ordered, tile.keys)
        if stop - start <= most_sampled or tile.order == DEEPEST_ORDER:
            yield tile
        else:
            for child in range(4):
                yield from split(Tile(tile.order + 1, 4 * tile.pixel + child))

    for pixel in range(12):
        yield from split(Tile(0, pixel))
