from typing import Any

from numpy.typing import NDArray

class Walk:
    def __init__(self, layout: Any) -> None: ...
    def run(self, rows: NDArray[Any], out: NDArray[Any]) -> None: ...
