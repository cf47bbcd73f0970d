"""The page's upload: the user's cells come back as sent, beside the right estimates.

LibreOffice Calc 7.4 saved the two files in `samples/`, whose stars are invented.
"""

import csv
import gzip
import io
import re
from pathlib import Path

import pytest
from astropy.table import Table
from hypothesis import given, settings
from hypothesis import strategies as st

from stellar_dask import estimate

SAMPLES = Path(__file__).with_name("samples")
SUN = estimate({"teff": 5772, "luminosity": 1}, extra="all")


def post(client, content, name="stars.csv", **options):
    return client.post("/", data={"table": (io.BytesIO(content), name)}, **options)


def cells(content, delimiter=","):
    return list(csv.reader(io.StringIO(content.decode(), ""), delimiter=delimiter))


@pytest.mark.parametrize(("name", "delimiter"), [("comma", ","), ("semicolon", ";")])
def test_every_cell_that_libreoffice_saved_comes_back(client, name, delimiter):
    content = (SAMPLES / f"libreoffice-{name}.csv").read_bytes()
    back = post(client, content).data
    sent, found = cells(content, delimiter), cells(back, delimiter)
    guarded = {"=cool one": "'=cool one", "@see notes": "'@see notes"}
    assert [row[:9] for row in found] == [[guarded.get(c, c) for c in r] for r in sent]
    assert back.splitlines()[1].startswith(content.splitlines()[1])
    rows = [dict(zip(found[0], row, strict=True)) for row in found[1:]]
    assert [row["status"] == "ok" for row in rows] == [True, True, True, False, True]
    assert not any(int(row["flags"]) & 64 for row in rows)  # No id was lost.
    star = estimate({"teff": 5790, "luminosity": 1.5, "feh": 0.2})
    whole, fraction = rows[0]["mass_estimate"].split("." if name == "comma" else ",")
    assert float(f"{whole}.{fraction}") == pytest.approx(star["mass"], rel=1e-4)


def test_titles_units_comments_and_ragged_rows_stay(client):
    lines = [
        *("\ufeffMy stars", "name\tteff\tluminosity", "\tK\tsolLum", "short\t5772", ""),
        *("# checked", "long\t5772\t1\tsurplus", "Sun\t5772\t1", "Sun\t5772\t1"),
    ]
    answer = post(client, "\r\n".join(lines).encode(), "stars.tsv")
    assert "stars_estimates.tsv" in answer.headers["Content-Disposition"]
    found = answer.data.decode().split("\r\n")
    assert [found[at] for at in (0, 4, 5)] == [lines[at] for at in (0, 4, 5)]
    header, units, short, long, sun = (found[at].split("\t") for at in (1, 2, 3, 6, 8))
    assert len(header) == len(units) == len(short) == len(sun) == len(long) - 1
    assert (short[:3], short[-2]) == (["short", "5772", ""], "malformed_row")
    assert (long[0], long[-3], long[-1]) == ("long", "malformed_row", "surplus")
    assert float(sun[header.index("mass")]) == pytest.approx(SUN["mass"], rel=1e-4)


def test_a_power_of_ten_in_a_cell_is_not_read_as_other_digits(client):
    content = ("teff,luminosity\n" + "5772,1\n" * 9 + "25000,10⁴\n").encode()
    assert cells(post(client, content).data)[-1][-2] == "not_a_number"


def test_an_ecsv_file_stays_one(client):
    text = io.StringIO()
    stars = {"name": ["the Sun", "b"], "teff": [5772, 5e3], "luminosity": [1, -5.0]}
    Table(stars, meta={"by": "me"}).write(text, format="ascii.ecsv")
    back = post(client, text.getvalue().encode(), "a.ecsv").text
    table = Table.read(back, format="ascii.ecsv")
    assert table["name"].tolist() == stars["name"]
    assert table["mass"].tolist() == [pytest.approx(SUN["mass"], rel=1e-4), None]
    assert table["mass"].unit == "solMass"


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    notes=st.lists(st.text('ab=@ ,;"\n\té', max_size=6), min_size=1, max_size=4),
    delimiter=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_text_comes_back_and_none_as_a_formula(client, notes, delimiter, quoting):
    text = io.StringIO()
    sent = [["teff", "note", "luminosity"], *(["5772", n + "x", "1"] for n in notes)]
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows(sent)
    found = cells(post(client, text.getvalue().encode()).data, delimiter)
    for theirs, ours in zip(sent[1:], found[1:], strict=True):
        assert [ours[0], ours[1].removeprefix("'"), ours[2]] == theirs
        assert not ours[1].lstrip().startswith(("=", "@"))
        assert ours[-2] == "ok"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (gzip.compress(b"teff,logg\n5772,4.4\n", mtime=0), "compressed"),
        (b"PK\x03\x04", "zip"),
        (b"teff,logg\n" + b",\n" * 500_001, "over 500,000 rows"),
        (bytes(range(256)), "stars.csv"),
    ],
    ids=["empty", "gzip", "zip", "long", "binary"],
)
def test_a_bad_upload_gets_its_cause(client, content, words):
    answer = post(client, content)
    assert answer.status_code == 400
    assert words in answer.text
    assert "upload.csv" not in answer.text


@pytest.mark.parametrize("format", ["FITS", "Parquet", "VOTable"])
def test_other_formats_are_sent_to_run(client, tmp_path, format):
    Table({"teff": [5772.0]}).write(tmp_path / "t", format=format.lower())
    text = post(client, (tmp_path / "t").read_bytes()).text
    assert re.search(f"it is (a )?{format}", text)
    assert "stellar-dask run" in text


def test_a_download_that_is_gone_says_so(client):
    assert "Send the file again" in client.get("/download/old").text
