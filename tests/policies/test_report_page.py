"""Each number on the page of `write_report`, against a sum of its own."""

import re
from collections import Counter
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score

import minrisk
from minrisk import ClassLimit, Limit, Parity, Policy, col, plot
from minrisk._plot.report import charts, what_if

SOURCE = {"fraud": "p", "legit": None}
ACTIONS = ["approve", "review", "block"]


class Page(HTMLParser):
    """`tables` has the rows of each table and list by its name. A cell is its text and its note."""

    def __init__(self, path):
        super().__init__()
        self.text, self.tables, self.tags = path.read_text("utf-8"), {}, set()
        self.rows = self.cell = None
        self.feed(self.text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if name := dict(attributes).get("data-name"):
            self.rows = self.tables[name] = []
        elif tag in ("tr", "dt"):
            self.rows.append([])
        if tag in ("td", "th", "dt", "dd"):
            self.rows[-1].append(cell := [""])
            self.cell = cell
        elif tag == "small" and self.cell:
            self.cell.append("")

    def handle_endtag(self, tag):
        if tag in ("td", "th", "dt", "dd"):
            self.cell[:], self.cell = [text.strip() for text in self.cell], None

    def handle_data(self, data):
        if self.cell:
            self.cell[-1] += data

    def __getitem__(self, name):
        """The other cells of each row, by the text of its first."""
        return {row[0][0]: row[1:] for row in self.tables[name]}


def assert_shows(cells, *expected):
    """Each text is the expected number or pair of numbers, as far as it has digits."""
    for text, numbers in zip(cells, expected, strict=True):
        for word, number in zip(text.split(" to "), np.atleast_1d(numbers), strict=True):
            digits = word.removesuffix("%").replace(",", "")
            step = 10.0 ** -len(digits.partition(".")[2])
            number *= 100 if word.endswith("%") else 1
            assert abs(float(digits) - number) <= min(0.5001 * step, 0.05 * abs(number) + 1e-9), (
                text
            )


def texts(cells):
    return [cell[0] for cell in cells]


@pytest.fixture
def drawn(monkeypatch):
    """The axes of the charts, which are not rendered since that takes long."""
    axes = []

    def image(draw):
        axes.append(Figure().subplots())
        draw(axes[-1])
        return "data:,"

    monkeypatch.setattr(charts, "_image", image)
    return axes


@pytest.fixture
def write(tmp_path, drawn):
    def page_of(*arguments, **options):
        plot.write_report(tmp_path / "page.html", *arguments, **options)
        return Page(tmp_path / "page.html")

    return page_of


def within_places(risks, places):
    """The cheapest actions with at most so many reviews."""
    taken = np.where(risks[:, 0] <= risks[:, 2], 0, 2)
    worth = risks[range(len(risks)), taken] - risks[:, 1]
    taken[np.argsort(-worth)[: min(places, (worth > 0).sum())]] = 1
    return taken


def test_every_figure_of_a_policy_with_a_queue(write, drawn, payments, cost, risks_of):
    policy = Policy(SOURCE, cost, limits=[Limit("review", 0.1)]).fit(payments(1000)[0])
    X, y = payments(2000, seed=1)
    page = write(policy, X, y, by="region", baseline="approve")
    report = policy.evaluate(X, y, by="region", baseline="approve")
    is_fraud, p, rows = y == "fraud", X["p"].to_numpy(), np.arange(2000)
    risks, outcomes = risks_of(p, X), risks_of(1.0 * is_fraud, X)
    taken = (risks + [0, policy.prices_[0], 0]).argmin(axis=1)  # noqa: RUF005
    paid, promised = outcomes[rows, taken], risks[rows, taken]
    saved = outcomes[:, 0] - paid

    assert_shows(page["summary"]["Mean cost"][0], paid.mean(), report.interval)
    assert_shows(texts(page["summary"]["Saving over the baseline"]), saved.mean())
    assert texts(page["cost table"]["fraud"]) == ["amount", "4", "0"]
    means = [paid, outcomes[:, 0], saved, outcomes[:, 1], promised]
    assert_shows([row[1][0] for row in page.tables["cost"][1:]], *np.mean(means, axis=1))
    assert_shows(page["cost"]["Saving over the baseline"][0], saved.mean(), report.gain_interval)
    for label, members in (("fraud", is_fraud), ("legit", ~is_fraud), ("All rows", rows >= 0)):
        shares = np.bincount(taken[members]) / members.sum()
        assert_shows(texts(page["actions"][label]), members.sum(), *shares)
    (title, price), allowed, reached, _ = page.tables["limits"][1]
    assert title == "1. At most 10% of the rows may get “review”" and allowed == ["10%"]
    assert f"{policy.prices_[0]:.4g}" in price
    assert_shows(reached, np.mean(taken == 1), report.limit_checks[0].interval)
    for name, score in (
        ("Area under the ROC curve", roc_auc_score),
        ("Brier score", brier_score_loss),
        ("Log-loss", log_loss),
    ):
        assert_shows(page["scores"][name][0], score(is_fraud, p))
    slope = LogisticRegression(C=1e9).fit(np.log(p / (1 - p))[:, None], is_fraud).coef_.item()
    saving, shown_slope = (float(row[1][0]) for row in page.tables["scores"][1:3])
    assert shown_slope == pytest.approx(slope, abs=0.002)
    assert saving == pytest.approx(report.calibration_regret, rel=0.001)
    ranked = pd.DataFrame({"p": p, "fraud": is_fraud}).sort_values("p")
    points = ranked.groupby((ranked["p"].cumsum() - ranked["p"] / 2) // (p.sum() / 10)).mean()
    np.testing.assert_allclose(drawn[-1].lines[1].get_xydata(), points)

    for region in ("north", "south", "west"):
        members, part = (X["region"] == region).to_numpy(), report.segments[region]
        n_rows, risk, _, claimed, gain, *shares = page["segments 1"][region]
        assert_shows([*n_rows, *risk], members.sum(), paid[members].mean(), part.interval)
        assert_shows(claimed, promised[members].mean())
        assert_shows(gain, saved[members].mean(), part.gain_interval)
        assert_shows(texts(shares), *np.bincount(taken[members]) / members.sum())

    now = within_places(risks, 200)
    for line, places in zip(
        page.tables["frontier 1"][1:], [50, 100, 150, 200, 250, 300, 400], strict=True
    ):
        risk = outcomes[rows, within_places(risks, places)].mean()
        assert_shows([line[0][0], line[2][0]], places / 2000, risk)
        worth = np.sort(np.minimum(risks[:, 0], risks[:, 2]) - 4)[::-1]
        assert worth[places] - 0.001 <= float(line[1][0]) <= worth[places - 1] + 0.001
        if places != 200:
            assert_shows(line[3][:1], outcomes[rows, now].mean() - risk)

    names = ["“approve” for a “fraud” row", "“review” for any row", "“block” for a “legit” row"]
    assert len(page.tables["wrong costs"]) == 7
    for (name,), (change,), *figures in page.tables["wrong costs"][1:]:
        factors = np.ones(3)
        factors[names.index(name)] = {"halved": 0.5, "doubled": 2}[change]
        adapted = within_places(risks * factors, 200)
        kept, best = ((outcomes * factors)[rows, own].mean() for own in (now, adapted))
        assert_shows(texts(figures), np.mean(adapted != now), kept, best, kept - best)

    assert_shows(
        [row[1][0] for row in page.tables["rows"]], 2000, is_fraud.sum(), (~is_fraud).sum()
    )
    assert page["versions"]["minrisk"] == [[minrisk.__version__]]
    assert "gives no reasons" in page.text


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.from_pandas, pa.table])
def test_very_many_rows_are_sampled_for_the_variants(
    write, payments, cost, risks_of, frame, monkeypatch
):
    for name, value in {
        "MOST_ROWS_PRICED": 0,
        "LEAST_SAMPLE": 200,
        "SCALES": (1,),
        "MOST_COSTS": 1,
    }.items():
        monkeypatch.setattr(what_if, name, value)
    X, y = payments(400)
    policy = Policy(SOURCE, cost, limits=[Limit("review", 0.1)]).fit(X)
    page = write(policy, frame(X), list(y), clusters=np.arange(400) // 2, propensity=1.0)
    rows = np.random.default_rng(0).choice(400, 200, replace=False)
    taken = within_places(risks_of(X["p"], X)[rows], 20)
    assert_shows(
        page["frontier 1"]["10%"][1][:1], risks_of(1.0 * (y == "fraud"), X)[rows, taken].mean()
    )
    assert "a random 200 of the rows" in page.text and page["rows"]["Rows judged"] == [["400"]]


def test_missing_labels_are_corrected_in_every_part(write, drawn, payments, cost, risks_of):
    (X, y), rows = payments(1500), np.arange(1500)
    policy, p = Policy(SOURCE, cost).fit(X), X["p"].to_numpy()
    chance = np.where(p > 0.7, 0, np.where(p > 0.2, 0.4, 1))
    is_seen = np.random.default_rng(0).random(1500) < chance
    labels = np.where(is_seen, y, None)
    page = write(policy, X.assign(chance=chance), labels, propensity="chance", by="region")

    factors = is_seen / np.maximum(chance, 0.1)
    risks, outcomes = risks_of(p, X), risks_of(p + factors * ((y == "fraud") - p), X)
    taken, is_west = risks.argmin(axis=1), X["region"] == "west"
    paid = outcomes[rows, taken]
    assert_shows(texts(page["summary"]["Mean cost"]), paid.mean())
    assert_shows(page["segments 1"]["west"][1][:1], paid[is_west].mean())
    assert_shows(page["rows"]["Rows with a label"][0], is_seen.sum())
    assert_shows(
        re.findall(r"(\S+) of the mean cost rests", page.text), paid @ (chance == 0) / 1500
    )
    doubled = page["wrong costs"]["“review” for any row"]
    adapted = (risks * [1, 2, 1]).argmin(axis=1)
    assert_shows(doubled[3], (outcomes * [1, 2, 1])[rows, adapted].mean())
    order = np.argsort(p)
    cases = (factors * p)[order]
    first = order[cases.cumsum() - cases / 2 < cases.sum() / 10]
    observed = np.average(y[first] == "fraud", weights=factors[first])
    assert drawn[-1].lines[1].get_ydata()[0] == pytest.approx(observed)


def test_priors_reweigh_every_part(write, payments, cost, risks_of):
    X, y = payments(1000)
    priors = {"fraud": 0.05, "legit": 0.95}
    policy = Policy(SOURCE, cost, priors=priors, calibration="logistic").fit(X, y)
    page, is_fraud = write(policy, X, y, by="region", clusters="region"), y == "fraud"
    weights = np.where(is_fraud, 0.05 / is_fraud.sum(), 0.95 / (~is_fraud).sum())
    risks, outcomes = risks_of(policy.predict_proba(X)[:, 0], X), risks_of(1.0 * is_fraud, X)
    taken, adapted = risks.argmin(axis=1), (risks * [2, 1, 1]).argmin(axis=1)
    means = [weights @ (outcomes * [2, 1, 1])[range(1000), own] for own in (taken, adapted)]
    doubled = page["wrong costs"]["“approve” for a “fraud” row"]
    assert_shows(texts(doubled[1:4]), weights @ (taken != adapted), *means)
    paid, is_west = outcomes[range(1000), taken], X["region"] == "west"
    assert_shows(page["segments 1"]["west"][1][:1], np.average(paid, weights=weights * is_west))
    assert page.text.count("one cluster, so its intervals") == 3
    assert "fraud 5%, legit 95%" in page["rule"]["Class shares"][0][0]


def test_the_reasons_of_a_model_with_three_classes_and_a_cost_function(write):
    rng = np.random.default_rng(0)
    y = rng.choice(["a", "b", "c"], 600)
    X = pl.DataFrame({f"for {k}": rng.normal(2.0 * (y == k)) for k in "abc"})
    model = minrisk.NaiveBayes(
        cost=lambda X: {k: {a: (k != a) * np.linspace(1, 2, len(X)) for a in "abc"} for k in "abc"}
    ).fit(X, y)
    page = write(model, X.with_columns(shop=1), y, by="shop")
    decisions = model.predict(X)
    assert_shows(
        texts(page["summary"]["Mean cost"]), np.mean((decisions != y) * np.linspace(1, 2, 600))
    )
    assert page.text.count("<img") == 3
    for number, label in enumerate("abc", 1):
        found = minrisk.reasons(model, X.filter(decisions == label), toward=label)
        first, anywhere = Counter(found[:, 0]), Counter(found.ravel())
        assert f"“{label}”: reasons for “{label}”" in page.text
        assert page.tables[f"reasons {number}"][1][0] == [f"for {label}"]
        for (column,), main, _, top in page.tables[f"reasons {number}"][1:]:
            assert_shows(main + top, first[column] / len(found), anywhere[column] / len(found))


def test_broken_limits_other_kinds_of_limit_and_shares_that_cannot_hold(write, payments, cost):
    limits = [ClassLimit("fraud", 0.1, among="approve"), Parity("block", "region", 0.05)]
    policy = Policy(SOURCE, cost, limits=limits).fit(payments(600)[0])
    X, y = payments(600, seed=1)
    y[X["region"] == "west"] = "fraud"
    page, decisions = write(policy, X, y), policy.predict(X)
    assert page["summary"]["Limits"][0][0] == "1 of 2 broken"
    assert page["summary"]["Probabilities"][0][0] == "Miscalibrated"
    approved, blocked = page.tables["limits"][1:]
    assert approved[0][0] == "1. At most 10% of the rows that get “approve” may be “fraud”"
    assert approved[3] == ["Broken"]
    assert_shows(approved[2][:1], np.mean(y[decisions == "approve"] == "fraud"))
    shares = pd.Series(decisions == "block").groupby(X["region"]).mean()
    assert_shows(blocked[2][:1], shares.max() - shares.min())
    assert_shows([row[2][0] for row in page.tables["groups of limit 2"][1:]], *shares)

    limits = [Limit("approve", 0.7), Limit("review", 0), Limit("block", 0.5)]
    page = write(Policy(SOURCE, cost, limits=limits).fit(X), X, y)
    cannot = [row[0][0] for row in page.tables["frontier 1"] if row[2] == ["cannot hold"]]
    assert cannot == ["17.5%", "35%"] and page.tables["frontier 2"][1][1] == ["∞"]


def test_rows_that_get_the_fallback_are_counted_but_have_no_reasons(write, payments, cost):
    X, y = payments(300)
    model = minrisk.NaiveBayes().fit(X[["p"]], y)
    policy = Policy(model, cost, fallback="review", calibration=None).fit(X)
    n_chosen = np.sum(policy.predict(X)[30:] == "review")
    X.loc[:29, "amount"] = np.nan
    page = write(policy, X, y, by=[0, 1] * 150)  # labels, and no positions of columns
    assert page["rows"]["Rows that got the fallback"] == [["30"]]
    assert re.search(
        rf"“review”: reasons[^“]*“\w+”</h3>\s*<small>\s*All its\s*{n_chosen} ", page.text
    )
    assert list(page["segments 1"]) == ["Segment", "0", "1", "All rows"]


def test_a_baseline_that_an_expression_forbids(write, payments, cost):
    X, y = payments(200)
    cost["legit"]["approve"] = minrisk.where(col("amount") > 100, np.inf, 0)
    page = write(Policy(SOURCE, cost).fit(X), X, y, baseline="approve")
    assert page["cost"]["The baseline"] == [["∞"]]
    assert "a forbidden action was taken" in page["summary"]["Saving over the baseline"][0][1]
    assert page["wrong costs"]["“approve” for a “legit” row"][1] == ["0%"]


def test_a_forbidden_action_that_is_paid_for(write, payments, cost):
    X, y = payments(200)
    X.loc[y == "fraud", "p"] = 0.0
    cost["fraud"]["approve"] = np.inf
    page = write(Policy(SOURCE, cost).fit(X), X, y, by="region", baseline="block")
    assert texts(page["cost table"]["fraud"])[0] == "forbidden"
    assert texts(page["summary"]["Mean cost"]) == ["∞"]
    assert texts(page["cost"]["The baseline"]) != ["∞"]
    assert not re.search(r"\b(nan|inf)\b", page.text)


@pytest.mark.filterwarnings("ignore::minrisk.DataWarning")
def test_no_small_group_and_no_identifier_is_named(write, payments, cost, monkeypatch):
    X, y = payments(600)
    X.index = X["customer"] = [f"secret{i // 2}" for i in range(600)]
    X["shop"] = ["large"] * 570 + [f"secret{i // 10}" for i in range(30)]
    X["till"] = ["large"] * 581 + ["secret"] * 19
    policy = Policy(SOURCE, cost, limits=[Limit("review", 1, per="customer")]).fit(X)
    monkeypatch.setattr(what_if, "SCALES", (1,))  # 300 prices take long to find
    page = write(policy, X, y, by=["shop", "till"], clusters="customer")
    assert "secret" not in page.text and page["rows"]["Clusters"] == [["300"]]
    assert list(page["segments 1"]) == ["Segment", "large", "3 small groups together", "All rows"]
    assert list(page["segments 2"]) == ["Segment", "large", "All rows"]
    assert "too small to show: 19." in page.text
    with pytest.raises(ValueError, match="300 groups in 'customer'"):
        write(policy, X, y, by="customer")


def test_names_stay_text_and_nothing_is_fetched(tmp_path, payments, capsys):
    X, y = payments(200)
    evil = "\"'><script>$\\x{{7*7}}&amp;"
    X = X.rename(columns=lambda name: name + evil)
    X["region" + evil] += evil
    cost = {
        "fraud" + evil: {"pass": col("amount" + evil), evil: 0},
        "legit": {"pass": 0, evil: 10},
    }
    policy = Policy({"fraud" + evil: "p" + evil, "legit": None}, cost).fit(X)
    y = np.where(y == "fraud", "fraud" + evil, y)
    plot.write_report(
        tmp_path / "a.html", policy, X, y, by="region" + evil, baseline=evil, verbose=True
    )
    page = Page(tmp_path / "a.html")
    assert "script" not in page.tags and "north" + evil in page["segments 1"]
    assert texts(page.tables["cost table"][0])[2] == evil
    assert re.findall(r'(?:src|href)="(.{19})|url\(|@import', page.text) == ["data:image/svg+xml;"]
    assert "100%" in capsys.readouterr().err


def test_a_failed_call_leaves_the_old_page(write, tmp_path, payments, cost):
    X, y = payments(100)
    policy, path = Policy(SOURCE, cost).fit(X), tmp_path / "page.html"
    path.write_text("old")
    for arguments, options, message in [
        ((policy, X, y), {"by": "regoin"}, "by names the column 'regoin'"),
        ((policy, X, y), {"by": X["region"][::-1]}, "another order"),
        ((policy, X, y), {"baseline": "aprove"}, "aprove"),
        ((Policy(SOURCE, cost), X, y), {}, "not fitted"),
        (("policy", X, y), {}, "minrisk model or a Policy"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            write(*arguments, **options)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"
