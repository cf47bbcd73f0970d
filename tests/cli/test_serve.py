"""`stellar-dask serve`, in a browser."""

import re
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from stellar_dask import estimate
from stellar_dask.cli.page.form import read_form
from stellar_dask.errors import SettingsError
from tests.runner.support import process
from tests.support import COMMAND, cli, command

SCRIPT = '"><script>alert(1)</script>'


@pytest.fixture(scope="module")
def server():
    with process(COMMAND, "serve", "--port=0", stdout=subprocess.PIPE) as child:
        child.url = re.search(r"http://\S+", child.stdout.readline())[0]
        yield child


def submit(page, **typed):
    for name, text in typed.items():
        page.fill(f"#{name}", text)
    with page.expect_navigation():
        page.get_by_role("button", name="Estimate", exact=True).click()


def upload(page, content, name="<my> stars.csv"):
    file = {"name": name, "mimeType": "text/csv", "buffer": content}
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


def mistake_in_view(page, name):
    """The note on a field, which must lie just below it, both on the screen."""
    note = page.locator("#" + page.get_attribute(f"#{name}", "aria-describedby"))
    box, field = note.bounding_box(), page.locator(f"#{name}").bounding_box()
    assert 0 < field["y"] < box["y"] < min(field["y"] + 60, 800 - box["height"])
    return note.inner_text()


def test_a_mistake_is_shown_beside_its_field_and_scrolled_to(server, page):
    page.goto(server.url)
    submit(page, teff="3.76", luminosity=SCRIPT)
    assert "kelvin" in mistake_in_view(page, "teff")
    assert "plain number" in mistake_in_view(page, "luminosity")
    assert page.locator("#mass").count() == 0
    submit(page, teff="5772", luminosity="")
    assert "Too few inputs" in page.get_by_role("alert").inner_text()
    assert mistake_in_view(page, "luminosity") == "Missing: give Luminosity, or log g."
    page.get_by_text("2MASS, if known").click()
    submit(page, luminosity="1", ks_m="3.3 mag")
    assert "Leave out the unit" in mistake_in_view(page, "ks_m")


def test_a_power_of_ten_is_read_and_the_inputs_used_are_named(server, page):
    page.goto(server.url)
    submit(page, teff="25000", luminosity="10⁴", pmra="3")
    star = estimate({"teff": 25000, "luminosity": 1e4})
    assert float(page.inner_text("#mass")) == pytest.approx(star["mass"], abs=0.06)
    text = page.inner_text("#answer")
    assert "Inputs used: Temperature; Luminosity." in text
    assert "No effect: Proper motion, RA." in text


def test_an_upload_clears_the_last_error_keeps_the_star_and_explains(server, page):
    page.goto(server.url)
    page.fill("#teff", "4321")
    upload(page, f"{SCRIPT[2:]},b\n1,2\n".encode())
    assert "<my> stars.csv: too few columns" in page.inner_text("#table-mistake")
    with page.expect_download() as waiting:
        upload(page, b"Teff,luminosity\n5772,1\n,1\n", "Звёзды 星.csv")
    assert waiting.value.suggested_filename == "Звёзды 星_estimates.csv"
    content = Path(waiting.value.path()).read_text()
    assert content.startswith("Teff,luminosity,mass,")
    assert page.locator("#table-mistake").count() == 0
    assert page.input_value("#teff") == "4321"
    text = page.inner_text("#upload")
    assert "1 of 2 rows answered" in text
    assert re.search(r"Teff\s+teff\s+K", text)
    assert re.search(r"errors_assumed[^a-z]+An input came without an error", text)
    with page.expect_download() as again:
        page.get_by_role("link", name="_estimates.csv").click()
    assert Path(again.value.path()).read_text() == content


def test_a_file_far_past_the_limit_is_refused_in_words(server, browser, tmp_path):
    with (tmp_path / "large.csv").open("wb") as file:
        file.truncate(230_000_000)
    with browser.new_page() as page:
        page.goto(f"{server.url}?teff=5772&luminosity=1")
        page.get_by_label("CSV file").set_input_files(tmp_path / "large.csv")
        page.get_by_role("button", name="Get the estimates").click()
        assert "too large" in page.inner_text("#table-mistake")
        assert page.input_value("#teff") == "5772"


def test_only_this_machine_can_reach_the_page(server, client):
    sockets = psutil.Process(server.pid).net_connections()
    assert {s.laddr.ip for s in sockets if s.status == "LISTEN"} == {"127.0.0.1"}
    assert client.get("/", headers={"Host": "stars.example"}).status_code == 400
    assert "default-src 'none'" in client.get("/").headers["Content-Security-Policy"]


def test_a_busy_port_and_a_missing_extra_say_what_to_do(server, monkeypatch):
    port = server.url.strip("/").rpartition(":")[2]
    assert "Give another with --port" in cli("serve", "--port", port, code=2).stderr
    monkeypatch.setitem(sys.modules, "stellar_dask.cli.page.server", None)
    with pytest.raises(SettingsError, match=r"pip install .*\[serve\]"):
        command("serve")


@pytest.mark.parametrize(
    ("text", "value"),
    [(" 1.5 ", 1.5), ("1,5", 1.5), ("0,123", 0.123), ("\N{MINUS SIGN}2e-1", -0.2),
     ("\N{EN DASH}0.2", -0.2), ("10²", 100), ("10⁻³", 1e-3), ("10^2", 100),
     ("2,5 \N{MULTIPLICATION SIGN} 10²", 250), ("\N{FULLWIDTH DIGIT TWO}", 2)],
)  # fmt: skip
def test_numbers_are_read_as_typed(text, value):
    assert read_form({"parallax": text}) == ({"parallax": value}, {})


@pytest.mark.parametrize(
    ("text", "words"),
    [("5,772", "comma"), ("5 772", "gap"), ("3 mas", "unit"), ("-", "blank"),
     ("\N{EM DASH}", "blank"), ("nan", "blank"), ("3-4", "range"), ("3 ± 1", "alone"),
     ("<3", "limit"), ("12:30:00", "decimal"), ("1e999", "milliarcseconds"),
     *((text, "plain") for text in ("1_0", "5²", "110²", "1½", "10₂", "①"))],
)  # fmt: skip
def test_anything_else_is_explained_and_never_guessed(text, words):
    assert words in read_form({"parallax": text})[1]["parallax"]


@pytest.mark.parametrize(
    ("query", "marked"),
    [
        ("phot_g_mean_mag=10&bp_rp=1", ["parallax"]),
        ("parallax=10", ["phot_g_mean_mag", "bp_rp"]),
        ("logg=4", ["teff"]),
        ("name=x", ["teff", "luminosity"]),
        ("teff=5772&teff_error=4000&luminosity=1", ["teff_error"]),
    ],
)
def test_what_keeps_a_star_from_an_answer_is_marked(client, query, marked):
    assert re.findall(r'id="(\w+)-mistake"', client.get(f"/?{query}").text) == marked
