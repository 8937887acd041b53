from importlib import import_module

import pytest
from hypothesis import HealthCheck, settings

import minrisk
from minrisk._kernels import isa
from minrisk._libraries import load_public_names

load_public_names()  # some tests are collected from the list of all models

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
CHOSEN_LOOPS = isa.loops


@pytest.fixture(scope="module", params=isa.available())
def loops(request):
    """Switch the library to each build of the kernels that this processor runs."""
    module = import_module(f"minrisk._kernels.{request.param}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(isa, "loops", module)
        yield module


@pytest.fixture(autouse=True)
def chosen_loops_unless_asked(request, monkeypatch):
    """`loops` lasts to the end of a file, but must not reach the tests that do not ask for it."""
    if "loops" not in request.fixturenames:
        monkeypatch.setattr(isa, "loops", CHOSEN_LOOPS)


@pytest.fixture
def clinic():
    """Daily calories of 100 healthy and 100 cancer patients, under 0-1 cost."""
    return minrisk.HistogramBayes.from_counts(
        [[1, 10, 89], [20, 50, 30]],
        bins=[1200, 1600],
        classes=["healthy", "cancer"],
        priors=[0.9, 0.1],
    )


@pytest.fixture
def five_to_one():
    return minrisk.Cost.binary(false_positive=1, false_negative=5, positive="cancer")
