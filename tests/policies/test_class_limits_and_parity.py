"""Limits on a class, parities, and limits on several actions or with a share for each group."""

import itertools
import pickle
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import linprog
from sklearn.base import clone

import minrisk
import minrisk.dask
from minrisk import ClassLimit, Limit, Parity, Policy, col

P = {"fraud": "p", "legit": None}
ACTIONS = np.array(["approve", "review", "block"])
TWO_ACTIONS = {"fraud": {"approve": 2, "block": 0}, "legit": {"approve": 0, "block": 1}}
APPETITE = ClassLimit("fraud", 0.1, among="approve")
EQUAL = Parity("approve", "region", 0.02)
EQUALISED_ODDS = [Parity("approve", "region", 0.03, among=k) for k in ("fraud", "legit")]
MIXES = [
    [APPETITE, EQUAL, Limit("review", 0.1)],
    [
        ClassLimit("legit", 0.3, among="block"),
        Parity("block", "shop", 0.003, among="legit"),
        Limit("review", 0.15, per="region"),
    ],
    [
        ClassLimit("fraud", 0.07, among="approve", weight="amount"),
        Parity(["review", "block"], "region", 0.03, among="fraud"),
        Limit("review", {"north": 0.05, "south": 0.3, "west": 1}, per="region"),
    ],
    [
        ClassLimit("fraud", 0.19, among=["approve", "review"]),
        EQUAL,
        Parity("approve", "shop", 0.02),
        Limit(["review", "block"], 0.5),
    ],
    [Limit(["review", "block"], 0.3), Limit("review", 0.1), Limit("block", 0.1, among="legit")],
    [*EQUALISED_ODDS, Limit("review", 0.2)],
]


def draw(n=3000, seed=0, n_shops=6):
    """Fraud is commoner in some regions and shops than in others."""
    rng = np.random.default_rng(seed)
    region, shop = rng.choice(3, n, p=[0.5, 0.3, 0.2]), rng.integers(n_shops, size=n)
    p = rng.beta(0.7 + 0.25 * region + 0.3 * shop / n_shops, 3)
    X = pd.DataFrame({"p": p, "amount": rng.lognormal(3.2, 0.8, n), "shop": shop})
    X["region"] = np.array(["north", "south", "west"])[region]
    return X, np.where(rng.random(n) < p, "fraud", "legit")


def inequalities(limits, X, classes, weights=1.0, actions=ACTIONS):
    """Each as what every row and action adds, with its bound. A parity has one for each pair."""
    for limit in limits:
        size = weights * (X[limit.weight].to_numpy() if limit.weight else np.ones(len(X)))
        if isinstance(limit, ClassLimit):
            excess = size * (classes[limit.label] - limit.share) / size.sum()
            yield np.outer(excess, np.isin(actions, limit.among)).ravel(), 0
            continue
        size, shares = size * classes.get(limit.among, 1), {}
        for group in X[limit.per].unique() if limit.per else [None]:
            inside = size * (X[limit.per] == group).to_numpy() if limit.per else size
            shares[group] = np.outer(inside / inside.sum(), np.isin(actions, limit.action)).ravel()
        if isinstance(limit, Parity):
            for a, b in itertools.permutations(shares.values(), 2):
                yield a - b, limit.within
        else:
            for group, share in shares.items():
                yield share, limit.share[group] if isinstance(limit.share, dict) else limit.share


def expected(X):
    return {"fraud": X.p.to_numpy(), "legit": 1 - X.p.to_numpy()}


def counted(y):
    return {"fraud": y == "fraud", "legit": y == "legit"}


def holds(decisions, constraints, actions=ACTIONS):
    taken = (decisions[:, None] == actions).ravel()
    return all(row @ taken <= bound + 1e-11 for row, bound in constraints)


def optimum(risks, constraints):
    (rows, bounds), (n, n_actions) = zip(*constraints, strict=True), risks.shape
    one_each = sparse.kron(sparse.eye(n), np.ones((1, n_actions)))
    A, b = sparse.csr_array(n * np.array(rows)), n * np.array(bounds)
    return linprog(risks.ravel(), A, b, one_each, np.ones(n), method="highs-ipm").fun


