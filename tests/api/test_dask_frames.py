"""`estimate` on a Dask DataFrame."""

import cloudpickle
import dask
import dask.dataframe as dd
import pandas as pd
import pytest
from distributed import Client
from threadpoolctl import threadpool_info, threadpool_limits

from stellar_dask import StellarDaskError, estimate
from stellar_dask.inference.model import load_model
from tests.runner.support import catalogue


@pytest.fixture(scope="module")
def stars(tmp_path_factory):
    frame = pd.read_parquet(
        catalogue(tmp_path_factory.mktemp("in") / "a.parquet", 2000)
    )
    names = [None] * 1000 + [f"star {n}" for n in range(1000)]
    return frame.assign(name=names, unused=1.0).set_axis(range(10, 4010, 2))


def assert_same(lazy, eager, **scheduler):
    found = lazy.compute(**scheduler)
    assert found.dtypes.equals(lazy.dtypes)
    pd.testing.assert_frame_equal(
        found.astype(eager.dtypes), eager, rtol=1e-4, atol=1e-5
    )


@pytest.mark.parametrize("scheduler", ["sync", "threads", "processes"])
def test_each_local_scheduler_gives_what_pandas_gives(stars, scheduler):
    frame = dd.from_pandas(stars, npartitions=5)
    lazy = estimate(
        frame[frame["source_id"] > 500]
    )  # The first partition is left empty.
    assert lazy.divisions == frame.divisions
    eager = estimate(stars[stars["source_id"] > 500])
    assert_same(lazy, eager, scheduler=scheduler, num_workers=2)


def test_a_cluster_made_after_the_graph_computes_it(stars):
    lazy = estimate(dd.from_pandas(stars, npartitions=6))
    with Client(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    ):
        assert_same(lazy, estimate(stars))


def test_nothing_is_read_until_asked_and_then_only_what_is_needed(stars):
    asked = []

    def read(start, columns=None):
        asked.append(columns)
        return stars[start : start + 1000][columns or stars.columns]

    lazy = estimate(dd.from_map(read, [0, 1000], meta=stars[:0]))
    assert not asked
    with dask.config.set(scheduler="sync"):
        assert lazy["mass"].count().compute() == estimate(stars)["mass"].count()
    assert [set(stars) - set(columns) for columns in asked] == [{"unused"}] * 2


def test_the_graph_holds_the_model_once(stars):
    graph = estimate(dd.from_pandas(stars, npartitions=50)).optimize().dask
    content = load_model().content
    assert sum(content in cloudpickle.dumps(task) for task in graph.values()) == 1


def test_blas_threads_are_left_as_they_were(stars):
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        estimate(stars)
        estimate(dd.from_pandas(stars, npartitions=20)).compute(scheduler="threads")
        assert threadpool_info() == before


def test_missing_columns_are_refused_at_once_and_names_are_not_taken_for_ids(stars):
    with pytest.raises(StellarDaskError, match="too few columns"):
        estimate(dd.from_pandas(stars.drop(columns="parallax")))
    named = dd.from_pandas(stars.assign(source_id="KIC 12").drop(columns="name"))
    with pytest.raises(StellarDaskError, match="holds names"):
        estimate(named).compute(scheduler="sync")
    mended = estimate(named, columns={"source_id": "", "name": "source_id"})
    assert mended.compute(scheduler="sync").iloc[0, 2] == "KIC 12"
