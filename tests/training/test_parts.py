"""The pieces of the default recipe."""

import functools
import hashlib
import http.server
import multiprocessing
import threading
import zipfile
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import pytest

from stellar_dask.errors import InputError
from stellar_dask.inference.model import load_model
from stellar_dask.inference.stack.block import Block
from stellar_dask.training import calibration, measured, sources
from stellar_dask.training.calibration_set import augment, level_0
from stellar_dask.training.measured import paper_stars
from stellar_dask.training.networks import TrainingSet, fit_network
from stellar_dask.training.recipe import Training, load_physics
from stellar_dask.training.simulation.isochrones import SETTLING_DEX
from stellar_dask.training.simulation.sampling import evened, resampled
from stellar_dask.training.sky_maps import reddened_clusters
from tests.support import shared


@pytest.fixture(scope="module")
def folder():
    return shared("data/training")


@pytest.fixture
def origin(tmp_path):
    """A web server for the files put in its folder."""
    served = tmp_path / "served"
    served.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield served, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("member", [None, "inner/table.txt"])
def test_a_source_is_downloaded_once_and_checked(origin, tmp_path, monkeypatch, member):
    served, url = origin
    checksum = hashlib.sha256(b"stars").hexdigest()
    source = sources.TrainingFile("table.txt", f"{url}/file", checksum, "", member)
    monkeypatch.setitem(sources.SOURCES, "test", source)
    monkeypatch.setenv(sources.DATA_VARIABLE, str(tmp_path / "data"))
    with pytest.raises(InputError, match=r"could not be downloaded.*--data-dir"):
        sources.source_path("test")
    if member:
        with zipfile.ZipFile(served / "file", "w") as archive:
            archive.writestr(member, b"stars")
    else:
        (served / "file").write_bytes(b"stars")
    assert sources.source_path("test").read_bytes() == b"stars"
    (served / "file").unlink()
    sources.source_path("test").write_bytes(b"other stars")
    with pytest.raises(InputError, match="checksum"):
        sources.source_path("test")


def test_the_papers_sample(folder):
    stars = paper_stars(folder)
    assert (len(stars), stars["is_main_sequence"].sum()) == (645, 488)


def test_draws_fill_an_uneven_error_bar_and_keep_their_star():
    stars = pd.DataFrame(
        {"mass": [1.0, 2.0], "mass_lower": [0.9, np.nan], "mass_upper": [1.5, np.nan]},
        [7, 3],
    )
    draws = augment(stars, ["mass"], 2000, np.random.default_rng(0))
    first = draws.loc[7]
    assert first["mass"].iloc[0] == 1
    np.testing.assert_allclose(
        first["mass"].quantile([0, 0.5, 1]), [0.9, 1.2, 1.5], atol=0.02
    )
    np.testing.assert_allclose(first["mass_upper"] - first["mass"], 0.5)
    assert (draws.loc[3, "mass"] == 2).all()


def test_no_binary_is_counted_twice_and_no_system_is_in_two_folds(folder):
    stars = measured.measured_stars(folder)
    binaries = stars.query("sample in ('moya', 'debcat')")
    assert binaries.groupby("system")["sample"].nunique().max() == 1
    assert calibration.folds_of(stars, 0).groupby(stars["system"]).nunique().max() == 1
    assert len(stars.query("system == 'AIPHE'")) == 2


def test_names_match_however_they_are_spelt(folder, tmp_path):
    (tmp_path / "names").write_text("kic_893214\n\nKIC 10016239\r\n1026180\nAI Phe\n")
    stars = measured.measured_stars(folder)
    listed = stars[measured.is_listed(stars, measured.read_names(tmp_path / "names"))]
    assert set(listed["star"]) == {
        "KIC 893214",
        "KIC10016239",
        "KIC 1026180",
        "AI_Phe A",
        "AI_Phe B",
    }


def test_the_simulated_sun_is_the_sun(folder):
    physics = load_physics(Training(folder))
    track = physics.isochrones.at(np.array([SETTLING_DEX]), np.array([9.66]))[0, :130]
    assert np.interp(0, track[:, 0], track[:, 2]) == pytest.approx(0, abs=0.005)
    assert 10 ** np.interp(0, track[:, 0], track[:, 3]) == pytest.approx(5772, abs=15)
    sun = np.array([[np.log10(5772)], [0], [4.438], [0]])
    np.testing.assert_allclose(
        np.ravel(list(physics.atmospheres.photometry(*sun).values())),
        [4.67, 0.82, 1.01, 1.33, 1.40],
        atol=0.03,
    )


def test_thinning_keeps_the_odds_between_rows_that_look_alike():
    rng = np.random.default_rng(0)
    seen = rng.exponential(1, 400_000)
    is_rare = rng.random(len(seen)) < 0.5
    weight = np.where(is_rare, 1.0, 4.0)
    rows = resampled(evened(weight, ((4 * seen,), 1.0)), 100_000, rng, np.inf)
    assert (seen[rows] > 4).mean() > 0.3
    for group in (rows[seen[rows] < 1], rows[(seen[rows] > 3) & (seen[rows] < 5)]):
        assert is_rare[group].mean() == pytest.approx(0.2, abs=0.015)


def test_the_dust_map_follows_open_clusters(folder):
    clusters = reddened_clusters(folder).query("distance < 2000")
    known = {name: clusters[name].to_numpy("f") for name in ("ra", "dec")}
    known["log_distance_guess"] = np.log10(clusters["distance"].to_numpy("f"))
    av = Block(load_model().predictor.stack, len(clusters), known)["dust_profile"][0]
    assert np.median(np.abs(av - clusters["av"])) < 0.25


def test_a_network_learns_quantiles():
    rng = np.random.default_rng(0)
    features = rng.uniform(10, 20, (50_000, 2)).astype(np.float32)
    median, spread = 0.1 * (features[:, 0] - 15), 0.01 * (features[:, 1] - 8)
    truth = rng.normal(median, spread).astype(np.float32)[:, np.newaxis]
    data = TrainingSet({"log_mass": 3}, features, truth, truth * np.nan)
    # In another process, since one that has JAX's threads may not fork.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        network = pool.submit(fit_network, data, (15, 15), 1500, 0).result()
    outputs = network(np.vstack([features.T, np.ones(len(spread), np.float32)]))
    np.testing.assert_allclose(outputs[0], median, atol=0.04)
    assert np.abs(np.exp(outputs[1:3]) / spread - 1).mean() < 0.1


def test_the_kernels_arrays_equal_the_estimator(folder):
    stack = load_model().predictor.stack
    stars = paper_stars(folder).assign(sample="moya", is_drawn=False)
    rows = level_0(stack, stars)["luminosity"]
    rows = rows.rows(rows.block["kernel_weight"] == 1)
    regression = calibration.fit_kernel(rows)
    block = rows.block.with_stack(
        stack.with_arrays(calibration.kernel_arrays(regression))
    )
    ours = block["kernel_term"] + block["hr_position"][0] - block["track_log_mass"]
    theirs = regression.predict(block["kernel_points"].T)
    assert np.quantile(np.abs(ours - theirs), 0.98) < 1e-6


def test_regions_share_every_star_out_whole():
    position = np.random.default_rng(0).uniform(-2.5, 3, (4, 5000))
    stars = Block(load_model().predictor.stack, 5000, {"hr_position": position})
    assert stars["hr_shares"].min() > -1e-6
    np.testing.assert_allclose(stars["hr_shares"].sum(axis=0), 1, atol=1e-5)
