"""How stable reasons are, and how often a decline gets a counterfactual: python -m benchmarks.reasons DATA"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import glasswood
from benchmarks.constrained import HELOC_FLAGS, kept_model
from benchmarks.defaults import business_split, default_model

Rows = list[dict[str, Any]]

MOST_RANKED = 500


def declines(model: glasswood.Model, frame: pd.DataFrame, label: str) -> Rows:
    return frame[model.predict(frame).labels == label].to_dict("records")


def reasons(model: glasswood.Model, rows: Rows, label: str) -> dict[str, float]:
    started = time.process_time()
    usual = model.predict(rows, explain="reasons", explained_class=label).reasons
    seconds = time.process_time() - started
    thorough = model.predict(rows, explain=["reasons", "contributions"], explained_class=label, effort=512)
    pairs = [
        ([each.column for each in own], [each.column for each in other])
        for own, other in zip(usual, thorough.reasons, strict=True)
    ]
    # Judged by other walks and reference rows than those that chose them.
    signs = [
        values[model.columns.index(column)]
        for (columns, _), values in zip(pairs, thorough.contributions.values, strict=True)
        for column in columns
    ]
    return {
        "reasons shared, %": 100
        * np.mean([len({*own} & {*other}) / max(len(own), len(other)) for own, other in pairs]),
        "same four, %": 100 * np.mean([{*own} == {*other} for own, other in pairs]),
        "same first, %": 100 * np.mean([own[0] == other[0] for own, other in pairs]),
        "reasons given": len(signs),
        "favourable at 512": sum(sign <= 0 for sign in signs),
        "reasons, ms a row": 1e3 * seconds / len(rows),
    }


def counterfactuals(model: glasswood.Model, rows: Rows, label: str) -> dict[str, float]:
    sizes, seconds, flips = [], [], 0
    for row in rows:
        started = time.process_time()
        (found,) = model.predict([row], explain="counterfactual").counterfactual
        seconds.append(time.process_time() - started)
        if found is not None:
            sizes.append(len(found.changes))
            flips += model.predict([row | found.changes]).labels[0] == found.label != label
    return {
        "declines": len(rows),
        "found, %": 100 * len(sizes) / len(rows),
        "flip when sent back, %": 100 * flips / len(sizes),
        "median columns": np.median(sizes),
        "at most three, %": 100 * np.mean(np.array(sizes) <= 3),
        "median ms": 1e3 * np.median(seconds),
        "99th percentile ms": 1e3 * np.quantile(seconds, 0.99),
    }


def measure(model: glasswood.Model, frame: pd.DataFrame, label: str) -> dict[str, float]:
    rows = declines(model, frame, label)
    return counterfactuals(model, rows, label) | reasons(model, rows[:MOST_RANKED], label)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    heloc, telco = (business_split(data, table) for table in ("heloc", "telco"))
    cases = {
        "heloc": (glasswood.load(default_model(data, "heloc"), device="cpu"), heloc.test, "Bad"),
        "heloc, monotone": (kept_model(heloc, "heloc-monotone-0", HELOC_FLAGS), heloc.test, "Bad"),
        "telco": (glasswood.load(default_model(data, "telco"), device="cpu"), telco.test, "Yes"),
    }
    print(pd.DataFrame({name: measure(*case) for name, case in cases.items()}).round(1).to_string())


if __name__ == "__main__":
    main()
