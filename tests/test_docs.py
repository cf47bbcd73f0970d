"""The manual's examples run as written, and its links and tables are current."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from typer.main import get_command

from docs.schema_tables import PAGE, with_current_tables
from stellar_dask.cli.main import app
from tests.archive.dachs import dachs  # noqa: F401
from tests.support import BIN, ROOT, SHARED, keep_on_loopback, shared

PAGES = [ROOT / "README.md", ROOT / "models/README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```(console|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
ASKS_ARCHIVE = re.compile(r"stellar-dask (fetch|run jobs/(cluster|cone|within|planet))")


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=name
)
def test_the_examples_run(page, tmp_path, monkeypatch, request):
    keep_on_loopback(tmp_path, monkeypatch)
    monkeypatch.setenv("PATH", f"{BIN}:{os.environ['PATH']}")
    monkeypatch.setenv("STELLAR_DASK_DATA", str(SHARED / "data/training"))
    shutil.copytree(ROOT / "jobs", tmp_path / "jobs")
    for language, text in EXAMPLE.findall(page.read_text()):
        if language == "python":
            commands = [[sys.executable, "-c", text]]
        else:
            lines = re.findall(r"^\$ (.*)", text.replace("\\\n", " "), re.MULTILINE)
            commands = [["bash", "-c", on_test_data(line, request)] for line in lines]
        assert commands
        for command in commands:
            done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
            assert done.returncode == 0, f"{command[-1]}\n{done.stderr}"


def on_test_data(line, request):
    if re.search("stellar-dask (train|reproduce)", line):
        shared("data/training")
    if ASKS_ARCHIVE.search(line):
        return f"{line} --tap-url {request.getfixturevalue('dachs').url}"
    return line


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings
            ]


def test_the_outputs_page_matches_the_schema():
    page = PAGE.read_text()
    assert "`mass_lower`" in page
    assert page == with_current_tables(page), "run: python docs/schema_tables.py"


def test_every_command_has_an_example_in_its_help():
    for word, command in get_command(app).commands.items():
        assert f"stellar-dask {word}" in command.help
