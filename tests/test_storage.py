"""Paths as Windows spells them, through its own path module."""

import ntpath
import os
from types import SimpleNamespace

from stellar_dask import storage, targets


def test_windows_paths_are_split_and_nested_like_any_other(monkeypatch):
    for module in (storage, targets):
        monkeypatch.setattr(
            module, "os", SimpleNamespace(path=ntpath, fspath=os.fspath)
        )
    output = storage.absolute(r"C:\data\out")
    assert output == storage.absolute("C:/data\\out\\") == "C:/data/out"
    assert storage.parent(r"C:\data\out") == "C:/data"
    assert storage.base_name(r"C:\data\out") == "out"
    assert targets.is_under(targets.resolved(r"C:\data\out\parts"), output)
    assert not targets.is_under(targets.resolved(r"C:\data\out2"), output)
    assert storage.base_name(r"s3://bucket/a\b") == r"a\b"
