import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from stellar_dask.api.estimator import Estimator
from stellar_dask.cli.page.app import create_app
from tests.support import require

_QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


@pytest.fixture(scope="module")
def client():
    return create_app(Estimator.load(None, None, ["all"])).test_client()


# By module: while Playwright is open, its event loop stops others from running.
@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    require(path, "needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path,
            args=_QUIET.split(),
            chromium_sandbox=os.geteuid() != 0,  # It cannot run as root.
        )


@pytest.fixture(params=[1280, 360], ids=["desktop", "phone"])
def page(browser, request):
    """A tab, which must end up with no script run and nothing off its side."""
    with browser.new_context(viewport={"width": request.param, "height": 800}) as tabs:
        page = tabs.new_page()
        yield page
        assert page.locator("script").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= request.param
