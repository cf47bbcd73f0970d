"""One value for every row, through `estimate`, `run`, the command and a job file."""

import pandas as pd
import pytest

import stellar_dask
from tests.support import command

STARS = pd.DataFrame(
    {"phot_g_mean_mag": [9.7, 11.0], "bp_rp": [0.95, 1.3], "dist_kpc": [0.5, 0.6]}
).assign(dist_err=0.2, av=[2.0, 3.0])
CONSTANTS = {"distance": 100.0, "ebv": 0.08, "ebv_error": 0.01}
OUTPUTS = ["mass", "radius", "radius_lower", "ag_adopted"]


def assert_as_columns(found):
    """The file's own distance, its error and its `av` all give way."""
    expected = stellar_dask.estimate(STARS.iloc[:, :2].assign(**CONSTANTS))
    assert expected.status.tolist() == ["ok", "ok"]
    pd.testing.assert_frame_equal(found[OUTPUTS], expected[OUTPUTS], rtol=1e-3)


def test_in_estimate():
    assert_as_columns(stellar_dask.estimate(STARS, constants=CONSTANTS))


def test_a_constant_completes_a_table_and_is_in_the_standard_unit():
    table, units = STARS.iloc[:, :2], {"distance": "kpc"}
    assert_as_columns(stellar_dask.estimate(table, constants=CONSTANTS, units=units))


@pytest.mark.parametrize("way", ["python", "command", "job file"])
def test_in_a_run(tmp_path, way):
    path, out, job = tmp_path / "stars.csv", tmp_path / "out", tmp_path / "job.toml"
    STARS.to_csv(path, index=False)
    pairs = [f"{name}={value}" for name, value in CONSTANTS.items()]
    job.write_text("\n".join([f'inputs = ["{path}"]', "[constants]", *pairs]))
    if way == "python":
        stellar_dask.run(path, out, constants=CONSTANTS)
    elif way == "command":
        command("run", path, "-o", out, *(f"--constant={pair}" for pair in pairs))
    else:
        command("run", job, "-o", out)
    result = stellar_dask.read_result(out)
    assert_as_columns(result.to_pandas())
    assert result.provenance["settings"]["constants"] == CONSTANTS
    with pytest.raises(stellar_dask.StellarDaskError, match="constants was"):
        stellar_dask.run(path, out, constants=CONSTANTS | {"ebv": 0.1})


@pytest.mark.parametrize(
    ("constants", "message"),
    [
        ({"dust": 1}, "no such input"),
        ({"distance": "2 kpc"}, "plain number, in pc"),
        ({"distance": 0.5}, "in parsecs"),
        ({"av_error": -1}, "zero or more"),
    ],
)
def test_a_bad_constant_is_refused(constants, message):
    with pytest.raises(stellar_dask.StellarDaskError, match=message):
        stellar_dask.estimate(STARS, constants=constants)
