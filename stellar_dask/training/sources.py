"""The training files, named by origin and checksum and downloaded when first needed."""

import os
import tempfile
import tomllib
import zipfile
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

import pooch

from stellar_dask.errors import InputError
from stellar_dask.storage import atomic_output

DATA_VARIABLE = "STELLAR_DASK_DATA"


@dataclass(frozen=True)
class TrainingFile:
    file: str
    origin: str
    sha256: str
    credit: str
    member: str | None = None


SOURCES = {
    name: TrainingFile(**fields)
    for name, fields in tomllib.loads(
        resources.files(__package__).joinpath("sources.toml").read_text("utf-8")
    ).items()
}


def data_folder(data_dir: str | os.PathLike[str] | None = None) -> Path:
    """The folder given, or else `STELLAR_DASK_DATA`, or else the user's cache."""
    chosen = data_dir or os.environ.get(DATA_VARIABLE) or pooch.os_cache("stellar-dask")
    return Path(chosen).expanduser()


def source_files(data_dir: str | os.PathLike[str] | None = None) -> list[str]:
    """Where each of `SOURCES` is, or would be."""
    folder = data_folder(data_dir).absolute()
    return [str(folder / source.file) for source in SOURCES.values()]


def source_path(name: str, data_dir: str | os.PathLike[str] | None = None) -> Path:
    """The checked local copy of one of `SOURCES`."""
    source = SOURCES[name]
    path = data_folder(data_dir) / source.file
    if not path.is_file():
        _download(source, path)
    if pooch.file_hash(str(path)) != source.sha256:
        raise InputError(
            f"{path} is not the file that training expects (its checksum differs). "
            "Move it away, and it will be downloaded again."
        )
    return path


def _download(source: TrainingFile, path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as folder:
            unzip = pooch.Unzip([source.member], ".") if source.member else None
            # The checksum is the member's, so source_path checks it and not pooch.
            pooch.retrieve(source.origin, None, "download", folder, unzip)
            content = Path(folder, source.member or "download").read_bytes()
        with atomic_output(str(path)) as file:
            file.write(content)
    except (OSError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is missing and could not be downloaded from {source.origin} "
            f"({type(error).__name__}). Give a folder that holds it with --data-dir "
            f"or {DATA_VARIABLE}."
        ) from error
