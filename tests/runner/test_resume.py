import json
import os
import subprocess
import threading
import time

import pandas as pd
import pytest
from botocore.exceptions import EndpointConnectionError

from stellar_dask import locks
from stellar_dask.errors import IncompleteError, ResultError
from stellar_dask.runner import fingerprints
from stellar_dask.storage import Folder
from tests.runner.support import (
    assert_same_rows,
    catalogue,
    parts,
    provenance,
    run,
    snapshot,
    wait_until,
    with_own_disk,
)
from tests.support import COMMAND, cli, command


@pytest.fixture
def stars(tmp_path):
    return catalogue(tmp_path / "stars.parquet", 1000, 100)


@pytest.fixture
def out(tmp_path, stars):
    run(stars, tmp_path / "out", chunk_rows=100)
    return tmp_path / "out"


def test_a_finished_job_is_left_alone(stars, out):
    before = snapshot(out)
    run(stars, out, chunk_rows=100)
    assert snapshot(out) == before


def test_only_missing_or_cut_parts_are_redone(stars, out):
    expected, (gone, cut) = pd.read_parquet(out), parts(out)[3:5]
    gone.unlink()
    cut.write_bytes(cut.read_bytes()[:100])
    before = snapshot(out, "part-*")
    run(stars, out, chunk_rows=100)
    redone = {name for name, _ in snapshot(out, "part-*").items() - before.items()}
    assert redone == {gone.name, cut.name}
    pd.testing.assert_frame_equal(pd.read_parquet(out), expected)
    assert len(provenance(out)["attempts"]) == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"parallax_offset": 0}, "parallax_offset was"),
        ({"keep": ["bp_rp"]}, "keep was"),
        ({"chunk_rows": 200}, "chunk_rows was 100, and is now 200"),
    ],
)
def test_other_settings_are_refused_by_name(stars, out, change, message):
    before = snapshot(out)
    with pytest.raises(ResultError, match=message):
        run(stars, out, **{"chunk_rows": 100} | change)
    assert snapshot(out) == before


def test_other_inputs_or_another_model_are_refused_by_name(stars, out, tmp_path):
    other = catalogue(tmp_path / "other.csv", 5)
    with pytest.raises(ResultError, match=r"now include .*other\.csv"):
        run([stars, other], out, chunk_rows=100)
    record = provenance(out)
    record["model"]["sha256"] = "0" * 64
    (out / "_provenance.json").write_text(json.dumps(record))
    with pytest.raises(ResultError, match=r"the model was .*000000"):
        run(stars, out, chunk_rows=100)


@pytest.mark.parametrize("is_large", [False, True])
def test_an_edit_of_the_same_length_is_noticed(tmp_path, monkeypatch, is_large):
    if is_large:
        monkeypatch.setattr(fingerprints, "WHOLE_HASH_BYTES", 10)
        monkeypatch.setattr(fingerprints, "END_BYTES", 2)
    stars = tmp_path / "stars.csv"
    stars.write_text("teff,luminosity\n5772,1\n")
    run(stars, tmp_path / "out")
    stars.write_text("teff,luminosity\n5773,1\n")
    with pytest.raises(ResultError, match=r"stars\.csv changed"):
        run(stars, tmp_path / "out")


def test_an_input_rewritten_during_the_run_never_gives_a_complete_result(tmp_path):
    stars = tmp_path / "stars.csv"
    stars.write_text("teff,luminosity\n5772,1\n")

    class Rewriter(list):
        def append(self, message):  # The run speaks between its survey and its work.
            stars.write_text("teff,luminosity\n5773,1\n")
            os.utime(stars, (1, 1))

    with pytest.raises(IncompleteError, match="written to while the run read it"):
        run(stars, tmp_path / "out", said=Rewriter())
    assert (tmp_path / "out/INCOMPLETE.parquet").exists()


def test_a_touched_file_is_the_same_file(stars, out):
    before = snapshot(out, "part-*")
    os.utime(stars, (1, 1))
    run(stars, out, chunk_rows=100)
    assert snapshot(out, "part-*") == before


