"""Finding the catalogues among files, folders, globs and URLs."""

import json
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
    make(tmp_path, "a.csv", "b.out")
    with pytest.raises(InputError, match=r"b\.out.*--format"):
        found(tmp_path, ".")


def test_a_name_is_tried_as_it_is_before_as_a_glob(tmp_path):
    make(tmp_path, "_stars [1].csv")
    assert found(tmp_path, "_stars [1].csv") == ["_stars [1].csv"]


def test_a_folder_that_links_to_itself_is_read_once(tmp_path):
    make(tmp_path, "a/stars.csv")
    (tmp_path / "a/again").symlink_to(tmp_path)
    assert found(tmp_path, ".") == ["a/stars.csv"]
    assert len(found(tmp_path, "**/*.csv")) == 1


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


def test_a_file_with_several_names_is_read_once(tmp_path):
    make(tmp_path, "a/v2.csv", "b/other.csv")
    (tmp_path / "a/latest.csv").symlink_to("v2.csv")
    (tmp_path / "a/v3.csv").hardlink_to(tmp_path / "a/v2.csv")
    (tmp_path / "a/z").symlink_to(tmp_path / "b")
    (tmp_path / "b/z").symlink_to(tmp_path / "a")
    assert found(tmp_path, "a", "b") == ["a/v2.csv", "a/z/other.csv"]
    assert found(tmp_path, "a/*.csv", "b/z/v2.csv") == ["a/v2.csv"]


def test_the_output_folder_is_left_out_under_another_name(tmp_path):
    make(tmp_path, "in/a.csv", "in/out/b.csv")
    (tmp_path / "link").symlink_to(tmp_path / "in")
    assert found(tmp_path, "in", exclude=str(tmp_path / "link/out")) == ["in/a.csv"]


@pytest.mark.parametrize("given", ["*.csv", "./m*", "../run[1]/*.csv", "**/*.csv"])
def test_brackets_in_a_folder_that_exists_are_no_glob(tmp_path, monkeypatch, given):
    make(tmp_path, "run[1]/mine.csv", "run1/more.csv")
    monkeypatch.chdir(tmp_path / "run[1]")
    assert [f.url for f in find_files([given])] == [f"{tmp_path}/run[1]/mine.csv"]
    with pytest.raises(InputError, match="no such file"):
        find_files(["more.csv"])
    assert found(tmp_path, "run[12]/*.csv") == ["run1/more.csv"]


@pytest.mark.parametrize(
    "given", [".", "main/dataset", "**/*.parquet", "*", "main/*", "main/dataset/*"]
)
def test_hats_side_tables_repeat_no_row(tmp_path, given):
    tile, thumbnail = (
        "dataset/Norder=0/Npix=4.parquet",
        "dataset/data_thumbnail.parquet",
    )
    make(tmp_path, "collection.properties", f"main/{tile}", f"margin/{tile}")
    make(tmp_path, f"main/{thumbnail}", "main/per_partition_statistics.parquet")
    make(tmp_path, "main/hats.properties", content="dataproduct_type=object")
    make(tmp_path, "margin/hats.properties", content="dataproduct_type=margin")
    assert found(tmp_path, given) == [f"main/{tile}"]


@pytest.mark.parametrize("given", [".", "t", "t/*", "**/*"])
def test_an_iceberg_table_is_read_unless_it_holds_stale_rows(tmp_path, given):
    def snapshot(version, data, deletes=0):
        summary = {"total-data-files": str(data), "total-delete-files": str(deletes)}
        snapshots = [{"snapshot-id": 7, "summary": summary}]
        text = json.dumps({"current-snapshot-id": 7, "snapshots": snapshots})
        make(tmp_path, f"t/metadata/v{version}.metadata.json", content=text)

    data = ["t/data/a.parquet", "t/data/b.parquet"]
    make(tmp_path, *data, "t/metadata/snap-7.avro", "t/metadata/version-hint.text")
    snapshot(9, data=1)
    snapshot(10, data=2)
    assert found(tmp_path, given) == data
    for totals in ((1, 0), (2, 1)):
        snapshot(11, *totals)
        with pytest.raises(InputError, match="replaced or deleted"):
            found(tmp_path, given)


def test_another_folder_called_metadata_is_read(tmp_path):
    make(tmp_path, "a.csv", "metadata/b.json")
    assert found(tmp_path, ".") == ["a.csv", "metadata/b.json"]
