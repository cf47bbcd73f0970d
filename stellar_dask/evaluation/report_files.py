"""A folder of CSV tables, PNG figures and the page that shows them."""

import re
from collections.abc import Collection, Mapping

import pandas as pd

from stellar_dask.errors import ResultError
from stellar_dask.storage import Folder, absolute, atomic_output, storage_errors
from stellar_dask.targets import Target


def open_report_folder(
    location: str,
    inputs: Collection[str] = (),
    overwrite: bool = False,
    names: str = "",
) -> Target:
    """Prove before any long work that the folder takes files with matching `names`."""
    folder = Folder(absolute(location))
    with storage_errors(folder.url):
        if any(name.endswith(".parquet") for name in folder.sizes()):
            raise ResultError(
                f"{folder.url} holds Parquet files, and other files among them would "
                "stop it being read as a table. Give another folder with -o."
            )
        target = Target(folder.url, inputs, overwrite)
        Target(folder.url).check_place()
        target.check_files(n for n in folder.sizes() if re.fullmatch(names, n))
        folder.create()
        folder.check_writable()
    return target


def write_report_files(
    target: Target, files: Mapping[str, pd.DataFrame | str | bytes]
) -> None:
    """Write all the files or none; a table becomes CSV."""
    with target.renewing(files) as staged:
        for name, content in files.items():
            if isinstance(content, pd.DataFrame):
                content = content.to_csv(index=False, float_format="%.6g")
            with atomic_output(staged[name]) as file:
                file.write(content.encode() if isinstance(content, str) else content)