@pytest.mark.parametrize("seed", [*range(5), pytest.param(5, marks=pytest.mark.slow)])
def test_a_mix_holds_and_is_near_the_linear_program(seed, cost, risks_of):
    (X, _), limits = draw(seed=seed), MIXES[seed]
    decisions, risks = Policy(P, cost, limits=limits).fit(X).predict(X), risks_of(X.p, X)
    constraints = list(inequalities(limits, X, expected(X)))
    assert holds(decisions, constraints)
    paid = risks[decisions[:, None] == ACTIONS].sum()
    assert risks.min(1).sum() < paid <= 1.015 * optimum(risks, constraints)


@pytest.mark.parametrize("limits", MIXES[:5], ids=range(5))
@pytest.mark.parametrize("weighing", ["none", "sample_weight", "priors"])
def test_a_mix_holds_on_labels(limits, weighing, cost):
    (X, y), options, given, weights = draw(), {}, None, 1.0
    if weighing == "sample_weight":
        given = weights = np.random.default_rng(1).integers(0, 4, len(X))
    if weighing == "priors":
        options = {"priors": {"fraud": 0.22, "legit": 0.78}, "calibration": "logistic"}
        share = np.mean(y == "fraud")
        weights = np.where(y == "fraud", 0.22 / share, 0.78 / (1 - share))
    policy = Policy(P, cost, limits=limits, **options).fit(X, y, given)
    assert holds(policy.predict(X), inequalities(limits, X, counted(y), weights))


def test_three_classes():
    rng = np.random.default_rng(0)
    g = rng.integers(3, size=3000)
    proba = rng.gamma(1 + 0.4 * np.eye(3)[g])
    proba /= proba.sum(axis=1, keepdims=True)
    X, actions = pd.DataFrame(proba, columns=list("abc")).assign(g=g), np.array(list("abc"))
    limits = [ClassLimit("b", 0.18, among="a"), Parity("b", "g", 0.02, among="b"), Limit("c", 0.3)]
    decisions = Policy({k: k for k in "abc"}, limits=limits).fit(X).predict(X)
    classes = dict(zip("abc", proba.T, strict=True))
    constraints = list(inequalities(limits, X, classes, actions=actions))
    assert holds(decisions, constraints, actions)
    paid = (1 - proba)[decisions[:, None] == actions].sum()
    assert paid <= 1.015 * optimum(1 - proba, constraints)


@pytest.mark.filterwarnings("ignore:.*would cost less")
@pytest.mark.parametrize("seed", range(8))
def test_one_parity_is_the_best_of_all_thresholds_on_small_groups_with_ties(seed):
    X = draw(60, seed)[0].round({"p": 2})
    options = []  # for each region, the share and the cost at each threshold
    for _, p in X.groupby("region").p:
        approved = p.to_numpy() < np.append(np.unique(p), 2)[:, None]
        options.append(list(zip(approved.mean(1), approved @ (3 * p - 1), strict=True)))
    combinations = np.array(list(itertools.product(*options)))
    fits = np.ptp(combinations[..., 0], axis=1) <= 0.05 + 1e-12
    policy = Policy(P, TWO_ACTIONS, limits=[Parity("approve", "region", 0.05)])
    approved = policy.fit(X).predict(X) == "approve"
    assert np.ptp(pd.Series(approved).groupby(X.region).mean()) <= 0.05 + 1e-12
    assert approved @ (3 * X.p - 1) == pytest.approx(combinations[fits, :, 1].sum(1).min())


@pytest.mark.parametrize("has_labels", [False, True])
def test_equalised_odds_without_a_coin(has_labels):
    X, y = draw()
    policy = Policy(P, TWO_ACTIONS, limits=EQUALISED_ODDS).fit(X, y if has_labels else None)
    constraints = inequalities(EQUALISED_ODDS, X, counted(y) if has_labels else expected(X))
    assert holds(policy.predict(X), constraints)


def test_many_groups(cost):
    X, _ = draw(20_000, n_shops=100)
    decisions = (
        Policy(P, cost, limits=[Parity("approve", "shop", 0.03), APPETITE]).fit(X).predict(X)
    )
    approved = pd.Series(decisions == "approve")
    assert np.ptp(approved.groupby(X.shop).mean()) <= 0.03 + 1e-12
    assert 0.095 < X.p[approved].mean() <= 0.1


