"""Fetching from a test's own server, and reading what came."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from stellar_dask.archive.fetch import fetch
from stellar_dask.archive.settings import ArchiveSettings
from stellar_dask.inputs import INPUT_COLUMNS


@dataclass
class Fetcher:
    """Always given a URL, so that no test can fall back on a real archive."""

    url: str
    folder: Path
    said: list = field(default_factory=list)
    progress: list = field(default_factory=list)

    def __call__(self, keep=(), wanted=INPUT_COLUMNS, overwrite=False, **settings):
        if not settings.keys() & {"cone", "ids", "query"}:
            settings.setdefault("where", "parallax > 0")
        if "ids" in settings:
            settings["ids"] = str(settings["ids"])
        settings = {"tap_url": self.url, "timeout_seconds": 2} | settings
        return fetch(
            ArchiveSettings(**settings),
            str(self.folder),
            frozenset(wanted),
            keep,
            lambda done, total: self.progress.append((done, total)),
            self.said.append,
            overwrite=overwrite,
        )

    def rows(self):
        return pd.read_parquet(self.folder)

    def pieces(self):
        """When each piece was written, by name."""
        paths = self.folder.glob("piece-*")
        return {path.name: path.stat().st_mtime_ns for path in paths}

    @property
    def is_incomplete(self):
        return (self.folder / "INCOMPLETE.parquet").exists()


def assert_same_rows(fetched, expected):
    assert fetched.source_id.tolist() == expected.source_id.tolist()
    columns = [name for name in fetched if name != "source_id"]
    pd.testing.assert_frame_equal(
        fetched[columns], expected[columns].reset_index(drop=True), check_exact=True
    )
