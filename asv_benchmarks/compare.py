"""Run each workload beside its peers in one process, and print the ratios as Markdown tables."""

import argparse
import importlib.util
import sys
import warnings
from typing import NamedTuple

import measure
import numpy as np
from benchmarks import calls, everyday
from benchmarks.data import SMALL, Data
from threadpoolctl import threadpool_info

import minrisk

# The modules whose `races()` give our calls beside their peers. Each is imported only if it is
# asked for, since the peers' libraries take seconds to load.
GROUPS = {
    "amounts": "amount_peers",
    "tensors": "tensor_peers",
    "serving": "serving_peers",
    "monitoring": "monitoring_peers",
}
PARTS = ["everyday", *GROUPS, "import", "exports", "standard", "shapes", "resources"]
DENSE = ["count", "posterior", "decide", "histogram", "categorical", "Gaussian", "LDA", "QDA"]
STANDARD = [*DENSE, "multinomial", "mixed frame", "tree-augmented", "one row"]
SHAPES = {
    "2 classes": {"classes": 2},
    "3 classes": {"classes": 3},
    "100 classes": {"classes": 100, "rows": 20_000},
    "1 column": {"columns": 1},
    "1,000 columns, 2 classes": {"columns": 1000, "rows": 5000, "classes": 2},
    "1,000 columns, 100 classes": {"columns": 1000, "rows": 2000, "classes": 100},
    "1,000 rows": {"rows": 1000},
    "1,000 rows, 1 column, 2 classes": {"rows": 1000, "columns": 1, "classes": 2},
    "float32": {"dtype": "float32"},
    "Fortran order": {"layout": "F"},
    "DataFrame": {"layout": "frame"},
    "DataFrame, 1,000 rows": {"layout": "frame", "rows": 1000},
}


class Result(NamedTuple):
    work: str
    seconds: float
    peers: dict[str, float]
    memory_seconds: float | None = None

    @property
    def peer(self):
        """The main one: the first, or for `count` the faster."""
        return (
            min(self.peers, key=self.peers.get) if self.work == "count" else next(iter(self.peers))
        )

    @property
    def ratio(self):
        return self.peers[self.peer] / self.seconds


def race(work, ours, theirs, check, inputs=None):
    """Check that every side gives the same answer, then time each."""
    (answer, seconds), times = measure.timed(ours), {}
    for name, call in theirs.items():
        other, times[name] = measure.timed(call)
        if not check(answer, other):
            raise SystemExit(f"{work}: minrisk and {name} disagree")
    for _ in range(2):  # in turns, so that a slow spell of the machine is not one side's alone
        seconds = min(seconds, measure.best_time(ours))
        times = {name: measure.best_time(call, times[name]) for name, call in theirs.items()}
    return Result(work, seconds, times, inputs and measure.memory_time(inputs, answer))


def same_answer(name, data):
    """The test of two outputs. Models with other bins or another method can only be near."""

    def check(ours, theirs):
        theirs = np.asarray(theirs)
        if name == "decide":  # at a near-tie, either action will do
            risks, rows = np.asarray(data.proba) @ data.cost, np.arange(len(ours))
            return np.allclose(risks[rows, ours], risks[rows, theirs], rtol=0, atol=1e-6)
        if name == "count":  # the peers round at the edges in float32
            return np.abs(ours - theirs).sum() <= (data.dtype == "float32") * 1e-5 * ours.sum()
        if name in ("histogram", "mixed frame", "tree-augmented"):
            distance = np.abs(ours - theirs).sum(axis=1).mean() / 2
            return distance < (0.5 if name == "tree-augmented" and SMALL else 0.2)
        return np.allclose(ours, theirs, rtol=0, atol=1e-5 if data.dtype == "float64" else 5e-3)

    return check


