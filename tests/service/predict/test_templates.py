import json

import numpy as np
import pytest

from service.predict.templates import filled_rows


@pytest.mark.parametrize("n_rows", [1, 300])
def test_each_gap_takes_the_next_number_of_its_table(n_rows):
    rng = np.random.default_rng(0)
    floats = (rng.normal(size=(n_rows, 2)) * 10.0 ** rng.integers(-30, 30, (n_rows, 2))).astype(np.float32)
    floats[0, 1], wholes = np.nan, rng.integers(-(2**62), 2**62, (n_rows, 3))[:, ::2]
    texts = filled_rows(
        b'{"a rather long name of a field":[%b,%b],"b":[%b,%b]}', (floats, wholes), [0, 1, 1, 0]
    )
    cells = [[*first, *second] for first, second in (json.loads(text).values() for text in texts)]
    assert [row[1:3] for row in cells] == wholes.tolist()
    np.testing.assert_array_equal(np.array([row[::3] for row in cells], np.float32), floats)


def test_a_template_that_would_read_past_its_numbers_is_refused():
    with pytest.raises(ValueError, match="does not fit"):
        filled_rows(b"%b,%b", [np.zeros((5, 1))], [0, 0])
