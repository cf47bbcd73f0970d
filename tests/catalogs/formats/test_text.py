"""Text tables as people, spreadsheets and archives save them."""

import csv
import io
import re
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stellar_dask.catalogs.cells import NULL_SPELLINGS
from stellar_dask.catalogs.formats import csv as csv_reader
from stellar_dask.errors import InputError
from stellar_dask.schema import Status
from tests.catalogs.samples import read_text

OK, NOT_A_NUMBER, MALFORMED = Status.OK, Status.NOT_A_NUMBER, Status.MALFORMED_ROW
HEADER = "name,teff,luminosity,feh\n"
BODY = "Sun,5772,1.0,0\nRía A,5790,1.5,0.25\nτ Ceti,5320,0.5,-0.5\n"
CLEAN = HEADER + BODY
VIZIER = (
    "#\n#Column\tteff\t(I4)\tTemperature\n\nname;teff;luminosity;feh\n ;K;Lsun;[Sun]\n"
    "----;----;----;----\n" + BODY.replace(",", "; ") + "\n#END\n"
)
SAVED = {
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n  \n"),
    "bare separators below": CLEAN + ",,,\n,,,\n",
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": re.sub(r"(-?\d)\.(\d+)", r'"\1,\2"', CLEAN),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "aligned": re.sub(r"(\w+ \w+)", r'  "\1"', CLEAN).replace(",", "   "),
    "padding": CLEAN.replace(",", " , "),
    "title": "Teff and luminosity of my stars\n\n" + CLEAN,
    "padded title": "My stars,,,\nRows,3,,\n,,,\n" + CLEAN,
    "dated title": "2027,01\n" + CLEAN,
    "excel's separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "comments": "# It's \"mine\n" + HEADER + "# a note\n" + BODY,
    "commented header": "# From my thesis\n# " + CLEAN,
    "units row": HEADER + ",[K],Lsun,dex\n" + BODY,
    "units in names": "name,Teff [K],Luminosity (L/Lo),[Fe/H] (dex)\n" + BODY,
    "separator ends all lines": CLEAN.replace("\n", ",\n"),
    "typography": CLEAN.replace("-", "\N{MINUS SIGN}").replace("5772", "5.772D+03"),
    "vizier": VIZIER,
}


@pytest.mark.parametrize("how", SAVED)
def test_a_saved_file_reads_like_a_clean_one(tmp_path, how):
    result = read_text(tmp_path, SAVED[how], chunk_rows=2)
    assert result["teff"] == [5772, 5790, 5320]
    assert result["luminosity"] == [1, 1.5, 0.5]
    assert result["feh"] == [0, 0.25, -0.5]
    assert result.passthrough == {
        "name": [line.split(",")[0] for line in BODY.splitlines()]
    }
    assert result.status == [OK] * 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("name,teff,logg\nBételgeuse,3600,0\n".encode("latin-1"), "not UTF-8"),
        ("5772,1.0\n5790,1.5\n", "no header"),
        ("# only\n# comments\n", "no table"),
        (CLEAN + "Total,16882,3,-0.25\n", "total"),
        (CLEAN.replace("Sun", '"Sun'), "never closed"),
        (CLEAN.replace("Sun", '"Sun').replace("τ", '"τ'), "never closed"),
        (CLEAN[:-10], "truncated"),
        (re.sub(r",5(\d+)", r',"5,\1"', CLEAN), "'5,772'.*thousands"),
        ("teff,logg\n" + "5772,4,44\n" * 3, "decimal comma"),
        (HEADER + BODY.replace("\n", ",\n"), "4 names but its rows have 5 cells"),
        (VIZIER + "#Table\tsecond\n", "more than one table"),
        (CLEAN + "name,luminosity,teff,feh\n" + BODY, "second header"),
        (CLEAN + "\nName,Lum,Temperature,[M/H]\n" + BODY, "second header"),
        (CLEAN + "luminosity,teff\n1,5000\n" + BODY, "second header"),
        (CLEAN + "# name,feh,teff,luminosity\n" + BODY, "second header"),
        ("# teff logg\n5000 4\n# logg teff\n4 5000\n", "second header"),
        (HEADER + BODY.replace("Ría A", '"').replace("τ Ceti", '"'), "ditto"),
        ('teff,logg,ref\n5000,4,"\n5100,4,"A, B"x\n5200,4,"\n', "never closed"),
        ('teff,logg,ref\r\n5000,4,"\r\n5100,4,B\r\n5200,4,"\r\n', "ditto"),
        ('teff;logg;ref\n5000;4;"Smith\n5100;4;Jones"\n5200;4;C\n', "swallow"),
    ],
)
def test_an_unclear_file_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_text(tmp_path, text)


@pytest.mark.parametrize("chunk_rows", [1, 100])
def test_a_row_commented_out_is_no_row(tmp_path, chunk_rows):
    text = CLEAN.replace("Ría", "#Ría") + "# teff and luminosity are mine\n"
    result = read_text(tmp_path, text, chunk_rows=chunk_rows)
    assert result["teff"] == [5772, 5320]
    assert result.layout.notes == (
        "Rows that begin with # are comments, and are left out: 1.",
    )


def test_a_second_header_is_found_beyond_the_first_rows(tmp_path):
    text = HEADER + BODY * 4000 + "name,feh,teff,luminosity\n" + BODY
    with pytest.raises(InputError, match="second header"):
        read_text(tmp_path, text)


def test_semicolons_imply_decimal_commas(tmp_path):
    assert read_text(tmp_path, "teff;luminosity\n5772;1,125\n")["luminosity"] == [1.125]


