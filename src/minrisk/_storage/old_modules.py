"""Pickles name the module of each class and function. This serves the modules that have moved."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

# From each module of 0.1 and 0.2 that a pickle can name to the one that has its members now.
MOVED = {
    "minrisk._decision.allocation": "minrisk._limits.allocation",
    "minrisk._decision.expressions": "minrisk._costs.expressions",
    "minrisk._decision.shadow_prices": "minrisk._limits.shadow_prices",
    "minrisk._models.loading": "minrisk._loading",
    "minrisk._reports.evaluate": "minrisk._evaluation.evaluate",
}


class MovedModules:
    """An import hook, which Python asks only for a module that it has not found otherwise."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        members = vars(import_module(MOVED[module.__name__]))
        vars(module).update({name: value for name, value in members.items() if name[0] != "_"})


sys.meta_path.append(MovedModules())
