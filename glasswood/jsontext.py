"""Decodes a whole JSON document."""

from typing import Any

import msgspec


class JsonError(ValueError):
    """The content is not JSON in UTF-8, or is not what was expected."""


class ShapeError(JsonError):
    """The content is JSON as far as it was read, but has not the shape asked for."""


def decode_json(content: bytes | str | msgspec.Raw, shape: Any = Any) -> Any:
    """`shape` is any type that msgspec can decode into."""
    try:
        return msgspec.json.decode(content, type=shape)
    except msgspec.ValidationError as error:
        raise ShapeError(str(error)) from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise JsonError(str(error)) from None
