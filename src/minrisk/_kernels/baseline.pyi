from collections.abc import Sequence
from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._steps import Charge, Isotonic, Logistic, Operation

_Array: TypeAlias = NDArray[Any]
_Floats: TypeAlias = NDArray[np.float64]
_Groups: TypeAlias = list[tuple[int, ...]] | None

TILE_ROWS: int
TABLE_DEPTH: int
ROWS_IN_RUN: int
SPLIT_CYCLES: float
SHUFFLE_CYCLES: float
BAND_COLUMNS: int
SUM_TOLERANCE: float
OVERSHOOT: float
FAR_SCORE: float
TIE_GAP: float
LEAST_CALIBRATED: float
LARGEST_COST: float
LARGEST_COUNT: float

def faster_builds() -> list[str]: ...

class Fault(IntEnum):
    NO_FAULT = 0
    BAD_CELL = 1
    IMPOSSIBLE = 2
    OUT_OF_RANGE = 3
    NO_ACTION = 4
    WRONG_LENGTH = 5
    NO_MEMORY = 6
    BAD_COST = 7

class Output(IntEnum):
    LOG_JOINT = 0
    LOG_PROBA = 1
    PROBA = 2
    RISKS = 3
    DECISIONS = 4

class AnyRows:
    n_rows: int
    n_columns: int
    row_size: int

class Rows(AnyRows):
    def __init__(self, source: _Array | list[_Array]) -> None: ...

class SparseRows(AnyRows):
    def __init__(self, indptr: _Array, indices: _Array, data: _Array, n_columns: int) -> None: ...

class Labels(AnyRows):
    n_classes: int
    def __init__(self, codes: _Array, weights: _Array | None, n_classes: int) -> None: ...

def category_ranges(points: _Floats, /) -> tuple[_Floats, _Floats]: ...

class Encoder:
    n_coders: int
    n_columns: int
    def __init__(self, specs: Sequence[tuple[Any, ...]], n_columns: int) -> None: ...
    def encode(
        self, rows: Rows, start: int, stop: int, out: _Array, unseen: _Array
    ) -> int | None: ...

class CellLayout:
    def counts_bytes(self, rows: Rows, labels: Labels) -> bool: ...
    n_tables: int
    n_cells: int
    width: int
    def __init__(self, encoder: Encoder, groups: _Groups, width: int, joint: bool) -> None: ...

def add_counts(
    tables: CellLayout, rows: Rows, labels: Labels, start: int, stop: int, counts: _Floats
) -> int | None: ...
def add_class_weights(labels: Labels, start: int, stop: int, totals: _Floats, /) -> int | None: ...
def extend_ranges(
    rows: Rows, labels: Labels, start: int, stop: int, *lows_and_highs: _Floats
) -> None: ...
def add_moments(
    rows: Rows, labels: Labels, start: int, stop: int, *weights_means_squares: _Floats
) -> int | None: ...
def add_scatter(
    rows: Rows, labels: Labels, start: int, stop: int, *weights_means_scatter: _Floats
) -> int | None: ...
def centre_rows(
    rows: Rows, labels: Labels, start: int, stop: int, *weights_means_deviations: _Floats
) -> list[tuple[int, int, int]]: ...
def add_sums(rows: AnyRows, labels: Labels, start: int, stop: int, sums: _Floats) -> int | None: ...
def sum_kernels(
    values: _Floats, weights: _Floats, points: _Floats, bandwidth: float, out: _Floats
) -> None: ...

class Scorer:
    n_columns: int
    n_classes: int
    effort: float

class GivenScores(Scorer):
    def __init__(self, n_classes: int, squares_distances: bool = False) -> None: ...

class GivenLogOdds(Scorer):
    def __init__(self, positive: int) -> None: ...

class GivenLogits(Scorer):
    def __init__(
        self, n_classes: int, remainder: int | None, centres: _Floats, scale: float
    ) -> None: ...

class GivenProbabilities(Scorer):
    def __init__(self, n_classes: int, remainder: int | None = None) -> None: ...

