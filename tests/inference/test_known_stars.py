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


FAINT = {"ra": 190, "dec": 30, "parallax": 0.05, "parallax_error": 0.17}
QUASAR = {**FAINT, "phot_g_mean_mag": 18.5, "bp_rp": 0.6, "pmra": 0.1, "pmdec": -0.1}


def test_a_source_that_does_not_move_is_a_quasar_and_one_that_does_a_halo_star():
    assert one(QUASAR).status == "extragalactic"
    assert np.isnan(one(QUASAR).radius)
    assert one(QUASAR, parallax=0.9).status == "extragalactic"  # A five-sigma fluke.
    star = one(QUASAR, pmra=-4, pmdec=-5)
    assert (star.status, star["flags"] & Flag.DISTANCE_FROM_PRIOR) == ("ok", 256)
    assert 0.65 < star.mass < 0.9
    assert 4000 < star.distance_adopted < 12000


def test_gaias_classifier_tips_a_doubtful_source_but_not_a_white_dwarf():
    doubtful = {**FAINT, "phot_g_mean_mag": 18, "bp_rp": 0.9}
    assert one(doubtful, classprob_dsc_combmod_star=0.99).status == "ok"
    assert one(doubtful, classprob_dsc_combmod_star=1e-4).status == "extragalactic"
    remnant = nearby(12, 0, pmra=90, pmdec=-60, classprob_dsc_combmod_star=0)
    assert remnant.star_type == "white_dwarf"


@pytest.mark.parametrize(
    ("ra", "dec", "pmra", "pmdec", "g_mag", "distance_pc"),
    [
        pytest.param(78, -68, 1.8, 0.1, 16.5, 49_600, id="LMC"),
        pytest.param(14, -72.5, 0.7, -1.2, 17, 62_400, id="SMC"),
        pytest.param(285, -31, -2.7, -1.4, 16, 26_500, id="Sagittarius"),
        pytest.param(39.9, -34.4, 0.4, -0.35, 18.6, 143_000, id="Fornax"),
    ],
)
def test_a_satellites_giant_needs_its_distance(
    ra, dec, pmra, pmdec, g_mag, distance_pc
):
    giant = {"ra": ra, "dec": dec, "pmra": pmra, "pmdec": pmdec, "parallax": 0}
    giant |= {"parallax_error": 0.06, "phot_g_mean_mag": g_mag, "bp_rp": 1.5}
    assert one(giant).status == "extragalactic"
    assert one(giant, pmra=9, pmdec=6, parallax=0.8).status == "ok"
    placed = one(giant, distance=distance_pc, distance_error=0.04 * distance_pc)
    assert (placed.status, placed.star_type) == ("ok", "giant")
    assert placed.distance_adopted == pytest.approx(distance_pc, rel=0.05)


@pytest.mark.parametrize(("g_mag", "teff"), [(11, 3700), (11.5, 3800), (13, 4100)])
def test_red_supergiants_of_the_large_magellanic_cloud(g_mag, teff):
    star = one(
        ra=80.9, dec=-69.7, phot_g_mean_mag=g_mag, teff=teff, distance=49_600, av=0.4
    )
    assert star.status == "ok"
    assert star.star_type in ("supergiant", "hypergiant")
    assert 8 < star.mass < 30


def test_old_metal_poor_stars_are_light():
    giant = one(phot_g_mean_mag=16, bp_rp=0.93, distance=8500, ebv=0.02, feh=-2.3)
    assert giant.mass == pytest.approx(0.78, abs=0.05)
    assert giant.age > 10
    blue = one(
        FAINT, phot_g_mean_mag=15.6, bp_rp=0.1, distance=10_000, pmra=-2, pmdec=-4
    )
    assert (blue.star_type, blue.mass) == ("giant", pytest.approx(0.65, abs=0.06))


def test_the_suns_extras():
    sun = one(SOLAR_TWIN, teff=5772, teff_error=30, feh=0, feh_error=0.03)
    assert sun.density == pytest.approx(1.41, rel=0.08)
    assert sun.logg_adopted == pytest.approx(4.44, abs=0.03)
    assert sun.distance_adopted == pytest.approx(50, rel=0.005)
    assert sun.age_lower < 4.6 < sun.age_upper
    red_dwarf = nearby(11, 2.8)
    assert red_dwarf.age_upper > 3 * red_dwarf.age_lower
    assert np.isnan(nearby(12, 0).age)
