"""The synthetic tables that a release's models learn from, and the rows that they are asked about."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame
    targets: pd.DataFrame
    rows: list[dict]
    """The last two are ordinary ones, which serve as the reference for contributions."""

    def only(self, *columns):
        rows = [{name: row[name] for name in columns} for row in self.rows]
        return Table(self.frame[list(columns)], self.targets, rows)


def _rows(names, lines):
    return [dict(zip(names, cells, strict=True)) for cells in lines]


_CUSTOMER_COLUMNS = ("tenure", "income", "stamp", "region", "paperless", "since")
_CUSTOMERS = [
    (3, 21000.5, 1_700_000_100, "r0", True, "2024-02-29T18:30:00"),
    (60, 95000, 1_700_000_900, "r1", False, "2024-11-03T06:00:00"),
    (None, None, None, None, None, None),
    (35, "NA", 1_700_000_500, "r17", True, "2024-07-14T12:00:00"),  # a pooled category
    (500, 40000, 1_700_000_333, "moon", False, "2025-01-01T00:00:00"),  # two warnings
    (20, 15000, 1_700_000_700, "r2", None, "2024-05-05T09:15:00"),
    (45, 60000, 1_700_000_250, "r1", True, "2024-09-20T21:00:00"),
]


def customers(n_rows=400):
    """Numbers, categories, booleans and dates, with missing cells, and a target with each type of label."""
    rng = np.random.default_rng(0)
    regions = [f"r{number}" for number in rng.integers(0, 3, n_rows - 30)]
    frame = pd.DataFrame(
        {
            "tenure": rng.integers(0, 72, n_rows).astype(float),
            "income": rng.lognormal(10.5, 1, n_rows).round(),
            "stamp": 1_700_000_000 + rng.integers(0, 1000, n_rows),
            "region": rng.permutation(regions + [f"r{number}" for number in range(3, 18)] * 2),
            "paperless": rng.random(n_rows) < 0.6,
            "since": pd.Timestamp("2024") + pd.to_timedelta(rng.integers(0, 8760, n_rows), "h"),
        }
    )
    gaps = rng.random(n_rows) < 0.15
    drivers = [-frame.tenure, np.log(frame.income), frame.stamp, frame.paperless, frame.since.dt.month]
    drivers += [frame.region == "r0", frame.region.str[1:].astype(int) > 2, gaps]
    risk = sum((driver - driver.mean()) / driver.std() for driver in map(np.float64, drivers))
    frame.loc[gaps, "income"] = np.nan
    thirds = np.digitize(risk, [-1.2, 1.2])
    targets = {
        "left": risk > 0.5,
        "code": np.where(risk > 0, "01", "1"),
        "half": np.where(risk > 0, 7.0, 2.0),
        "grade": np.array(["low", "mittelmäßig", "high"])[thirds],
        "stars": np.array([-1, 7, 30])[thirds],
        "spend": 5.5 + risk,
        "visits": rng.poisson(np.exp(risk / 4)),
    }
    return Table(frame, pd.DataFrame(targets), _rows(_CUSTOMER_COLUMNS, _CUSTOMERS))


_ORDER_COLUMNS = ("review", "shop", "courier", "box", "price", "slot", "placed", "arrived", "years")
_ORDERS = [
    ("Torn and LATE", "s3", "c0", "small", "1.250,50 €", "07:30", "03/04/2025", "2025-04-20T23:30:00Z", 2),
    ("très bien, 很好", "s149", "c1", "small", "12,00 €", "18:45", "25/12/2025", "2025-12-26T09:00:00", 0.25),
    (None, None, None, None, None, None, None, None, 0.5),
    ("ничего", "moon", "c9", "large", "(5,00 €)", "00:00", "2025-01-31", "2025-02-02T01:00:00+09:00", 1),
    ("brokn, but quick", "s10", "c2", "large", 700, "12:00:30", "01/02/2025", "2025-02-11T12:00:00", 5),
    ("the box was fine", "s20", "c0", "large", "300,00 €", "10:00", "10/06/2025", "2025-06-14T10:00:00", 1),
    ("a late parcel", "s21", "c3", "small", "900,00 €", "15:15", "11/09/2025", "2025-09-22T16:00:00", 3),
]
_GOOD_WORDS = "fine quick lovely bien 很好"
_BAD_WORDS = "late torn broken rude wrong"
_OTHER_WORDS = "the parcel was box and but a très"


def orders(n_rows=1500):
    """Free text, ids, a pair that acts together, and cells in a notation. Crossings need many rows."""
    rng = np.random.default_rng(0)
    words = rng.choice(f"{_GOOD_WORDS} {_BAD_WORDS} {_OTHER_WORDS}".split(), (n_rows, 5))
    shops, couriers, is_large = (rng.integers(0, count, n_rows) for count in (150, 4, 2))
    cents, minutes = rng.integers(100, 200_000, n_rows), rng.integers(0, 1440, n_rows)
    placed = pd.Timestamp("2025") + pd.to_timedelta(rng.integers(0, 365, n_rows), "D")
    hours = rng.integers(24, 480, n_rows)
    frame = pd.DataFrame(
        {
            "review": [" ".join(some) for some in words],
            "shop": [f"s{number}" for number in shops],
            "courier": [f"c{number}" for number in couriers],
            "box": np.where(is_large, "large", "small"),
            "price": [f"{each / 100:,.2f} €".translate(str.maketrans(",.", ".,")) for each in cents],
            "slot": [f"{each // 60:02}:{each % 60:02}" for each in minutes],
            "placed": placed.strftime("%d/%m/%Y"),
            "arrived": (placed + pd.to_timedelta(hours, "h")).tz_localize("UTC").tz_convert("Europe/Paris"),
            "years": rng.uniform(0.2, 3, n_rows).round(2),
        }
    )
    mood = np.isin(words, _GOOD_WORDS.split()).sum(axis=1) - np.isin(words, _BAD_WORDS.split()).sum(axis=1)
    targets = {
        "mood": np.array(["cross", "calm", "glad"])[np.sign(mood) + 1],
        "returned": rng.normal(size=150)[shops] + 2 * (couriers % 2 == is_large) > 1.2,
        "calls": rng.poisson(frame.years * (1 + couriers) * cents / 100_000),
        "cost": cents / 50_000 + minutes / 400 + hours / 100,
    }
    return Table(frame, pd.DataFrame(targets), _rows(_ORDER_COLUMNS, _ORDERS))
