"""Runs a model's programs."""

import numpy as np

from glasswood.backends.native.compiler import compile_model
from glasswood.backends.native.layers import strongest_first
from glasswood.backends.native.program import BLOCK, Program, UnsupportedError
from glasswood.backends.runner import Detail, Outputs, empty_outputs
from glasswood.backends.slices import run_in_slices, usable_cores
from glasswood.jit.machine import Processor, this_processor
from glasswood.model.frozen import FrozenModel

_FEW_ROWS = 16
_SLICE_ROWS = 4 * BLOCK


class NativeRunner:
    """Making it raises UnsupportedError for a model that has no kernels.

    One program suits a few rows and another many. They add in the same order, so a row's answer does not
    depend on its batch.
    """

    def __init__(
        self,
        model: FrozenModel,
        detail: Detail,
        threads: int | None = None,
        processor: Processor | None = None,
    ) -> None:
        try:
            processor = processor or this_processor()
        except OSError as error:
            raise UnsupportedError(str(error)) from None
        self._for_few, self._for_many = Program(processor, 16), Program(processor, processor.tile)
        self._layout = compile_model(self._for_few, model, detail, is_for_few_rows=True)
        compile_model(self._for_many, model, detail, is_for_few_rows=False)
        self._detail, self._n_features, self._threads = detail, len(model.features), threads or usable_cores()

    def run(self, coded: np.ndarray, explained: int = -1) -> Outputs:
        coded = np.ascontiguousarray(coded, np.float32)
        if coded.shape[1:] != (self._n_features,):  # the kernels would read past its end
            raise ValueError(f"expected rows of {self._n_features} features, got an array of {coded.shape}")
        outputs = empty_outputs(self._layout, len(coded))
        arrays = coded, *outputs.values()
        if len(coded) <= _SLICE_ROWS:
            self._run(arrays, explained)
        else:
            run_in_slices(
                lambda rows: self._run(tuple(array[rows] for array in arrays), explained),
                len(coded),
                _SLICE_ROWS,
                self._threads,
            )
        if self._detail == "all_nodes":
            strongest_first(outputs)
        return outputs

    def _run(self, arrays: tuple[np.ndarray, ...], explained: int) -> None:
        program = self._for_few if len(arrays[0]) <= _FEW_ROWS else self._for_many
        program.run(len(arrays[0]), [explained, *[array.ctypes.data for array in arrays]])
