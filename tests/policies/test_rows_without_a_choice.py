"""Limits by group where rows lack a group, get the fallback, or have a forbidden action."""

import numpy as np
import pandas as pd
import pytest

from minrisk import DataWarning, Limit, Parity, Policy, col, where

SOURCE = {"bad": "p", "good": None}
BARRED = where(col("age") < 18, np.inf, 0)
COST = {
    "bad": {"approve": 4 + BARRED, "review": 0.5, "decline": 0},
    "good": {"approve": BARRED, "review": 0.5, "decline": 1},
}


@pytest.fixture
def loans():
    p = np.random.default_rng(0).beta(1, 3, 400)
    return pd.DataFrame({"p": p, "age": 40, "size": 1 + p, "region": ["north", "south"] * 200})


def changed(loans, n_rows, **cells):
    loans = loans.copy()
    for name, value in cells.items():
        loans.loc[: n_rows - 1, name] = value
    return loans


@pytest.mark.parametrize("group", [None, "east"])
@pytest.mark.parametrize(
    ("north", "options"), [(0.1, {}), (0, {}), (0.1, {"among": "good", "weight": "size"})]
)
def test_allocate_decides_a_row_without_a_group_as_predict_does(loans, group, north, options):
    limit = Limit("review", {"north": north, "south": 0.2}, per="region", **options)
    policy = Policy(SOURCE, COST, limits=[limit]).fit(loans)
    batch = changed(loans, 100, region=group)
    with pytest.warns(DataWarning, match="new or missing"):
        expected = policy.predict(batch)
    with pytest.warns(DataWarning, match="new or missing"):
        decisions = policy.allocate(batch, {"decline": 400})
    assert (expected != Policy(SOURCE, COST).fit(loans).predict(batch))[:100].any()
    assert decisions[:100].tolist() == expected[:100].tolist()
    weights = (1 - batch["p"]) * batch["size"] if options else np.ones(400)
    for name, share in limit.share.items():
        own = weights * (batch["region"] == name)
        assert own[decisions == "review"].sum() <= share * own.sum()


@pytest.mark.parametrize("n_missing", [100, 400])
def test_allocate_gives_a_row_without_a_group_no_price_of_a_parity(loans, n_missing):
    loans.loc[loans["region"] == "north", "p"] /= 2
    policy = Policy(SOURCE, COST, limits=[Parity("approve", "region", 0.02)]).fit(loans)
    with pytest.warns(DataWarning, match="new or missing"):
        decisions = policy.allocate(changed(loans, n_missing, region=None), {"review": 0})
    is_approved = decisions == "approve"
    assert (is_approved == (loans["p"] < 0.2))[:n_missing].all()
    north, south = is_approved[n_missing::2], is_approved[n_missing + 1 :: 2]
    assert abs(north.sum() - south.sum()) <= 0.02 * len(north)


def test_a_group_of_fallback_rows_does_not_drag_down_a_batch(loans):
    parity = Parity("approve", "region", 0.02)
    policy = Policy(SOURCE, COST, limits=[parity], fallback="review").fit(loans)
    with pytest.warns(DataWarning, match="every row of .*east.* gets the fallback"):
        decisions = policy.allocate(changed(loans, 12, region="east", p=np.nan), {"review": 400})
    assert set(decisions[:12]) == {"review"}
    assert decisions[12:].tolist() == policy.allocate(loans[12:], {"review": 400}).tolist()


@pytest.mark.parametrize(
    ("action", "cells", "verb"),
    [
        ("approve", {"age": 17}, "get"),
        ("approve", {"p": np.nan}, "get"),
        ("review", {"p": np.nan}, "avoid"),
    ],
)
def test_a_parity_with_a_group_that_has_no_choice_is_refused(loans, action, cells, verb):
    policy = Policy(SOURCE, COST, limits=[Parity(action, "region", 0.05)], fallback="review")
    with pytest.raises(ValueError, match=f"no row of the group 'east' can {verb}"):
        policy.fit(changed(loans, 30, region="east", **cells))


def test_allocate_refuses_a_parity_with_a_barred_group(loans):
    policy = Policy(SOURCE, COST, limits=[Parity("approve", "region", 0.05)]).fit(loans)
    with pytest.raises(ValueError, match="no row of the group 'east' can get"):
        policy.allocate(changed(loans, 30, region="east", age=17), {"review": 400})


def test_an_error_about_limits_counts_the_rows_that_no_price_moves(loans):
    limits = [Limit(["review", "decline"], 0.1, per="region")]
    policy = Policy(SOURCE, COST, limits=limits, fallback="review")
    rows = changed(changed(loans, 50, age=17), 20, p=np.nan)
    causes = "Of the 400 rows, 20 get the fallback 'review' and 30 may not get 'approve'"
    with pytest.raises(ValueError, match=causes):
        policy.fit(rows)
    with pytest.raises(ValueError, match=causes):
        policy.fit(loans).allocate(rows, {"review": 400})


def test_shares_by_group_may_be_a_series():
    shares = {"north": 0.1, "south": 0.2}
    assert Limit("review", pd.Series(shares), per="region").share == shares
    with pytest.raises(ValueError, match="'north' twice"):
        Limit("review", pd.Series([0.1, 0.2], ["north", "north"]), per="region")
