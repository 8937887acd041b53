from typing import Any

from numpy.typing import NDArray

N_BUCKETS: int

def bucket_numbers(labels: NDArray[Any]) -> NDArray[Any]: ...
def add_rows(
    choices: NDArray[Any],
    promises: NDArray[Any],
    buckets: NDArray[Any] | None,
    low: float,
    high: float,
    start: int,
    stop: int,
    totals: tuple[NDArray[Any], ...],
) -> None: ...