class LookupScorer(Scorer):
    def __init__(
        self, encoder: Encoder, groups: _Groups, cells: _Floats, joint: bool = False
    ) -> None: ...

class OddsScorer(Scorer):
    def __init__(self, encoder: Encoder, groups: _Groups, odds: _Floats) -> None: ...

class DiagonalScorer(LookupScorer):
    def __init__(
        self, encoder: Encoder, groups: _Groups, cells: _Floats, *diagonal: _Array
    ) -> None: ...

class RateScorer(DiagonalScorer):
    def __init__(
        self, counted: list[int], slopes: _Floats, gaps: _Floats, tops: _Floats | None, *others: Any
    ) -> None: ...

class SumScorer(Scorer):
    def __init__(self, parts: Sequence[Scorer]) -> None: ...

class IncompleteScorer(Scorer):
    def __init__(self, complete: Scorer, is_linear: bool, *quadratic: _Floats) -> None: ...

class TreeScorer(Scorer):
    def __init__(self, layout: Any, n_columns: int, as_probabilities: bool = False) -> None: ...

class QuestionScorer(LookupScorer):
    def __init__(
        self,
        encoder: Encoder,
        groups: _Groups,
        cells: _Floats,
        readings: Sequence[tuple[int, _Array]],
        questions: _Array,
        answers: _Floats,
    ) -> None: ...

class LinearScorer(Scorer):
    def __init__(self, centre: _Floats, slopes: _Floats, offsets: _Floats) -> None: ...

class QuadraticScorer(Scorer):
    def __init__(
        self, centre: _Floats, roots: _Floats, shifts: _Floats, peaks: _Floats
    ) -> None: ...

class DenseCountScorer(Scorer):
    def __init__(self, log_rates: _Floats) -> None: ...

class SparseCountScorer(Scorer):
    def __init__(self, log_rates: _Floats) -> None: ...

class Order(IntEnum):
    RANKED = 0
    GAPPED = 1
    UNRANKED = 2

class BoostedRows:
    n_rows: int
    n_readings: int
    width: int
    def __init__(
        self,
        bytes_: _Array,
        classes: _Array,
        weights: _Array,
        n_classes: int,
        state: _Array,
        own: _Array,
    ) -> None: ...
    def advance(
        self, factors: _Array, questions: _Array, start: int, stop: int, totals: _Floats | None
    ) -> int | None: ...

def newton_steps(
    totals: _Floats, rate: float, ridge: float, most: float, cells: _Floats
) -> None: ...

class QuestionSearch:
    n_channels: int
    def __init__(
        self, rows: BoostedRows, sizes: _Array, orders: _Array, most_rows: int, most_readings: int
    ) -> None: ...
    def run(
        self,
        readings: _Array,
        channels: _Array,
        start: int,
        stop: int,
        rate: float,
        phase: int,
        ridge: float,
        questions: _Array,
        gains: _Floats,
    ) -> None: ...

class Costs:
    n_classes: int
    n_actions: int
    def __init__(
        self,
        matrix: _Floats,
        cells: list[tuple[int, int]],
        vectors: list[_Array],
        after_zero_one: bool = False,
    ) -> None: ...

def first_doubtful_cost(values: _Floats, start: int, stop: int) -> int | None: ...

class CachedCall:
    def __init__(
        self,
        given: Scorer,
        costs: Costs | None,
        actions: _Array,
        classes: Any,
        positive: Any,
        indices: bool,
    ) -> None: ...

class CachedTemplate:
    def __init__(
        self, given: Scorer, sources: _Array, actions: _Array, has_class_actions: bool
    ) -> None: ...
    def store(
        self, template: Any, proba: _Array, classes: Any, positive: Any, indices: bool
    ) -> None: ...
    @staticmethod
    def is_stored(
        template: Any, proba: _Array, classes: Any, positive: Any, indices: bool
    ) -> bool: ...

class ValuePlaces:
    def __init__(self, tables: CellLayout, rows: Rows) -> None: ...
    @staticmethod
    def suits(tables: CellLayout, rows: Rows) -> bool: ...

