"""Turn the files, folders, globs and URLs that a user names into a list of files."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

from stellar_dask import storage
from stellar_dask.catalogs.formats.registry import format_of
from stellar_dask.catalogs.layout import InputFile
from stellar_dask.catalogs.streams import reading_errors
from stellar_dask.errors import InputError
from stellar_dask.storage import INCOMPLETE_MARKER

# What lies beside catalogues and is certainly none.
_NOT_DATA = re.compile(
    r"(read_?me|licen[cs]e|copying|citation|changelog|md5sums?|sha\d+sums?|checksums?)"
    r"(\.(txt|md|rst|html|cff))?|(hats\.|collection\.)?properties|thumbs\.db|~\$.*"
    r"|.*\.(md5|sha\d+|crc|md|rst|html?|pdf|png|jpe?g|svg|log|py|pyc|ipynb|sh|toml"
    r"|ya?ml|ini|adql|sql)(\.txt)?",
    re.IGNORECASE,
)
_HATS_MARKERS = ("hats.properties", "properties")


def find_files(
    inputs: Sequence[str], format: str | None = None, exclude: str | None = None
) -> list[InputFile]:
    """Each catalogue file once: in the order given, and by name within a folder."""
    excluded = storage.absolute(exclude) if exclude else None
    found: dict[str, InputFile] = {}
    for given in inputs:
        url = storage.absolute(given)
        with reading_errors(url):
            files = _expand(url, excluded)
        for file in files:
            format_of(file.url, format)
            found.setdefault(file.url, file)
    for folder in dict.fromkeys(map(storage.parent, found)):
        with reading_errors(folder):
            if _entry(f"{folder}/{INCOMPLETE_MARKER}"):
                raise _unfinished()
    return list(found.values())


def find_one_file(path: str, format: str | None = None) -> InputFile:
    files = find_files([path], format)
    if len(files) > 1:
        raise InputError(f"{path}: this is {len(files)} files. Name one of them.")
    return files[0]


def files_read(tables: Sequence[str], *others: str | None) -> list[str]:
    """Every file that a command reads: those of its tables, and any others."""
    listed = [file.url for table in tables for file in find_files([table])]
    return [*listed, *map(storage.absolute, filter(None, others))]


def describe_file(url: str) -> InputFile:
    """The file at exactly this absolute path or URL, as it is now."""
    with reading_errors(url):
        entry = _entry(url)
        if not isinstance(entry, InputFile):
            raise InputError("no such file.")
    return entry


def _expand(url: str, excluded: str | None) -> list[InputFile]:
    entry = _entry(url)
    if isinstance(entry, InputFile):
        return [entry]
    if entry:
        files = list(_in_folder(url, excluded))
    elif glob.has_magic(url):
        files = list(_matching(url, excluded))
    else:
        raise InputError("no such file or folder.")
    if not files:
        raise InputError(
            "the folder holds no catalogue." if entry else "no catalogue matches."
        )
    return sorted(files, key=_natural_order)


def _matching(pattern: str, excluded: str | None) -> Iterator[InputFile]:
    # Folders that the pattern spells out may be named as they like.
    fixed = storage.parent(re.split(r"[*?\[]", pattern)[0])
    for url, entry in _glob(pattern):
        parts = url.removeprefix(fixed).split("/")
        if url.endswith(f"/{INCOMPLETE_MARKER}") and not _is_under(url, excluded):
            raise _unfinished()
        if _is_under(url, excluded) or any(map(_is_hidden, parts)):
            continue
        if not isinstance(entry, InputFile):
            yield from _in_folder(url, excluded)
        elif not _NOT_DATA.fullmatch(parts[-1]):
            yield entry


def _in_folder(url: str, excluded: str | None) -> Iterator[InputFile]:
    if _is_under(url, excluded) or _links_to_ancestor(url):
        return
    entries = _children(url)
    if INCOMPLETE_MARKER in entries:
        raise _unfinished(url)
    if "collection.properties" in entries:
        # Margins and indexes repeat the main catalogue's rows.
        entries = {name: None for name in entries if _is_hats_objects(f"{url}/{name}")}
    elif "dataset" in entries and any(name in entries for name in _HATS_MARKERS):
        entries = {"dataset": None}
    for name, file in entries.items():
        if _is_hidden(name):
            continue
        if file is None:
            yield from _in_folder(f"{url}/{name}", excluded)
        elif not _NOT_DATA.fullmatch(name):
            yield file


def _links_to_ancestor(url: str) -> bool:
    return os.path.islink(url) and _is_under(
        os.path.realpath(storage.parent(url)), os.path.realpath(url)
    )


def _is_hats_objects(url: str) -> bool:
    for marker in _HATS_MARKERS:
        if not isinstance(_entry(url), InputFile) and _entry(f"{url}/{marker}"):
            filesystem, path = storage.locate(f"{url}/{marker}")
            kind = rb"dataproduct_type\s*=\s*(object|source)"
            return bool(re.search(kind, filesystem.cat_file(path)))
    return False


def _entry(url: str) -> InputFile | bool:
    """The file at `url`; otherwise whether a folder is there."""
    try:
        if storage.is_local(url):
            return os.path.isdir(url) or _local_file(url)
        filesystem, path = storage.locate(url)
        return _remote_file(url, filesystem.info(path)) or True
    except (FileNotFoundError, NotADirectoryError):
        return False


def _children(url: str) -> dict[str, InputFile | None]:
    """A folder's files by name, with None for each folder in it."""
    if storage.is_local(url):
        with os.scandir(url) as entries:
            return {
                each.name: None if each.is_dir() else _local_file(each.path)
                for each in entries
                if not _is_hidden(each.name)
            }
    filesystem, path = storage.locate(url)
    listed = {
        storage.base_name(info["name"].rstrip("/")): info
        for info in filesystem.ls(path, detail=True)
        if info["name"].rstrip("/") != path
    }
    return {name: _remote_file(f"{url}/{name}", info) for name, info in listed.items()}


def _glob(pattern: str) -> Iterator[tuple[str, InputFile | bool | None]]:
    if storage.is_local(pattern):
        for url in glob.glob(pattern, recursive=True):
            yield url.rstrip("/"), _entry(url)
        return
    filesystem, path = storage.locate(pattern)
    for name, info in filesystem.glob(path, detail=True).items():
        url = filesystem.unstrip_protocol(name)
        yield url, _remote_file(url, info)


def _local_file(path: str) -> InputFile:
    status = os.stat(path)
    return InputFile(path, status.st_size, f"{status.st_size}-{status.st_mtime_ns}")


def _remote_file(url: str, info: dict[str, Any]) -> InputFile | None:
    if info["type"] == "directory":
        return None
    size = info["size"] or 0
    version = info.get("ETag") or f"{size}-{info.get('mtime') or info.get('created')}"
    return InputFile(url, size, version.strip('"'))


def _natural_order(file: InputFile) -> tuple[list[list[str | int]], str]:
    """`part2` before `part10`."""
    parts = (re.split("([0-9]+)", part) for part in file.url.split("/"))
    runs = [[int(run) if at % 2 else run for at, run in enumerate(p)] for p in parts]
    return runs, file.url


def _is_hidden(name: str) -> bool:
    return name.startswith(("_", "."))


def _is_under(url: str, folder: str | None) -> bool:
    return folder is not None and f"{url}/".startswith(f"{folder}/")


def _unfinished(folder: str = "its folder") -> InputError:
    return InputError(
        f"{INCOMPLETE_MARKER} marks {folder} as an unfinished fetch or result, which "
        "lacks rows. Run the command that made it again to finish it."
    )
