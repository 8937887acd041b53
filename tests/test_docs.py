"""The manual, the examples and the docstrings say what the library does."""

import doctest
import inspect
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import minrisk

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
REFERENCE = ROOT / "docs" / "reference" / "api.md"
MODULES = [minrisk, minrisk.reference, minrisk.plot, minrisk.dask, minrisk.export]
# A text block straight after a Python block is what that block prints.
BLOCK = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.S | re.M)
SLOW_PAGES = {"after-launch.md"}


@pytest.mark.parametrize(
    "page",
    [pytest.param(p, marks=pytest.mark.slow if p.name in SLOW_PAGES else ()) for p in PAGES],
    ids=lambda page: page.name,
)
def test_code_blocks_run_and_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    blocks = BLOCK.findall(text)
    assert len(blocks) == text.count("```python")
    for code, shown in blocks:
        exec(compile(code, page.name, "exec"), namespace)
        printed = capsys.readouterr().out
        assert not shown or printed.split() == shown.split()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    links = [page.relative_to(ROOT).as_posix() for page in PAGES[1:]]
    assert [link for link in links if f"({link})" not in readme] == []


def run_example(name, capsys):
    runpy.run_path(str(ROOT / "docs" / "examples" / f"{name}.py"), run_name="__main__")
    return capsys.readouterr().out


def numbers_after(label, printed):
    line = next(line for line in printed.splitlines() if line.strip().startswith(label))
    return [float(word) for word in line.strip().removeprefix(label).split()]


def test_the_clinic_example(capsys):
    printed = run_example("clinic", capsys)
    assert re.findall(r"Boundary: (\d+)", printed) == ["1200", "1600"]
    assert re.findall(r"Bayes risk: (\S+)", printed) == ["0.089", "0.249"]
    assert re.findall(r"Excess risk.*: (\S+)", printed) == ["0.000", "0.160"]


def test_pricing_a_miss_lowers_the_misses_and_the_cost(capsys):
    printed = run_example("breast_cancer", capsys)
    plain, priced = (numbers_after(s, printed) for s in ("likelier class", "a miss priced at 5"))
    assert priced[0] < plain[0] and priced[2] < plain[2]


def test_only_the_right_model_reaches_the_bayes_risk(capsys):
    lda, qda, naive = numbers_after("100000", run_example("learning_curves", capsys))
    assert qda < 0.001 and min(lda, naive) > 0.01


@pytest.mark.parametrize(("name", "action"), [("triage", "discharge"), ("lending", "review")])
def test_the_worked_examples(name, action, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert action in run_example(name, capsys)


def public_names():
    for module in MODULES:
        for name in module.__all__:
            if callable(value := getattr(module, name)):
                yield pytest.param(value, id=f"{module.__name__}.{name}")
    classes = [value for value in vars(minrisk).values() if inspect.isclass(value)]
    methods = {
        method.__qualname__: method
        for owner in classes
        if owner in (minrisk.Cost, minrisk.Monitor) or hasattr(owner, "fit")
        for name, method in inspect.getmembers(owner, inspect.isroutine)
        if not name.startswith(("_", "get_", "set_"))  # the last two are scikit-learn's
    }
    yield from (pytest.param(method, id=name) for name, method in methods.items())


@pytest.mark.parametrize("value", list(public_names()))
def test_help_gives_the_arguments_and_an_example_that_works(value, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, made_by_us = (
        inspect.getdoc(value),
        (minrisk.Predictor, minrisk.Report, minrisk.DataWarning),
    )
    if value not in made_by_us:
        for name in set(inspect.signature(value).parameters) - {"self"}:
            assert re.search(rf"\b{name}\b", text), name
    example = doctest.DocTestParser().get_doctest(text, {"minrisk": minrisk, "np": np}, "", "", 0)
    threads = minrisk.get_num_threads()
    outcome = doctest.DocTestRunner().run(example)
    minrisk.set_num_threads(threads)
    assert outcome.attempted and not outcome.failed


def test_the_reference_lists_every_public_name_once():
    public = [
        f"{module.__name__}.{name}".removeprefix("minrisk.")
        for module in MODULES
        for name in module.__all__
        if callable(getattr(module, name))
    ]
    listed = re.findall(r"^- `([\w.]+)`$", REFERENCE.read_text("utf-8"), re.M)
    assert sorted(listed) == sorted(public)


def fitted_model(name):
    arguments = {
        "KnownBayes": [{0: stats.norm(), 1: stats.norm(1)}],
        "MinRiskClassifier": [minrisk.LDA()],
    }
    X, y = np.arange(1.0, 21).reshape(-1, 1), [0, 0, 1, 1] * 5
    return getattr(minrisk, name)(*arguments.get(name, [])).fit(X, y)


def reference_table(start):
    """The rows of the table that begins with `start`, heading first, as lists of cells."""
    page = REFERENCE.read_text("utf-8")
    heading, _, *lines = page[page.index(start) :].split("\n\n")[0].splitlines()
    return [line.strip("|").split("|") for line in [heading, *lines]]


def names_in(cell):
    return re.findall(r"`(\w+)`", cell)


def test_the_reference_says_which_models_have_which_attributes():
    _, *rows = reference_table("| Model | Attributes")
    for names, attributes in rows:
        for model in map(fitted_model, names_in(names)):
            assert [name for name in names_in(attributes) if not hasattr(model, name)] == []


def test_the_reference_says_which_models_have_which_methods(tmp_path):
    (_, *groups), *rows = reference_table("| Model | `save`")

    def offers(model, method):
        if method not in ("save", "compile") or not hasattr(model, method):
            return hasattr(model, method)
        try:
            model.save(tmp_path / "model") if method == "save" else model.compile()
        except (TypeError, ValueError):
            return False
        return True

    for names, *cells in rows:
        for model in map(fitted_model, names_in(names)):
            for methods, cell in zip(groups, cells, strict=True):
                assert {offers(model, name) for name in names_in(methods)} == {"Yes" in cell}, model
