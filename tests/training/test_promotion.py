"""`train --promote-if-better`."""

import re

import numpy as np
import pandas as pd
import pytest

import training
from glasswood.columns.kinds import NumberColumn, TextColumn
from glasswood.store.fingerprints import Fingerprints, row_hashes
from glasswood.store.versions import current_version, list_versions
from tests.support.commands import run_glasswood
from tests.support.models import customers
from training.trees.estimators import CARTClassifier


def table(seed, n_rows=1500):
    frame, churn = customers(n_rows, seed)
    return frame.assign(churn=churn)


def shuffled(frame):
    return frame.assign(churn=np.random.default_rng(0).permutation(frame.churn))


class Team:
    def __init__(self, folder):
        self.folder, self.model, self._files = folder, folder / "m", 0

    def file(self, frame, kind="csv"):
        self._files += 1
        path = self.folder / f"{self._files}.{kind}"
        getattr(frame, f"to_{kind}")(path, index=False)
        return path

    def run(self, data, *flags, target="churn"):
        data = self.file(data) if isinstance(data, pd.DataFrame) else data
        return run_glasswood(
            "train", data, "--target", target, "--out", self.model, "--model", "hist-gb", *flags
        )

    def challenge(self, data, *flags, **target):
        """Whether it was promoted, and what was said."""
        ran = self.run(data, "--promote-if-better", *flags, **target)
        assert ran.status == 0, ran.err
        promoted = current_version(self.model) == list_versions(self.model)[-1]
        assert ("Promoted version" in ran.out, "Did not promote" in ran.out) == (promoted, not promoted)
        return promoted, ran.out


@pytest.fixture
def team(tmp_path):
    return Team(tmp_path)


def compared_rows(out):
    return int(re.search(r"On ([\d,]+) rows that neither", out)[1].replace(",", ""))


def test_the_first_version_a_better_one_and_an_equal_one_are_promoted(team):
    assert team.challenge(shuffled(table(0)))[0]
    promoted, out = team.challenge(table(1))
    assert promoted and "it is clearly better than version 1" in out
    promoted, out = team.challenge(table(1), "--valid", team.file(table(2)))
    assert promoted and "not clearly worse than version 2" in out


def test_a_worse_version_is_saved_and_not_promoted(team):
    team.run(table(0))
    promoted, out = team.challenge(table(1), "--drop", "tenure", "--drop", "contract")
    assert not promoted and "clearly worse than version 1" in out
    assert list_versions(team.model) == [1, 2]


def test_shuffled_labels_never_go_live(team):
    team.run(table(0))
    for data, flags, reason in (
        (shuffled(table(0)), [], "no rows that neither"),
        (shuffled(table(0)), ["--valid", team.file(table(2))], "clearly worse"),
        (shuffled(table(1)), [], "check the labels"),
    ):
        promoted, out = team.challenge(data, *flags)
        assert not promoted and reason in out


def test_rows_that_the_current_version_learned_from_do_not_count(team):
    old = table(0)
    team.run(old)
    reordered = team.file(old.iloc[::-1, ::-1].assign(extra=old.noise**2), "parquet")
    assert "no rows that neither" in team.challenge(reordered)[1]
    grown = pd.concat([old, table(1, 500)])
    assert 70 < compared_rows(team.challenge(grown)[1]) < 120  # a fifth of the 500 new rows


def test_nor_do_those_that_the_new_version_learned_from(team):
    team.run(table(0))
    new = table(1)
    out = team.challenge(new, "--valid", team.file(pd.concat([new[:600], table(2, 200)])))[1]
    assert 170 < compared_rows(out) <= 200


def test_rows_line_up_past_missing_labels_and_zero_weights(team):
    team.run(table(0))
    new = table(1).assign(w=lambda frame: frame.index % 3)
    new["churn"] = new.churn.astype(object).mask(new.index % 7 == 0)
    out = team.challenge(new, "--weight", "w")[1]
    assert float(re.findall(r" AUC +[\d.]+ +([\d.]+)", out)[-1]) > 0.9


def test_a_version_with_no_record_of_its_rows_is_compared_only_on_a_validation_file(team):
    training.export(CARTClassifier(depth=1).fit(*customers()), team.model)
    data = team.file(table(1))
    assert "no record of its own" in team.challenge(data)[1]
    assert "no rows that neither" in team.challenge(data, "--valid", data)[1]
    assert team.challenge(data, "--valid", team.file(table(2)))[0]


def test_fingerprints_that_are_damaged_or_deleted_promote_nothing_and_stop_no_answer(team):
    team.run(table(0))
    file = team.model / "1/fingerprints.npz"
    file.write_bytes(file.read_bytes()[:-1])
    assert "fingerprints.npz: it does not match its checksum" in team.challenge(table(1))[1]
    file.unlink()
    assert "no record of its own" in team.challenge(table(1))[1]
    assert run_glasswood("evaluate", team.model, team.file(table(2))).status == 0


def test_rows_that_are_mostly_alike_are_compared_on_a_validation_file(team):
    first, second, valid = (table(seed)[["contract", "paperless", "churn"]] for seed in range(3))
    team.run(first)
    assert compared_rows(team.challenge(second, "--valid", team.file(valid))[1]) == len(valid)


def test_versions_that_cannot_be_compared_leave_the_current_one(team):
    team.run(table(0))
    for data, target, reason in (
        (table(1).drop(columns="tenure"), "churn", "tenure"),
        (table(1), "charge", "cannot be compared"),
        (table(1), "paperless", "predicts 'churn'"),
    ):
        promoted, out = team.challenge(data, target=target)
        assert not promoted and reason in out.partition("Did not promote")[2]


def test_a_regression_is_compared_by_its_loss(team):
    def amounts(seed):
        frame = table(seed).drop(columns="churn")
        return frame.assign(paid=frame.tenure * 3 + np.random.default_rng(seed).normal(size=len(frame)))

    team.run(amounts(0), target="paid")
    promoted, out = team.challenge(amounts(1), "--drop", "tenure", target="paid")
    assert not promoted and "By RMSE, version 2 is clearly worse" in out


@pytest.mark.parametrize(("data", "flags"), [("-", []), (None, ["--no-promote"])])
def test_what_rules_out_a_comparison_is_refused_before_training(data, flags, team):
    ran = team.run(data or table(0), "--promote-if-better", *flags)
    assert (ran.status, ran.out, "--promote-if-better" in ran.err) == (2, "", True)


def test_fingerprints_know_every_learned_row_and_few_others():
    columns, rng = [NumberColumn("a"), TextColumn("b")], np.random.default_rng(0)
    source = rng.integers(3, size=(20_000, 2)).astype(np.float32)
    hashes = row_hashes(columns, source, np.array([[f"text {n}"] for n in range(20_000)], object))
    known = Fingerprints.of(hashes[:10_000]).may_hold(hashes)
    assert known[:10_000].all() and 0.04 < known[10_000:].mean() < 0.08


def test_row_hashes_never_change():
    # SplitMix64's first output from a state of 0, as its authors publish it.
    zeros = np.float32([[0.0], [-0.0]])
    assert row_hashes([NumberColumn("a")], zeros, None).tolist() == [0xE220A8397B1DCDAF] * 2
