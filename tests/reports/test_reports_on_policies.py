"""Reports and plots give a policy's own answer, or say why there is none."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import minrisk
from minrisk import LDA, ClassLimit, Limit, MinRiskClassifier, NaiveBayes, Parity, Policy, col
from minrisk._reports.row_costs import RowCosts
from minrisk._rules.decider import rule_of

pytestmark = pytest.mark.filterwarnings("ignore:.*rows that tie must get the same action")

COST = {
    "fraud": {"approve": 20, "review": 1, "block": 0},
    "legit": {"approve": 0, "review": 1, "block": 6},
}
MATRIX = np.array([[20, 1, 0], [0, 1, 6.0]])
PRIORS = {"fraud": 0.1, "legit": 0.9}
FEATURES = ["channel", "size"]
EDGES = [-1, 0, 0.5, 1, 2]


def draw(n=3000, seed=0):
    rng = np.random.default_rng(seed)
    is_fraud = rng.random(n) < 0.3
    X = pd.DataFrame(
        {
            "amount": rng.lognormal(2, 1, n),
            "size": rng.normal(1.5 * is_fraud, 1),
            "region": rng.choice(["north", "south"], n),
            "channel": np.where(rng.random(n) < 0.3 + 0.4 * is_fraud, "web", "shop"),
            "age": rng.normal(is_fraud, 1),
        }
    )
    return X, np.where(is_fraud, "fraud", "legit")


X, Y = draw()
TABLE = NaiveBayes(bins={"size": EDGES}, alpha=1, cost=COST).fit(X[FEATURES], Y)
LINE = LDA(cost=COST).fit(X[["size"]], Y)
PLANE = LDA(cost=COST).fit(X[["size", "age"]], Y)
CELLS = pd.DataFrame(
    [(channel, size) for channel in ("shop", "web") for size in (-2, *EDGES)], columns=FEATURES
)
HOLES = X[:12].assign(size=np.nan)
SETTINGS = {
    "priors": {"priors": PRIORS},
    "price": {"limits": [Limit("review", 0.1)]},
    "price among": {"limits": [Limit("block", 0.01, among="legit")]},
    "several actions": {"limits": [Limit(["review", "block"], 0.6)]},
    "class limit": {"limits": [ClassLimit("legit", 0.1, among="block")]},
    "ban": {"limits": [Limit("review", 0)]},
    "logistic": {"calibration": "logistic", "priors": PRIORS},
    "isotonic": {"calibration": "isotonic", "limits": [Limit("review", 0.2)]},
}


def policy_on(model, cost=None, **settings):
    return Policy(model, cost, **{"calibration": None, **settings}).fit(X, Y)


@pytest.fixture
def ax():
    return pytest.importorskip("matplotlib.figure").Figure().subplots()


@pytest.fixture(params=["policy", "wrapper", "policy on a wrapper"])
def dressed(request):
    """Puts a model in a wrapper or a policy that changes nothing."""

    def dress(model):
        if request.param != "policy":
            model = MinRiskClassifier(model, cost=COST).fit(X[model.feature_names_in_], Y)
        return model if request.param == "wrapper" else policy_on(model, COST)

    return dress


def test_a_layer_that_changes_nothing_gives_what_the_model_gives(dressed):
    table, rows = dressed(TABLE), HOLES[FEATURES]
    assert minrisk.rule_table(table).to_dict() == minrisk.rule_table(TABLE).to_dict()
    for report in (minrisk.explain, minrisk.value_of_information):
        assert_array_equal(report(table, rows), report(TABLE, rows))
    assert minrisk.uncertainty(table, rows).to_dict() == minrisk.uncertainty(TABLE, rows).to_dict()
    for report in (minrisk.decision_boundaries, minrisk.least_favourable_priors):
        assert_array_equal(report(dressed(LINE)), report(LINE))
    for model in (TABLE, LINE, PLANE):
        assert model.risk_of(dressed(model)) == model.risk_of(model)
        assert_array_equal(model.rates_of(dressed(model)), model.rates_of(model))


def test_a_policy_of_the_model_has_its_monte_carlo_risk():
    model = LDA.from_params([[0, 0], [1, 0], [0, 1]], np.eye(2))
    policy = Policy(model).fit(np.zeros((1, 2)))
    assert model.risk_of(policy) == model.bayes_risk()
    assert model.excess_risk_of(policy).value == 0


@pytest.mark.parametrize(
    "settings",
    [
        *SETTINGS.values(),
        {"limits": [Limit("review", 0.2, per="channel")]},
        {"limits": [Parity("block", "channel", 0.2)]},
    ],
)
def test_the_rule_table_is_the_policys(settings):
    policy = policy_on(TABLE, **settings)
    table = pd.DataFrame(minrisk.rule_table(policy).to_dict())
    assert table["decision"].tolist() == policy.predict(CELLS).tolist()
    assert_allclose(table[["P(fraud|x)", "P(legit|x)"]], policy.predict_proba(CELLS))
    risks = table[[f"R({action}|x)" for action in policy.actions_]]
    assert_allclose(risks, policy.predict_proba(CELLS) @ MATRIX)
    priors = list(PRIORS.values()) if "priors" in settings else TABLE.priors_
    assert_allclose(table["P(x)"], table[["P(x|fraud)", "P(x|legit)"]] @ priors)


def test_the_rule_table_shows_the_price():
    policy = policy_on(TABLE, **SETTINGS["price"])
    table = minrisk.rule_table(policy).to_dict()
    assert policy.prices_[0] > 0
    assert_allclose(table["R(review|x) + price"], 1 + policy.prices_[0])


@pytest.mark.parametrize("name", SETTINGS)
def test_boundaries_and_rates_follow_a_scan_of_predict(name):
    policy = policy_on(LINE, **SETTINGS[name])
    grid = np.linspace(-8, 9, 170_001)
    decisions = policy.predict(pd.DataFrame({"size": grid}))
    scanned = grid[1:][decisions[1:] != decisions[:-1]]
    assert_allclose(minrisk.decision_boundaries(policy), scanned, atol=1e-4)
    by_class = [X["size"][label == Y] for label in LINE.classes_]
    spread = np.sqrt(sum(((x - x.mean()) ** 2).sum() for x in by_class) / len(X))
    masses = np.array([stats.norm.pdf(grid, x.mean(), spread) * 1e-4 for x in by_class])
    rates = masses @ (decisions[:, None] == LINE.actions_)
    assert_allclose(LINE.rates_of(policy), rates, atol=3e-4)
    assert LINE.risk_of(policy).value == pytest.approx(LINE.priors_ @ (rates * MATRIX).sum(1), 2e-3)


def test_a_policy_as_the_rule_finds_its_columns_by_name():
    swapped = LDA(cost=COST).fit(X[["age", "size"]], Y)
    assert_allclose(PLANE.rates_of(policy_on(swapped)), PLANE.rates_of(PLANE), atol=5e-3)
    assert_allclose(PLANE.rates_of(policy_on(LINE)), LINE.rates_of(LINE), atol=5e-3)
    with pytest.raises(ValueError, match="describes only"):
        LINE.risk_of(policy_on(PLANE))


def test_the_evidence_adds_up_to_the_calibrated_log_odds():
    twice = X.assign(age=X["size"])  # so that the model is overconfident
    model = NaiveBayes(kinds="gaussian").fit(twice[["size", "age"]], Y)
    policy = Policy(model, **SETTINGS["logistic"]).fit(twice, Y)
    rows = twice[:20].copy()
    rows.loc[0, ["size", "age"]] = np.nan
    rows.loc[1, ["size", "age"]] = 20  # where the calibration's floor binds
    assert model.predict_proba(rows[["size", "age"]])[1].min() < 1e-15
    log_odds = np.diff(policy.predict_log_proba(rows))[:, 0]
    evidence = np.diff(minrisk.explain(policy, rows).sum(axis=1))[:, 0]
    assert_allclose(evidence + log_odds[0], log_odds, atol=1e-6)


def priced_matrices(policy, rows):
    """For a policy with a price by region on the amount reviewed, and a cost of the amount."""
    matrices = np.tile(MATRIX, (len(rows), 1, 1))
    matrices[:, 0, 0] = rows["amount"]
    prices = rows["region"].map(policy.prices_[0]).to_numpy() * rows["amount"].to_numpy()
    matrices[:, :, 1] += prices[:, None]
    return matrices


@pytest.fixture(scope="module")
def by_amount():
    cost = {"fraud": COST["fraud"] | {"approve": col("amount")}, "legit": COST["legit"]}
    limit = Limit("review", 0.1, per="region", weight="amount")
    return policy_on(TABLE, cost, priors=PRIORS, limits=[limit])


def test_the_value_of_information_against_a_sum_over_the_outcomes(by_amount):
    matrices, proba = priced_matrices(by_amount, HOLES), by_amount.predict_proba(HOLES)
    counts = (
        np.array([np.bincount(np.digitize(X["size"][k == Y], EDGES), minlength=6) for k in PRIORS])
        + 1
    )
    outcomes = counts / counts.sum(axis=1, keepdims=True)
    now = np.einsum("nk,nka->na", proba, matrices).min(axis=1)
    after = np.einsum("nk,ko,nka->noa", proba, outcomes, matrices).min(axis=2).sum(axis=1)
    found = minrisk.value_of_information(by_amount, HOLES)
    assert min(by_amount.prices_[0].values()) > 0 and found.max() > 0
    assert_allclose(found, np.c_[np.zeros(len(now)), now - after], atol=1e-12)


def test_a_rows_costs_have_prices_of_either_sign():
    limits = [ClassLimit("legit", 0.05, among="block"), Parity("approve", "channel", 0.02)]
    policy = policy_on(PLANE, limits=limits)
    rule, rows = rule_of(policy, "a test"), np.arange(len(X))
    matrices = RowCosts(rule, X, len(X)).matrices(rows)
    risks = np.einsum("nk,nka->na", policy.predict_proba(X), matrices)
    assert policy.prices_[0] > 0 > min(policy.prices_[1].values())
    assert_array_equal(policy.actions_[risks.argmin(axis=1)], policy.predict(X))


def test_uncertainty_against_draws_of_the_betas(by_amount):
    rows, rng = HOLES[:6], np.random.default_rng(1)
    found = minrisk.uncertainty(by_amount, rows)
    for i, matrix in enumerate(priced_matrices(by_amount, rows)):
        same = [X["channel"][k == Y] == rows["channel"][i] for k in PRIORS]
        joint = np.array([rng.beta(s.sum() + 1, (~s).sum() + 1, 20_000) for s in same]).T
        joint *= list(PRIORS.values())
        best = np.bincount((joint @ matrix).argmin(axis=1), minlength=3) / len(joint)
        assert_allclose(found.chance[i], best, atol=0.02)
        ends = np.quantile(joint[:, 0] / joint.sum(axis=1), [0.025, 0.975])
        assert_allclose([found.low[i, 0], found.high[i, 0]], ends, rtol=0.01)


def test_least_favourable_priors_keep_to_a_limit_of_0():
    found = minrisk.least_favourable_priors(policy_on(LINE, **SETTINGS["ban"]))
    without = LINE.replace(
        cost={k: {a: c[a] for a in ("approve", "block")} for k, c in COST.items()}
    )
    assert_allclose(found, minrisk.least_favourable_priors(without))
    assert abs(found - minrisk.least_favourable_priors(LINE)).max() > 0.01


def test_what_has_no_meaning_is_refused(by_amount):
    isotonic = policy_on(TABLE, **SETTINGS["isotonic"])
    by_region = policy_on(TABLE, limits=[Limit("review", 0.1, per="region")])
    on_columns = Policy({"fraud": 0, "legit": None}).fit([[0.5]])
    for call, message in [
        (lambda: minrisk.explain(isotonic, X), "no sum over the columns"),
        (lambda: minrisk.value_of_information(isotonic, X), "calibration=None"),
        (lambda: minrisk.uncertainty(isotonic, X), "calibration=None"),
        (lambda: minrisk.least_favourable_priors(isotonic), "calibration was fitted"),
        (lambda: minrisk.least_favourable_priors(by_region), "prices were fitted"),
        (lambda: minrisk.rule_table(by_region), "depend on the column 'region'"),
        (lambda: minrisk.rule_table(by_amount), "does not read .*amount"),
        (lambda: minrisk.rule_table(on_columns), "not columns of probabilities"),
        (lambda: minrisk.rule_table(policy_on(LINE)), "source of this Policy must be .* not LDA"),
        (lambda: minrisk.explain(Policy(isotonic).fit(X[FEATURES]), X), "through another policy"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            call()


def test_the_posterior_plot_has_the_priced_thresholds(ax):
    policy = policy_on(LINE, **SETTINGS["price"])
    minrisk.plot.posterior(policy, ax=ax)
    review = 1 + policy.prices_[0]
    levels = [line.get_ydata()[0] for line in ax.lines if line.get_linestyle() == ":"]
    assert_allclose(levels, [review / 20, 1 - review / 6])
    sizes, heights = ax.lines[0].get_data()
    assert_allclose(heights, policy.predict_proba(pd.DataFrame({"size": sizes}))[:, 0])


@pytest.mark.parametrize("source", [PLANE, LINE, {"fraud": "score", "legit": None}])
def test_the_regions_are_those_of_predict(ax, source):
    rows = X.assign(score=LINE.predict_proba(X[["size"]])[:, 0].clip(0.1, 0.9))
    cost = {"fraud": COST["fraud"] | {"approve": col("amount")}, "legit": COST["legit"]}
    limits = [Limit("review", 0.1)]
    policy = Policy(source, COST if source is PLANE else cost, limits=limits).fit(rows)
    minrisk.plot.regions(policy, rows, Y, ax=ax)
    assert [ax.get_xlabel(), ax.get_ylabel()] == policy.columns_
    corners = np.asarray(ax.collections[0].get_coordinates())
    middles = (corners[:-1, :-1] / 2 + corners[1:, 1:] / 2).reshape(-1, 2)
    expected = policy.predict(pd.DataFrame(middles, columns=policy.columns_))
    assert_array_equal(policy.actions_[np.asarray(ax.collections[0].get_array()).ravel()], expected)


def test_regions_stay_within_the_range_of_a_probability(ax):
    rows = pd.DataFrame({"score": [0, 0.4, 1], "amount": [0, 5, 90]})
    cost = {"fraud": COST["fraud"] | {"approve": col("amount")}, "legit": COST["legit"]}
    limits = [Limit("review", 0.5, weight="amount")]
    policy = Policy({"fraud": "score", "legit": None}, cost, limits=limits).fit(rows)
    minrisk.plot.regions(policy, rows, ax=ax)
    assert ax.get_xlim() == (0, 1) and ax.get_ylim() == (0, 90)


def test_dask_takes_a_policy_and_checks_its_columns_at_once(by_amount):
    frames = pytest.importorskip("dask.dataframe")
    lazy = frames.from_pandas(X, npartitions=2)
    assert minrisk.dask.predict(by_amount, lazy).compute().tolist() == by_amount.predict(X).tolist()
    with pytest.raises(ValueError, match="'size'"):
        minrisk.dask.predict(by_amount, lazy.drop(columns="size"))
