"""No command that writes may cost the user a byte."""

import errno
import os
import shutil
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from stellar_dask import targets
from stellar_dask.errors import ArchiveError, ResultError, StellarDaskError
from stellar_dask.results.export import hats
from tests.archive.fake import FakeArchive, Response, error_document
from tests.runner.support import run
from tests.support import command, shared

STARS = "ra,dec,teff,luminosity,true_mass\n1,2,5772,1,1\n3,4,5000,0.4,0.8\n"


@pytest.fixture(scope="module")
def archive():
    server = FakeArchive()
    yield server
    server.close()


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("stars.csv").write_text(STARS)
    run("stars.csv", "out", keep=["teff", "luminosity"])


def contents():
    return {p: p.read_bytes() for p in Path().rglob("*") if p.is_file()}


def put(path, content=b"mine"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content)


# The words before the target; the name that it would write within the target, if that
# is a folder; and an input.
COMMANDS = {
    "demo": ("demo --stars=9 -o", "simulated_stars.parquet", None),
    "run": ("run stars.csv -o", "part-000000-000000.parquet", "stars.csv"),
    "fetch": ("fetch --ids=ids.csv -o", f"piece-{0:019d}.parquet", "ids.csv"),
    "export": ("export --format=csv out", "", "stars.csv"),
    "hats": ("export --format=hats out", "partition_info.csv", "stars.csv"),
    "report": ("report out -o", "", "out/part-000000-000000.parquet"),
    "evaluate": ("evaluate stars.csv -o", "accuracy.csv", "stars.csv"),
    "reproduce": ("reproduce --data-dir=data -o", "table1.csv", "data/Stars.csv"),
    "train": ("train stars.csv -o", "", "stars.csv"),
}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_writing_command_leaves_the_users_bytes(name, archive, monkeypatch):
    text, written, given = COMMANDS[name]
    words = text.split()
    if name == "fetch":
        put("ids.csv", f"source_id\n{archive.sources.source_id.iloc[0]}\n".encode())
        words.insert(1, f"--tap-url={archive.url}")
    if name == "reproduce":
        os.mkdir("data")
        for file in ("Stars.csv", "moya2018_mass_radius.txt"):
            shutil.copy(shared("data/training") / file, "data")
    skip_the_fitting(monkeypatch)

    def fails(target, message, *options):
        before = contents()
        with pytest.raises(StellarDaskError, match=message):
            command(*words, target, *options)
        assert contents().items() >= before.items()

    occupied = "--overwrite|did not write|did not write|not a fetch"
    put(Path("occupied", written))
    os.symlink("occupied", "link")
    fails("occupied", occupied)
    fails("link", occupied)

    for target, link in (("soft", os.symlink), ("hard", os.link)) if given else ():
        Path(target, written).parent.mkdir(exist_ok=True)
        link(os.path.abspath(given), Path(target, written))
        fails(target, "the input|did not write|not a f", "--overwrite")
    if given:
        fails(given, "the input|is a file", "--overwrite")
    fails("out/within", "inside the result", "--overwrite")

    if name in ("run", "fetch", "hats"):  # These replace only their own kind.
        command(*words, "old")
        words[1:1] = {"run": ["--keep=teff"], "fetch": ["--keep=pmra"]}.get(name, [])
    else:
        put(Path("old", written))
    fill_the_disk_at_the_first_output(monkeypatch)
    fails("old", "No space left", "--overwrite")


def skip_the_fitting(monkeypatch):
    files = {"table1.csv": "x" * 500, "reproduction.html": "y" * 500}
    fitted = SimpleNamespace(files=lambda: files)
    monkeypatch.setattr("stellar_dask.cli.train._refine", lambda *_: bytes(500))
    monkeypatch.setattr(
        "stellar_dask.evaluation.reproduction.report.reproduce_sources",
        lambda *_: fitted,
    )
    monkeypatch.setattr(
        "stellar_dask.runner.cluster.executor.open_workers",
        lambda *_, **__: nullcontext(SimpleNamespace(map_tasks=map)),
    )


def fill_the_disk_at_the_first_output(monkeypatch):
    """Locks, markers and records still fit."""
    replace = Path.replace

    def replace_or_fail(staged, target):
        if not target.name.startswith(("_", "INCOMPLETE", ".probe")):
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(staged, target)

    monkeypatch.setattr(Path, "replace", replace_or_fail)


