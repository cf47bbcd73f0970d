"""What a release stored must open whole in every later one. Never rewrite stored/."""

import pytest

import stellar_dask
from tests.support import ROOT, cli

STORED = ROOT / "tests/stored"


def test_a_version_1_result_opens_verifies_and_exports(tmp_path):
    folder = STORED / "result-1"
    result = stellar_dask.read_result(folder)
    assert (result.provenance["format_version"], result.units["mass"]) == (1, "solMass")
    stars = result.to_pandas()
    assert stars.source_id[[0, 2]].tolist() == [2**62 + 1, 2**62 + 3]
    assert stars.status.tolist() == ["ok", "ok", "too_few_inputs"]
    assert stars.star_type[:2].tolist() == ["main_sequence", "giant"]
    assert stars.mass[0] == pytest.approx(1, rel=0.05)
    assert "3 rows in 2 parts" in cli("verify", folder).stdout
    cli("export", folder, tmp_path / "stars.fits")
    cli("report", folder, "-o", tmp_path / "report.html")


@pytest.mark.parametrize(
    ("star", "mass", "radius"),
    [
        ({"teff": 5772, "luminosity": 1}, 0.984671, 0.998624),
        ({"teff": 4800, "logg": 2.5}, 1.44569, 11.1806),
        ({"phot_g_mean_mag": 8.19, "bp_rp": 2.83, "parallax": 547}, 0.158144, 0.185702),
        ({"phot_g_mean_mag": 15.5, "bp_rp": 0.0, "parallax": 20}, 0.703755, 0.0114483),
        ({"phot_g_mean_mag": 10, "teff": 6000, "distance": 150}, 1.08087, 1.19347),
    ],
)
def test_a_version_1_model_gives_the_numbers_that_it_gave(star, mass, radius):
    found = stellar_dask.estimate(star, model=STORED / "default-1.model")
    assert (found["mass"], found["radius"]) == pytest.approx((mass, radius), rel=1e-4)
