import html

import numpy as np
import pandas as pd
import pytest
from astropy import units
from astropy.table import QTable

from stellar_dask.batches import Estimates
from stellar_dask.catalogs.layout import ReadOptions
from stellar_dask.errors import InputError, ResultError
from stellar_dask.evaluation.evaluate import evaluate_table, evaluation_files
from stellar_dask.evaluation.report_files import open_report_folder
from stellar_dask.inference.model import Model
from stellar_dask.schema import VALUE_COLUMNS, Route, StarType, Status
from tests.support import cli

CLEAN = """teff,luminosity,true_mass,true_radius,true_type
5000,1,1.25,1,main_sequence
5000,2,2,,main_sequence
5000,8,4,8,giant
5000,,3,3,giant
"""


class Echo:
    """Gives the luminosity as mass and radius, so that errors are known exactly."""

    inputs = frozenset({"teff", "luminosity"})

    def columns(self, extra):
        return tuple(VALUE_COLUMNS.values())

    def predict(self, stars, parallax_offset_mas, extra):
        estimates = Estimates.blank(stars, tuple(VALUE_COLUMNS.values()))
        luminosity = stars.inputs["luminosity"]
        for name in ("mass", "radius"):
            for end, factor in (("", 1), ("_lower", 0.9), ("_upper", 1.1)):
                estimates.value(name + end)[:] = factor * luminosity
        is_null = np.isnan(luminosity)
        estimates.status[is_null] = Status.TOO_FEW_INPUTS
        estimates.route[~is_null] = Route.LUMINOSITY
        estimates.star_type[luminosity < 5] = StarType.MAIN_SEQUENCE
        estimates.star_type[luminosity >= 5] = StarType.GIANT
        return estimates


def evaluated(path, text=None, **options):
    if text is not None:
        path.write_text(text, encoding="utf-8")
    reading = ReadOptions(Echo.inputs, **options)
    return evaluate_table(str(path), Echo(), reading, 0.0, print)


def overall(evaluation, quantity):
    table = evaluation.accuracy_table().set_index(["quantity", "group"])
    return table.loc[quantity, "all"].tolist()


def test_the_figures_of_a_known_case(tmp_path):
    evaluation = evaluated(tmp_path / "stars.csv", CLEAN)
    expected = [4, 3, 4.25 / 3, 40, -80 / 3, 100 / 3]
    assert overall(evaluation, "mass") == pytest.approx(expected)
    assert overall(evaluation, "radius") == pytest.approx([3, 2, 0, 0, 0, 100])
    giants = evaluation.accuracy_table().query("group == 'true_type giant'")
    assert giants["mard"].tolist() == [100, 0]
    assert evaluation.confusion().loc["giant", ["giant", "unanswered"]].sum() == 2
    assert evaluation.refusals() == {"too_few_inputs": 1}


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (CLEAN.replace(",", ";").replace(".", ","), {}),
        ("\ufeff" + CLEAN.upper().replace("\n", "\r\n"), {}),
        (CLEAN.replace("main_sequence", " Main Sequence"), {}),
        (CLEAN.replace("2,2,,", "2,2,NA,"), {}),
        (CLEAN.replace("2,2,,", "2,2,-9999,"), {}),
        (CLEAN.replace("true_mass", "mass"), {"columns": {"true_mass": "mass"}}),
        (CLEAN, {"chunk_rows": 1}),
    ],
)
def test_a_table_as_users_save_it_scores_the_same(tmp_path, text, options):
    clean = evaluated(tmp_path / "clean.csv", CLEAN)
    found = evaluated(tmp_path / "stars.csv", text, **options)
    pd.testing.assert_frame_equal(found.accuracy_table(), clean.accuracy_table())
    pd.testing.assert_frame_equal(found.confusion(), clean.confusion())


@pytest.mark.parametrize("ending", ["fits", "ecsv", "vot"])
def test_a_references_unit_is_converted(tmp_path, ending):
    radii = ([1.0, 2.0] * units.R_sun).to("km")
    table = QTable({"teff": [5e3] * 2, "luminosity": [1.0, 2.0], "true_radius": radii})
    path = tmp_path / f"stars.{ending}"
    table.write(path, **({"format": "votable"} if ending == "vot" else {}))
    assert overall(evaluated(path), "radius")[2] == pytest.approx(0, abs=1e-9)


def test_logarithms_are_read_when_declared(tmp_path):
    text = "teff,luminosity,true_mass\n5000,0.1,-1\n5000,1,0\n"
    evaluation = evaluated(tmp_path / "stars.csv", text, units={"true_mass": "dex"})
    assert overall(evaluation, "mass")[:3] == pytest.approx([2, 2, 0], abs=1e-6)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("teff,luminosity\n5000,1\n", {}, "no reference values.*true_mass"),
        ("teff,luminosity,true_mass\n", {}, "no reference values"),
        ("teff,luminosity,true_mass\n5000,1,\n", {}, "no reference values"),
        (CLEAN.replace("1.25", "heavy"), {}, "'true_mass' holds 'heavy'"),
        (CLEAN.replace("1.25", "-0.2"), {}, "holds -0.2.*logarithms"),
        (CLEAN.replace("giant", "RGB"), {}, "'RGB'.*brown_dwarf"),
        (CLEAN, {"units": {"true_mass": "km"}}, "cannot be converted"),
        (CLEAN, {"columns": {"true_mass": "M"}}, "no input has a column named 'M'"),
    ],
)
def test_bad_references_are_refused_by_name(tmp_path, text, options, message):
    with pytest.raises(InputError, match=message):
        evaluated(tmp_path / "stars.csv", text, **options)


@pytest.mark.parametrize(
    ("text", "plots"),
    [
        (CLEAN, 3),
        ("teff,luminosity,true_type\n5000,1,giant\n", 1),
        ("teff,luminosity,true_mass\n5000,,1\n", 0),
    ],
)
def test_names_stay_text_on_the_page(tmp_path, text, plots):
    name = '=<b>"bold".csv'
    model = Model("<i>mine", "0" * 64, {}, (), Echo(), b"")
    files = evaluation_files([evaluated(tmp_path / name, text)], model, {})
    page = files["evaluation.html"]
    assert name in html.unescape(page)
    assert "<b>" not in page
    assert "<i>" not in page
    assert page.count("data:image/png") == plots
    assert sum(name.endswith(".png") for name in files) == plots
    assert all(path.startswith("/") for path in files["accuracy.csv"]["table"])


def test_a_result_folder_is_not_littered(tmp_path):
    (tmp_path / "part-0.parquet").touch()
    with pytest.raises(ResultError, match="Parquet"):
        open_report_folder(str(tmp_path))
    with pytest.raises(ResultError, match="is a file"):
        open_report_folder(str(tmp_path / "part-0.parquet"))


def test_the_command_scores_a_paper_model(paper_model, moya, tmp_path):
    moya[1::2].to_csv(tmp_path / "unseen.csv", index=False)
    (tmp_path / "paper.model").write_bytes(paper_model.content)
    options = ("--model", "paper.model", "--column", "true_mass=mass", "-o", "scores")
    done = cli("evaluate", "unseen.csv", *options, cwd=tmp_path)
    mass = pd.read_csv(tmp_path / "scores/accuracy.csv").iloc[0]
    assert mass["stars"] == 322
    assert 2 < mass["mard"] < 6
    assert f"{mass['mard']:.2f}" in done.stdout
    assert "outside_model_range" in done.stdout
