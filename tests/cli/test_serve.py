"""`stellar-dask serve`, in a browser."""

import gzip
import io
import re
import subprocess
import sys

import pandas as pd
import psutil
import pytest

from stellar_dask import estimate
from stellar_dask.api.estimator import Estimator
from stellar_dask.cli.page.app import MOST_UPLOAD_BYTES, create_app
from stellar_dask.cli.page.form import read_form
from stellar_dask.errors import SettingsError
from tests.results.export.support import ODD_ID
from tests.runner.support import process
from tests.support import COMMAND, cli, command

SCRIPT = '"><script>alert(1)</script>'


@pytest.fixture(scope="module")
def server():
    with process(COMMAND, "serve", "--port=0", stdout=subprocess.PIPE) as child:
        child.url = re.search(r"http://\S+", child.stdout.readline())[0]
        yield child


@pytest.fixture(scope="module")
def client():
    return create_app(Estimator.load(None, None)).test_client()


def submit(page, **typed):
    for name, text in typed.items():
        page.fill(f"#{name}", text)
    with page.expect_navigation():
        page.get_by_role("button", name="Estimate", exact=True).click()


def upload(page, content):
    file = {"name": "<my> stars.csv", "mimeType": "text/csv", "buffer": content}
    page.get_by_label("CSV file").set_input_files(file)
    page.get_by_role("button", name="Get the estimates").click()


def test_a_star_is_estimated_and_drawn_and_its_name_stays_text(server, page):
    page.goto(server.url)
    assert page.locator("input").evaluate_all("all => all.every(i => i.labels.length)")
    submit(page, name=SCRIPT, teff="5772", luminosity="1")
    sun = estimate({"teff": 5772, "luminosity": 1})
    for name in ("mass", "radius"):
        assert float(page.inner_text(f"#{name}")) == pytest.approx(sun[name], abs=0.006)
    assert page.inner_text("#outcome") == page.input_value("#name") == SCRIPT
    assert 0 <= page.locator("#mass").bounding_box()["y"] < 800
    x, y = (float(page.get_attribute("#the-star", at)) for at in ("cx", "cy"))
    submit(page, teff="4500", luminosity="60")
    assert float(page.get_attribute("#the-star", "cx")) > x
    assert float(page.get_attribute("#the-star", "cy")) < y
    assert (
        page.get_by_label("Probability of each type").inner_text().startswith("giant")
    )


def test_a_mistake_is_shown_beside_its_field(server, page):
    page.goto(server.url)
    submit(page, teff="3.76", luminosity=SCRIPT)
    for name, words in (("teff", "kelvin"), ("luminosity", "plain number")):
        note = page.locator("#" + page.get_attribute(f"#{name}", "aria-describedby"))
        assert words in note.inner_text()
        assert (
            0
            < note.bounding_box()["y"] - page.locator(f"#{name}").bounding_box()["y"]
            < 60
        )
    page.wait_for_function("() => document.activeElement.id == 'teff'")
    assert page.locator("#mass").count() == 0
    submit(page, teff="5772", luminosity="")
    assert "Too few inputs" in page.get_by_role("alert").inner_text()


def test_a_csv_comes_back_with_estimates(server, page):
    page.goto(server.url)
    text = f"source_id,name,teff,luminosity\n{ODD_ID},=SUM(1),5772,1\n,cold,n/a,1\n"
    with page.expect_download() as waiting:
        upload(page, text.encode("utf-8-sig"))
    assert waiting.value.suggested_filename == "my_stars_estimates.csv"
    table = pd.read_csv(waiting.value.path(), dtype={"source_id": "Int64"})
    assert table.loc[0, ["source_id", "name", "teff"]].tolist() == [
        ODD_ID,
        "'=SUM(1)",
        5772,
    ]
    sun = estimate({"teff": 5772, "luminosity": 1})["mass"]
    assert table["mass"].tolist() == pytest.approx(
        [sun, float("nan")], nan_ok=True, rel=1e-5
    )
    upload(page, f"{SCRIPT[2:]},b\n1,2\n".encode())
    assert "<my> stars.csv: too few columns" in page.inner_text("#table-mistake")


def test_a_large_upload_is_refused_in_words(server, browser, tmp_path):
    (tmp_path / "large.csv").write_bytes(b"1" * (MOST_UPLOAD_BYTES + 1))
    with browser.new_page() as page:
        page.goto(server.url)
        page.get_by_label("CSV file").set_input_files(tmp_path / "large.csv")
        page.get_by_role("button", name="Get the estimates").click()
        assert "too large" in page.inner_text("#table-mistake")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (gzip.compress(b"teff,logg\n5772,4.4\n", mtime=0), "compressed"),
        (b"teff,logg\n" + b",\n" * 500_001, "over 500,000 rows"),
        (bytes(range(256)), "stars.csv"),
    ],
    ids=["empty", "gzip", "long", "binary"],
)
def test_a_bad_upload_gets_its_cause(client, content, words):
    answer = client.post("/", data={"table": (io.BytesIO(content), "stars.csv")})
    assert answer.status_code == 400
    assert words in answer.text
    assert "upload.csv" not in answer.text


def test_only_this_machine_can_reach_the_page(server, client):
    sockets = psutil.Process(server.pid).net_connections()
    assert {s.laddr.ip for s in sockets if s.status == "LISTEN"} == {"127.0.0.1"}
    assert client.get("/", headers={"Host": "stars.example"}).status_code == 400
    assert "default-src 'none'" in client.get("/").headers["Content-Security-Policy"]


def test_a_busy_port_and_a_missing_extra_say_what_to_do(server, monkeypatch):
    port = server.url.strip("/").rpartition(":")[2]
    assert "Give another with --port" in cli("serve", "--port", port, code=2).stderr
    monkeypatch.setitem(sys.modules, "waitress.server", None)
    with pytest.raises(SettingsError, match=r"pip install .*\[serve\]"):
        command("serve")


@pytest.mark.parametrize(
    ("text", "value"),
    [(" 1.5 ", 1.5), ("1,5", 1.5), ("0,123", 0.123), ("\N{MINUS SIGN}2e-1", -0.2),
     ("5,772", None), ("1_0", None), ("nan", None), ("1e999", None), ("3 mas", None)],
)  # fmt: skip
def test_numbers_are_read_as_typed_and_never_guessed(text, value):
    values, mistakes = read_form({"parallax": text})
    assert (None if mistakes else values["parallax"]) == value
