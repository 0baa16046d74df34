"""Chooses the terms that a part reads, from the training rows."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import numpy as np
from msgspec.structs import replace

from glasswood.columns.kinds import RARE, UNSEEN, Feature
from glasswood.model.terms import Term

Scaling = Literal["standard", "global", "log"]

_REACH = 1e6  # in standard deviations: beyond any real value, yet its square is safe in float32
_SAFE = 1e37  # differences of such numbers are still finite in float32
_MOST_ROWS = 200_000
_RAMPS_WEIGHT = 2


def choose_terms(
    features: Sequence[Feature],
    coded: np.ndarray,
    *,
    scaling: Scaling = "standard",
    ramps: int = 0,
    cut_tails: bool = False,
) -> tuple[Term, ...]:
    """Terms for every feature that varies; never none.

    A number gives its value, with the median for missing, and up to `ramps` ramps between quantiles.
    `scaling` gives each number unit variance; or one `global` scale to all, as pixels want; or takes
    the `log` of the skewed ones first. A category gives an indicator for each code. Whatever was
    missing in training gets an indicator for that too. `cut_tails` holds a skewed number to its range here.
    """
    if len(coded) > _MOST_ROWS:
        coded = coded[np.random.default_rng(0).choice(len(coded), _MOST_ROWS, replace=False)]
    numbers = [
        place for place, feature in enumerate(features) if feature.categories is None and feature.is_input
    ]
    shared_scale = None
    if scaling == "global" and numbers:
        shared_scale = max(_spread(_present(coded[:, place])) for place in numbers)
    terms: list[Term] = []
    for place, feature in enumerate(features):
        if not feature.is_input:
            continue
        values = _present(coded[:, place])
        if feature.categories is not None:
            values = values[values != UNSEEN]
            terms += indicators(place, values)
        elif _spread(values) > 0:
            skewed = (scaling == "log" or cut_tails) and _is_skewed(values)
            log, cut = skewed and scaling == "log", skewed and cut_tails
            terms.append(_number(place, values, shared_scale, log=log, cut=cut))
            if len(knots := quantile_knots(values, ramps)) > 2:
                terms += ramps_between(place, values, list(pairwise(knots)))
        if 0 < len(values) < len(coded) and not feature.is_encoded:
            terms.append(Term(place, "missing", center=_single(1 - len(values) / len(coded))))
    return tuple(terms) or (Term(0, "missing", high=0.0),)


def _present(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)].astype(np.float64).clip(-_SAFE, _SAFE)


def _spread(values: np.ndarray) -> float:
    varies = len(values) > 0 and values.min() < values.max()
    return max(float(values.std()), 1e-30) if varies else 0.0


def _single(number: float | np.floating) -> float:
    """The shortest decimal that gives the same float32, to keep stored terms readable."""
    return float(str(np.float32(np.clip(number, -_SAFE, _SAFE))))


def _is_skewed(values: np.ndarray) -> bool:
    return bool(abs((((values - values.mean()) / _spread(values)) ** 3).mean()) > 2)


def _number(place: int, values: np.ndarray, shared_scale: float | None, *, log: bool, cut: bool) -> Term:
    logs = np.sign(values) * np.log1p(np.abs(values))
    log = log and _spread(logs) > 1e-3
    values = logs if log else values
    center, scale = values.mean(), shared_scale or _spread(values)
    return Term(
        place,
        "log" if log else "value",
        fill=_single(np.median(values)),
        low=_single(values.min() if cut else center - _REACH * scale),
        high=_single(values.max() if cut else center + _REACH * scale),
        center=_single(center),
        scale=_single(scale),
    )


def standardised(term: Term, values: np.ndarray) -> Term:
    """A plain `value` term, which gives these values, at mean 0 and unit variance."""
    values = _present(values)
    return replace(
        _number(term.feature, values, _spread(values) or 1.0, log=False, cut=False), fill=term.fill
    )


def ramps_between(place: int, values: np.ndarray, spans: Sequence[tuple[float, float]]) -> list[Term]:
    """Standardised, then scaled so that a column's ramps together weigh twice as much as the column."""
    fill = _single(np.median(values)) if spans else 0.0
    ramps = []
    for low, high in spans:
        clipped = values.clip(low, high)
        scale = _spread(clipped) * np.sqrt(len(spans)) / _RAMPS_WEIGHT
        ramps.append(
            Term(
                place, "value", 0, fill, _single(low), _single(high), _single(clipped.mean()), _single(scale)
            )
        )
    return ramps


def quantile_knots(values: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` + 1 quantiles. A very common value, such as 0, counts for one ramp's rows at most."""
    distinct, counts = np.unique(values, return_counts=True)
    if most == 0 or len(distinct) <= most + 1:
        return distinct if most else distinct[:0]
    cap = counts.sum() / most
    for _ in range(20):
        cap = np.minimum(counts, cap).sum() / most
    capped = np.minimum(counts, cap)
    middles = np.cumsum(capped) - capped / 2
    places = np.interp(np.linspace(0, capped.sum(), most + 1), middles, np.arange(len(distinct)))
    return distinct[np.unique(np.rint(places).astype(int))]


def indicators(place: int, codes: np.ndarray) -> list[Term]:
    """Not standardised, which would give a rare category a huge value. Missing counts as the average."""
    seen, counts = np.unique(codes, return_counts=True)
    if len(seen) < 2:
        return []
    shares = dict(zip(seen.astype(int).tolist(), (counts / len(codes)).tolist(), strict=True))
    if len(seen) == 2:  # one indicator says it all
        del shares[RARE if RARE in shares else min(shares)]
    return [
        Term(place, "equals", code, fill=_single(share), center=_single(share), scale=0.5)
        for code, share in shares.items()
    ]