@pytest.mark.parametrize("n_rows", [1, 3])
@pytest.mark.parametrize("among", [None, "legit"])
def test_a_tiny_group_is_rounded_and_does_not_drag_the_others(n_rows, among, cost, risks_of):
    X, limits = draw()[0], [Parity("approve", "region", 0.02, among=among)]
    large, risks = X[n_rows:], risks_of(X.p, X)[n_rows:]
    constraints = list(inequalities(limits, large, expected(large)))
    X = X.assign(region=X.region.mask(X.index < n_rows, "isle"))
    with pytest.warns(minrisk.DataWarning, match="within one row.*'isle' has a share of"):
        policy = Policy(P, cost, limits=limits).fit(X)
    with pytest.warns(minrisk.DataWarning, match="within one row.*'isle' has a share of"):
        allocated = policy.allocate(X, {})
    for decisions in (policy.predict(X), allocated):
        assert holds(decisions[n_rows:], constraints)
        paid = risks[decisions[n_rows:, None] == ACTIONS].sum()
        assert paid <= 1.003 * optimum(risks, constraints)
        if among is None:
            shares = pd.Series(decisions == "approve").groupby(X.region).mean()
            assert np.ptp(shares) < 1 / n_rows


def test_a_tiny_group_is_held_exactly_where_that_is_cheap():
    X = draw(6000)[0]
    X["region"] = X.region.mask(X.index < 55, "isle")
    decisions = Policy(P, TWO_ACTIONS, limits=[Parity("approve", "region", 0.01)]).fit(X).predict(X)
    assert np.ptp(pd.Series(decisions == "approve").groupby(X.region).mean()) <= 0.01 + 1e-12


def test_small_groups_that_hold_many_of_the_rows_are_named(cost):
    X, _ = draw()
    policy = Policy(P, cost, limits=[EQUAL])
    with pytest.warns(minrisk.DataWarning, match="'isle0' have too few rows"):
        policy.fit(X.assign(region=X.region.mask(X.index < 60, [f"isle{i // 3}" for i in X.index])))
    lone = X.assign(region=X.region.mask(X.index < 60, [f"isle{i}" for i in X.index]))
    for call in (policy.fit, lambda rows: policy.allocate(rows, {})):
        with pytest.raises(ValueError, match="only one row to count in the group 'isle0'"):
            call(lone)


def test_a_group_without_the_class_is_free(cost):
    X, y = draw()
    X["region"] = X.region.mask((X.index < 50) & (y == "legit"), "isle")
    policy = Policy(P, cost, limits=[Parity("block", "region", 0.02, among="fraud")]).fit(X, y)
    shares = policy.evaluate(X, y).limits[0]
    assert policy.prices_[0]["isle"] == 0 and np.isnan(shares.pop("isle"))
    assert np.ptp(list(shares.values())) <= 0.02


def test_a_class_limit_holds_on_labels_that_the_scores_understate():
    X, y = draw()
    X["p"] /= 4
    policy = Policy(P, TWO_ACTIONS, limits=[APPETITE], calibration=None).fit(X, y)
    for twin in (policy, pickle.loads(pickle.dumps(policy))):
        assert 0.09 < np.mean(y[twin.predict(X) == "approve"] == "fraud") <= 0.1


def test_conflicting_limits_are_named_and_no_others(cost):
    X, _ = draw(500)
    limits = [EQUAL, ClassLimit("fraud", 0.05, among="approve"), Limit(["review", "block"], 0.2)]
    with pytest.raises(
        ValueError, match=r"cannot all hold.*ClassLimit.*'review', 'block'"
    ) as error:
        Policy(P, cost, limits=limits).fit(X)
    assert "Parity" not in str(error.value)


def test_limits_that_only_the_labels_could_keep_are_named_and_no_others(cost):
    limits = [EQUAL, ClassLimit("fraud", 0.05, among="approve"), Limit(["review", "block"], 0.4)]
    with pytest.raises(ValueError, match=r"^ClassLimit.*'review', 'block'.* conflict") as error:
        Policy(P, cost, limits=limits).fit(*draw(500))
    assert "Parity" not in str(error.value)


