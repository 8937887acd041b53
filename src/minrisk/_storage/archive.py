"""The saved file: an uncompressed zip of one JSON document and the arrays that it refers to."""

from __future__ import annotations

import io
import math
import os
from collections.abc import Callable, Mapping
from datetime import UTC
from datetime import time as dt_time
from typing import TYPE_CHECKING, Any

import numpy as np

from .._inputs.columns import as_array, as_time
from .._inputs.frames import is_series
from .._inputs.messages import show
from .._kernels.types import Array
from .atomic import replacing
from .registry import BY_CLASS, BY_NAME
from .versions import FORMAT, check_version

if TYPE_CHECKING:
    from zipfile import ZipFile

DOCUMENT = "model.json"
LARGEST_DOCUMENT = 2**28


def write(path: str | os.PathLike[str], value: Any) -> None:
    """Save a value of a registered type to `path`, atomically."""
    import json
    import zipfile

    if (stored := BY_CLASS.get(type(value))) is None:
        name = type(value).__name__
        raise TypeError(f"save stores minrisk's own models; pickle the subclass {name}")
    state, arrays = stored.state(value), list[Array]()
    body = {key: _encode(item, arrays) for key, item in state.items() if key != "format"}
    document = {"format": FORMAT, "model": stored.name, **body}
    text = json.dumps(document, allow_nan=False)
    if len(text) > LARGEST_DOCUMENT:
        raise ValueError("the model's labels and categories are too large to save")
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(DOCUMENT), text)
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, (1, 0), allow_pickle=False)


def _encode(value: Any, arrays: list[Array]) -> Any:
    """JSON, in which an object of one key stands for each thing that JSON lacks."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        return {"scalar": _encode(np.array([value]), arrays)}
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": repr(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if (stored := BY_CLASS.get(type(value))) is not None:
        return {stored.name: _encode(stored.state(value), arrays)}
    if isinstance(value, Mapping):
        return {"dict": [[_encode(k, arrays), _encode(v, arrays)] for k, v in value.items()]}
    if isinstance(value, list | range):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": _encode(list(value), arrays)}
    if hasattr(value, "isoformat") or hasattr(value, "total_seconds"):
        time = _encode(as_time(value), arrays)
        is_zoned = getattr(value, "tzinfo", None) is not None and not isinstance(value, dt_time)
        return {"utc": time} if is_zoned else time
    if not (isinstance(value, np.ndarray) or (is_series(value) and hasattr(value, "__len__"))):
        raise TypeError(
            f"the {type(value).__name__} {show(value)} among the column names or parameters cannot "
            "be saved. Name the columns by text, as with frame.rename(columns=str), or use pickle"
        )
    array = as_array(value, "a parameter")
    if array.dtype.kind in "OT":
        return {"objects": _encode(array.tolist(), arrays)}
    arrays.append(np.asarray(array, array.dtype.newbyteorder("<"), order="C"))
    return {"array": len(arrays) - 1}


def read(path: str | os.PathLike[str]) -> Any:
    """What `write` wrote, with every fault in the file turned into one kind of error."""
    import json
    import zipfile

    with open(os.fspath(path), "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                file_size = os.fstat(file.fileno()).st_size
                _check_members(archive, file_size)
                document = json.loads(archive.read(DOCUMENT))
                check_version(document["format"])
                unread = {name for name in archive.namelist() if name != DOCUMENT}

                def read_array(number: int) -> Array:
                    unread.remove(f"{number}.npy")  # once each, so that memory follows file size
                    return _parse_array(archive.read(f"{number}.npy"), file_size)

                state = {key: _decode(item, read_array) for key, item in document.items()}
                if unread:
                    raise ValueError(
                        f"it has members that belong to no model: {sorted(unread)[:3]}"
                    )
            if (name := state.pop("model")) not in BY_NAME:
                raise ValueError(f"it holds a model of the unknown type {name!r}")
            return BY_NAME[name].restore(state)
        except zipfile.BadZipFile as error:
            cause = f"it is truncated, corrupted or not a saved model ({error})"
            raise ValueError(f"cannot load {os.fspath(path)!r}: {cause}") from error
        except Exception as error:  # damage can surface as almost any error
            cause = str(error) if type(error) is ValueError else f"it is corrupted ({error!r})"
            raise ValueError(f"cannot load {os.fspath(path)!r}: {cause}") from error


def _check_members(archive: ZipFile, file_size: int) -> None:
    members = archive.infolist()
    if DOCUMENT not in archive.namelist():
        raise ValueError("it is not a saved model")
    if any(member.compress_type or member.compress_size != member.file_size for member in members):
        raise ValueError("it has a compressed or corrupted member, which could be of any size")
    if sum(member.file_size for member in members) > file_size:
        raise ValueError("its members claim to be larger than the file")
    if archive.getinfo(DOCUMENT).file_size > LARGEST_DOCUMENT:
        raise ValueError(f"its {DOCUMENT} is too large")


def _parse_array(data: bytes, file_size: int) -> Array:
    """Read a .npy member. Unlike `np.load`, this allocates nothing on the word of the header."""
    stream = io.BytesIO(data)
    np.lib.format.read_magic(stream)
    shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(stream)
    if is_fortran or dtype.kind not in "biufUSMm":
        raise ValueError(f"it has an array of the type {dtype}, which no model stores")
    if (
        math.prod(shape) * dtype.itemsize != len(data) - stream.tell()
        # An array without data could still have more rows than there is time to visit.
        or math.prod(max(length, 1) for length in shape) > file_size
        or min(shape, default=0) < 0
    ):
        raise ValueError("an array's size does not match its data")
    flat = np.frombuffer(data, dtype, offset=stream.tell())
    return flat.reshape(shape).astype(dtype.newbyteorder("="))


def _decode(value: Any, read_array: Callable[[int], Array]) -> Any:
    if isinstance(value, list):
        return [_decode(item, read_array) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    content = _decode(content, read_array)
    if tag in BY_NAME:
        return BY_NAME[tag].restore(content)
    decoders: dict[str, Callable[[Any], Any]] = {
        "array": read_array,
        "bytes": bytes.fromhex,
        "dict": dict,
        "float": float,
        "objects": lambda items: np.fromiter(items, object, len(items)),
        "scalar": lambda array: array[0],
        "tuple": tuple,
        "utc": lambda time: time.astype("M8[us]").item().replace(tzinfo=UTC),
    }
    return decoders[tag](content)
