"""Bayes decisions: the action of least expected cost, and the risk that remains."""

from importlib import import_module as _import_module

import lazy_loader as _lazy_loader

from ._libraries import IMPORT_LOCK as _IMPORT_LOCK
from ._storage import old_modules as _old_modules  # noqa: F401

# __init__.pyi lists the public names. Each is loaded on its first use.
_load, _, __all__ = _lazy_loader.attach_stub(__name__, __file__)
del _


def __getattr__(name: str) -> object:
    if name in ("dask", "export", "plot"):  # the optional extras
        return _import_module(f"{__name__}.{name}")
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with _IMPORT_LOCK:
        value = _load(name)
        if callable(value):
            value.__module__ = __name__  # which is where a pickle will look for it
        globals()[name] = value
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
