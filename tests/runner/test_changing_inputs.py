"""Inputs that are mended, removed or rewritten, or that have results among them."""

import os
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stellar_dask.errors import IncompleteError, InputError, ResultError
from stellar_dask.runner import run as running
from tests.runner.support import parts, provenance, run, snapshot
from tests.support import command

KEEP = ["teff", "luminosity"]


def write(path, rows=2, teff=5772, tail=b""):
    path.parent.mkdir(exist_ok=True)
    lines = "".join(f"{path.stem}{row},{teff},1\n" for row in range(rows))
    path.write_bytes(f"name,teff,luminosity\n{lines}".encode() + tail)
    return path


def names(out):
    command("verify", out)
    return list(pd.read_parquet(out).name)


class Doing(list):
    """A run speaks between its survey and its work; this acts then, once."""

    def __init__(self, action):
        super().__init__([action])

    def append(self, message):
        if self:
            self.pop()()


@pytest.mark.parametrize("remedy", ["fix", "remove", "rename"])
def test_only_a_bad_files_parts_are_redone(tmp_path, remedy):
    folder, out = tmp_path / "in", tmp_path / "out"
    for name in "ac":
        write(folder / f"{name}.csv", 10_000)
    bad = write(folder / "b.csv", 25_000, tail=b"B\xf6,5772,1\n")
    with pytest.raises(IncompleteError, match=r"b\.csv"):
        run(folder, out, chunk_rows=10_000)
    assert list(out.glob("part-000001-*"))
    good = snapshot(out, "part-00000[02]-*")
    bad.unlink()
    if remedy != "remove":
        write(folder / {"fix": "b.csv", "rename": "b2.csv"}[remedy], 12_000, 5000)
    run(folder, out, chunk_rows=10_000)
    assert snapshot(out, "part-00000[02]-*") == good
    expected = pd.concat(map(pd.read_csv, sorted(folder.iterdir())))
    assert names(out) == list(expected.name)
    run(folder, out, chunk_rows=10_000)
    assert len(provenance(out)["attempts"]) == 2


@settings(max_examples=10, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from(["good", "fix", "remove"]), min_size=2, max_size=5),
    st.sampled_from([2, 100]),
)
def test_mending_one_file_at_a_time_gives_each_row_once(fates, chunk_rows):
    with tempfile.TemporaryDirectory() as scratch:
        folder, out = Path(scratch, "in"), Path(scratch, "out")
        write(folder / "z.csv")
        paths = [write(folder / f"f{at}.csv") for at in range(len(fates))]
        bad = [
            (p, fate) for p, fate in zip(paths, fates, strict=True) if fate != "good"
        ]
        for path, _ in bad:
            path.write_text("")
        for path, fate in bad:
            with pytest.raises(IncompleteError):
                run(folder, out, chunk_rows=chunk_rows)
            write(path) if fate == "fix" else path.unlink()
        run(folder, out, chunk_rows=chunk_rows)
        files = sorted(folder.iterdir())
        assert names(out) == [f"{path.stem}{row}" for path in files for row in (0, 1)]


def test_a_mended_file_may_bring_a_new_column(tmp_path):
    files = [write(tmp_path / "a.csv"), tmp_path / "b.csv"]
    files[1].write_text("")
    with pytest.raises(IncompleteError):
        run(files, tmp_path / "out")
    with pytest.raises(ResultError, match=r"no longer include .*a\.csv"):
        run(files[1:], tmp_path / "out")
    files[1].write_text("ra,dec,name,teff,luminosity\n1,2,b,5000,1\n")
    run(files, tmp_path / "out")
    assert pd.read_parquet(tmp_path / "out").ra.fillna(0).tolist() == [0, 0, 1]


@pytest.mark.parametrize("disguise", ["stray file", "other file gone", "same time"])
def test_a_rewritten_input_is_noticed_and_redone(tmp_path, disguise):
    stars, out = write(tmp_path / "in/a.csv"), tmp_path / "out"
    other, before = write(tmp_path / "b.csv"), stars.stat()

    def rewrite():
        write(stars, teff=6100)
        if disguise == "stray file":
            stars.with_suffix(".bak").touch()
        elif disguise == "other file gone":
            other.unlink()
        else:
            os.utime(stars, ns=(before.st_atime_ns, before.st_mtime_ns))

    with pytest.raises(IncompleteError, match=r"a\.csv was written to"):
        run([stars.parent, other], out, said=Doing(rewrite))
    write(stars)  # Put back as it was, which its parts are not.
    run([stars, write(other)], out)
    assert set(pd.read_parquet(out).teff_adopted.round()) == {5772}


def test_a_run_stopped_after_its_last_part_does_not_vouch_for_them(
    tmp_path, monkeypatch
):
    stars, out = write(tmp_path / "a.csv"), tmp_path / "out"
    score = running._Run._score

    def score_and_stop(*arguments):
        score(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(running._Run, "_score", score_and_stop)
        with pytest.raises(KeyboardInterrupt):
            run(stars, out, said=Doing(lambda: write(stars, teff=6100)))
    assert not provenance(out)["complete"]
    run(write(stars), out)
    assert set(pd.read_parquet(out).teff_adopted.round()) == {5772}


@pytest.mark.parametrize("job", ["a.csv", "b.csv"])
def test_an_edited_part_is_replaced_only_when_asked(tmp_path, job):
    out = tmp_path / "out"
    run(write(tmp_path / "a.csv"), out)
    (part,) = parts(out)
    pd.read_parquet(part)[["name"]].assign(notes="mine").to_parquet(part)
    stars, before = write(tmp_path / job), snapshot(out)
    with pytest.raises(ResultError, match=f"{part.name} is not as the run wrote it"):
        run(stars, out)
    assert snapshot(out) == before
    run(stars, out, overwrite=True)
    assert len(names(out)) == 2


def test_earlier_results_among_the_inputs_double_no_star(tmp_path):
    folder = tmp_path / "in"
    folder.mkdir()
    (folder / "a.csv").write_text("ra,dec,teff,luminosity\n1,2,5772,1\n,,5000,1\n")
    run(folder, folder / "first", keep=KEEP)
    command("export", folder / "first", folder / "sky", "--format=hats")
    run(folder, folder / "unfinished", keep=KEEP)
    (folder / "unfinished/INCOMPLETE.parquet").touch()
    for at, inputs in enumerate(["", "**/*", "first", "sky"]):
        assert run(folder / inputs, tmp_path / f"out{at}").provenance.rows == 2
    for inputs in (["a.csv", "first"], ["first", "sky"]):
        with pytest.raises(InputError, match="read twice"):
            run([folder / name for name in inputs], tmp_path / "out")
    for name in ("b.csv", "b.ecsv", "b.fits", "b.vot"):
        command("export", folder / "first", folder / name)
        with pytest.raises(InputError, match=f"{name} is a result made from"):
            run(folder, tmp_path / "out")
        assert run(folder / name, tmp_path / f"out-{name}").provenance.rows == 2
        (folder / name).unlink()
