"""What a file really is, from its first bytes, where its name says text or nothing."""

import re
from fnmatch import fnmatch

from stellar_dask import storage
from stellar_dask.catalogs.streams import open_raw
from stellar_dask.errors import InputError

_README_BYTES = 1 << 20
_SAVE = "Save the table as CSV, FITS or Parquet."
_UNPACK = "Unpack it; only gzip is read as it is."
# What it is, how it begins, its endings, and what to do.
_OTHERS = (
    ("Parquet", rb"PAR1", "", "Give --format parquet."),
    ("FITS", rb"SIMPLE  =", "", "Give --format fits."),
    ("a VOTable", rb"(?s)\s*<.{0,1000}VOTABLE", "", "Give --format votable."),
    ("HDF5", rb"\x89HDF", "", "Give --format hdf5."),
    ("Feather", rb"ARROW1", "", "Give --format feather."),
    ("an OpenDocument spreadsheet", rb"(?s)PK\x03\x04.{26}mimetype", ".ods", _SAVE),
    ("an Excel workbook", rb"(?s)PK\x03\x04.*xl/work", "", "Give --format xlsx."),
    ("an old or binary Excel workbook", rb"\xd0\xcf\x11\xe0", ".xls .xlsb", _SAVE),
    ("a NumPy file", rb"\x93NUMPY", ".npy .npz", _SAVE),
    ("a zip archive", rb"PK\x03\x04", ".zip", _UNPACK),
    ("a tar archive", rb"(?s).{257}ustar *\0", ".tar .tgz", _UNPACK),
    ("compressed with bzip2", rb"BZh\d1AY", ".bz2", _UNPACK),
    ("compressed with xz", rb"\xfd7zXZ", ".xz", _UNPACK),
    ("compressed with Zstandard", rb"\x28\xb5\x2f\xfd", ".zst", _UNPACK),
    ("tile-compressed FITS", None, ".fz", "Unpack it with funpack."),
    ("TOPCAT's colfits", None, ".colfits", "Save it from TOPCAT as fits."),
    ("an SQLite database", rb"SQLite format", ".sqlite .sqlite3 .db", _SAVE),
    ("a Python pickle", rb"\x80[\x02-\x05]", ".pkl .pickle", _SAVE),
    ("an R data file", rb"RD[XA]\d\n|X\n\0\0\0", ".rds .rdata", _SAVE),
    ("a PDF document", rb"%PDF-", ".pdf", _SAVE),
    ("LaTeX", rb"\s*\\(begin\{|documentclass)", ".tex", _SAVE),
)
_DESCRIPTION = re.compile(r"(?im)^Byte-by-byte Description of file:(.*)")
# Keywords, the header between bars, and then a row without them.
_IPAC = re.compile(rb"(?:\\.*\n|[ \r]*\n)*+(?:\|.*\|[ \r]*\n){1,4}+ [^|\n]*(?:\n|\Z)")


def other_format(ending: str = "", head: bytes = b"") -> str:
    """What to tell the user about a file that cannot be read as its name suggests."""
    for kind, start, endings, advice in _OTHERS:
        if ending in endings.split() or (start and re.match(start, head)):
            return f"it is {kind}. {advice}"
    return ""


def fixed_width_format(url: str, head: bytes) -> str | None:
    """The format of a text file that is not split at separators, if it is one."""
    if refusal := other_format(head=head):
        raise InputError(refusal)
    if _IPAC.match(head):
        return "ipac"
    is_described = _DESCRIPTION.search(head[:20_000].decode(errors="replace"))
    return "mrt" if is_described or cds_readme(url) else None


def cds_readme(url: str) -> str | None:
    """The ReadMe beside a `.dat` file, if it describes that file's bytes."""
    name = storage.base_name(url).removesuffix(".gz")
    if not name.endswith(".dat"):
        return None
    try:
        with open_raw(f"{storage.parent(url)}/ReadMe") as file:
            text = file.read(_README_BYTES).decode(errors="replace")
    except FileNotFoundError:
        return None
    described = " ".join(_DESCRIPTION.findall(text)).replace(",", " ").split()
    return text if any(fnmatch(name, each) for each in described) else None
