"""`stellar-dask star`."""

import json
import os
import re

import pytest

from stellar_dask import estimate
from stellar_dask.errors import InputError, SettingsError
from tests.support import cli, command

SUN = "--teff", 5772, "--luminosity", 1


def test_the_sun_is_printed_without_loading_a_heavy_library():
    done = cli("star", *SUN, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    for name in ("Mass", "Radius"):
        line = re.search(rf"{name} +(\S+) .sun .*: (\S+) to (\S+)\)", done.stdout)
        median, lower, upper = map(float, line.groups())
        assert lower < median == pytest.approx(1, rel=0.06)
        assert median < upper
    assert re.search(r"Type +main_sequence \d+%", done.stdout)
    imported = set(re.findall(r"\| +(\w+)", done.stderr))
    assert "numpy" in imported
    assert not imported & {"pandas", "astropy", "dask", "fsspec", "sklearn", "scipy"}


@pytest.mark.parametrize(
    "star",
    [
        {"teff": 4800, "teff_error": 50, "logg": 2.5, "feh": -0.2},
        {"phot_g_mean_mag": 8.19, "bp_rp": 2.83, "parallax": 547, "ruwe": 2},
        {"phot_g_mean_mag": 12, "teff": 6000, "distance": 350, "ebv": 0.05},
        {"phot_g_mean_mag": 12, "bp_rp": 1, "parallax": 3, "av": 0.3, "av_error": 0.4},
    ],
)
def test_json_holds_the_columns_that_python_gives(star):
    options = (f"--{name.replace('_', '-')}={value}" for name, value in star.items())
    found = json.loads(command("star", *options, "--json"))
    expected = {
        n: None if v != v else v for n, v in estimate(star, extra="all").items()
    }
    assert found["status"] == "ok"
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "Too few inputs"),
        (("--teff=5772",), "Add --luminosity; or --logg."),
        (("--g=10", "--bp-rp=1"), "Add --parallax or --distance."),
        (("--teff=3.76", "--luminosity=1"), "--teff 3.76: .* not as a logarithm"),
        (("--teff=nan", "--luminosity=-1"), "--teff nan: .*\n--luminosity -1: "),
        ((*SUN, "--teff-error=-5"), "--teff-error -5: .* zero or more"),
        ((*SUN, "--feh-error=0.1"), "needs its value"),
        ((*SUN, "--parallax-offset=-17"), "milliarcseconds"),
    ],
)
def test_a_mistake_names_its_option(arguments, message):
    with pytest.raises(SettingsError, match=message):
        command("star", *arguments)


def test_a_star_with_no_answer_gets_the_reason():
    poor = "--g=18", "--bp-rp=1", "--parallax=0.1", "--parallax-error=0.2"
    with pytest.raises(InputError, match="poor_parallax"):
        command("star", *poor)
    row = json.loads(cli("star", *poor, "--json", code=1).stdout)
    assert (row["mass"], row["status"]) == (None, "poor_parallax")
