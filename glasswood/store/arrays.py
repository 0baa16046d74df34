"""Named arrays and a JSON index in one .npz file, with no pickle, checked as they are read."""

import io
import zipfile
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import DTypeLike

from glasswood.columns.kinds import FLOAT32_MAX
from glasswood.errors import ModelError
from glasswood.jsontext import JsonError, decode_json

_MOST_BYTES = 2_000_000_000
_Index = TypeVar("_Index")


def pack_arrays(index: object, arrays: Mapping[str, np.ndarray]) -> bytes:
    file = io.BytesIO()
    named: dict[str, Any] = {"index": np.frombuffer(msgspec.json.encode(index), np.uint8), **arrays}
    np.savez_compressed(file, **named)
    return file.getvalue()


def check_answers(answers: np.ndarray, name: str) -> None:
    """Refuse lines that are not class shares or, if they hold one number, that could overflow in a mean."""
    if answers.shape[-1] == 1:
        if np.abs(answers).max() > FLOAT32_MAX / 2:
            raise ModelError(f"{name} holds a number too large to average in float32")
    elif answers.min() < 0 or np.abs(answers.sum(axis=-1, dtype=np.float64) - 1).max() > 1e-4:
        raise ModelError(f"{name} must hold probabilities that sum to 1")


class Arrays:
    def __init__(self, content: bytes) -> None:
        self._arrays: dict[str, np.ndarray] = {}
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > _MOST_BYTES:
                    raise ValueError("it inflates to over 2 GB")
                for name in archive.namelist():
                    with archive.open(name) as entry:
                        self._arrays[name.removesuffix(".npy")] = np.lib.format.read_array(entry)
        except Exception as error:  # zipfile, zlib and NumPy's header parser raise a dozen kinds between them
            raise ModelError(f"it is not a readable .npz file ({error})") from None

    def __contains__(self, name: str) -> bool:
        return name in self._arrays

    def is_empty(self, name: str) -> bool:
        return name in self and self._arrays[name].size == 0

    def index(self, shape: type[_Index]) -> _Index:
        try:
            return decode_json(self.read("index", np.uint8, (None,)).tobytes(), shape)
        except JsonError as error:
            raise ModelError(f"its index is wrong ({error})") from None

    def read(self, name: str, dtype: DTypeLike, shape: Sequence[int | None]) -> np.ndarray:
        """The finite array of this name, type and shape; None in `shape` is any size but 0."""
        if name not in self:
            raise ModelError(f"it has no array {name}")
        array = self._arrays[name]
        fits = array.ndim == len(shape) and all(
            size > 0 if wanted is None else size == wanted
            for size, wanted in zip(array.shape, shape, strict=True)
        )
        if array.dtype != dtype or not fits:
            wanted = ", ".join("any" if size is None else str(size) for size in shape)
            raise ModelError(
                f"{name} is {array.dtype} {list(array.shape)}, and should be {np.dtype(dtype)} [{wanted}]"
            )
        if not np.isfinite(array).all():
            raise ModelError(f"{name} holds a number that is not finite")
        return array
