import numpy as np
import pytest

from glasswood.explain import mixtures
from glasswood.explain.mixtures import NEVER, Mixer

TURNS = np.array([0, 1, 1, 2, 3, 3, 3, 4, 0, 2])  # some columns have several features


@pytest.mark.parametrize("compiles", [True, False])
@pytest.mark.parametrize("by_subset", [True, False])
def test_each_stop_holds_its_columns_and_no_row_is_made_twice(by_subset, compiles, monkeypatch):
    monkeypatch.setattr(mixtures, "can_compile", lambda: compiles)
    rng = np.random.default_rng(0)
    references, coded = np.float32(rng.choice([0, 0, 0, 0, 1, np.nan], (2, 40, 11)))
    references[:, -1] = coded[:, -1] = 7  # a feature that is not mixed
    ranks = rng.permuted(np.tile(np.arange(5), (60, 1)), axis=1)
    keys = np.pad(
        1 << ranks[:, TURNS] if by_subset else ranks[:, TURNS], [(0, 0), (0, 1)], constant_values=NEVER
    )
    walks, n_stops = np.arange(10, 60), 32 if by_subset else 6
    made, places = Mixer(references, np.arange(60) % 40, keys, n_stops, by_subset).mix(coded, walks)
    every = np.concatenate([references, coded, made])
    for walk, own in zip(walks, places.swapaxes(0, 1), strict=True):
        for stop in range(n_stops):
            is_rows = (stop >> ranks[walk]) % 2 == 1 if by_subset else ranks[walk] < stop
            expected = np.where(is_rows[TURNS], coded[:, :-1], references[walk % 40, :-1])
            np.testing.assert_array_equal(every[own[:, stop], :-1], expected)
        for row in own if compiles else ():
            new = {place for place in row if place >= 80}
            assert len({every[place].tobytes() for place in new}) == len(new)
