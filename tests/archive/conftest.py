import pytest

from stellar_dask.archive import settings
from tests.archive.fake import FakeArchive
from tests.archive.support import Fetcher


@pytest.fixture(autouse=True)
def no_login(monkeypatch):
    for name in ("USER", "PASSWORD", "HOST"):
        monkeypatch.delenv(getattr(settings, f"{name}_VARIABLE"), raising=False)


@pytest.fixture
def archive():
    server = FakeArchive()
    yield server
    server.close()


@pytest.fixture
def fetch(archive, tmp_path):
    return Fetcher(archive.url, tmp_path / "fetched")
