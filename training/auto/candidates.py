"""What `auto` tries, most promising first. Nothing here depends on more than a table's size and task."""

from dataclasses import dataclass, field
from typing import Any

from glasswood.parts.base import Part

_SEARCH_ROWS = 1000  # with fewer, validation rows are too few to choose settings on


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    model: str
    """As `--model` names it."""
    settings: dict[str, Any] = field(default_factory=dict)
    share: float = 0.1
    """Of the time limit, what its first fit may take at most."""
    searches: bool = False
    """Whether its first fit chooses settings on the validation rows."""

    def sized_as(self, part: Part, settings: dict[str, Any]) -> dict[str, Any]:
        """The settings for a fit of this size, which is smaller than was asked for if time ran out."""
        members = len(part.member_weights)
        if self.model == "fao":
            return settings | {"n_forests": max(members // settings["n_estimators"], 1)}
        return settings | {"n_estimators": members} if "n_estimators" in settings else settings


def candidates(n_rows: int, n_classes: int, latency_bound: bool) -> list[Candidate]:
    searches = n_rows >= _SEARCH_ROWS
    axis_first = {"mode": "conservative", "scaling": "standard"}
    boosted = axis_first | {"depth": 6, "penalty": 3.0, "leaf_penalty": 1.0}
    bagged = axis_first | {"depth": 16, "penalty": 3.0, "n_estimators": 60, "subsample": 0.65, "sweeps": 2}
    found = [
        Candidate("bagged threshold trees", "bagged-tao", bagged, 0.05),
        Candidate("DTN-S", "dtn-s", {}, 0.14, searches),
        Candidate("boosted threshold trees", "gb-tao", boosted, 0.08, searches),
        Candidate("oblique FAO forest", "fao", {"mode": "free", "n_estimators": 5}, 0.2, searches),
    ]
    if latency_bound:
        found[:0] = [Candidate("one tree", "tao", {}, 0.05, searches)]
        found += [
            Candidate("small FAO forest", "fao", {"n_forests": 2, "n_estimators": 4}, 0.1, searches),
            Candidate("small DTN-S", "dtn-s", {"members": 1, "ramps": 0, "depth": 4}, 0.1),
        ]
    return [candidate for candidate in found if n_classes or candidate.model != "dtn-s"]