def test_other_encodings_do_no_harm_in_unused_columns(tmp_path):
    text = "teff,logg,étoile\n3600,0,Bételgeuse\n".encode("latin-1")
    assert read_text(tmp_path, text)["teff"] == [3600]


@pytest.mark.parametrize("chunk_rows", [1, 3, 100])
def test_a_bad_line_spoils_only_its_row(tmp_path, chunk_rows):
    rows = (
        "a,5000,1,0\nb,hot,1,0\nc,5000\n#N/A,5000,1,0\n,,,\ne,1,2,3,4\nf,5000,inf,0\n"
    )
    result = read_text(
        tmp_path, HEADER + rows + '5" g,6000,2,0\n', chunk_rows=chunk_rows
    )
    assert result.status == [
        OK,
        NOT_A_NUMBER,
        MALFORMED,
        OK,
        OK,
        MALFORMED,
        NOT_A_NUMBER,
        OK,
    ]
    assert result["teff"] == [5000, None, None, 5000, None, None, 5000, 6000]
    assert result.passthrough["name"] == [
        "a",
        "b",
        None,
        "#N/A",
        None,
        None,
        "f",
        '5" g',
    ]


def test_a_first_row_is_not_taken_for_units(tmp_path):
    result = read_text(tmp_path, HEADER + "Sun,,,\nK,4000,0.2,0\n")
    assert result.passthrough["name"] == ["Sun", "K"]


@pytest.mark.parametrize("beside", ["1", " oops "])
def test_every_spelling_of_missing(tmp_path, beside):
    missing = [
        *NULL_SPELLINGS,
        "-9999",
        "-9999.99",
        "-999.0",
        "-99",
        "-99.999",
        "1e+20",
    ]
    rows = "".join(f"s,{cell},1,{cell}\n" for cell in missing)
    result = read_text(tmp_path, f"{HEADER}{rows}s,9999,{beside},-9.99\n")
    assert result["teff"] == [None] * len(missing) + [9999]
    assert result["feh"] == [None] * (len(missing) + 1)
    assert result.status[:-1] == [OK] * len(missing)


def test_sexagesimal_positions(tmp_path):
    text = "RA,Dec,teff,logg\n06:45:00,-00:30:00,9940,4\n06 45 36.0,+16d30m00s,9940,4\n"
    result = read_text(tmp_path, text)
    assert result.passthrough == {
        "ra": pytest.approx([101.25, 101.4]),
        "dec": [-0.5, 16.5],
    }


@pytest.mark.parametrize("separator", "|\t;")
@pytest.mark.parametrize("number", ["#", " # "])
def test_simbads_list(tmp_path, separator, number):
    text = (
        f"C.D.S.  -  SIMBAD4\n\ncoord 6 -1, radius: 2 deg\n{'-' * 25}\n\n"
        f"Number of objects : 3\n\n{number}|dist(asec)| identifier |typ|"
        " coord1 (ICRS,J2000/2000) | plx |Mag G |Mag g |Teff|#bib\n"
        "--|----------|---|---|---|---|---|---|---|---\n"
        "1 | 2.5|Star A |PM*|06 45 00.0 -00 30 00 | 12.5| 8.25|9|5772| 7\n"
        "2 | 3.5|Star B |*  |101.4 +16.5          |    ~| 9.5 |~|5000| 1\n"
        f"3 | 4.5|Star C |*  |No Coord.            |   10| 9.5 |~|   ~| 1\n{'=' * 80}\n"
    )
    result = read_text(tmp_path, text.replace("|", separator), "simbad.txt")
    assert result.passthrough == {
        "ra": [101.25, 101.4, None],
        "dec": [-0.5, 16.5, None],
        "identifier": ["Star A", "Star B", "Star C"],
    }
    assert result["phot_g_mean_mag"] == [8.25, 9.5, 9.5]
    assert result["parallax"] == [12.5, None, 10]
    assert "distance" not in result.inputs
    assert result.status == [OK] * 3


TEMPERATURES = {"5000": 5000, " 6e3 ": 6000, "": None, "null": None, "x": None}


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(
    rows=st.lists(
        st.tuples(
            st.text('ab ,;\t"\n\r#é', max_size=8), st.sampled_from(list(TEMPERATURES))
        ),
        max_size=25,
    ),
    delimiter=st.sampled_from(",;\t"),
    line_end=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    chunk_rows=st.integers(1, 9),
    block_bytes=st.integers(1, 200),
)
def test_rows_survive_any_boundary(
    tmp_path_factory, rows, delimiter, line_end, quoting, chunk_rows, block_bytes
):
    rows = [
        (name.replace("\r", line_end).lstrip("#"), teff)
        for name, teff in [*rows, ("z", "5000")]
    ]
    text = io.StringIO()
    writer = csv.writer(
        text, delimiter=delimiter, lineterminator=line_end, quoting=quoting
    )
    writer.writerows([("name", "teff", "logg"), *((*row, "4.5") for row in rows)])
    sizes = {"BLOCK_BYTES": block_bytes, "CACHED_BYTES": block_bytes + 3}
    with mock.patch.multiple(csv_reader, **sizes):
        result = read_text(
            tmp_path_factory.getbasetemp(), text.getvalue(), chunk_rows=chunk_rows
        )
    assert result.passthrough["name"] == [name.strip() or None for name, _ in rows]
    assert result["teff"] == [TEMPERATURES[teff] for _, teff in rows]
    assert result.status == [NOT_A_NUMBER if teff == "x" else OK for _, teff in rows]
