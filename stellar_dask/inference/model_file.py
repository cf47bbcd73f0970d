"""The model file: a ZIP of a JSON card and plain data. Loading runs no code from it."""

import functools
import hashlib
import io
import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stellar_dask.errors import ModelError
from stellar_dask.inference.model import Model, Predictor

FORMAT = "stellar-dask model"
FORMAT_VERSION = 1
MAX_MODEL_BYTES = 256 * 2**20

_CARD = "card.json"
_ARRAY_SUFFIX = ".npy"
_MEND = "Copy the file again, or rebuild it with `stellar-dask train`."
# What zipfile, json, NumPy and the predictors raise on content that makes no sense.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    OverflowError,
    RuntimeError,
    TypeError,
    ValueError,
)


def load_model(path: str | None = None) -> Model:
    """Open a model file, or the shipped model."""
    if path is None:
        return _shipped_model()
    try:
        with Path(os.path.expanduser(path)).open("rb") as file:
            content = file.read(MAX_MODEL_BYTES + 1)
    except OSError as error:
        raise ModelError(
            f"{path}: {error.strerror}. Give a file that `stellar-dask train` wrote."
        ) from error
    return model_from_bytes(content, path)


def model_from_bytes(content: bytes, origin: str) -> Model:
    """Open a model file's content; `origin` names it in errors."""
    try:
        members = _unpack(content, origin)
        card = json.loads(members.pop(_CARD))
        _check_format(card, origin)
        return Model(
            name=str(card["name"]),
            sha256=hashlib.sha256(content).hexdigest(),
            card=card,
            citations=tuple(map(str, card["citations"])),
            predictor=_predictor(card, members, origin),
            content=content,
        )
    except _DAMAGE as error:
        raise ModelError(
            f"{origin} is damaged, or is not a stellar-dask model "
            f"({type(error).__name__}: {error}). {_MEND}"
        ) from error


def model_bytes(card: Mapping[str, Any], members: Mapping[str, bytes]) -> bytes:
    """A model file's content: the same bytes for the same card and members.

    The card needs `name`, `recipe` and `citations`.
    """
    header = {"format": FORMAT, "format_version": FORMAT_VERSION}
    text = json.dumps({**header, **card}, indent=1, allow_nan=False)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in [(_CARD, text.encode()), *sorted(members.items())]:
            # A bare ZipInfo has a fixed date.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def pack_arrays(arrays: Mapping[str, NDArray[Any]]) -> dict[str, bytes]:
    members = {}
    for name, array in arrays.items():
        buffer = io.BytesIO()
        np.save(buffer, np.ascontiguousarray(array), allow_pickle=False)
        members[name + _ARRAY_SUFFIX] = buffer.getvalue()
    return members


def unpack_arrays(members: Mapping[str, bytes]) -> dict[str, NDArray[Any]]:
    return {
        name.removesuffix(_ARRAY_SUFFIX): _array(content)
        for name, content in members.items()
        if name.endswith(_ARRAY_SUFFIX)
    }


def _array(content: bytes) -> NDArray[Any]:
    # Unlike np.load, this allocates nothing on the word of the header.
    file = io.BytesIO(content)
    np.lib.format.read_magic(file)
    shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    return np.frombuffer(content[file.tell() :], dtype).reshape(shape)


@functools.cache
def _shipped_model() -> Model:
    shipped = resources.files("stellar_dask.models") / "default.model"
    return load_model(str(shipped))


def _unpack(content: bytes, origin: str) -> dict[str, bytes]:
    too_large = ModelError(
        f"{origin} holds over {MAX_MODEL_BYTES >> 20} MB, which no model does. {_MEND}"
    )
    if len(content) > MAX_MODEL_BYTES:
        raise too_large
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_MODEL_BYTES:
            raise too_large
        return {name: archive.read(name) for name in archive.namelist()}


def _check_format(card: Mapping[str, Any], origin: str) -> None:
    if card["format"] != FORMAT:
        raise ValueError(f"its format is {card['format']!r}")
    if card["format_version"] > FORMAT_VERSION:
        raise ModelError(
            f"{origin} is in model format {card['format_version']}, and this release "
            f"reads up to format {FORMAT_VERSION}. Upgrade stellar-dask."
        )


def _predictor(
    card: Mapping[str, Any], members: Mapping[str, bytes], origin: str
) -> Predictor:
    # Each recipe imports its own libraries, and only when asked for.
    if card["recipe"] == "default":
        from stellar_dask.inference.default import DefaultPredictor

        return DefaultPredictor.from_arrays(unpack_arrays(members))
    if card["recipe"] == "paper":
        from stellar_dask.inference.paper import load_predictor

        return load_predictor(card, members, origin)
    raise ModelError(
        f"{origin} was made by the recipe {card['recipe']!r}, which this release "
        "does not know. Upgrade stellar-dask."
    )
