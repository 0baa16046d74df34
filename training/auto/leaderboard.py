"""The standings of a search, redrawn in place on a terminal while it runs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from rich.console import Console
from rich.live import Live
from rich.table import Table


class Standing(NamedTuple):
    name: str
    metric: str
    score: float
    """On validation rows, which also did the choosing."""
    parameters: int
    microseconds: float
    weight: float

    def cells(self) -> list[str]:
        weight = f"{self.weight:.2f}" if self.weight else ""
        return [self.name, f"{self.score:.4g}", f"{self.parameters:,}", f"{self.microseconds:.1f}", weight]


Show = Callable[[Sequence[Standing], str], None]


def headings(standings: Sequence[Standing]) -> list[str]:
    return ["tried", standings[0].metric if standings else "score", "parameters", "µs a row", "weight"]


@contextmanager
def live_leaderboard(wanted: bool) -> Iterator[Show]:
    """Yields a function that takes the standings, and a few words on what is being fitted now."""
    console = Console(stderr=True)
    if not (wanted and (console.is_terminal or console.is_jupyter)):
        yield lambda standings, doing: None
        return
    with Live(console=console, transient=True, auto_refresh=False) as live:

        def show(standings: Sequence[Standing], doing: str) -> None:
            table = Table(*headings(standings), caption=doing, caption_justify="left", box=None)
            for standing in standings:
                table.add_row(*standing.cells())
            live.update(table, refresh=True)

        yield show