def add_joint_counts(
    places: ValuePlaces, labels: Labels, start: int, stop: int, counts: _Floats
) -> int | None: ...
def count_small(
    X: Any, y: Any, edges: Any, n_classes: Any, sample_weight: Any, /
) -> _Floats | None: ...

class CellAnswers:
    def __init__(self, places: ValuePlaces, answers: _Array, out: _Array) -> None: ...
    def run(self, start: int, stop: int) -> int | None: ...

def are_plain_cells(cells: list[Any], /) -> bool: ...
def decide_plain(proba: Any, /) -> _Array | None: ...
def decide_small(
    proba: Any, cost: Any, classes: Any, positive: Any, indices: bool, /
) -> _Array | None: ...

class RiskSum:
    row_effort: float
    def __init__(
        self,
        given: Scorer,
        rows: Rows,
        costs: Costs | None,
        taken: _Array | None,
        weights: _Array | None,
        scale: float,
        less_least: bool,
    ) -> None: ...
    def add(self, start: int, stop: int, totals: _Floats) -> tuple[int, int] | None: ...

def add_paid(
    costs: Costs, truth: Labels, taken: Labels, scale: float, start: int, stop: int, totals: _Floats
) -> int | None: ...
def add_pairs(
    first: Labels, second: Labels, start: int, stop: int, totals: _Floats
) -> int | None: ...

class Adjustment:
    def __init__(
        self,
        n_classes: int,
        *,
        logistic: Logistic | None = None,
        isotonic: Isotonic | None = None,
        shift: _Floats | None = None,
    ) -> None: ...

class Derivation:
    def __init__(self, n_given: int, operations: list[Operation]) -> None: ...

class Charges:
    def __init__(
        self,
        n_classes: int,
        n_actions: int,
        n_columns: int,
        charges: list[Charge],
        operations: list[Operation] = ...,
    ) -> None: ...

class Pipeline:
    n_classes: int
    n_actions: int
    def __init__(
        self,
        n_classes: int,
        log_priors: _Floats | None = None,
        adjustment: Adjustment | None = None,
        costs: Costs | None = None,
        charges: Charges | None = None,
    ) -> None: ...

class Prediction:
    row_effort: float
    has_new_group: int
    def __init__(
        self,
        scorer: Scorer,
        rows: AnyRows,
        pipeline: Pipeline,
        columns: Rows | None,
        output: int,
        actions: _Array | None,
        out: _Array,
        refused: _Array | None = None,
        promises: _Array | None = None,
    ) -> None: ...
    def unseen_columns(self) -> list[int]: ...
    def run(self, start: int, stop: int) -> tuple[int, int] | None: ...

class DirectJob:
    def run(self, start: int, stop: int) -> int | None: ...

class Screening:
    row_effort: float
    def __init__(self, values: _Array, costs: Costs | None, logits: bool) -> None: ...
    @property
    def applies(self) -> bool: ...
    def run(self, actions: _Array, out: _Array, start: int, stop: int) -> int | None: ...

def suits_posterior_along(scores: _Array, /) -> bool: ...
def posterior_along(
    scores: _Array, log_priors: _Floats, as_logs: bool, out: _Floats, start: int, stop: int, /
) -> int | None: ...
def posterior_small(scores: Any, /) -> _Floats | None: ...

class ArrayCall:
    def __init__(
        self,
        scorer: Scorer,
        pipeline: Pipeline,
        source: list[int],
        charged: list[int],
        actions: _Array,
    ) -> None: ...
    def run(self, X: _Array, output: int, /) -> _Array | None: ...

class RowPredictor:
    def __init__(self, parts: Any, /) -> None: ...
    def predict(self, row: Any, /) -> Any: ...
    def predict_proba(self, row: Any, /, out: _Floats | None = None) -> _Floats: ...
    def _risks(self, row: Any, /) -> _Floats | None: ...
    def _addresses(self) -> tuple[int, int]: ...
