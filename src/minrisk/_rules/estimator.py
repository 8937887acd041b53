"""scikit-learn's estimator protocol, followed without importing scikit-learn."""

import copy
from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar, Self

from .._libraries import if_loaded

UNCHANGED: Any = "$UNCHANGED$"  # the value that scikit-learn uses for this


class NotFittedError(ValueError, AttributeError):
    """Stands in for scikit-learn's error of this name while scikit-learn is not loaded."""


def not_fitted(model: object) -> Exception:
    error: type[Exception] = if_loaded("sklearn.exceptions", "NotFittedError") or NotFittedError
    return error(f"This {type(model).__name__} is not fitted yet: call fit first")


def clone(value: Any) -> Any:
    """An unfitted copy of an estimator, or a deep copy of anything else."""
    if hasattr(value, "__sklearn_clone__") and not isinstance(value, type):
        return value.__sklearn_clone__()
    sklearn_clone = if_loaded("sklearn.base", "clone")
    return sklearn_clone(value, safe=False) if sklearn_clone else copy.deepcopy(value)


def _signature_defaults(cls: type) -> dict[str, Any]:
    from inspect import signature

    named = signature(cls).parameters.values()
    return {p.name: p.default for p in named if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}


parameter_defaults: Callable[[type], dict[str, Any]] = cache(_signature_defaults)


class Estimator:
    """The parameters are the arguments of `__init__`, kept as they were given."""

    _estimator_type = "classifier"  # scikit-learn before 1.6 reads this instead of the tags
    # scikit-learn fits clones, and in `cross_val_predict` and ensembles it numbers their labels.
    _is_clone = False
    _fit_metadata: ClassVar[tuple[str, ...]] = ("sample_weight",)
    # What each method asks to be routed to it, as plain data so that pickles stay plain.
    _requests: tuple[tuple[str, str, Any], ...] = ()

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name; with `deep`, those of an inner estimator too."""
        params = {name: getattr(self, name) for name in parameter_defaults(type(self))}
        if not deep:
            return params
        for name, value in list(params.items()):
            if hasattr(value, "get_params") and not isinstance(value, type):
                params.update({f"{name}__{key}": item for key, item in value.get_params().items()})
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters by name, and those of an inner estimator as `estimator__name`."""
        valid = parameter_defaults(type(self))
        for key in params:
            if key.partition("__")[0] not in valid:
                raise ValueError(
                    f"Invalid parameter {key!r} for {type(self).__name__}: it has {list(valid)}"
                )
        inner: dict[str, dict[str, Any]] = {}
        for key, value in params.items():
            name, separator, rest = key.partition("__")
            if separator:
                inner.setdefault(name, {})[rest] = value
        for name, values in inner.items():  # first, since only this can fail
            owner = params.get(name, getattr(self, name))
            if not hasattr(owner, "set_params"):
                raise ValueError(f"Invalid parameter {name}__{min(values)}: {name} has none")
            owner.set_params(**values)
        for name in params.keys() & valid.keys():
            setattr(self, name, params[name])
        return self

    def __repr__(self) -> str:
        shown = []
        for name, default in parameter_defaults(type(self)).items():
            text = " ".join(repr(getattr(self, name)).split())
            if text != repr(default):
                shown.append(f"{name}={text if len(text) <= 200 else text[:197] + '...'}")
        return f"{type(self).__name__}({', '.join(shown)})"

    def __sklearn_clone__(self) -> Self:
        twin = type(self)(**{name: clone(v) for name, v in self.get_params(deep=False).items()})
        twin._is_clone = True
        if "_requests" in vars(self):
            twin._requests = self._requests
        return twin

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(),
        )

    def get_metadata_routing(self) -> Any:
        """The metadata that each method asks scikit-learn to route to it."""
        from sklearn.utils.metadata_routing import MetadataRequest

        routing = MetadataRequest(owner=type(self).__name__)
        methods = [method for method in ("partial_fit", "score") if hasattr(self, method)]
        defaults = [(method, "sample_weight", None) for method in methods]
        if hasattr(self, "fit"):
            defaults += [("fit", name, None) for name in self._fit_metadata]
        if "partial_fit" in methods:
            defaults.append(("partial_fit", "classes", None))
        if hasattr(self, "set_predict_request"):
            defaults.append(("predict", "cost", None))
        for method, name, alias in [*defaults, *self._requests]:
            getattr(routing, method).add_request(param=name, alias=alias)
        return routing

    def _request(self, method: str, **aliases: Any) -> Self:
        for name, alias in aliases.items():
            is_name = isinstance(alias, str) and (alias == UNCHANGED or alias.isidentifier())
            if not (is_name or alias is None or isinstance(alias, bool)):
                raise ValueError(f"{name} must be True, False, None or a name, not {alias!r}")
        changed = {name: alias for name, alias in aliases.items() if alias != UNCHANGED}
        self._requests += tuple((method, name, alias) for name, alias in changed.items())
        return self

    def set_fit_request(self, *, sample_weight: Any = UNCHANGED) -> Self:
        """Say whether scikit-learn routes `sample_weight` to `fit`: True, False or an alias."""
        return self._request("fit", sample_weight=sample_weight)

    def set_score_request(self, *, sample_weight: Any = UNCHANGED) -> Self:
        """Say whether scikit-learn routes `sample_weight` to `score`: True, False or an alias."""
        return self._request("score", sample_weight=sample_weight)
