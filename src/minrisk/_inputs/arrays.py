"""Arrays of numbers: weights, settings and `out=`."""

import sys
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._kernels.types import Array, Floats
from .._libraries import if_loaded
from .columns import Column, as_array, is_masked_array, read_column
from .frames import is_series, read_series
from .messages import show


def is_sparse(value: object) -> bool:
    issparse = if_loaded("scipy.sparse", "issparse")
    return issparse is not None and bool(issparse(value))


def view_tensor(value: Any, name: str) -> Any:
    """Another library's tensor as an array on the same memory, and anything else as it is."""
    if isinstance(value, np.ndarray) or not hasattr(type(value), "__dlpack__") or is_series(value):
        return value
    try:
        return np.asarray(value)
    except (TypeError, RuntimeError) as error:
        raise TypeError(f"NumPy cannot view {name}. {_tensor_remedy(value, name)}") from error


def _tensor_remedy(tensor: Any, name: str) -> str:
    if not hasattr(tensor, "detach"):
        return "Copy it to a NumPy array first, as with CuPy's get()"
    is_needed = {
        ".detach()": tensor.requires_grad,
        ".cpu()": not str(tensor.device).startswith("cpu"),
        ".to_dense()": "sparse" in str(getattr(tensor, "layout", "")),
        ".float()": any(kind in str(tensor.dtype) for kind in ("bfloat16", "float8")),
    }
    calls = "".join(call for call in is_needed if is_needed[call])
    return f"Pass {name}{calls or '.numpy(force=True)'}"


def real_array(value: Any, name: str) -> Array:
    """Numbers of any shape, copied only if they must be, with NaN for what is missing."""
    if type(value) is np.ndarray and value.dtype.kind in "fiub":
        return value
    if is_sparse(value):
        raise TypeError(f"{name} must be dense, not sparse")
    if is_series(value):
        return _numbers(read_series(value, name), name)
    array = as_array(view_tensor(value, name), name)
    if type(array) is np.ndarray and array.dtype.kind in "fiub":
        return array
    return _numbers(read_column(array.ravel(), name), name).reshape(array.shape)


def _numbers(column: Column, name: str) -> Array:
    if column.content not in ("number", "empty"):
        raise TypeError(f"{name} must hold numbers, not {column.describe()}")
    return column.numbers()


def finite_array(value: Any, name: str, non_negative: bool = False) -> Floats:
    """A float64 copy of a small array."""
    array = np.array(real_array(value, name), np.float64)
    valid = np.isfinite(array) & (array >= 0 if non_negative else True)
    if not valid.all():
        place = tuple(np.argwhere(~valid)[0].tolist())
        raise ValueError(
            f"{name} must be finite{' and non-negative' if non_negative else ''}, "
            f"but has {array[place]} at {list(place)}"
        )
    return array


def read_number(value: Any, name: str, low: float, high: float = sys.float_info.max) -> float:
    bounds = f"at least {low:g}" if high == sys.float_info.max else f"from {low:g} to {high:g}"
    if type(value) not in (int, float) and (isinstance(value, bool) or not isinstance(value, Real)):
        raise TypeError(f"{name} must be a number {bounds}, not {show(value)}")
    if not low <= float(value) <= high:
        raise ValueError(f"{name} must be a finite number {bounds}, not {show(value)}")
    return float(value)


def read_whole_number(value: Any, name: str, low: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise TypeError(f"{name} must be a whole number, not {show(value)}")
    if value < low:
        raise ValueError(f"{name} must be at least {low}, not {value}")
    return int(value)


def edge_array(edges: Any, name: str) -> Floats:
    points = np.array(real_array(edges, name), np.float64)
    if points.ndim != 1:
        raise ValueError(f"{name} must be a list of edges, not of shape {points.shape}")
    return points


def read_edges(edges: Any, name: str) -> Floats:
    points = edge_array(edges, name)
    valid = np.isfinite(points)
    valid[1:] &= points[1:] > points[:-1]
    if not valid.all():
        raise ValueError(
            f"{name} must be finite and strictly increasing, but edge {np.argmin(valid)} is "
            f"{points[np.argmin(valid)]}. The outer bins are open-ended already"
        ) from None
    return points


def check_length(name: str, length: int, n_rows: int) -> None:
    if length != n_rows:
        raise ValueError(
            f"inconsistent numbers of samples: {name} has length {length}, "
            f"but there are {n_rows} rows"
        )


def read_weights(given: Any, n_rows: int, name: str = "sample_weight") -> Array | None:
    """One finite, non-negative number for each row, or None if none were given."""
    if given is None:
        return None
    weights = real_array(given, name)
    if weights.ndim == 2 and weights.shape[1] == 1:
        weights = weights[:, 0]
    if weights.ndim != 1:
        raise ValueError(f"{name} must have one number a row, not the shape {weights.shape}")
    check_length(name, len(weights), n_rows)
    check_weights(weights, n_rows, name)
    return weights


def check_weights(weights: Array, n_rows: int, name: str) -> None:
    """Refuse weights of any shape that are negative, or whose sum over `n_rows` is not finite."""
    if not weights.size:
        return
    greatest = float(weights.max())
    if not (weights.min() >= 0 and greatest < np.inf):
        first = int(np.argmin((weights >= 0) & (weights < np.inf)))
        index = [int(i) for i in np.unravel_index(first, weights.shape)]
        place = f"row {first}" if weights.ndim == 1 else f"the one at {index}"
        raise ValueError(
            f"{name} must be finite and non-negative, but {place} is {weights.flat[first]}"
        )
    if greatest * n_rows > 1e300:
        raise ValueError(f"{name} is too large to add up; scale it down")


def position_dtype(out: Any, n_actions: int) -> np.dtype[Any]:
    """The integer type in which to write positions: that of `out`, which must hold them all."""
    if not isinstance(out, np.ndarray):
        return np.dtype(np.intp)
    if out.dtype.kind not in "iu":
        raise TypeError(f"out must have an integer dtype, such as intp, not {out.dtype}")
    if n_actions - 1 > np.iinfo(out.dtype).max:
        raise TypeError(f"out has the dtype {out.dtype}, which cannot hold {n_actions} actions")
    native: np.dtype[Any] = np.dtype(out.dtype.type)
    return native


def direct_target(
    out: Any, shape: tuple[int, ...], dtype: DTypeLike, inputs: list[Array]
) -> Array | None:
    """Check `out`, and return it if a kernel may write straight into it.

    Otherwise the result is made apart and handed to `deliver`: an `out` that overlaps an input
    must stay untouched until the call has succeeded.
    """
    if out is None:
        return None
    if not isinstance(out, np.ndarray) or is_masked_array(out):
        raise TypeError(f"out must be a NumPy array, not {type(out).__name__}")
    if out.dtype.newbyteorder("=") != dtype:
        raise TypeError(f"out must have the dtype {np.dtype(dtype)}, not {out.dtype}")
    if out.shape != shape:
        raise ValueError(f"out must have the shape {shape}, not {out.shape}")
    if not out.flags.writeable:
        raise ValueError("out is read-only")
    is_plain = out.flags.carray and out.dtype.isnative
    if is_plain and not any(np.may_share_memory(out, array) for array in inputs):
        return out
    return None


def deliver(result: Array, out: Array | None) -> Array:
    if out is None or out is result:
        return result
    out[...] = result
    return out
