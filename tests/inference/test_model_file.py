import io
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from stellar_dask.errors import ModelError
from stellar_dask.inference import model as model_file
from stellar_dask.inference.model import (
    load_model,
    model_bytes,
    model_from_bytes,
    pack_arrays,
)
from tests.support import ROOT


def altered(card=None, arrays=None, members=None):
    shipped = load_model()
    arrays = {**shipped.predictor.stack.arrays, **(arrays or {})}
    kept = {name: array for name, array in arrays.items() if array is not None}
    return model_bytes(
        {**shipped.card, **(card or {})}, pack_arrays(kept) | (members or {})
    )


def test_a_model_written_again_has_the_same_content():
    def contents(content):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return [
                (e.filename, e.date_time, archive.read(e)) for e in archive.infolist()
            ]

    assert contents(altered()) == contents(load_model().content)
    assert len(load_model().content) < 5_000_000


@pytest.mark.parametrize("content", [b"", b"not a model", pickle.dumps({"a": 1})])
def test_another_kind_of_file_is_refused(content):
    with pytest.raises(ModelError, match=r"x\.model is damaged, or is not"):
        model_from_bytes(content, "x.model")


def test_a_cut_or_flipped_file_is_refused_or_unharmed():
    small = load_model(str(ROOT / "tests/stored/default-1.model"))
    content, intact = small.content, small.predictor.stack.arrays
    rng = np.random.default_rng(0)
    refused = 0
    for place in [*rng.integers(len(content), size=40), *range(-2000, 0, 13)]:
        with pytest.raises(ModelError):
            model_from_bytes(content[:place], "x")
        flipped = bytearray(content)
        flipped[place] ^= 0x55
        try:
            model = model_from_bytes(bytes(flipped), "x")
        except ModelError:
            refused += 1
        else:  # The byte was a date or a file mode.
            np.testing.assert_equal(model.predictor.stack.arrays, intact)
    assert refused > 40


@pytest.mark.parametrize(
    "arrays",
    [
        {"relations": None},
        {"photometry/general/1": None, "photometry/general/2": None},
        {"gravity/white_dwarf/2": None},
        {"dust": np.zeros((4, 4), np.uint8)},
        {"luminosity/weights": np.zeros((3, 3), np.float32)},
        {"spectrum/general/0": np.zeros((4, 4), np.float32)},
        {"relations": np.full((4, 12), np.nan, np.float32)},
    ],
)
def test_arrays_that_do_not_fit_are_refused_on_loading(arrays):
    with pytest.raises(ModelError, match="damaged"):
        model_from_bytes(altered(arrays=arrays), "x")


def test_a_pickled_array_is_not_unpickled():
    buffer = io.BytesIO()
    np.save(buffer, np.array([{}]), allow_pickle=True)
    with pytest.raises(ModelError, match="damaged"):
        model_from_bytes(altered(members={"relations.npy": buffer.getvalue()}), "x")


@pytest.mark.parametrize("card", [{"format_version": 3}, {"recipe": "forest"}])
def test_a_model_from_a_later_release_is_refused(card):
    with pytest.raises(ModelError, match="Upgrade stellar-dask"):
        model_from_bytes(altered(card), "x")


def test_a_formula_or_constant_that_this_release_lacks_is_refused():
    spec = load_model().card["spec"]
    for formulas, message in (
        ({"spin@3": {}}, "Upgrade"),
        ({"warmth": {}}, "constant"),
    ):
        card = {"spec": {**spec, "formulas": spec["formulas"] | formulas}}
        with pytest.raises(ModelError, match=message):
            model_from_bytes(altered(card), "x")


def test_a_file_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(model_file, "MAX_MODEL_BYTES", 2**20)
    with pytest.raises(ModelError, match="over 1 MB"):
        model_from_bytes(altered(members={"padding": bytes(2**21)}), "x")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ModelError, match=r"gone\.model: No such file"):
        load_model(str(tmp_path / "gone.model"))


def test_loading_the_model_imports_nothing_heavy():
    script = (
        "import sys; from stellar_dask.inference.model import load_model; "
        "load_model(); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"sklearn", "scipy", "pandas", "astropy", "dask"} & set(loaded)