@pytest.mark.parametrize("name", ["b.csv.gz", "b.parquet"])
def test_a_corrupt_file_costs_only_itself_until_mended(tmp_path, name):
    for file in ("a.csv", name, "c.csv"):
        catalogue(tmp_path / "in" / file, 60_000 if file == name else 50)
    bad, out = tmp_path / "in" / name, tmp_path / "out"
    whole = bad.read_bytes()
    bad.write_bytes(whole[: -len(whole) // 10])
    assert name in cli("run", tmp_path / "in", "-o", out, code=3).stderr
    record = provenance(out)
    assert (record["complete"], record["rows"]) == (False, 100)
    assert name in record["inputs"][1]["error"]
    assert "Stopped, incomplete" in cli("status", out).stdout
    before = snapshot(out, "part-*")
    bad.write_bytes(whole)
    run(tmp_path / "in", out)
    assert before.items() < snapshot(out, "part-*").items()
    run(tmp_path / "in", tmp_path / "undisturbed")
    assert_same_rows(out, tmp_path / "undisturbed")


def test_overwrite_removes_only_our_files(out, tmp_path):
    (out / "notes.txt").write_text("mine")
    run(catalogue(tmp_path / "other.csv", 5), out, overwrite=True)
    names = {path.name for path in out.iterdir()}
    assert names == {"notes.txt", "_provenance.json", "part-000000-000000.parquet"}
    assert provenance(out)["rows"] == 5


def test_an_unfinished_overwrite_keeps_the_old_result_and_resumes(out, tmp_path):
    expected = pd.read_parquet(out)
    inputs = [catalogue(tmp_path / name, 60_000) for name in ("a.csv", "b.csv.gz")]
    whole = inputs[1].read_bytes()
    inputs[1].write_bytes(whole[:-5000])
    with pytest.raises(IncompleteError, match="is unchanged"):
        run(inputs, out, overwrite=True)
    pd.testing.assert_frame_equal(pd.read_parquet(out), expected)
    inputs[1].write_bytes(whole)
    said = []
    run(inputs, out, overwrite=True, said=said)
    assert "Resuming: 60,000 rows are already done." in said
    assert len(pd.read_parquet(out)) == 120_000
    assert not (out / "_next").exists()


@pytest.mark.parametrize("name", ["thesis.tex", "part-000000-000000.parquet"])
def test_someone_elses_folder_is_refused_even_with_overwrite(stars, tmp_path, name):
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs" / name).write_text("precious")
    with pytest.raises(ResultError, match=name):
        run(stars, tmp_path / "theirs", overwrite=True)
    assert (tmp_path / "theirs" / name).read_text() == "precious"


def test_an_output_that_is_a_file_is_refused(stars, tmp_path):
    with pytest.raises(ResultError, match="is a file"):
        run(stars, catalogue(tmp_path / "other.csv", 5))


def test_a_busy_folder_is_refused(stars, out):
    with locks.locked(Folder(str(out))), pytest.raises(ResultError, match="is busy"):
        run(stars, out, chunk_rows=100)


def test_a_lock_from_another_host_blocks_only_while_it_beats(stars, out, monkeypatch):
    monkeypatch.setattr(locks, "SILENCE_SECONDS", 1)
    monkeypatch.setattr(locks, "HEARTBEAT_SECONDS", 0.1)
    died = threading.Event()

    def beat():
        holder = {"host": "node7", "pid": 1, "started": 0, "heartbeat": time.time()}
        Folder(str(out)).write_json("_lock.theirs", holder)

    def live():
        while not died.wait(0.05):
            beat()

    beat()
    heart = threading.Thread(target=live, daemon=True)
    heart.start()
    with pytest.raises(ResultError, match="process 1 on node7"):
        run(stars, out, chunk_rows=100)
    died.set()
    heart.join()
    run(stars, out, chunk_rows=100)
    assert not list(out.glob("_lock*"))


def test_a_full_disk_loses_no_finished_part(tmp_path):
    stars, disk = catalogue(tmp_path / "stars.parquet", 40_000, 2000), tmp_path / "disk"
    disk.mkdir()
    job = f"'{COMMAND}' run stars.parquet -o disk/out --chunk-rows 2000"
    script = (
        f"{job} 2>full.log; echo $? >code; cp -a disk/out full; "
        f"mount -o remount,size=50m disk && {job} && cp -a disk/out finished"
    )
    words = [*with_own_disk(disk, "1500k"), "sh", "-c", script]
    subprocess.run(words, cwd=tmp_path, check=True, capture_output=True)
    log = (tmp_path / "full.log").read_text()
    assert "No space left" in log
    assert "Traceback" not in log
    assert (tmp_path / "code").read_text() == "1\n"
    kept = snapshot(tmp_path / "full", "part-*")
    assert kept
    assert kept.items() < snapshot(tmp_path / "finished", "part-*").items()
    run(stars, tmp_path / "undisturbed", chunk_rows=2000)
    assert_same_rows(tmp_path / "finished", tmp_path / "undisturbed")


@pytest.mark.parametrize(
    "content",
    [bytes(90), b"", b"[]", b'{"host": "a", "pid": -1, "started": 0, "heartbeat": 0}'],
)
def test_a_damaged_lock_is_cleared(stars, out, monkeypatch, content):
    monkeypatch.setattr(locks, "HEARTBEAT_SECONDS", 0.02)
    (out / "_lock.0123456789abcdef").write_bytes(content)
    (out / "_lock.notes").write_text("mine")
    assert command("status", out).startswith("Complete")
    run(stars, out, chunk_rows=100)
    assert [path.name for path in out.glob("_lock*")] == ["_lock.notes"]


def test_a_heartbeat_outlives_an_error_but_not_its_lock(tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "HEARTBEAT_SECONDS", 0.01)
    calls = []

    class Flaky(Folder):
        def write_json(self, name, content):
            calls.append(name)
            if len(calls) == 2:
                raise EndpointConnectionError(endpoint_url="a mock")
            if len(calls) == 4:  # Another run takes the folder.
                return self.remove(name)
            return super().write_json(name, content)

    with locks.locked(Flaky(str(tmp_path))):
        wait_until(lambda: len(calls) == 4, 10)
        time.sleep(0.1)
        assert not list(tmp_path.iterdir())


def test_verbose_shows_the_log(stars, tmp_path):
    line = "DEBUG Wrote part-000000-000000.parquet"
    assert line in cli("run", stars, "-o", tmp_path / "a", "--verbose").stderr
    assert line in cli("--verbose", "run", stars, "-o", tmp_path / "b").stderr
    assert "DEBUG" not in cli("run", stars, "-o", tmp_path / "c").stderr
