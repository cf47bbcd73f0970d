"""The workers on which `export` and `report` go through a result."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from stellar_dask.cli.progress import say

if TYPE_CHECKING:
    from stellar_dask.callbacks import Spread
    from stellar_dask.results.result import Result
    from stellar_dask.runner.settings import ClusterSettings

# Below this, a few threads finish before a local cluster would repay its start.
SMALL_RESULT_ROWS = 50_000_000


@contextmanager
def workers_for(result: "Result", cluster: "ClusterSettings") -> Iterator["Spread"]:
    from stellar_dask.runner.cluster import open_workers

    is_small = result.provenance.rows <= SMALL_RESULT_ROWS
    with open_workers(cluster, say, is_small=is_small) as workers:
        yield workers.spread
