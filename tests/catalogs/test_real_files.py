"""Real catalogues, checked against what astropy and pandas read from them."""

import numpy as np
import pandas as pd
import pytest
from astropy.io import votable
from astropy.table import Table

from stellar_dask.catalogs.formats.votable import parse_votable
from stellar_dask.errors import InputError
from stellar_dask.schema import Flag
from tests.catalogs.samples import assert_same_inputs, read
from tests.support import shared

# astropy warns of Gaia's unit strings.
pytestmark = pytest.mark.filterwarnings(
    "ignore::astropy.utils.exceptions.AstropyWarning"
)

ROWS = {
    "apogee_test-allStar.fits": 8,
    "archive_1710099405832VAL-result.vot": 2,
    "archive_1712337806100O-result.ecsv": 5,
    "archive_HD36879-result.ecsv.gz": 1,
    "archive_cone_search.json": 50,
    "cone_ra45_dec0_all_columns.parquet": 2390,
    "far_50k.csv": 50_000,
    "gdr2_sm.fits": 1000,
    "gedr3_sm.fits": 1000,
    "near_100pc_50k.csv": 50_000,
    "ngc188_all_columns.csv": 1818,
    "random20k_gspphot_radius.csv": 20_000,
    "stil_gdr3_sm.fits": 1000,
    "vizier_I355_gaiadr3.b64": 50,
}


def catalogue(name):
    return shared(f"data/catalogs/{name}")


def independently(path):
    if path.suffix == ".csv":
        return Table.from_pandas(pd.read_csv(path))
    if path.suffix == ".parquet":
        return Table.from_pandas(pd.read_parquet(path))
    if path.suffix == ".json":
        archive = pd.read_json(path, typ="series", precise_float=True)
        names = [column["name"] for column in archive["metadata"]]
        return Table.from_pandas(pd.DataFrame(archive["data"], columns=names))
    if path.suffix in (".vot", ".b64"):
        return votable.parse_single_table(path).to_table(use_names_over_ids=True)
    return Table.read(path, format="fits" if path.suffix == ".fits" else "ascii.ecsv")


@pytest.mark.parametrize("name", ROWS)
def test_real_rows(name):
    result, table = (
        read(catalogue(name), chunk_rows=7000),
        independently(catalogue(name)),
    )
    assert len(result.status) == ROWS[name]
    assert not any(result.status)
    assert set(result.flags) == {Flag.OLDER_PASSBANDS if "dr2" in name else 0}
    copied = {k: v for k, v in result.uses.items() if v in table.colnames}
    if "source_id" in copied:
        assert (
            result.passthrough["source_id"] == table[copied.pop("source_id")].tolist()
        )
    assert len(copied) >= 6
    for ours, theirs in copied.items():
        values = np.array(table[theirs].tolist(), float).astype(np.float32)
        values[values < (-999 if ours.startswith("pm") else -99)] = np.nan
        if name.startswith("apogee") and ours.startswith("pm"):
            values[values == 0] = np.nan  # It has no other way to say "unknown".
        np.testing.assert_array_equal(result.inputs[ours], values, ours)


@pytest.mark.parametrize("ending", ["ecsv", "fits", "vot"])
def test_one_star_in_four_formats(ending):
    expected = read(catalogue("archive_1714556098855O-result.csv"))
    result = read(catalogue(f"archive_1714556098855O-result.{ending}"))
    assert_same_inputs(result.inputs, expected.inputs)
    assert result.passthrough == expected.passthrough
    assert result.passthrough["source_id"] == [5929246508730155392]


@pytest.mark.parametrize("name", ["flame_random500.csv", "vizier_alfonso2023_asu.tsv"])
def test_files_that_lack_the_inputs(name):
    with pytest.raises(InputError, match="too few columns"):
        read(catalogue(name))


def test_viziers_text_export():
    path = catalogue("vizier_alfonso2023_asu.tsv")
    result = read(path, require_inputs=False, keep=("Cluster",))
    assert len(result.status) == 744
    first = [values[0] for values in result.passthrough.values()]
    assert first == [689079295930859008, 132.1799709673, 22.49964713805, "Praesepe"]


def test_viziers_teff_is_gspphots():
    uses = read(catalogue("vizier_I355_gaiadr3.b64")).uses
    assert (uses["teff_gspphot"], uses["mh_gspphot"]) == ("Teff", "[Fe/H]")
    assert not {"teff", "logg", "feh", "distance"} & uses.keys()


@pytest.mark.parametrize(
    "name",
    [
        "archive_1710099405832VAL-result.vot",
        "archive_1714556098855O-result.vot",
        "vizier_I355_gaiadr3.b64",
    ],
)
def test_every_votable_cell_agrees_with_astropy(name):
    ours, theirs = (
        parse_votable(catalogue(name).read_bytes()),
        independently(catalogue(name)),
    )
    assert ours.column_names == theirs.colnames
    for column in theirs.colnames:
        cells = [None if cell != cell else cell for cell in ours[column].to_pylist()]
        assert cells == [None if c == "" else c for c in theirs[column].tolist()], (
            column
        )


@pytest.mark.parametrize(
    ("name", "rows"),
    [("moya2018_mass_radius.txt", 934), ("6_class_csv.csv", 240), ("Stars.csv", 240)],
)
def test_the_papers_and_the_tutorials_tables(name, rows):
    result = read(shared(f"data/training/{name}"))
    assert len(result["teff"]) == len(result["luminosity"]) == rows
