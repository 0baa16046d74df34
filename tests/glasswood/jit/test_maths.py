import ctypes

import numpy as np
import pytest

from glasswood.jit.control import span
from glasswood.jit.machine import addresses
from glasswood.jit.maths import TABLE_SIZE, Table, exp, lane_sums, log
from glasswood.jit.values import F32, I32
from tests.support.processors import processors

pytestmark = pytest.mark.parametrize("processor", processors(), ids=lambda processor: str(processor.lanes))


def mapped(function, numbers, processor):
    def trace(source, target, count):
        for at in span(0, count, processor.lanes):
            target.of(F32)[at] = function(source.of(F32), at)

    kernel = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)
    found = np.empty_like(numbers)
    kernel(addresses({trace: trace}, processor)[trace])(numbers.ctypes.data, found.ctypes.data, len(numbers))
    return found


def test_exp_is_right_to_the_last_digits(processor):
    numbers = np.float32([-np.inf, -1e30, -200, -88, *np.linspace(-86, 88, 4092)])
    found = mapped(lambda source, at: exp(source.load(at, processor.lanes)), numbers, processor)
    np.testing.assert_allclose(found, np.exp(np.float64(numbers)), rtol=2.5e-7, atol=1e-38)


def test_log_is_right_to_the_last_digits(processor):
    numbers = np.float32([1, *np.geomspace(1e-37, 3e38, 2047), *np.linspace(0.5, 2, 2048)])
    found = mapped(lambda source, at: log(source.load(at, processor.lanes)), numbers, processor)
    np.testing.assert_allclose(found, np.log(np.float64(numbers)), rtol=3e-7)


def test_a_table_gives_each_of_its_places(processor):
    places = np.random.default_rng(0).permutation(np.arange(2 * TABLE_SIZE) % TABLE_SIZE)

    def look_up(source, at):
        return Table(source, processor.lanes)[source.load(at, processor.lanes).to(I32)]

    np.testing.assert_array_equal(mapped(look_up, np.float32(places), processor), places[places])


def test_lane_sums_adds_up_each_vector(processor):
    lanes = processor.lanes
    square = np.float32(np.random.default_rng(0).integers(-99, 99, (lanes, lanes)))

    def add_up(source, at):
        return lane_sums([source.load(n * lanes, lanes) for n in range(lanes)])

    np.testing.assert_array_equal(mapped(add_up, square, processor)[0], square.sum(axis=1))