def test_a_limit_is_not_kept_by_giving_up_its_action(cost):
    X, _ = draw(500)
    X["p"] = X.p.clip(0.02)
    with pytest.raises(ValueError, match=r"ClassLimit.*to no row"):
        Policy(P, cost, limits=[ClassLimit("fraud", 0.01, among="approve")]).fit(X)
    tied = pd.DataFrame({"p": [0.1, 0.1, 0.9, 0.9], "region": ["a", "a", "b", "b"]})
    with pytest.raises(ValueError, match=r"Parity.*to no row"):
        Policy(P, TWO_ACTIONS, limits=[EQUAL]).fit(tied)
    asked = Policy(P, cost, limits=[ClassLimit("fraud", 0, among="approve")]).fit(X)
    assert "approve" not in asked.predict(X) and asked.prices_ == [np.inf]


@pytest.mark.parametrize("group", ["east", None])
def test_a_new_group_is_decided_without_the_parity(group, cost):
    X, _ = draw()
    policy = Policy(P, cost, limits=[EQUAL]).fit(X)
    assert policy.prices_[0]["west"] < 0 < policy.prices_[0]["north"]
    free, predictor = Policy(P, cost).fit(X).predict(X).tolist(), policy.compile()
    with pytest.warns(minrisk.DataWarning, match="no price of Parity"):
        assert policy.predict(X.assign(region=pd.Series([group] * 3000))).tolist() == free
    rows = zip(X.p[:200], X.amount[:200], strict=True)
    with pytest.warns(minrisk.DataWarning, match="no price of Parity"):
        assert [predictor.predict([p, amount, group]) for p, amount in rows] == free[:200]


@pytest.mark.parametrize("limits", MIXES[:4], ids=range(4))
def test_every_way_of_serving_agrees(limits, cost, tmp_path):
    policy, (X, _) = Policy(P, cost, limits=limits).fit(*draw()), draw(300, seed=1)
    decisions = policy.predict(X).tolist()
    policy.save(tmp_path / "policy")
    for twin in (minrisk.load(tmp_path / "policy"), pickle.loads(pickle.dumps(policy))):
        assert twin.limits == clone(policy).limits == limits and twin.prices_ == policy.prices_
        assert twin.predict(X).tolist() == decisions
    predictor = policy.compile()
    assert [predictor.predict(row) for row in X[policy.columns_].to_numpy().tolist()] == decisions
    assert list(minrisk.dask.predict(policy, dd.from_pandas(X, 2)).compute()) == decisions


@pytest.mark.parametrize("limits", [[MIXES[2][0]], [APPETITE], [MIXES[1][1]]], ids=str)
def test_the_prices_are_charged_as_the_manual_says(limits, cost, risks_of):
    X, (limit,) = draw()[0].drop(columns="region"), limits
    policy, risks = Policy(P, cost, limits=limits).fit(X), risks_of(X.p, X)
    if isinstance(limit, Parity):
        risks[:, 2] += X.shop.map(policy.prices_[0]) * (1 - X.p)
    else:
        risks[:, 0] += policy.prices_[0] * X.get(limit.weight, 1) * (X.p - limit.share)
    decisions = ACTIONS[risks.argmin(axis=1)].tolist()
    assert decisions != ACTIONS[risks_of(X.p, X).argmin(axis=1)].tolist()
    for n_rows in (50, 3000):  # a small array takes a short cut
        assert policy.predict(X.to_numpy()[:n_rows]).tolist() == decisions[:n_rows]


def test_evaluate_gives_what_each_limit_reached(cost):
    policy, (X, y) = Policy(P, cost, limits=MIXES[0]).fit(*draw()), draw(seed=1)
    approved, report = pd.Series(policy.predict(X) == "approve"), policy.evaluate(X, y)
    shares = approved.groupby(X.region).mean()
    assert report.limits[0] == pytest.approx(np.mean(y[approved] == "fraud"))
    assert report.limits[1] == pytest.approx(shares.to_dict())
    (line,) = (line for line in str(report).splitlines() if ", the gap" in line)
    _allowed, reached, *_ = line.split("the gap")[1].split()
    assert float(reached) == pytest.approx(np.ptp(shares), rel=0.01)


