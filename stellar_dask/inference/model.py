"""A model and its file: a ZIP of a JSON card and plain data, which runs no code."""

import functools
import hashlib
import io
import json
import os
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from stellar_dask.batches import Estimates, Stars
from stellar_dask.errors import ModelError, SettingsError
from stellar_dask.inference import format1
from stellar_dask.inference.stack.block import Stack, UnknownFormulaError
from stellar_dask.inference.stack.predictor import StackPredictor
from stellar_dask.inference.stack.spec import Spec
from stellar_dask.schema import Column

FORMAT = "stellar-dask model"
FORMAT_VERSION = 2
MAX_MODEL_BYTES = 256 * 2**20

_CARD = "card.json"
_ARRAY_SUFFIX = ".npy"
_FIX = "Copy the file again, or rebuild it with `stellar-dask train`."
# What zipfile, json, NumPy and the predictors raise on content that makes no sense.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
)


class Predictor(Protocol):
    """Turns stars into estimates; safe to call from several threads."""

    @property
    def inputs(self) -> frozenset[str]:
        """The input columns that it can use: no other is read or fetched."""

    @property
    def extras(self) -> tuple[str, ...]:
        """The further outputs that can be asked for."""

    @property
    def parallax_offset_mas(self) -> float | None:
        """Its own zero point, if that is the same for all stars."""

    def columns(self, extra: Sequence[str] = ()) -> tuple[Column, ...]:
        """Its floating-point estimates."""

    def predict(
        self,
        stars: Stars,
        parallax_offset_mas: float | None = None,
        extra: Sequence[str] = (),
    ) -> Estimates:
        """One answer or reason for each row, independent of the other rows."""


@dataclass(frozen=True)
class Model:
    """A loaded model file. `content` is what workers are sent."""

    name: str
    sha256: str
    card: Mapping[str, Any]
    citations: tuple[str, ...]
    predictor: Predictor
    content: bytes

    def column_names(self, extra: Sequence[str]) -> frozenset[str]:
        return frozenset(column.name for column in self.predictor.columns(extra))

    def chosen_extras(self, names: Sequence[str]) -> tuple[str, ...]:
        """The extras that the user named, or all of them, in the model's order."""
        offered, asked = self.predictor.extras, {name.lower() for name in names}
        if unknown := sorted(asked - {"all", *offered}):
            raise SettingsError(
                f"--extra {unknown[0]}: the model {self.name} has no such output. "
                + (
                    f"Give all, or any of {', '.join(offered)}."
                    if offered
                    else "Leave it out."
                )
            )
        return tuple(name for name in offered if asked & {name, "all"})


def shipped_model_path() -> str:
    return str(resources.files("stellar_dask.models") / "default.model")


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
        card = format1.migrated(card) if card["format_version"] == 1 else card
        return Model(
            name=str(card["name"]),
            sha256=hashlib.sha256(content).hexdigest(),
            card=card,
            citations=tuple(map(str, card["citations"])),
            predictor=_predictor(card, members, origin),
            content=content,
        )
    except UnknownFormulaError as error:
        raise ModelError(
            f"{origin} uses the formula {error}, which this release does not know. "
            "Upgrade stellar-dask."
        ) from None
    except _DAMAGE as error:
        raise ModelError(
            f"{origin} is damaged, or is not a stellar-dask model "
            f"({type(error).__name__}: {error}). {_FIX}"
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


def stack_model_bytes(card: Mapping[str, Any], stack: Stack) -> bytes:
    """The content of a model file of the default recipe."""
    described = {**card, "recipe": "default", "spec": stack.spec.to_json()}
    return model_bytes(described, pack_arrays(stack.arrays))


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
    # NumPy's own memory is aligned and in huge pages, which speeds look-ups in a map.
    array = np.frombuffer(content, dtype, offset=file.tell()).reshape(shape).copy()
    array.flags.writeable = False
    return array


@functools.cache
def _shipped_model() -> Model:
    return load_model(shipped_model_path())


def _unpack(content: bytes, origin: str) -> dict[str, bytes]:
    too_large = ModelError(
        f"{origin} holds over {MAX_MODEL_BYTES >> 20} MB, which no model does. {_FIX}"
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
    if card["recipe"] == "default":
        stack = Stack(Spec.from_json(card["spec"]), unpack_arrays(members))
        predictor = StackPredictor(stack)
        predictor.check()
        return predictor
    if card["recipe"] == "paper":  # Only this recipe imports scikit-learn.
        from stellar_dask.inference.paper import load_predictor

        return load_predictor(card, members, origin)
    raise ModelError(
        f"{origin} was made by the recipe {card['recipe']!r}, which this release "
        "does not know. Upgrade stellar-dask."
    )
