"""Finding the catalogues among files, folders, globs and URLs."""

import os

import fsspec
import pytest

from stellar_dask.catalogs.files import describe_file, find_files
from stellar_dask.errors import InputError
from tests.catalogs.samples import read, simulated_stars, write


def make(folder, *names, content="x"):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


def found(folder, *inputs, **options):
    files = find_files([str(folder / each) for each in inputs], **options)
    return [os.path.relpath(file.url, folder) for file in files]


def test_folders_are_searched_in_natural_order(tmp_path):
    data = ["a/part2.CSV", "a/part10.csv.gz", "b.fits"]
    make(
        tmp_path, *data, "README.txt", "_MD5SUM.txt", ".x/a.csv", "a/b.md5", "job.toml"
    )
    assert found(tmp_path, ".") == data
    assert found(tmp_path, "**/*") == data
    assert found(tmp_path, "b.fits", "a", "*.fits") == ["b.fits", *data[:2]]


def test_what_may_be_data_is_never_skipped(tmp_path):
    make(tmp_path, "a.csv", "b.xlsx")
    with pytest.raises(InputError, match=r"b\.xlsx.*--format"):
        found(tmp_path, ".")


def test_a_name_is_tried_as_it_is_before_as_a_glob(tmp_path):
    make(tmp_path, "_stars [1].csv")
    assert found(tmp_path, "_stars [1].csv") == ["_stars [1].csv"]


def test_a_folder_that_links_to_itself_is_read_once(tmp_path):
    make(tmp_path, "a/stars.csv")
    (tmp_path / "a/again").symlink_to(tmp_path)
    assert found(tmp_path, ".") == ["a/stars.csv"]


def test_hats_catalogues_and_collections(tmp_path):
    tile = "dataset/Norder=0/Dir=0/Npix=4.parquet"
    make(tmp_path, "collection.properties", f"main/{tile}", f"margin/{tile}")
    make(tmp_path, "main/partition_info.csv", "main/skymap.fits")
    make(tmp_path, "main/hats.properties", content="dataproduct_type=object")
    make(tmp_path, "margin/hats.properties", content="dataproduct_type=margin")
    assert found(tmp_path, ".") == found(tmp_path, "main") == [f"main/{tile}"]


@pytest.mark.parametrize("given", [".", "**/*.parquet", "*"])
def test_the_output_folder_is_left_out(tmp_path, given):
    make(tmp_path, "out2/a.parquet", "out/part.parquet", "out/INCOMPLETE.parquet")
    assert found(tmp_path, given, exclude=str(tmp_path / "out")) == ["out2/a.parquet"]


@pytest.mark.parametrize("given", [".", "f", "f/a.parquet", "f/a*", "*/*.parquet"])
def test_an_unfinished_folder_is_refused(tmp_path, given):
    make(tmp_path, "f/a.parquet", "f/INCOMPLETE.parquet")
    with pytest.raises(InputError, match="unfinished"):
        found(tmp_path, given)


@pytest.mark.parametrize("given", ["gone.csv", "*.csv", "."])
def test_nothing_to_read(tmp_path, given):
    with pytest.raises(InputError, match=str(tmp_path)):
        found(tmp_path, given)


def test_the_stamp_changes_with_the_file(tmp_path):
    make(tmp_path, "a.csv")
    before = describe_file(str(tmp_path / "a.csv"))
    os.utime(before.url, ns=(1, 1))
    assert describe_file(before.url).stamp != before.stamp


def test_urls_are_listed_and_read(tmp_path):
    stars, store = simulated_stars(30), fsspec.filesystem("memory")
    root, names = (
        f"memory:///{tmp_path.name}",
        ["arrow.csv.gz", "arrow.parquet", "table.fits"],
    )
    for name in names:
        store.pipe(f"{root}/sub/{name}", write(stars, tmp_path, name).read_bytes())
    for given in (root, f"{root}/*/*"):
        files = find_files([given])
        assert [file.url for file in files] == [f"{root}/sub/{name}" for name in names]
    for file in files:
        assert read(file.url, chunk_rows=7).passthrough["name"] == list(stars["name"])
    store.rm(root, recursive=True)
