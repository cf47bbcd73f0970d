"""Turn the files, folders, globs and URLs that a user names into a list of files."""

import glob
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import accumulate
from typing import Any

from stellar_dask import storage
from stellar_dask.callbacks import Log, quiet
from stellar_dask.catalogs.datasets import HATS_THUMBNAIL, EarlierResults, with_rows
from stellar_dask.catalogs.formats.registry import format_of
from stellar_dask.catalogs.layout import InputFile
from stellar_dask.catalogs.streams import reading_errors
from stellar_dask.errors import InputError
from stellar_dask.storage import INCOMPLETE_MARKER
from stellar_dask.targets import is_under, resolved

# What lies beside catalogues and is certainly none.
_NOT_DATA = re.compile(
    r"(read_?me|licen[cs]e|copying|citation|changelog|md5sums?|sha\d+sums?|checksums?)"
    r"(\.(txt|md|rst|html|cff))?|(hats\.|collection\.)?properties|thumbs\.db|~\$.*"
    r"|.*\.(md5|sha\d+|crc|md|rst|html?|pdf|png|jpe?g|svg|log|py|pyc|ipynb|sh|toml"
    r"|ya?ml|ini|adql|sql)(\.txt)?",
    re.IGNORECASE,
)


def find_files(
    inputs: Sequence[str],
    format: str | None = None,
    exclude: str | None = None,
    log: Log = quiet,
) -> list[InputFile]:
    """Each catalogue file once: in the order given, and by name within a folder."""
    search, results = _Search(exclude), EarlierResults()
    files: list[InputFile] = []
    for url in map(storage.absolute, inputs):
        with reading_errors(url):
            found = results.left_out(search.expand(url), log)
            for file in found:
                if storage.base_name(file.url) == INCOMPLETE_MARKER:
                    raise _unfinished(storage.parent(file.url))
        files += found
    # The shell's `*` names a thumbnail as if the user had.
    files = [f for f in files if storage.base_name(f.url) != HATS_THUMBNAIL] or files
    files = _each_once(files, log)
    for file in files:
        format_of(file.url, format)
    for folder in dict.fromkeys(storage.parent(file.url) for file in files):
        with reading_errors(folder):
            if _entry(f"{folder}/{INCOMPLETE_MARKER}"):
                raise _unfinished("its folder")
    results.refuse_repeats(files)
    return files


def _each_once(files: Iterable[InputFile], log: Log) -> list[InputFile]:
    """A file with several names is read under the first that is not a link."""
    names: dict[object, dict[str, InputFile]] = {}
    for file in files:
        names.setdefault(_identity(file), {})[file.url] = file
    chosen = []
    for same in names.values():
        first, *others = sorted(same, key=os.path.islink)
        chosen.append(same[first])
        for url in others:
            log(f"Skipping {url}, which is the same file as {first}.")
    return chosen


def _identity(file: InputFile) -> object:
    if not storage.is_local(file.url):
        return file.url
    with reading_errors(file.url):
        status = os.stat(file.url)
    # Some network file systems give every file the inode 0.
    return status.st_dev, status.st_ino or resolved(file.url), file.stamp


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


def changed_files(files: Sequence[InputFile]) -> Iterator[int]:
    """Which have been written to since they were listed. Removal spoils nothing."""
    listed: set[InputFile | bool] = set()
    remote = (file.url for file in files if not storage.is_local(file.url))
    for folder, count in Counter(map(storage.parent, remote)).items():
        # A listing spares a request for each file, where it is allowed.
        with suppress(InputError), reading_errors(folder):
            listed.update(_children(folder).values() if count > 9 else ())
    for index, file in enumerate(files):
        with reading_errors(file.url):
            now = file if file in listed else _entry(file.url)
        if isinstance(now, InputFile) and now.stamp != file.stamp:
            yield index


