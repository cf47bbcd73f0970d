import pytest

from stellar_dask.inference.model import model_from_bytes
from stellar_dask.training.measured import paper_stars
from stellar_dask.training.paper import train_paper_model
from tests.support import shared


@pytest.fixture(scope="session")
def data_dir():
    return shared("data/training")


@pytest.fixture(scope="session")
def moya(data_dir):
    return paper_stars(data_dir)


@pytest.fixture(scope="session")
def paper_model(moya):
    """The paper recipe, cut down to every other star and no draws."""
    return model_from_bytes(train_paper_model(moya[::2], map, draws=0), "small.model")
