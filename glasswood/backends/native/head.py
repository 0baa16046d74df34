"""Computes the head, for the answer alone or for the answer so far at every layer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glasswood.backends.native.arrays import EXPLAINED
from glasswood.backends.native.lines import fill
from glasswood.backends.native.program import LINE, Block, Float, Floats, Int, Lines, Program, Scratch
from glasswood.jit.control import Variable, span
from glasswood.jit.maths import exp, greater, lesser, log, multiply_add, where
from glasswood.jit.values import F32, I32, Pointer, constant
from glasswood.model.head import MOST_LOG, Calibrator, Link


@dataclass(frozen=True)
class Totals:
    """A part's summed outputs as [stages, outputs] lines. Its last stage stands for all later ones."""

    lines: Scratch
    n_stages: int
    base: np.ndarray
    link: Link


def blended(program: Program, weights: Sequence[float], parts: Sequence[Totals], n_stages: int) -> Scratch:
    """[stages, outputs] lines."""
    n_outputs = len(parts[0].base)
    lines, work = program.lines(n_stages * n_outputs), program.lines(n_outputs)
    fill(program, lines, np.zeros(n_stages * n_outputs))
    for weight, part in zip(weights, parts, strict=True):
        link = part.link if part.link in ("softmax", "exp") else "sum"
        program.add(
            _blend_in,
            lines,
            n_stages,
            part.lines,
            part.n_stages,
            part.base,
            n_outputs,
            weight,
            work,
            link=link,
        )
    return lines


def calibrate(program: Program, calibrator: Calibrator, lines: Scratch, n_stages: int) -> None:
    program.add(
        _calibrate, lines, n_stages, calibrator.bias, len(calibrator.bias), calibrator.power, calibrator.floor
    )


def expose(program: Program, exposure: Scratch, lines: Scratch, count: int) -> None:
    program.add(_expose, exposure, lines, count)


def likeliest(program: Program, answer: Scratch, n_outputs: int) -> Scratch:
    """A line of int32."""
    line = program.lines(1)
    program.add(_likeliest, answer, n_outputs, line)
    return line


def explained(program: Program, stages: Scratch, n_stages: int, n_outputs: int, classes: Scratch) -> Scratch:
    """A line for each stage, of the class that the call names, or else of each row's in `classes`."""
    lines = program.lines(n_stages)
    program.add(_explained, stages, n_stages, n_outputs, classes, lines)
    return lines


def _softmax(lines: Pointer, count: Int, lanes: int) -> None:
    top, total = Variable(lines.load(0, lanes)), Variable(constant(0, F32, lanes))
    for at in span(LINE, count * LINE, LINE):
        top.value = greater(lines.load(at, lanes), top.value)
    for at in span(0, count * LINE, LINE):
        lines[at] = odds = exp(lines.load(at, lanes) - top.value)
        total.value += odds
    for at in span(0, count * LINE, LINE):
        lines[at] = lines.load(at, lanes) / total.value


def _blend_in(
    block: Block,
    blend: Lines,
    n_stages: Int,
    totals: Lines,
    own_stages: Int,
    base: Floats,
    n_outputs: Int,
    weight: Float,
    work: Lines,
    *,
    link: Link,
) -> None:
    for stage in span(0, n_stages):
        source, target = (
            totals + lesser(stage, own_stages - 1) * n_outputs * LINE,
            blend + stage * n_outputs * LINE,
        )
        for at in block.places():
            for output in span(0, n_outputs):
                total = source.load(output * LINE + at, block.lanes) + base[output]
                work[output * LINE] = (
                    exp(lesser(greater(total, -MOST_LOG), MOST_LOG)) if link == "exp" else total
                )
            if link == "softmax":
                _softmax(work, n_outputs, block.lanes)
            for line in span(0, n_outputs * LINE, LINE):
                so_far = target.load(line + at, block.lanes)
                target[line + at] = multiply_add(work.load(line, block.lanes), weight, so_far)


def _calibrate(
    block: Block, lines: Lines, n_stages: Int, bias: Floats, n_outputs: Int, power: Float, floor: Float
) -> None:
    for stage in span(0, n_stages):
        for at in block.places():
            own = lines + (stage * n_outputs * LINE + at)
            for output in span(0, n_outputs):
                logs = log(own.load(output * LINE, block.lanes) + floor)
                own[output * LINE] = multiply_add(logs, power, bias[output])
            _softmax(own, n_outputs, block.lanes)


def _expose(block: Block, exposure: Lines, lines: Lines, count: Int) -> None:
    for at in block.places():
        cells = exposure.load(at, block.lanes)
        for line in span(at, count * LINE, LINE):
            lines[line] = lines.load(line, block.lanes) * where(cells.is_nan(), 1, cells)


def _likeliest(block: Block, answer: Lines, n_outputs: Int, classes: Lines) -> None:
    for at in block.places():
        top, place = Variable(answer.load(at, block.lanes)), Variable(constant(0, I32, block.lanes))
        for output in span(1, n_outputs):
            own = answer.load(output * LINE + at, block.lanes)
            place.value = where(own > top.value, output, place.value)
            top.value = greater(own, top.value)
        classes.of(I32)[at] = place.value


def _explained(
    block: Block, stages: Lines, n_stages: Int, n_outputs: Int, classes: Lines, lines: Lines
) -> None:
    asked = block.given(EXPLAINED)
    for at in block.places():
        wanted = where(asked < 0, classes.of(I32).load(at, block.lanes), asked)
        for stage in span(0, n_stages):
            found = Variable(constant(0, F32, block.lanes))
            for output in span(0, n_outputs):
                own = stages.load((stage * n_outputs + output) * LINE + at, block.lanes)
                found.value = where(wanted.equals(output), own, found.value)
            lines[stage * LINE + at] = found.value
