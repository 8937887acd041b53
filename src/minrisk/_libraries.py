"""Modules that load only on need, and which another thread may be loading just now."""

import os
import sys
from _thread import RLock
from typing import Any

# Held for each late import from SciPy. Its parts import each other, so Python reports a deadlock
# if threads load two of them at once. It is held for our own public names too, so that no
# process is forked while one of them is half loaded.
IMPORT_LOCK = RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=IMPORT_LOCK.acquire,
        after_in_parent=IMPORT_LOCK.release,
        after_in_child=IMPORT_LOCK.release,
    )


def if_loaded(module: str, name: str) -> Any:
    """A member of a module, or None. `sys.modules` lists a module before it has any members."""
    return getattr(sys.modules.get(module), name, None)


def load_public_names() -> None:
    """Load the whole package but for its extras, for code that lists every model."""
    package = sys.modules["minrisk"]
    for name in package.__all__:
        getattr(package, name)
