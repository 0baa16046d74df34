"""The geometry of the report's charts. A template turns it into SVG, so every label is escaped as text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np

WIDTH, HEIGHT = 460, 320
_LEFT, _RIGHT, _TOP, _BOTTOM = 64, WIDTH - 20, 12, HEIGHT - 46
_TICKS = 6

PALETTE = (
    *("#2a6fb0", "#e07b28", "#2f9463", "#c8453f", "#8462b8"),
    *("#8c6a4a", "#d165a8", "#1ba6b5", "#a3a325", "#55626e"),
)
BLUE, ORANGE, GREEN = PALETTE[:3]
RAMP = ("#1f5f9e", "#4785bd", "#7fabd2", "#b5c2cc", "#eab27c", "#de843a", "#b4530f")
"""From low to high."""

Numbers = np.ndarray | Sequence[float]


def colour(place: int) -> str:
    """Past the palette, hues a golden angle apart, so that neighbours always differ."""
    if place < len(PALETTE):
        return PALETTE[place]
    return f"hsl({place * 137.5 % 360:.0f} 55% {(42, 56, 68)[place % 3]}%)"


def number_text(value: float) -> str:
    """Four digits, or all those of a whole part that is longer."""
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value + 0.0:.4g}"


def percent_text(share: float | None) -> str:
    """Never 0% for some, nor 100% for not quite all."""
    if share is None:
        return "–"
    return "<1%" if 1e-6 < share <= 0.005 else ">99%" if 0.995 <= share < 1 - 1e-6 else f"{share:.0%}"


def dots(x: Numbers, y: Numbers) -> str:
    """A path of empty strokes, which round caps show as dots: far shorter than a circle for each."""
    return "".join(f"M{across:.1f} {down:.1f}h0" for across, down in zip(x, y, strict=True))


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: tuple[float, ...]
    labels: tuple[str, ...]

    @classmethod
    def of_shares(cls, title: str) -> Self:
        ticks = (0, 0.25, 0.5, 0.75, 1)
        return cls(title, ticks, tuple(f"{tick:.0%}" for tick in ticks))

    @classmethod
    def around(cls, title: str, *series: Numbers, whole: bool = False) -> Self:
        """Round ticks that enclose all the numbers."""
        values = np.concatenate(series)
        low, high = float(values.min()), float(values.max())
        if high - low <= 1e-12 * abs(high):
            low, high = low - (abs(low) / 10 or 1), high + (abs(high) / 10 or 1)
        rough = max((high - low) / _TICKS, float(whole))
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        ticks = tuple(step * count for count in range(math.floor(low / step), math.ceil(high / step) + 1))
        return cls(title, ticks, _tick_labels(ticks))

    def scaled(self, values: Numbers, start: float, end: float) -> np.ndarray:
        low, high = self.ticks[0], self.ticks[-1]
        return start + (np.asarray(values, np.float64) - low) / (high - low) * (end - start)


def _tick_labels(ticks: tuple[float, ...]) -> tuple[str, ...]:
    largest = max(map(abs, ticks))
    unit, suffix = next(
        (pair for pair in ((1e9, "B"), (1e6, "M"), (1e3, "k")) if largest >= 10 * pair[0]), (1, "")
    )
    return tuple(f"{tick / unit:.12g}{suffix}" if tick else "0" for tick in ticks)


@dataclass(frozen=True)
class Mark:
    kind: Literal["line", "guide", "cloud", "points", "bars"]
    path: str
    colour: str
    label: str


@dataclass
class Plot:
    """Each method adds marks, and returns the plot. Marks with a label go in the legend."""

    x: Axis
    y: Axis
    marks: list[Mark] = field(default_factory=list)

    size = WIDTH, HEIGHT
    frame = _LEFT, _RIGHT, _TOP, _BOTTOM

    def across(self, values: Numbers) -> np.ndarray:
        return self.x.scaled(values, _LEFT, _RIGHT).round(1)

    def down(self, values: Numbers) -> np.ndarray:
        return self.y.scaled(values, _BOTTOM, _TOP).round(1)

    def line(self, x: Numbers, y: Numbers, colour: str, label: str = "") -> Self:
        # The last, empty stroke makes a line of one point visible.
        self.marks.append(Mark("line", self._joined(x, y) + "h0", colour, label))
        return self

    def guide(self, x: Numbers, y: Numbers, label: str = "") -> Self:
        self.marks.append(Mark("guide", self._joined(x, y), "#7a8691", label))
        return self

    def cloud(self, x: Numbers, y: Numbers, label: str = "") -> Self:
        self.marks.append(Mark("cloud", dots(self.across(x), self.down(y)), BLUE, label))
        return self

    def points(self, x: Numbers, y: Numbers, colour: str, label: str = "") -> Self:
        """Joined by a line."""
        self.marks.append(Mark("points", dots(self.across(x), self.down(y)), colour, ""))
        return self.line(x, y, colour, label)

    def bars(self, edges: Numbers, heights: Numbers) -> Self:
        sides = self.across(edges)
        bars = zip(sides, sides[1:], self.down(heights), strict=False)
        path = "".join(f"M{left} {_BOTTOM}V{top}H{right - 1:.1f}V{_BOTTOM}z" for left, right, top in bars)
        self.marks.append(Mark("bars", path, BLUE, ""))
        return self

    def _joined(self, x: Numbers, y: Numbers) -> str:
        return "M" + "L".join(f"{a} {d}" for a, d in zip(self.across(x), self.down(y), strict=True))
