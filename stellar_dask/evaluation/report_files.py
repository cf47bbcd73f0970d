"""A folder of CSV tables, PNG figures and the page that shows them."""

from collections.abc import Mapping

import pandas as pd

from stellar_dask.errors import ResultError
from stellar_dask.storage import Folder, absolute, atomic_output, storage_errors

_PROBE = ".writable"


def open_report_folder(location: str) -> Folder:
    """Make the folder and prove that it takes files, before any long work."""
    folder = Folder(absolute(location))
    with storage_errors(folder.url):
        if any(name.endswith(".parquet") for name in folder.sizes()):
            raise ResultError(
                f"{folder.url} holds Parquet files, and other files among them would "
                "stop it being read as a table. Give another folder with -o."
            )
        folder.create()
        folder.write(_PROBE, "")
        folder.remove(_PROBE)
    return folder


def write_report_files(
    folder: Folder, files: Mapping[str, pd.DataFrame | str | bytes]
) -> None:
    """Write each file whole, in this order; a table becomes CSV."""
    with storage_errors(folder.url):
        for name, content in files.items():
            if isinstance(content, pd.DataFrame):
                content = content.to_csv(index=False, float_format="%.6g")
            with atomic_output(folder.child(name)) as file:
                file.write(content.encode() if isinstance(content, str) else content)
