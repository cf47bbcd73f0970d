"""Stars whose answers are known, and objects that are none of the eight types."""

import numpy as np
import pytest

from stellar_dask.schema import Flag
from tests.inference.stars import SOLAR_TWIN, nearby, one


@pytest.mark.parametrize(
    ("teff", "luminosity", "star_type", "masses", "radii"),
    [
        pytest.param(5772, 1, "main_sequence", (0.95, 1.05), (0.97, 1.03), id="Sun"),
        pytest.param(
            3042, 0.00155, "red_dwarf", (0.11, 0.135), (0.135, 0.16), id="Proxima"
        ),
        pytest.param(
            9845, 24.7, "main_sequence", (1.9, 2.25), (1.62, 1.8), id="Sirius A"
        ),
        pytest.param(
            25000, 0.0245, "white_dwarf", (0.93, 1.08), (0.0078, 0.0088), id="Sirius B"
        ),
        pytest.param(9602, 40.1, "main_sequence", (2.05, 2.45), (2.2, 2.5), id="Vega"),
        pytest.param(4286, 170, "giant", (0.85, 1.5), (22, 26), id="Arcturus"),
        pytest.param(3600, 1e5, "supergiant", (13, 21), (700, 900), id="Betelgeuse"),
        pytest.param(12100, 1.2e5, "supergiant", (15, 24), (72, 86), id="Rigel"),
        pytest.param(
            1350, 2.2e-5, "brown_dwarf", (0.025, 0.055), (0.08, 0.11), id="Luhman 16 A"
        ),
        pytest.param(3490, 2.7e5, "hypergiant", (12, 32), (1250, 1550), id="VY CMa"),
    ],
)
def test_well_known_stars(teff, luminosity, star_type, masses, radii):
    star = one(teff=teff, luminosity=luminosity)
    assert (star.status, star.star_type) == ("ok", star_type)
    assert masses[0] < star.mass < masses[1]
    assert radii[0] < star.radius < radii[1]


def test_a_hot_subdwarf_gets_a_radius_alone():
    for star in (one(teff=28000, luminosity=20), nearby(4.3, -0.4, distance_pc=400)):
        assert star.status == "hot_subdwarf"
        assert 0.12 < star.radius < 0.25
        assert np.isnan([star.mass, star.star_type, star.p_white_dwarf]).all()


def test_a_pre_main_sequence_star_gets_no_mass():
    for star in (one(teff=3800, luminosity=0.6), nearby(7.6, 2.8, distance_pc=140)):
        assert star.status == "pre_main_sequence"
        assert star.star_type in ("red_dwarf", "main_sequence")
        assert 0.9 < star.radius < 2
        assert np.isnan(star.mass)


def test_a_white_dwarf_with_an_m_companion_is_unlike_any_star():
    assert nearby(11, 0.9).status == "unlike_any_star"


def test_an_equal_mass_binary_is_taken_for_one_larger_star():
    single, pair = nearby(4.67, 0.82), nearby(4.67 - 0.753, 0.82, ruwe=3)
    assert pair["flags"] & Flag.LIKELY_BINARY
    assert 1.15 < pair.radius / single.radius < 1.42
    assert pair.mass == pytest.approx(single.mass, rel=0.12)


def test_a_quasar_gets_no_answer():
    quasar = {**SOLAR_TWIN, "phot_g_mean_mag": 18.5, "bp_rp": 0.6}
    assert one(quasar, parallax=0.05, parallax_error=0.17).status == "poor_parallax"
    # Not even when its parallax is a five-sigma fluke.
    assert one(quasar, parallax=1.3, parallax_error=0.2).status == "unlike_any_star"
