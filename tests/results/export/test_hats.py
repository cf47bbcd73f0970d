"""HATS catalogues, opened with LSDB and compared with brute force."""

import shutil
from contextlib import nullcontext

import astropy.units as u
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.coordinates import SkyCoord

from stellar_dask.callbacks import quiet
from stellar_dask.errors import ClusterError, IncompleteError, ResultError
from stellar_dask.results.export import hats, tiles
from stellar_dask.results.export.hats import UNPLACED_NAME
from stellar_dask.results.result import open_result
from tests.results.export.support import ODD_ID, awkward_result, make_incomplete
from tests.runner.support import run
from tests.support import cli, command

pytestmark = pytest.mark.filterwarnings("ignore:::(lsdb|hats|nested_pandas|dask)")
ROWS, UNPLACED, TILE_ROWS = 20_000, 3, 1000
CLUSTER = SkyCoord(0 * u.deg, 0 * u.deg)  # On the wrap of RA, where four tiles meet.


@pytest.fixture(scope="module")
def stars():
    """A thin sky and a dense cluster, with ids that say nothing of the position."""
    random = np.random.default_rng(7)
    ra = random.uniform(0, 360, ROWS)
    dec = np.degrees(np.arcsin(random.uniform(-1, 1, ROWS)))
    ra[::2], dec[::2] = random.normal(0, 0.5, (2, ROWS // 2))
    ra %= 360
    ra[:7] = np.nan, 10, 10, 0, 360, 123, 45
    dec[:7] = 0, np.nan, 91, 90, -90, 0, 0
    ids = ODD_ID + 2 * np.arange(ROWS)
    frame = pd.DataFrame({"source_id": ids, "ra": ra, "dec": dec})
    return frame.assign(teff=5772.0, luminosity=1.0)


@pytest.fixture(scope="module")
def result(stars, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sky")
    stars.to_parquet(folder / "in.parquet", row_group_size=6000)
    run(folder / "in.parquet", folder / "out", chunk_rows=6000)
    return folder / "out"


@pytest.fixture(scope="module")
def tiled(result):
    target = result.parent / "tiled"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tiles, "BLOCK_ROWS", 100)
        patch.setattr(tiles, "SORTED_ROWS", 2500)
        patch.setattr(hats, "SAMPLED_PER_TILE", 250)
        patch.setattr(hats, "TILE_ROWS", TILE_ROWS)
        command("export", result, target, "--format=hats")
    return target


def positions(frame):
    return SkyCoord(
        frame["ra"].to_numpy(float), frame["dec"].to_numpy(float), unit="deg"
    )


def rows_of(catalogue):
    files = [*catalogue.rglob("*.parquet")]
    return pa.concat_tables(pq.ParquetFile(file).read() for file in files)


def test_every_row_is_kept_once_in_its_own_tile(result, tiled):
    from hats.io.validation import is_valid_catalog
    from hats.pixel_math.spatial_index import compute_spatial_index

    assert is_valid_catalog(tiled, strict=True)
    exported = rows_of(tiled).drop_columns("_healpix_29").sort_by("input_row")
    assert exported.equals(pq.read_table(result))
    assert exported.field("mass").metadata[b"unit"] == b"solMass"
    assert pq.read_metadata(tiled / UNPLACED_NAME).num_rows == UNPLACED
    listed = pd.read_csv(tiled / "partition_info.csv")
    assert listed["Norder"].nunique() > 2
    for order, pixel in listed.to_numpy():
        (path,) = tiled.glob(f"dataset/Norder={order}/*/Npix={pixel}.parquet")
        tile = pq.ParquetFile(path).read().to_pandas()
        keys = compute_spatial_index(
            tile["ra"].to_numpy() % 360, tile["dec"].to_numpy()
        )
        assert tile["_healpix_29"].tolist() == sorted(keys) == list(keys)
        assert set(keys >> 2 * (29 - order)) == {pixel}
        assert len(tile) < 1.3 * TILE_ROWS
    assert sorted(p.name for p in tiled.parent.iterdir()) == [
        "in.parquet",
        "out",
        "tiled",
    ]


@pytest.mark.parametrize(("centre", "degrees"), [(CLUSTER, 0.4), ((200, 80), 15)])
def test_lsdb_finds_the_same_cone_as_brute_force(stars, tiled, centre, degrees):
    import lsdb

    centre = centre if centre is CLUSTER else SkyCoord(*centre, unit="deg")
    placed = stars[UNPLACED:]
    inside = placed[positions(placed).separation(centre).deg < degrees]
    catalogue = lsdb.open_catalog(tiled)
    cone = catalogue.cone_search(
        centre.ra.deg, centre.dec.deg, degrees * 3600
    ).compute()
    assert len(catalogue) == ROWS - UNPLACED
    assert len(inside) > 100
    assert sorted(cone["source_id"]) == sorted(inside["source_id"])


def test_lsdb_finds_the_same_matches_as_brute_force(stars, tiled):
    import lsdb

    placed = stars[UNPLACED:]
    random = np.random.default_rng(8)
    moved = positions(placed[10::25]).directional_offset_by(
        random.uniform(0, 360, 800) * u.deg, random.uniform(0, 2, 800) * u.arcsec
    )
    others = pd.DataFrame(
        {"other": range(800), "ra": moved.ra.deg, "dec": moved.dec.deg}
    )
    nearest, apart, _ = positions(placed).match_to_catalog_sky(moved)
    near = apart < 1 * u.arcsec
    theirs = lsdb.from_dataframe(others, margin_threshold=5, highest_order=1)
    matched = lsdb.open_catalog(tiled).crossmatch(
        theirs, radius_arcsec=1, suffixes=("", "_b"), suffix_method="all_columns"
    )
    found = matched.compute()
    assert near.sum() > 300
    assert set(zip(found["source_id"], found["other_b"], strict=True)) == set(
        zip(placed["source_id"][near], nearest[near], strict=True)
    )


def test_dask_workers_tile_it_and_rows_left_out_are_announced(result, tmp_path):
    done = cli("export", result, tmp_path / "sky", "--format=hats", "--workers=2")
    assert f"Wrote {ROWS - UNPLACED:,} rows" in done.stdout
    assert UNPLACED_NAME in done.stdout
    assert sorted(rows_of(tmp_path / "sky")["input_row"].to_pylist()) == [*range(ROWS)]


def test_awkward_columns_and_many_input_files_survive(tmp_path):
    out = awkward_result(tmp_path)
    command("export", out, tmp_path / "sky", "--format=hats")
    exported = rows_of(tmp_path / "sky").drop_columns("_healpix_29")
    assert exported.sort_by("input_row").to_pylist() == pq.read_table(out).to_pylist()
    assert pd.read_parquet(tmp_path / "sky/dataset")["source_id"].min() == ODD_ID
    (tmp_path / "many").mkdir()
    for file in range(140):
        (tmp_path / f"many/{file}.csv").write_text("ra,dec,teff,logg\n1,2,5772,4.4\n")
    run(tmp_path / "many", tmp_path / "many out")
    command(
        "export",
        tmp_path / "many out",
        tmp_path / "sky",
        "--format=hats",
        "--overwrite",
    )
    assert len(rows_of(tmp_path / "sky")["input_file"].unique()) == 140


def test_a_failed_export_keeps_the_old_catalogue(result, tiled, tmp_path):
    target = shutil.copytree(tiled, tmp_path / "sky")
    with pytest.raises(ResultError, match="--overwrite"):
        command("export", result, target, "--format=hats")
    damaged = shutil.copytree(result, tmp_path / "out")
    last = max(damaged.glob("part-*"))
    last.write_bytes(bytes(last.stat().st_size))
    with pytest.raises(ResultError, match="damaged"):
        command("export", damaged, target, "--format=hats", "--overwrite")
    assert len(rows_of(target)) == ROWS
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "sky"]

    rows = make_incomplete(damaged)
    with pytest.raises(IncompleteError):
        command("export", damaged, target, "--format=hats", "--overwrite")
    killed = tmp_path / ".sky.building/dataset/Norder=9"
    killed.mkdir(parents=True)
    shutil.copy(tiled / UNPLACED_NAME, killed / "Npix=1.parquet")
    command("export", damaged, target, "--format=hats", "--overwrite", "--partial")
    assert len(rows_of(target)) == rows


def test_someone_elses_folder_is_never_replaced(result, tmp_path):
    (tmp_path / "dataset").mkdir()
    (tmp_path / "dataset/thesis.tex").write_text("mine")
    with pytest.raises(ResultError, match="did not write"):
        command("export", result, tmp_path, "--format=hats", "--overwrite")


def test_a_worker_that_sees_another_disk_is_refused(result, tmp_path):
    def map_tasks(function, items):
        for lock in tmp_path.glob(".sky.building/_lock*"):
            lock.unlink()
        return map(function, items[:1])

    with pytest.raises(ClusterError, match="does not see the same"):
        hats.export_hats(
            open_result(result), str(tmp_path / "sky"), nullcontext(map_tasks), quiet
        )


@pytest.mark.parametrize(
    "text", ["teff,logg\n5772,4.4", "ra,dec,teff,logg\n,,5772,4.4"]
)
def test_a_result_without_positions_is_refused(tmp_path, text):
    (tmp_path / "in.csv").write_text(text + "\n")
    run(tmp_path / "in.csv", tmp_path / "out")
    with pytest.raises(ResultError, match="another format"):
        command("export", tmp_path / "out", tmp_path / "sky", "--format=hats")
    assert not (tmp_path / "sky").exists()