@pytest.mark.parametrize("digits", [1, 12])
def test_allocate_keeps_them(digits, cost, risks_of):
    policy = Policy(P, cost, limits=MIXES[0]).fit(draw()[0])
    X = draw(1000, seed=1)[0].round({"p": digits, "amount": digits - 2})
    decisions, risks = policy.allocate(X, {"review": 20}), risks_of(X.p, X)
    constraints = list(inequalities([APPETITE, EQUAL, Limit("review", 0.02)], X, expected(X)))
    assert holds(decisions, constraints)
    assert risks[decisions[:, None] == ACTIONS].sum() <= 1.015 * optimum(risks, constraints)


def test_a_groups_share_of_zero_forbids_on_new_rows(cost):
    limit = Limit(["review", "block"], {"north": 0, "south": 0.1, "west": 1}, per="region")
    policy = Policy(P, cost, limits=[limit]).fit(draw()[0])
    new = pd.DataFrame({"p": 0.999, "amount": 1e9, "region": ["north", "south"]})
    assert policy.predict(new).tolist() == ["approve", "block"]
    assert policy.prices_[0]["north"] == np.inf and policy.prices_[0]["west"] == 0


@pytest.mark.slow
def test_confidence_holds_for_several_actions_and_a_share_by_group(cost):
    shares = pd.Series({"north": 0.2, "south": 0.3, "west": 1})
    limit = Limit(["review", "block"], shares.to_dict(), per="region")
    policy, broken = Policy(P, cost, limits=[limit], confidence=0.9), 0
    new = draw(100_000, seed=10_000)[0].astype({"region": "category"})
    for seed in range(200):
        stopped = pd.Series(policy.fit(draw(1000, seed)[0]).predict(new) != "approve")
        broken += (stopped.groupby(new.region, observed=True).mean().to_numpy() > shares).any()
    print(f"broken in {broken} of 200")
    assert broken <= 30  # which a true rate of 10% exceeds once in a hundred


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"limits": [APPETITE], "confidence": 0.9}, "confidence cannot be given for ClassLimit"),
        ({"limits": [EQUAL], "confidence": 0.9}, "confidence cannot be given for Parity"),
        ({"limits": [ClassLimit("approve", 0.1, among="fraud")]}, "fraud.*actions"),
        ({"limits": [Parity("approve", "sex", 0.1)]}, "sex"),
        ({"limits": [Limit(["review", "refund"], 0.1)]}, "refund"),
        ({"limits": [Limit("review", {0: 0.1}, per="shop")]}, "no share for the group 1"),
        ({"limits": [Limit("review", dict.fromkeys(range(7), 0.1), per="shop")]}, r"rows of \[6\]"),
    ],
)
def test_what_a_fit_refuses(options, cause, cost):
    with pytest.raises(ValueError, match=cause):
        Policy(P, cost, **options).fit(*draw(200))


def test_arguments_are_read_at_once():
    assert Limit(["review"], 0.1) == Limit("review", 0.1)
    assert Parity("approve", col("region"), 0.02) == EQUAL
    with pytest.raises(TypeError, match="needs per"):
        Limit("review", {"north": 0.1})
    with pytest.raises(ValueError, match="no action"):
        Limit([], 0.1)
    with pytest.raises(ValueError, match="within"):
        Parity("approve", "region", 2)


@pytest.mark.parametrize("make", [partial(Limit, "no"), partial(ClassLimit, "bad", among="ok")])
def test_limits_compare_whatever_their_kinds_of_weight(make):
    weights = [None, "amount", 1, col("fee"), 2 * col("amount")]
    limits, again = ([make(0.1, weight=weight) for weight in weights] for _ in range(2))
    assert [[a == b for a in limits] for b in again] == np.eye(5, dtype=bool).tolist()
    assert len({*limits, *again}) == 5
    assert make(0.1) != make(0.2)


def test_a_parity_within_0_holds_exactly_in_groups_of_one_size():
    p = np.random.default_rng(0).beta([[2], [1]], 2, (2, 200))
    X = pd.DataFrame({"p": p.ravel(), "region": np.repeat(["north", "south"], 200)})
    policy = Policy(P, TWO_ACTIONS, limits=[Parity("approve", "region", 0)]).fit(X)
    # Approve the safest rows of both groups in pairs, for as long as a pair saves anything.
    savings = (1 - 3 * np.sort(p)).sum(axis=0)
    approved = (policy.predict(X) == "approve").reshape(2, 200).sum(axis=1)
    assert approved.tolist() == [np.count_nonzero(savings > 0)] * 2
