"""LightGBM and CatBoost, each stopped early on 15% of the rows. A fit gives a way to predict."""

import time
from collections.abc import Callable
from typing import Any

from sklearn.model_selection import train_test_split

CATBOOST_SECONDS = 60
# From a frame to the call that predicts it, so that preparing the frame is not timed.
Prepare = Callable[[Any], Callable[[], Any]]


def _split(X: Any, y: Any) -> Any:
    return train_test_split(X, y, test_size=0.15, stratify=y, random_state=1)


def _text_columns(X: Any) -> list[str]:
    return list(X.select_dtypes("category"))


def without_times(X: Any) -> Any:
    """With each time as a number, since neither peer takes times."""
    times = X.select_dtypes(["datetime", "datetimetz"])
    return X.assign(
        **{name: column.astype("int64").astype(float) for name, column in times.items()}
    )


def lightgbm(X: Any, y: Any) -> Prepare:
    import lightgbm

    X, X_stop, y, y_stop = _split(X, y)
    model = lightgbm.LGBMClassifier(
        n_estimators=5000, learning_rate=0.05, num_leaves=31, verbose=-1
    )
    stop = lightgbm.early_stopping(50, verbose=False)
    model.fit(X, y, eval_X=X_stop, eval_y=y_stop, callbacks=[stop])
    return lambda rows: lambda: model.predict_proba(rows)


def lightgbm_on_target_codes(X: Any, y: Any) -> Prepare | None:
    """None if no column has many categories."""
    from sklearn.compose import make_column_transformer
    from sklearn.model_selection import StratifiedKFold
    from sklearn.preprocessing import TargetEncoder

    if not (wide := [name for name in _text_columns(X) if X[name].nunique() > 10]):
        return None
    coder = TargetEncoder(cv=StratifiedKFold(5, shuffle=True, random_state=0))
    encoder = make_column_transformer((coder, wide), remainder="passthrough")
    prepare = lightgbm(encoder.set_output(transform="pandas").fit_transform(X, y), y)
    return lambda rows: prepare(encoder.transform(rows))


class _Deadline:
    def __init__(self) -> None:
        self.end = time.perf_counter() + CATBOOST_SECONDS

    def after_iteration(self, _: Any) -> bool:
        return time.perf_counter() < self.end


def catboost(X: Any, y: Any) -> Prepare:
    from catboost import CatBoostClassifier

    text = _text_columns(X)

    def filled(rows: Any) -> Any:
        return rows.assign(
            **{c: rows[c].cat.add_categories("<none>").fillna("<none>") for c in text}
        )

    X, X_stop, y, y_stop = _split(filled(X), y)
    model = CatBoostClassifier(cat_features=text, verbose=False, allow_writing_files=False)
    model.fit(X, y, eval_set=(X_stop, y_stop), early_stopping_rounds=50, callbacks=[_Deadline()])

    def prepare(rows: Any) -> Callable[[], Any]:
        rows = filled(rows)
        return lambda: model.predict_proba(rows)

    return prepare