@pytest.mark.parametrize(
    ("words", "file"),
    [
        ("evaluate stars.csv -o scores", "scores/accuracy.csv"),
        ("report out", "out/_report.html"),
    ],
)
def test_our_own_file_is_renewed_unasked_until_it_is_edited(words, file):
    command(*words.split())
    command(*words.split())
    put(file, edited := Path(file).read_bytes() + b"my note")
    with pytest.raises(ResultError, match="--overwrite"):
        command(*words.split())
    assert Path(file).read_bytes() == edited
    command(*words.split(), "--overwrite")
    assert b"my note" not in Path(file).read_bytes()


def test_the_demo_replaces_its_own_result_and_no_other(monkeypatch):
    monkeypatch.setattr(
        "stellar_dask.runner.cluster.client.machine_workers", lambda: None
    )
    run("stars.csv", "demo/result")
    before = contents()
    with pytest.raises(ResultError, match="the demo did not write it"):
        command("demo", "--stars=9")
    assert contents() == before
    command("demo", "--stars=9", "--overwrite")
    command("demo", "--stars=7")
    assert len(pd.read_parquet("demo/result")) == 7


def test_an_input_under_an_outputs_own_name_is_kept():
    shutil.copy("stars.csv", "accuracy.csv")
    with pytest.raises(ResultError, match="the input"):
        command("evaluate", "accuracy.csv", "-o", ".", "--overwrite")
    for given in ("out/part-000000-000000.parquet", "out", "out/*.parquet"):
        with pytest.raises(ResultError, match="is, or holds, the input"):
            run(given, "out", overwrite=True)


def test_a_run_keeps_out_of_exports_fetches_and_results(archive):
    command("export", "out", "sky", "--format=hats")
    command("fetch", "--tap-url", archive.url, "--where=ra < 9", "-o", "fetched")
    os.symlink("out", "link")
    before = contents()
    for target in (
        "sky",
        "sky/dataset/a",
        "fetched",
        "fetched/a",
        "out/_a",
        "link/a/b",
    ):
        with pytest.raises(ResultError, match=r"inside the|did not write"):
            run("stars.csv", target, overwrite=True)
    assert contents() == before


def test_a_failed_replacement_of_a_fetch_keeps_the_old_one_and_resumes(archive):
    words = "fetch", "--tap-url", archive.url, "-o", "f", "--piece-rows=200"
    command(*words, "--where=ra < 9")
    old = pd.read_parquet("f")

    def fail_after_one(request, respond):
        is_over = request.is_piece and any(Path("f/_next").glob("piece-*"))
        return Response(error_document("quota"), 400) if is_over else respond()

    words += "--where=parallax > 0", "--overwrite", "--parallel-jobs=1"
    archive.fault = fail_after_one
    with pytest.raises(ArchiveError, match="quota"):
        command(*words)
    archive.heal()
    pd.testing.assert_frame_equal(pd.read_parquet("f"), old)
    assert sorted(Path("f").rglob("*.parquet")) == sorted(Path("f").glob("piece-*"))
    kept = min(Path("f/_next").glob("piece-*")).stat().st_mtime_ns
    command(*words)
    assert min(Path("f").glob("piece-*")).stat().st_mtime_ns == kept
    assert len(pd.read_parquet("f")) == len(archive.sources)
    assert not Path("f/_next").exists()

    piece = min(Path("f").glob("piece-*"))
    pd.read_parquet(piece).assign(notes="mine").to_parquet(piece)
    with pytest.raises(ResultError, match=f"{piece.name} was edited"):
        command(*words[:-2])


def test_a_catalogue_comes_back_if_its_swap_fails(monkeypatch):
    command("export", "out", "sky", "--format=hats")
    before = contents()

    def move(source, destination):
        if source.endswith("building/partition_info.csv"):
            raise OSError(errno.EIO, "Input/output error")
        targets.move(source, destination)

    monkeypatch.setattr(hats, "move", move)
    with pytest.raises(ResultError, match="Input/output"):
        command("export", "out", "sky", "--format=hats", "--overwrite")
    assert contents() == before


def test_a_file_that_appears_during_the_work_or_a_pipe_is_kept(tmp_path):
    with pytest.raises(ResultError, match="exists"):
        with targets.Target(str(tmp_path / "late")).open():
            put("late")
    assert Path("late").read_bytes() == b"mine"
    os.mkfifo("pipe.csv")
    with pytest.raises(ResultError, match="pipe"):
        command("export", "out", "pipe.csv", "--overwrite")
