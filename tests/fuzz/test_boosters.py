"""Whatever is done to another library's model file, `import` saves a model that works, or refuses."""

import json
import re
from random import Random

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from hypothesis import given, note, settings
from hypothesis import strategies as st

import glasswood
from tests.support.commands import run_glasswood
from tests.support.mutations import mutate_json, mutated_bytes

RANDOMS = st.integers(0, 2**64).map(Random)
ROUND = settings(max_examples=2)  # each case starts a process
WORDS = ["", "-1", "0", "1", "2", "7", "-9", "99999", "2147483647", "1e39", "nan", "inf", "x", "é"]

RNG = np.random.default_rng(0)
X = pd.DataFrame({"age": RNG.normal(40, 9, 120), "job": pd.Categorical(RNG.choice(list("abcde"), 120))})
Y = (X.age > 40).astype(int) + X.job.isin(["a", "d"])


@pytest.fixture(scope="module")
def boosters():
    small = {"n_estimators": 2, "max_depth": 2, "n_jobs": 1}
    text = small | {"min_child_samples": 5, "min_data_per_group": 5, "verbose": -1}
    named = small | {"enable_categorical": True}
    return {
        "lightgbm": [
            estimator.fit(X, Y).booster_
            for estimator in (lightgbm.LGBMClassifier(**text), lightgbm.LGBMRegressor(**text))
        ],
        "xgboost": [
            estimator.fit(X, Y).get_booster()
            for estimator in (xgboost.XGBClassifier(**named), xgboost.XGBRegressor(**named))
        ],
    }


def check(folders, content):
    note(content)
    folder = folders.mktemp("booster")
    (folder / "booster").write_bytes(content)
    X.to_csv(folder / "rows.csv", index=False)
    ran = run_glasswood("import", folder / "booster", "--data", folder / "rows.csv", "--out", folder / "out")
    if ran.status == 0:
        result = glasswood.load(folder / "out", device="cpu").predict(X, allow_absent=True)
        assert np.isfinite(result.answer).all()
    else:
        assert (ran.status, list(folder.glob("out/*/model.json"))) == (2, [])


@ROUND
@given(RANDOMS)
def test_any_lightgbm_file_is_imported_or_refused(boosters, tmp_path_factory, random):
    text = random.choice(boosters["lightgbm"]).model_to_string()
    if random.random() < 0.3:
        check(
            tmp_path_factory, mutated_bytes(text.encode(), random, [b"\n", b"=", b" ", b"-", b"9", b"\xff"])
        )
    else:
        parts = re.split(r"(?s)(\nparameters:.*end of parameters|[\s=:,]+)", text)
        parts[2 * random.randrange(len(parts) // 2)] = random.choice(WORDS)
        check(tmp_path_factory, "".join(parts).encode())


@ROUND
@given(RANDOMS)
def test_any_xgboost_file_is_imported_or_refused(boosters, tmp_path_factory, random):
    booster = random.choice(boosters["xgboost"])
    if random.random() < 0.3:
        check(
            tmp_path_factory, mutated_bytes(bytes(booster.save_raw(random.choice(["json", "ubj"]))), random)
        )
    else:
        mutate_json(document := json.loads(booster.save_raw("json")), random)
        check(tmp_path_factory, json.dumps(document).encode())
