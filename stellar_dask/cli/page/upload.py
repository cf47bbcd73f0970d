"""An uploaded CSV file, returned with the estimates beside its own columns."""

from pathlib import Path
from tempfile import TemporaryDirectory

from werkzeug.datastructures import FileStorage

from stellar_dask.api.estimator import Estimator
from stellar_dask.catalogs.layout import ReadOptions
from stellar_dask.catalogs.reader import read_table
from stellar_dask.errors import InputError
from stellar_dask.results.export.csv import Csv
from stellar_dask.results.export.encoding import PlainColumn

MOST_ROWS = 500_000
# Gzip and zip, which is also Excel's: what they unpack to has no limit.
_PACKED = (b"\x1f\x8b", b"PK\x03\x04")


def estimate_upload(estimator: Estimator, upload: FileStorage) -> bytes:
    name, content = upload.filename, upload.read()
    if content.startswith(_PACKED):
        raise InputError(f"{name} is compressed, or a workbook. Save it as plain CSV.")
    if max(content.count(b"\n"), content.count(b"\r")) > MOST_ROWS + 1:
        raise InputError(
            f"{name} has over {MOST_ROWS:,} rows. Use `stellar-dask run` for it."
        )
    with TemporaryDirectory() as folder:
        path = Path(folder, "upload.csv")
        path.write_bytes(content)
        try:
            batch = read_table(path, ReadOptions(estimator.inputs, keep_all=True))
        except InputError as error:
            raise InputError(str(error).replace(str(path), str(name))) from error
        table = estimator.table(batch)
    encoding = Csv(list(map(PlainColumn.of, table.schema)))
    return b"".join(encoding.frame([encoding.encode(table)]))
