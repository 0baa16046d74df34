"""A JSON file that states its format version."""

import re
from typing import TypeVar

import msgspec

from glasswood.errors import ModelError
from glasswood.jsontext import JsonError, ShapeError, decode_json

_Shape = TypeVar("_Shape")
_NOT_FINITE = re.compile(rb"[:,\[]\s*-?(NaN|Infinity)")


class _Header(msgspec.Struct):
    format_version: int


def decode_versioned(content: bytes, shape: type[_Shape], newest: int) -> _Shape:
    """The version is read first, so that a newer file is refused as that, whatever else has changed."""
    try:
        found = decode_json(content, _Header).format_version
        if found > newest:
            raise ModelError(
                f"it has format version {found}, and this Glasswood reads up to {newest}; upgrade it"
            )
        return decode_json(content, shape)
    except ShapeError as error:
        cause, _, where = str(error).partition(" - at ")
        if "e+38" in cause or "out of range" in cause:
            raise ModelError(f"the number at {where} is not finite in float32") from None
        raise ModelError(str(error)[:300]) from None
    except JsonError as error:
        if _NOT_FINITE.search(content):
            raise ModelError(f"it holds a number that is not finite, which is not JSON ({error})") from None
        raise ModelError(f"it is not JSON ({error})") from None
