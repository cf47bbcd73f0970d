"""The named formulas that model files refer to. Logarithms are decimal."""

from stellar_dask.inference.formulas import (  # noqa: F401  Importing registers them.
    astrometry,
    distance,
    extinction,
    level0,
    level1,
    outputs,
    photometry,
    routes,
    spectra,
)
