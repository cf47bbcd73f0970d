"""The wheel, in a new environment that has the oldest dependencies that we allow."""

import shutil
import subprocess
import sys
import zipfile

from tests.runner.support import provenance
from tests.support import BIN, ROOT, require

SOURCES = ("pyproject.toml", "README.md", "LICENSE", "stellar_dask", "models")


def call(*command, cwd, code=0):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == code, done.stderr
    return done


def test_the_wheel_is_whole_and_runs_on_the_lower_bounds(tmp_path):
    uv, source = BIN / "uv", tmp_path / "source"
    require(uv.exists(), "needs uv, which `make test` installs")
    source.mkdir()
    call("cp", "-R", *SOURCES, source, cwd=ROOT)
    call(uv, "build", "--wheel", "--out-dir", tmp_path, cwd=source)
    [wheel] = tmp_path.glob("*.whl")
    files = {
        path.relative_to(source).as_posix()
        for path in source.glob("stellar_dask/**/*")
        if path.is_file() and path.suffix != ".pyc"
    }
    files |= {"stellar_dask/models/default.model", "stellar_dask/models/README.md"}
    with zipfile.ZipFile(wheel) as archive:
        assert files - set(archive.namelist()) == set()

    call(uv, "venv", "--python", sys.executable, "new", cwd=tmp_path)
    install = uv, "pip", "install", "--python", "new/bin/python"
    oldest = "--resolution=lowest-direct", "--requirements=source/pyproject.toml"
    call(*install, *oldest, wheel, cwd=tmp_path)
    shutil.rmtree(source)
    command = tmp_path / "new/bin/stellar-dask"
    call(command, "demo", "--stars=5000", "--workers=1", cwd=tmp_path)
    assert provenance(tmp_path / "demo/result")["counts"]["status"]["ok"] > 4000
    call(command, "run", ROOT / "jobs/local-files.toml", cwd=tmp_path)
    assert provenance(tmp_path / "out/local-files")["counts"]["status"]["ok"] == 3
    refusal = call(command, "serve", cwd=tmp_path, code=2)
    assert 'pip install ".[serve]"' in refusal.stderr
