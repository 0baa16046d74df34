"""The page's picture, of the whole model: how rows flow through its nodes, and the way of a few of them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from glasswood.explain.picture import Picture, Spot, picture
from glasswood.predict.model import Model
from training.report.evidence import explained
from training.report.plots import Axis, number_text, percent_text
from training.rows import Rows

WIDTH, HEIGHT = 1000, 420
_LEFT, _START, _END, _TOP, _BOTTOM = 56, 84, WIDTH - 100, 16, HEIGHT - 30
_LARGEST_RADIUS, _SMALLEST_RADIUS = 40, 2
_MOST_ROWS = 500
_MOST_STEPPED_CELLS = 1000
_MOST_COLUMNS = 3
_WORTH_ROOM = 0.002
_LABEL_HEIGHT = 28


class Circle(NamedTuple):
    x: float
    y: float
    radius: float
    title: str


class Line(NamedTuple):
    path: str
    leap: str
    """From the last layer to the answer."""
    y: float
    text: str


class LayerWords(NamedTuple):
    x: float
    columns: list[str]
    """Those that move the estimate most there."""
    lowest: str
    highest: str
    """The names of the nodes at either end that hold a fair part of the rows."""


@dataclass(frozen=True)
class Overview:
    n_rows: int
    explained: int
    is_grouped: bool
    ticks: list[tuple[float, str]]
    start: tuple[float, str]
    """The height of the rows' mean answer, and its text."""
    ribbons: list[tuple[str, float]]
    """Paths and their widths."""
    circles: list[Circle]
    lines: list[Line]
    layers: list[LayerWords]

    size = WIDTH, HEIGHT
    frame = _LEFT, _START, _END, _TOP, _BOTTOM


def overview(model: Model, rows: Rows) -> Overview:
    """Of the positive class, or else the commonest, or the value."""
    manifest, rows = model.manifest, rows.sample(_MOST_ROWS, seed=0)
    output = int(np.argmax(manifest.profiles.target)) if manifest.positive is None else manifest.positive
    label = model.classes[output] if model.classes else None
    drawn, result = picture(model.stored, rows.coded, output), explained(model, rows, "layers", label)
    assert result.layers is not None
    answers = result.answer[:, output].astype(float)
    ways = np.column_stack([np.full(len(rows), answers.mean()), result.layers.estimate, answers])
    ways = ways[_examples(answers)]
    axis = _axis(drawn, ways, is_chance=bool(model.classes))
    gap = (_END - _START) / (len(drawn.layers) + 0.6)
    across, largest = (
        (_START + gap * np.arange(len(drawn.layers) + 1)).round(1),
        min(_LARGEST_RADIUS, 0.6 * gap),
    )

    def down(value: float) -> float:
        return round(float(axis.scaled([value], _BOTTOM, _TOP)[0]), 1)

    def text(value: float) -> str:
        return percent_text(value) if model.classes else number_text(value)

    def title(spot: Spot) -> str:
        name = spot.name if spot.count == 1 else f"{spot.count:,} nodes at about {text(spot.value)}"
        return f"{name}; holds {spot.membership:.1%} of the rows"

    ribbons, circles, before = [], [], [down(answers.mean())]
    for left, right, stage in zip(across, across[1:], drawn.layers, strict=False):
        heights, middle = [down(spot.value) for spot in stage.spots], round((left + right) / 2, 1)
        for ribbon in stage.ribbons:
            a, b = before[ribbon.source], heights[ribbon.target]
            if min(a, b) >= _TOP and max(a, b) <= _BOTTOM:
                path = f"M{left} {a}C{middle} {a} {middle} {b} {right} {b}"
                ribbons.append((path, round(2 * largest * ribbon.flow, 2)))
        circles += [
            Circle(right, y, round(max(largest * spot.membership**0.5, _SMALLEST_RADIUS), 1), title(spot))
            for spot, y in zip(stage.spots, heights, strict=True)
            if _TOP <= y <= _BOTTOM
        ]
        before = heights

    lines: list[Line] = []
    for *estimates, answer in ways:
        points = [f"{x} {down(value)}" for x, value in zip(across, estimates, strict=True)]
        if not lines or abs(lines[-1].y - down(answer)) >= _LABEL_HEIGHT:
            leap = f"M{points[-1]}L{_END} {down(answer)}"
            lines.append(Line("M" + "L".join(points), leap, down(answer), text(answer)))
    columns = _moving_columns(model, rows, label)
    return Overview(
        len(rows),
        output,
        any(stage.is_grouped for stage in drawn.layers),
        list(zip(map(down, axis.ticks), axis.labels, strict=True)),
        (down(answers.mean()), text(answers.mean())),
        ribbons,
        sorted(circles, key=lambda circle: -circle.radius),
        lines,
        [
            LayerWords(x, names, *_ends(stage.spots))
            for x, names, stage in zip(across[1:], columns, drawn.layers, strict=True)
        ],
    )


def _examples(answers: np.ndarray) -> np.ndarray:
    """The places of three rows, with a low, a middling and a high answer."""
    low, high = np.quantile(answers, [0.02, 0.98])
    return np.abs(answers - np.linspace(low, high, 3)[:, None]).argmin(axis=1)


def _axis(drawn: Picture, ways: np.ndarray, *, is_chance: bool) -> Axis:
    held = [spot.value for stage in drawn.layers for spot in stage.spots if spot.membership >= _WORTH_ROOM]
    if not is_chance:
        return Axis.around("", held, ways.ravel())
    ticks = Axis.around("", [0, min(max(*held, ways.max(), 1e-4), 1)]).ticks
    return Axis("", ticks, tuple(f"{100 * tick:.4g}%" for tick in ticks))


def _ends(spots: list[Spot]) -> tuple[str, str]:
    fair = min(0.02, max(spot.membership for spot in spots))
    ranked = sorted((spot for spot in spots if spot.membership >= fair), key=lambda spot: spot.value)
    return ranked[0].name, ranked[-1].name


def _moving_columns(model: Model, rows: Rows, label: object) -> list[list[str]]:
    """For each layer, by the mean size of their steps. One of under a tenth of the largest is left out."""
    some = rows.sample(max(_MOST_STEPPED_CELLS // len(model.columns), 2), seed=0)
    steps = explained(model, some, "steps", label).steps
    assert steps is not None
    return [
        [
            model.columns[place]
            for place in np.argsort(-sizes)[:_MOST_COLUMNS]
            if sizes[place] > sizes.max() / 10
        ]
        for sizes in np.abs(steps.values).mean(axis=0)
    ]
