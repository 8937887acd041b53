"""Our side of each workload: a function from the data to the call that is timed."""

import minrisk

from .data import N_BINS


def count(data):
    X = data.X
    return lambda: minrisk.count(X, data.y, data.edges, n_classes=data.classes)


def posterior(data):
    scores = data.scores
    return lambda: minrisk.posterior(scores)


def decide(data):
    proba, cost = data.proba, minrisk.Cost(data.cost)
    return lambda: minrisk.decide(proba, cost)


KERNELS = {"count": count, "posterior": posterior, "decide": decide}

# For each model: how to make it, and its X and y.
MODELS = {
    "histogram": (lambda: minrisk.NaiveBayes(bins=N_BINS, alpha=1.0), lambda d: (d.X, d.y)),
    "categorical": (
        lambda: minrisk.NaiveBayes(kinds="categorical", alpha=1.0),
        lambda d: (d.codes, d.y),
    ),
    "Gaussian": (lambda: minrisk.NaiveBayes(kinds="gaussian"), lambda d: (d.X, d.y)),
    # By default it shrinks where there are under two rows a column, and its peer does not.
    "LDA": (lambda: minrisk.LDA(shrinkage=1e-12), lambda d: (d.X, d.y)),
    "QDA": (minrisk.QDA, lambda d: (d.X, d.y)),
    "multinomial": (minrisk.MultinomialBayes, lambda d: d.documents),
    "mixed frame": (
        lambda: minrisk.NaiveBayes(bins=N_BINS, alpha=1.0),
        lambda d: (d.mixed_frame, d.y),
    ),
    "tree-augmented": (minrisk.TreeAugmentedBayes, lambda d: (d.X, d.y)),
}


def fit(name, data):
    make, inputs = MODELS[name]
    X, y = inputs(data)
    return lambda: make().fit(X, y)


def predict_proba(name, data):
    model, X = fit(name, data)(), MODELS[name][1](data)[0]
    return lambda: model.predict_proba(X)


def shadow_prices(data):
    """Three limits on two classes with a review queue."""
    eta = data.X[:, 0] / 8 + 0.5
    y = (data.X[:, 1] / 8 + 0.5 < eta).astype(int)
    cost = minrisk.Cost([[0, 1], [3, 0]]).with_action("review", 0.5)
    limits = {"max_share": {"review": 0.05, 1: 0.5}, "max_rate": {(0, 1): 0.3}}
    return lambda: minrisk.shadow_prices(eta, cost, y_true=y, **limits)


def build(work, data):
    """`work` is a kernel's name, or a model's name followed by "fit" or "predict_proba"."""
    if work in KERNELS:
        return KERNELS[work](data)
    name, _, method = work.rpartition(" ")
    return (fit if method == "fit" else predict_proba)(name, data)


def works(models):
    return [
        *KERNELS,
        *(f"{name} {method}" for name in models for method in ("fit", "predict_proba")),
    ]
