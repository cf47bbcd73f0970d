"""What every predictor starts from: null estimates and the reader's verdict."""

import numpy as np

from stellar_dask.batches import NO_CODE, Estimates, Stars
from stellar_dask.schema import VALUE_COLUMNS


def blank_estimates(stars: Stars) -> Estimates:
    """Writable nulls. A row whose status is not `ok` here must stay unanswered."""
    rows = stars.rows
    status = np.zeros(rows, np.int8) if stars.status is None else stars.status
    flags = np.zeros(rows, np.int32) if stars.flags is None else stars.flags
    return Estimates(
        values=np.full((len(VALUE_COLUMNS), rows), np.nan, np.float32),
        route=np.full(rows, NO_CODE, np.int8),
        star_type=np.full(rows, NO_CODE, np.int8),
        status=status.astype(np.int8),
        flags=flags.astype(np.int32),
    )
