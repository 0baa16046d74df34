"""Load a trained Glasswood model and ask it for explained predictions."""

from typing import TYPE_CHECKING

from glasswood.errors import DeviceError, GlasswoodError, InputError, ModelError
from glasswood.lazy import lazy_names

if TYPE_CHECKING:
    from glasswood.predict.model import Model, load
    from glasswood.predict.result import Result

__version__ = "0.2.0"
__all__ = ["DeviceError", "GlasswoodError", "InputError", "Model", "ModelError", "Result", "load"]

__getattr__ = lazy_names(
    __name__, {"glasswood.predict.model": ["Model", "load"], "glasswood.predict.result": ["Result"]}
)
