"""What every test may need: the command, and outside data or servers."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from stellar_dask.cli.main import app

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


def assert_same_answers(first, second):
    """To 1e-5, which is absolute for what passes through zero, and else relative."""
    assert list(first) == list(second)
    additive = list(first.filter(regex="^(p_|ag_adopted|logg_adopted)"))
    for columns, rtol, atol in (
        (additive, 1e-5, 1e-5),
        (first.columns.drop(additive), 1e-5, 0),
    ):
        pd.testing.assert_frame_equal(
            first[columns],
            second[columns],
            rtol=rtol,
            atol=atol,
            check_categorical=False,
        )


def cli(*arguments, code=0, **options):
    """Run the installed command; assert its exit code and that no traceback shows."""
    options.setdefault("timeout", 600)
    done = subprocess.run(
        [COMMAND, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == code, done.stdout + done.stderr
    return done


def command(*arguments):
    """What the command prints, run in this process; its errors are raised."""
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


WATCH_SOCKETS = """
import os, sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.bind", "socket.sendto"):
        host = arguments[1][0] if isinstance(arguments[1], tuple) else "127.0.0.1"
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    with open(os.environ["SOCKET_LOG"], "a") as log:
        print(os.getpid(), host or "every-interface", file=log)
    if host not in ("127.0.0.1", "localhost", "::1"):
        raise OSError("stopped by the test before any packet was sent")

sys.addaudithook(watch)
"""


def keep_on_loopback(folder, monkeypatch):
    """Make child processes log each host that they name, and fail on any but ours."""
    (folder / "sitecustomize.py").write_text(WATCH_SOCKETS)
    monkeypatch.setenv("PYTHONPATH", str(folder))
    monkeypatch.setenv("SOCKET_LOG", str(folder / "sockets"))
    return folder / "sockets"