def run(name, data, with_memory=False):
    import peers

    check = same_answer(name, data)
    if name in calls.KERNELS:
        read = {"count": "X", "posterior": "scores", "decide": "proba"}[name]
        inputs = [getattr(data, read), data.y] if name == "count" else [getattr(data, read)]
        ours, theirs = calls.KERNELS[name](data), peers.KERNELS[name](data)
        yield race(name, ours, theirs, check, inputs if with_memory else None)
        return
    peer, (X, y) = peers.Model(name, data), calls.MODELS[name][1](data)
    with_memory = with_memory and name != "mixed frame"

    def same_model(ours, theirs):
        return check(ours.predict_proba(X[:2000]), theirs.predict_proba(X[:2000]))

    fit, inputs = calls.fit(name, data), [X, y] if with_memory else None
    yield race(f"{name} fit", fit, {peer.title: peer.fit}, same_model, inputs)
    ours, theirs = calls.predict_proba(name, data), peer.predict_proba()
    yield race(f"{name} predict_proba", ours, theirs, check, inputs and [X])


def one_row():
    import peers

    data = Data(rows=10_000)
    model, peer, batch = calls.fit("LDA", data)(), peers.Model("LDA", data), data.X[:1]
    predictor, row, session, theirs = model.compile(), batch[0], peer.session, peer.fitted
    onnx = {"onnxruntime": lambda: session.run(["label"], {"X": batch})[0]}
    yield race("one row, compiled LDA", lambda: predictor.predict(row), onnx, np.equal)
    scikit = {"scikit-learn": lambda: theirs.predict(batch)}
    yield race("one row, LDA.predict", lambda: model.predict(batch), scikit, np.equal)


