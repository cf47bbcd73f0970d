"""What every test may need: the command, and outside data or servers."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
BIN = Path(sys.executable).parent
COMMAND = str(BIN / "stellar-dask")


def require(available, reason):
    """Skip without an outside part, except in CI, where every test must run."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def shared(relative):
    path = SHARED / relative
    require(path.exists(), f"needs ../shared/{relative}")
    return path


def cli(*arguments, code=0, **options):
    """Run the installed command; assert its exit code and that no traceback shows."""
    options.setdefault("timeout", 600)
    done = subprocess.run(
        [COMMAND, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == code, done.stdout + done.stderr
    return done