class _Search:
    """Looks through folders and globs, apart from the folder that is excluded."""

    def __init__(self, exclude: str | None) -> None:
        self._excluded = resolved(storage.absolute(exclude)) if exclude else None
        self._entries = cache(_entries_with_rows)
        self._is_excluded = cache(self._lies_in_excluded)

    def expand(self, url: str) -> list[InputFile]:
        entry = _entry(url)
        if isinstance(entry, InputFile):
            return [entry]
        if entry:
            files = list(self._in_folder(url))
        elif glob.has_magic(url.removeprefix(root := _literal_folder(url))):
            files = list(self._matching(root, url.removeprefix(f"{root}/")))
        else:
            raise InputError("no such file or folder.")
        if not files:
            raise InputError(
                "the folder holds no catalogue." if entry else "no catalogue matches."
            )
        return sorted(files, key=_natural_order)

    def _matching(self, root: str, pattern: str) -> Iterator[InputFile]:
        for url, entry in _glob(root, pattern):
            parts = url.removeprefix(root).split("/")[1:]
            folders = accumulate(parts, "{}/{}".format, initial=root)
            if self._is_excluded(storage.parent(url)) or not all(
                name in self._entries(folder)
                for name, folder in zip(parts, folders, strict=False)
            ):
                continue
            if isinstance(entry, InputFile):
                yield entry
            else:
                yield from self._in_folder(url)

    def _in_folder(self, url: str, within: tuple[str, ...] = ()) -> Iterator[InputFile]:
        real = resolved(url)
        if self._is_excluded(url) or real in within:
            return
        for name, file in self._entries(url).items():
            child = f"{url}/{name}"
            if file:
                yield file if isinstance(file, InputFile) else _local_file(child)
            elif not (os.path.islink(child) and is_under(real, resolved(child))):
                yield from self._in_folder(child, (*within, real))

    def _lies_in_excluded(self, folder: str) -> bool:
        return self._excluded is not None and is_under(resolved(folder), self._excluded)


def _literal_folder(pattern: str) -> str:
    """Where the glob starts. A folder that exists is taken as named, brackets too."""
    root, *rest = re.split(r"/(?=[^/]*[*?\[])", pattern, maxsplit=1)
    for name in "".join(rest).split("/")[:-1]:
        if glob.has_magic(name) and _entry(f"{root}/{name}") is not True:
            break
        root = f"{root}/{name}"
    return root


def _entries_with_rows(url: str) -> dict[str, InputFile | bool]:
    entries = _children(url)
    folders = {name for name, file in entries.items() if not file}
    return {
        name: entries[name]
        for name in with_rows(url, entries, folders)
        if not _is_hidden(name) and (name in folders or not _NOT_DATA.fullmatch(name))
    }


def _entry(url: str) -> InputFile | bool:
    """The file at `url`; otherwise whether a folder is there."""
    try:
        if storage.is_local(url):
            return os.path.isdir(url) or _local_file(url)
        filesystem, path = storage.locate(url)
        return _remote_file(url, filesystem.info(path)) or True
    except (FileNotFoundError, NotADirectoryError):
        return False


def _children(url: str) -> dict[str, InputFile | bool]:
    """A folder's entries by name: whether each is a file, or the file if known."""
    if storage.is_local(url):
        return {n: not os.path.isdir(f"{url}/{n}") for n in os.listdir(url or "/")}
    filesystem, path = storage.locate(url)
    listed = {
        storage.base_name(info["name"].rstrip("/")): info
        for info in filesystem.ls(path, detail=True)
        if info["name"].rstrip("/") != path
    }
    return {n: _remote_file(f"{url}/{n}", info) or False for n, info in listed.items()}


def _glob(root: str, pattern: str) -> Iterator[tuple[str, InputFile | bool | None]]:
    if storage.is_local(root):
        found = glob.glob(f"{glob.escape(root)}/{pattern}", recursive=True)
        for url in map(storage.with_slashes, found):
            yield url.rstrip("/"), os.path.isdir(url) or _local_file(url)
        return
    filesystem, path = storage.locate(root)
    matches = filesystem.glob(f"{glob.escape(path)}/{pattern}", detail=True)
    for name, info in matches.items():
        url = root + name.removeprefix(path).rstrip("/")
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


def _unfinished(folder: str) -> InputError:
    return InputError(
        f"{INCOMPLETE_MARKER} marks {folder} as an unfinished fetch or result, which "
        "lacks rows. Run the command that made it again to finish it."
    )
