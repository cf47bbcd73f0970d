import json
import shutil

import pytest

from stellar_dask.errors import IncompleteError, ResultError
from stellar_dask.results.result import open_result, stored_provenance
from stellar_dask.results.verify import faults
from stellar_dask.storage import Folder
from tests.runner.support import catalogue, parts, provenance, run
from tests.support import cli


@pytest.fixture
def out(tmp_path):
    run(
        catalogue(tmp_path / "stars.parquet", 300, 100),
        tmp_path / "out",
        chunk_rows=100,
    )
    return tmp_path / "out"


def found(out):
    folder = Folder(str(out))
    return "\n".join(faults(folder, stored_provenance(folder), map))


def flip_a_bit(part):
    content = bytearray(part.read_bytes())
    content[len(content) // 3] ^= 1
    part.write_bytes(content)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda part: part.unlink(), "000001.parquet is missing"),
        (
            lambda part: part.write_bytes(part.read_bytes()[:-9]),
            "000001.parquet was cut",
        ),
        (flip_a_bit, "000001.parquet was altered"),
        (
            lambda part: shutil.copy(part, part.with_stem("more")),
            "more.parquet is extra",
        ),
        (lambda part: part.with_stem("INCOMPLETE").touch(), "incomplete"),
    ],
)
def test_damage_is_named(out, damage, message):
    assert not found(out)
    damage(parts(out)[1])
    assert message in found(out)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda record: record.update(rows=301), "totals"),
        (lambda record: record.update(run_id="another"), "another run"),
        (lambda record: record["parts"].pop(1), "each row"),
        (lambda record: record["inputs"].clear(), "lost some of its inputs"),
        (lambda record: record["inputs"][0].update(rows=400), "each row"),
        (
            lambda record: record["parts"][1]["spans"][0].update(first_row=0),
            "input rows",
        ),
        (
            lambda record: record["parts"][1]["counts"].update(status={"ok": 1}),
            "counts",
        ),
    ],
)
def test_a_provenance_that_disagrees_with_the_parts_is_named(out, edit, message):
    record = provenance(out)
    edit(record)
    (out / "_provenance.json").write_text(json.dumps(record))
    assert message in found(out)


def test_the_command_passes_a_moved_result_and_fails_a_damaged_one(out, tmp_path):
    moved = out.rename(tmp_path / "moved")
    catalogue(tmp_path / "stars.parquet", 5)
    done = cli("verify", moved)
    assert "300 rows in 3 parts" in done.stdout
    assert "has changed since the run" in done.stderr
    flip_a_bit(parts(moved)[0])
    assert parts(moved)[0].name in cli("verify", moved, code=1).stderr


def test_a_result_with_a_part_missing_opens_only_as_partial(out):
    parts(out)[0].unlink()
    with pytest.raises(IncompleteError, match="200 of 300 rows"):
        open_result(out)
    assert len(open_result(out, partial=True).part_urls) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [("{", "damaged"), ("[]", "damaged"), ('{"format_version": 2}', "Upgrade")],
)
def test_an_unreadable_provenance_is_refused(out, text, message):
    (out / "_provenance.json").write_text(text)
    with pytest.raises(ResultError, match=message):
        open_result(out)