def show(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def heading(*cells):
    print()
    show(*cells)
    show(*["---"] * len(cells))


def duration(seconds):
    if seconds < 1e-3:
        return f"{seconds * 1e6:.3g} µs"
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def times(ratio):
    if ratio < 1:
        return f"{ratio:.2f}×" if ratio >= 0.01 else f"{ratio:.3f}×"
    return f"{ratio:.1f}×" if ratio < 20 else f"{ratio:.0f}×"


def standard(names):
    heading("Work", "minrisk", "Peer", "Ratio", "Other peers", "Over memory time")
    data, results = Data(), []
    for name in names:
        for result in one_row() if name == "one row" else run(name, data, with_memory=True):
            others = [(p, t / result.seconds) for p, t in result.peers.items() if p != result.peer]
            show(
                result.work,
                duration(result.seconds),
                f"{result.peer}, {duration(result.peers[result.peer])}",
                f"**{times(result.ratio)}**",
                ", ".join(f"{peer} {times(ratio)}" for peer, ratio in others),
                times(result.seconds / result.memory_seconds) if result.memory_seconds else "",
            )
            results.append(result)
    return results


def other_version(folder):
    """The minrisk that is installed in `folder`, beside the one under test."""
    # A compiled module takes its usual name too if that is free, so ours must all be loaded first.
    for name in ("isa", "cross_fit", "factorize", "strings", "tallies", "transport"):
        importlib.import_module(f"minrisk._kernels.{name}")
    spec = importlib.util.spec_from_file_location("other", f"{folder}/minrisk/__init__.py")
    module = sys.modules["other"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def is_chosen(work, words):
    return not words or any(word in work for word in words)


def everyday_work(words, other):
    import everyday_peers

    heading("Work", "minrisk", "NumPy", "Numba loop", *([other.__version__] if other else []))
    data, results = everyday.Everyday(), []
    for work, build in everyday.WORKS.items():
        if not is_chosen(work, words):
            continue
        theirs = everyday_peers.PEERS.get(work, lambda _: {})(data)
        theirs |= {"another version": build(other, data)} if other else {}
        result = race(work, build(minrisk, data), theirs, everyday_peers.agree)
        ratios = {peer: times(seconds / result.seconds) for peer, seconds in result.peers.items()}
        columns = ["NumPy", "Numba loop", *(["another version"] if other else [])]
        show(work, duration(result.seconds), *(ratios.get(peer, "") for peer in columns))
        results.append(result)
    return results


def show_race(result):
    """A line for each peer."""
    for peer, seconds in result.peers.items():
        ratio = f"**{times(seconds / result.seconds)}**"
        show(result.work, duration(result.seconds), f"{peer}, {duration(seconds)}", ratio)


def group_work(module, words):
    heading("Work", "minrisk", "Peer", "Ratio")
    for work, *contest in importlib.import_module(module).races():
        if is_chosen(work, words):
            show_race(race(work, *contest))


def first_decision(other_folder):
    """The time to import and decide once, beside that of the version in `other_folder`."""
    work = "import minrisk and a first decide, after NumPy"
    seconds = measure.start_time(measure.FIRST_DECISION)
    if other_folder is None:
        print(f"\n{work}: {duration(seconds)}")
        return
    heading("Work", "minrisk", "Peer", "Ratio")
    other_seconds = measure.start_time(measure.FIRST_DECISION, other_folder)
    show_race(Result(work, seconds, {"another version": other_seconds}))


def exported_work():
    import exports

    heading("Rule", "minrisk", "DuckDB", "onnxruntime")
    for contest in exports.races():
        r = race(*contest)
        cells = (f"{duration(t)}, {times(t / r.seconds)}" for t in r.peers.values())
        show(r.work, duration(r.seconds), *cells)
    heading("Rule, one row", "Exported C", "`c_function`", "Ratio")
    for work, exported, own in exports.c_times():
        show(work, duration(exported), duration(own), times(own / exported))


def against_fastest(result):
    """The ratio to the fastest library, and to the Numba loop where that is ahead of us."""
    ratios = {peer: seconds / result.seconds for peer, seconds in result.peers.items()}
    loop = ratios.pop("Numba loop", 1)
    return times(min(ratios.values())) + f" (Numba {times(loop)})" * (loop < 1)


def shapes(names):
    heading("Shape", *names)
    for title, shape in SHAPES.items():
        data, cells = Data(**{"rows": 50_000, **shape}), []
        for name in names:
            # The peer cannot fit QDA with fewer rows in a class than columns.
            feasible = name != "QDA" or data.rows > data.classes * data.columns
            cells.append(" / ".join(map(against_fastest, run(name, data))) if feasible else "")
        show(title, *cells)


def resources(names):
    works = [work for work in calls.works(calls.MODELS) if work.split()[0] in names]
    forms = [Data(), Data(dtype="float32"), Data(layout="F")]
    large = Data(rows=10_000_000)
    heading("Work", "Extra MB", "float32", "Fortran order", "Time for 10× the rows")
    for work in works:
        made = [calls.build(work, data) for data in forms]
        memory = [f"{measure.extra_megabytes(call):.0f}" for call in made]
        growth = measure.best_time(calls.build(work, large)) / measure.best_time(made[0])
        show(work, *memory, f"{growth:.1f}×")
    limits = measure.best_time(calls.shadow_prices(Data(columns=2, classes=2)))
    print(f"\nshadow_prices, three limits: {duration(limits)}")


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {PARTS}; by default all")
    parser.add_argument("--only", nargs="+", choices=STANDARD, help="these workloads")
    parser.add_argument("--like", nargs="+", help="only work with one of these in its name")
    parser.add_argument("--quick", action="store_true", help="take fewer timings of each")
    parser.add_argument("--beside", metavar="DIR", help="where another version is installed")
    parser.add_argument("--chart", metavar="FILE", help="draw the everyday and standard ratios")
    options = parser.parse_args(arguments)
    parts = options.parts or PARTS
    if not set(parts) <= set(PARTS):
        parser.error(f"unknown part among {parts}")
    names = options.only or STANDARD
    warnings.simplefilter("ignore")
    if options.quick:
        measure.hurry()
    # An environment variable can hold BLAS to an older processor, which would flatter us.
    blas = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    print(minrisk.runtime_info(), "BLAS kernels:", blas)
    groups = {}
    if "everyday" in parts:
        other = options.beside and other_version(options.beside)
        groups["Everyday work"] = everyday_work(options.like, other)
    for group, module in GROUPS.items():
        if group in parts:
            group_work(module, options.like)
    if "import" in parts:
        first_decision(options.beside)
    if "exports" in parts:
        exported_work()
    if "standard" in parts:
        groups["Standard work"] = standard(names)
    if options.chart:
        from chart import draw

        draw(groups, options.chart)
    if "shapes" in parts:
        shapes([name for name in names if name in DENSE])
    if "resources" in parts:
        resources([name for name in names if name in DENSE])


if __name__ == "__main__":
    main()
