"""Which class a number is about, and which way round a table is."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import minrisk
from minrisk import LDA, QDA, Cost, HistogramBayes, decide, evaluate, plot, risk

F = {"fraud": {"approve": 500, "block": 0}, "legit": {"approve": 0, "block": 10}}
P = [0.001, 0.99]
PLAIN = [[0, 1], [5, 0]]


def refused(pattern):
    return pytest.raises(ValueError, match=pattern)


@pytest.mark.parametrize("proba", [P, pd.Series(P, name="fraud"), pl.Series("fraud", P)])
def test_one_probability_with_text_labels(proba):
    for cost in (F, dict(reversed(F.items()))):
        with refused("nothing says which. Pass positive='fraud'"):
            decide(proba, cost)
        assert decide(proba, cost, positive="fraud").tolist() == ["approve", "block"]


@pytest.mark.parametrize("classes", [[1, 2], [0, 2], ["0", "1"], ["no", "yes"]])
def test_other_labels_than_zero_and_one_need_the_class_named(classes):
    for _ in range(2):  # a small call may follow the one before
        with refused("Pass positive="):
            decide(np.array(P), classes=classes)
        assert decide(np.array(P), classes=classes, positive=classes[0]).tolist() == classes[::-1]


@pytest.mark.parametrize(("no", "yes"), [(0, 1), (-1, 1), (False, True), (0.0, 1.0)])
def test_zero_and_one_need_no_naming_in_any_order(no, yes):
    cost = {yes: F["fraud"], no: F["legit"]}
    for options in ({}, {"classes": [yes, no]}, {"classes": [no, yes]}):
        assert decide(P, cost, **options).tolist() == ["approve", "block"]
        assert minrisk.thresholds(cost, **options)[0] == ("approve", 0, 10 / 510)
    assert evaluate([no, yes], P, cost).risk == 0


def test_a_series_name_never_picks_the_class_but_may_contradict_it():
    with refused("Pass positive="):
        decide(1 - pd.Series(P, name="legit"), F)
    assert decide(pd.Series(P, name="legit"), F, positive="fraud").tolist() == ["approve", "block"]
    for name in ("0", 0):
        with refused("is named '?0'?, but the positive class is 1"):
            decide(pd.Series(P, name=name))
    cost = Cost.binary(false_positive=1, false_negative=1, positive="fraud")
    with refused("is named 'legit'"):
        decide(pd.Series(P, name="legit"), cost, classes=["fraud", "legit"])


def test_positive_never_changes_a_cost():
    cost = Cost.binary(false_positive=1, false_negative=5)
    assert decide([0.8, 0.9], cost, positive=0).tolist() == [1, 0]
    assert minrisk.thresholds(cost, positive=0) == [(1, 0, 5 / 6), (0, 5 / 6, 1)]
    assert minrisk.thresholds(F, positive="fraud")[0] == ("approve", 0, 10 / 510)
    with refused("each threshold is about one class"):
        minrisk.thresholds(F)


def test_a_positive_that_is_no_class_or_has_no_other():
    with pytest.raises(ValueError, match="positive has 'Fraud', which is not one of the classes"):
        decide(P, F, positive="Fraud")
    with pytest.raises(ValueError, match=r"'fraud' but not the other. Pass classes="):
        decide(P, positive="fraud")


def test_shifted_priors_are_about_the_class_of_the_input():
    new = {"fraud": 0.01, "legit": 0.99}
    with refused("Pass positive="):
        minrisk.shift_priors([0.05], "uniform", new, classes=["fraud", "legit"])
    found = minrisk.shift_priors([0.05], "uniform", new, positive="fraud")
    assert_allclose(found, [0.05 * 0.01 / (0.05 * 0.01 + 0.95 * 0.99)])


def test_plots_draw_the_class_that_evaluate_reads():
    y, p = ["healthy"] * 3 + ["cancer"] + ["healthy"] + ["cancer"] * 3, [0.2] * 4 + [0.7] * 4
    ax = plot.reliability(y, p, positive="cancer", ax=Figure().subplots())
    assert_allclose(ax.containers[0][0].get_xydata().astype(float), [[0.2, 0.25], [0.7, 0.75]])
    ax = plot.cost_curve(y, p, positive="cancer", ax=Figure().subplots())
    assert "missing class cancer" in ax.get_xlabel()
    assert_allclose(ax.lines[1].get_ydata(), 1 / 8)  # one miss and one false alarm
    assert evaluate(y, p, positive="cancer").risk == 2 / 8
    for function in (plot.reliability, plot.cost_curve, plot.roc, plot.decision_curve):
        with refused("Pass positive="):
            function(y, p, ax=Figure().subplots())


@pytest.mark.parametrize("proba", [[0.1, 0.3, 0.9], [[0.9, 0.1], [0.7, 0.3], [0.1, 0.9]]])
def test_the_true_labels_name_the_other_class(proba):
    cost = Cost.binary(false_positive=1, false_negative=5, positive="Yes")
    assert evaluate(["No", "No", "Yes"], proba, cost).risk == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("header", "classes"),
    [
        (["1", "0"], [0, 1]),
        (["1.0", " 0.0"], [0, 1]),
        (["TRUE", "FALSE"], [False, True]),
        (["Yes", "No"], ["no", "yes"]),
    ],
)
def test_headers_that_spell_the_classes_are_matched(header, classes):
    proba = pd.DataFrame([[0.9, 0.1]], columns=header)
    assert decide(proba, classes=classes).tolist() == [classes[1]]
    assert evaluate([classes[1], classes[0]], pd.concat([proba, 1 - proba])).risk == 0


def test_a_perfect_model_of_twelve_classes_survives_a_csv():
    frame = pd.DataFrame(np.eye(12), columns=list(map(str, range(12)))).sort_index(axis=1)
    proba = pd.read_csv(io.StringIO(frame.to_csv(index=False)))
    assert risk(range(12), decide(proba, classes=range(12))) == 0
    assert evaluate(range(11), proba[:11]).risk == 0
    with pytest.raises(ValueError, match="is column 'Unnamed: 0' a file's row numbers"):
        decide(pd.read_csv(io.StringIO(frame.to_csv())))


@pytest.mark.parametrize(
    ("header", "classes"),
    [
        ([".pred_yes", ".pred_no"], ["no", "yes"]),
        (["p1", "p0"], [0, 1]),
        (["p_legit", "p_fraud"], ["fraud", "legit"]),
        (["plegit", "pfraud"], ["fraud", "legit"]),
        (["legitimate", "fraudulent"], ["fraud", "legit"]),
        (["prob_b", "prob_a"], ["a", "b"]),
        (["p_True", "p_False"], [False, True]),
        (["probFraud", "other"], ["legit", "fraud"]),
        (["P(fraud)", "P(not fraud)"], ["not fraud", "fraud"]),
    ],
)
def test_headers_that_mention_the_classes_in_another_order(header, classes):
    proba = pd.DataFrame([[0.9, 0.1]], columns=header)
    with refused("taken by position"):
        decide(proba, classes=classes)
    assert decide(proba, classes=classes[::-1]).tolist() == [classes[1]]


def test_headers_that_only_count_the_columns_are_positions():
    assert decide(pd.DataFrame([[0.9, 0.1]], columns=["V1", "V2"]), classes=[0, 1]) == 0


def test_plain_arrays_beside_unsorted_columns():
    proba = pd.DataFrame({"well": [0.8], "ill": [0.2]})
    with refused(r"rows of cost is ambiguous.*columns of proba, \['well', 'ill'\].*classes="):
        decide(proba, PLAIN)
    with refused("order of the priors is ambiguous"):
        minrisk.shift_priors(proba, "uniform", [0.9, 0.1])
    with refused("order of the priors is ambiguous"):
        minrisk.posterior(np.log(proba), [0.9, 0.1])
    assert decide(proba, PLAIN, classes=["well", "ill"]) == "ill"
    assert decide(proba[["ill", "well"]], PLAIN) == "well"


@pytest.mark.parametrize(
    ("rows", "columns"), [("response", "truth"), ("Predicted", None), (None, "y_true")]
)
def test_a_cost_whose_titles_say_it_is_transposed(rows, columns):
    frame = pd.DataFrame(PLAIN).rename_axis(index=rows, columns=columns)
    with refused("looks transposed"):
        Cost(frame)
    assert decide([0.5], frame.T) == 0


LEVELS = ["low", "mid", "high"]
ORDERED = {
    "pandas": pd.Categorical(LEVELS * 2, LEVELS, ordered=True),
    "polars": pl.Series(LEVELS * 2, dtype=pl.Enum(LEVELS)),
    "arrow": pa.DictionaryArray.from_arrays([0, 1, 2] * 2, LEVELS, ordered=True),
    "numbers as text": ["1", "2", "10"] * 2,
}


@pytest.mark.parametrize("y", ORDERED.values(), ids=ORDERED)
@pytest.mark.parametrize("plain", [{"cost": np.tri(3)}, {"priors": [0.7, 0.2, 0.1]}])
def test_ordered_labels_with_plain_arrays(y, plain):
    X = np.arange(6.0)[:, None]
    calls = [
        lambda: LDA(**plain).fit(X, y),
        lambda: LDA(**plain).partial_fit(X, y),
        lambda: minrisk.MinRiskClassifier(LDA(), **plain).fit(X, y),
        lambda: risk(y, y, **plain),
        lambda: evaluate(y, np.full((6, 3), 1 / 3), **plain),
    ]
    for call in calls:
        with refused("that of the labels themselves"):
            call()
    LDA().fit(X, y)


@pytest.mark.parametrize("y", ORDERED.values(), ids=ORDERED)
def test_ordered_labels_with_plain_columns(y):
    proba, levels = (
        np.vstack([np.eye(3)] * 2),
        list(y.to_pylist() if hasattr(y, "to_pylist") else y)[:3],
    )
    with refused("columns of proba is ambiguous.*classes="):
        evaluate(y, proba)
    with refused("columns of proba is ambiguous.*classes="):
        plot.reliability(y, proba, ax=Figure().subplots())
    assert evaluate(y, proba, classes=levels).risk == 0


def test_plain_arrays_beside_classes_that_are_listed_unsorted():
    counts = {"healthy": [1, 9], "cancer": [7, 3]}
    with refused("order of the priors is ambiguous"):
        HistogramBayes.from_counts(counts, bins=[0], priors=[0.9, 0.1])
    with refused("rows of cost is ambiguous"):
        LDA(cost=PLAIN).partial_fit([[0], [1]], ["b", "a"], classes=["b", "a"])
    with refused("covariances is ambiguous"):
        QDA.from_params({"b": [0], "a": [1]}, [[[1]], [[4]]])
    model = QDA.from_params({"b": [0], "a": [1]}, {"b": [[1]], "a": [[4]]})
    assert model.covariance_.ravel().tolist() == [4, 1]


@pytest.mark.parametrize("index", [None, ["< 5", ">= 5"]])
def test_counts_with_the_classes_as_columns(index):
    counts = pd.DataFrame({"cancer": [7, 3], "healthy": [1, 9]}, index)
    with refused("pass counts.T"):
        HistogramBayes.from_counts(counts, bins=[5])
    assert HistogramBayes.from_counts(counts.T, bins=[5]).predict([[0]]) == "cancer"


@pytest.mark.parametrize(
    ("truth", "decided"),
    [
        (["yes", "no"], ["Yes", "No"]),
        ([-1, 1], [0, 1]),
        ([1, 2], [0, 1]),
        ([1, 2, 3], [0, 1, 2]),
        (["fraud", "legit"], ["block", "approve"]),
    ],
)
def test_labels_coded_two_ways(truth, decided):
    X = np.arange(len(truth))[:, None]
    model = LDA.from_params(X, [[1]], classes=decided)
    scorer = minrisk.make_scorer(None)
    for call in (risk, lambda y, _: model.score(X, y), lambda y, _: scorer(model, X, y)):
        with refused("coded differently"):
            call(truth, decided)


def test_a_class_that_a_small_sample_lacks_is_no_miscoding():
    assert risk([0, 0], [1, 1]) == 1
    assert risk([0, 1, 1, 5], [0, 1, 3, 1]) == 0.5
    assert risk(["a", "b"], ["a", "a"]) == 0.5


def test_a_blank_or_lone_miscoded_decision():
    with refused("blank label"):
        risk(["a", "b"], ["a", " "])
    for truth, decided in [([-1, -1], [0, 0]), (["Yes", "no"], ["Yes", "yes"])]:
        with refused("coded differently"):
            risk(truth, decided)


M = np.array([[0, 1, 2], [10, 0, 30], [100, 200, 0]])


def test_labels_that_number_the_rows_of_a_plain_cost():
    assert risk([0, 2, 2], [2, 0, 2], M) == pytest.approx((2 + 100) / 3)
    assert risk([1, 1], [0, 2], M[:2]) == 20
    for labels in ([-1, 0, 1], [1, 2, 3], [10, 20, 30]):
        assert risk(labels, labels[::-1], M) == pytest.approx((2 + 100) / 3)
    for labels in ([-1, 1], [1, 2]):
        assert risk(labels, labels[::-1], PLAIN) == 3


@pytest.mark.parametrize("padding", [-100, 255])
def test_padding_does_not_take_a_row_of_a_plain_cost(padding):
    y, X = np.array([0, 1, 1, padding]), np.arange(4.0)[:, None]
    for call in [
        lambda: risk(y, np.array([0, 0, 1, 0]), M),
        lambda: evaluate(y, None, M, decisions=[0, 0, 1, 0]),
        lambda: LDA(cost=M).fit(X, y),
    ]:
        with refused(f"{padding} cannot. If it marks padding"):
            call()
    assert risk(y, [0, 0, 1, 0], M, sample_weight=[1, 1, 1, 0]) == pytest.approx(10 / 3)
    assert risk(y, y, M, classes=[0, 1, padding]) == 0


@pytest.mark.parametrize("scores", [[[2.0], [-1.0]], [2.0, -1.0], pd.Series([2.0, -1.0])])
def test_log_odds_are_not_one_class(scores):
    with refused(r"one number a row.*column_stack"):
        minrisk.posterior(scores)
    with refused("scipy.special.expit"):
        decide(np.ravel(scores))
    assert minrisk.posterior([[2.0]], priors=[1]).tolist() == [[1]]


@pytest.mark.parametrize("first", ["0.3,0.7", "0.5,0.5", "1e-05,0.99999", "1.0,0.0,0.0"])
@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
def test_probabilities_taken_for_a_header(first, read):
    n_classes = first.count(",") + 1
    proba = read(io.StringIO(f"{first}\n{first}\n"))
    for classes in (None, ["a", "b", "c"][:n_classes]):
        with refused("looks like a row of probabilities.*header=None"):
            decide(proba, classes=classes)


def test_classes_may_be_named_like_probabilities():
    proba = pd.DataFrame({"0.25": [0.1], "0.75": [0.9]})
    assert decide(proba, classes=["0.25", "0.75"]) == "0.75"


def test_a_series_of_prices_whose_index_is_the_classes():
    cost = Cost.zero_one().with_action("r", pd.Series({0: 0.05, 1: 0.9}))
    with refused("by class or by row. Pass price.to_dict"):
        decide([0.4, 0.4], cost)
    column = pd.DataFrame({"fee": [0.05, 0.9]})["fee"]
    assert decide([0.4, 0.4], Cost.zero_one().with_action("r", column)).tolist() == ["r", 0]


def test_a_covariance_frame_is_matched_by_label():
    means, query = pd.DataFrame({"a": [0, 1], "b": [0, 1]}), pd.DataFrame({"a": [2], "b": [-2]})
    covariance = pd.DataFrame([[100, 0], [0, 1]], ["b", "a"], ["b", "a"])
    expected = 1 / (1 + np.exp(1.5 / 1 - 2.5 / 100))
    for model in (
        LDA.from_params(means, covariance),
        LDA.from_params(means, covariance.loc[["a", "b"]]),
        LDA.from_params({0: means.iloc[0], 1: means.iloc[1]}, covariance),
        QDA.from_params(means, [covariance, covariance]),
    ):
        assert model.predict_proba(query)[0, 0] == pytest.approx(expected)
    with refused("read by position"):
        LDA.from_params(means, covariance.rename(index=str.upper, columns=str.upper))


def test_a_sigmoids_output_as_one_column():
    with refused("a lone column must be all 1; pass one class"):
        decide([[0.9995], [0.9999]])


def outcomes(names, rng, how):
    """What each public function says when the rare and the common class have these `names`."""
    rare, common = names
    p = rng.random(40)
    y = np.where(rng.random(40) < p, rare, common)
    cells = {rare: {"go": 9 * rng.random(), "stop": 0}, common: {"go": 0, "stop": rng.random()}}
    cost, priors = dict(sorted(cells.items())), {rare: 0.2, common: 0.8}
    proba, options = {
        "bare": (p, {}),
        "positive": (p, {"positive": rare}),
        "classes": (p, {"classes": [common, rare]}),
        "series": (pd.Series(p, name=rare), {}),
        "frame": (pd.DataFrame({common: 1 - p, rare: p}), {}),
        "columns": (np.column_stack([p, 1 - p]), {"classes": [rare, common]}),
    }[how]
    taken, X = rng.choice(["go", "stop"], 40), p[:, None]

    def priced():
        prices = minrisk.shadow_prices(proba, cost, max_share={"stop": 0.1}, **options)
        return decide(proba, cost + prices, **options)

    def shifted():
        return decide(
            keep_form(minrisk.shift_priors(proba, "uniform", priors, **options)), cost, **options
        )

    def keep_form(values):
        return pd.DataFrame(values, columns=proba.columns) if how == "frame" else values

    def estimated():
        order = options.get("classes", list(proba) if how == "frame" else sorted(names))
        return minrisk.estimate_priors(proba, priors, tol=1e-6, **options)[order.index(rare)]

    def curve():
        ax = plot.cost_curve(y, proba, ax=Figure().subplots(), **{"positive": rare, **options})
        return ax.lines[0].get_ydata()

    return [
        lambda: decide(proba, cost, **options),
        lambda: minrisk.conditional_risk(proba, cost, **options),
        lambda: minrisk.bayes_risk(proba, cost, **options),
        lambda: minrisk.expected_risk(proba, taken, cost, **options),
        lambda: minrisk.excess_risk(proba, taken, cost, **options),
        lambda: evaluate(y, proba, cost, priors=priors, **options).risk,
        lambda: risk(y, taken, cost, priors=priors),
        lambda: (
            [low for _, low, _ in minrisk.thresholds(cost, **options)] if how != "columns" else 0
        ),
        lambda: LDA(cost=cost, priors=priors).fit(X, y).predict(X),
        lambda: minrisk.MinRiskClassifier(QDA(), cost=cost, priors=priors).fit(X, y).predict(X),
        priced,
        shifted,
        estimated,
        curve,
    ]


@given(
    st.integers(0, 2**32),
    st.sampled_from(["bare", "positive", "classes", "series", "frame", "columns"]),
)
def test_renaming_the_classes_changes_nothing_or_is_refused(seed, how):
    namings = [("fraud", "legit"), ("theft", "legit")]
    n_compared = 0
    for calls in zip(
        *(outcomes(n, np.random.default_rng(seed), how) for n in namings), strict=True
    ):
        try:
            first, second = (np.asarray(call()) for call in calls)
        except ValueError as error:
            assert "positive=" in str(error) or "no priors explain" in str(error)
            n_compared += "no priors explain" in str(error)
        else:
            n_compared += 1
            assert first.ravel().tolist() == pytest.approx(second.ravel().tolist(), abs=1e-4)
    assert n_compared >= (14 if how in ("positive", "columns") else 3)
