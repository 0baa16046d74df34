import numpy as np
import pytest

from glasswood.backends.onnx.agreement import differing_output

ROWS = np.arange(200)
PRICES = np.linspace(1e6, 1.01e6, 200, dtype=np.float32)[:, None]


@pytest.mark.parametrize(
    ("found", "verdict"),
    [
        (np.nextafter(PRICES, np.float32(0)), None),
        (PRICES + 100, "answer"),  # a ten-thousandth of their size, but a hundredth of their spread
        (PRICES * np.nan, "answer"),
        (np.where(ROWS[:, None] < 3, 0, PRICES), None),
        (np.where(ROWS[:, None] < 15, 0, PRICES), "answer"),
    ],
)
def test_rounding_and_a_few_rows_on_a_split_pass_and_no_more(found, verdict):
    assert differing_output({"answer": PRICES}, {"answer": found}, ROWS) == verdict
