"""An ONNX graph of standard operators on doubles. A block is a (width, rows) tensor."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from .._inputs.categories import category_ranges
from .._inputs.messages import show
from .._kernels.types import Array, Floats
from .._rules.rule import Rule
from .._version import __version__
from .columns import inputs_of, output_names
from .onnx_trees import ensemble_attributes
from .program import Block, Code, Forest, Operation, Program
from .rule import translate

MOST_BYTES = 2**31 - 2**26  # a protobuf message holds 2 GB, and the nodes need some of it
BYTES_A_LEAF = 48  # with its share of the splits, for each class that it adds to
OPSETS = {"": 17, "ai.onnx.ml": 2}
OPSETS_WITH_TREES = {"": 17, "ai.onnx.ml": 5}  # earlier trees give only float32
IR_VERSION = 8
OPERATORS = {"missing": "IsNaN"}  # the others are the operation's name with a capital
REDUCERS = {"max": "ReduceMax", "min": "ReduceMin"}
# onnxruntime's Python driver passes each object through `str`, a missing one too.
MISSING_TEXT = ("", "None", "nan", "<NA>")
DOUBLE, INT64 = TensorProto.DOUBLE, TensorProto.INT64


class Graph(Program):
    def __init__(self, rule: Rule, prefix: str) -> None:
        super().__init__()
        self.rule, self.served = rule, inputs_of(rule)
        self.n_unnamed = 0 if rule.inputs.names else rule.inputs.n_columns
        self.is_matrix = self.n_unnamed and not any(column.is_text for column in self.served)
        self.inputs = ["X"] if self.is_matrix else [column.name for column in self.served]
        self.outputs = output_names(prefix, ["decision", "proba"], self.inputs)
        for column in self.served:
            if not column.name:
                raise ValueError("an ONNX input needs a name, but a column's name is empty")
        self._stem = "_"
        while any(name.startswith(self._stem) for name in self.inputs + self.outputs):
            self._stem += "_"
        self._nodes: dict[tuple[Any, ...], NodeProto] = {}
        self._tensors: dict[tuple[Any, ...], TensorProto] = {}
        self._n_bytes = 0

    def model(self) -> ModelProto:
        choice, proba = translate(self.rule, self)
        # A model that reads no column must still answer once for each row.
        zeros = self._node("Cast", self._zeros(), to=DOUBLE)
        is_accepted = self.is_accepted() & (Block(self, zeros, 1) < 1)
        if_refused = -1 if self.rule.fallback is None else self.rule.fallback
        decision = self._node("Cast", is_accepted.choose(choice, if_refused).handle, to=INT64)
        results = [
            self._flat(decision),
            self._node("Transpose", is_accepted.choose(proba, np.nan).handle),
        ]
        renamings = [
            helper.make_node("Identity", [result], [name], name)
            for result, name in zip(results, self.outputs, strict=True)
        ]
        declare = helper.make_tensor_value_info
        inputs = [
            declare(column.name, TensorProto.STRING if column.is_text else DOUBLE, ["rows"])
            for column in ([] if self.is_matrix else self.served)
        ] or [declare("X", DOUBLE, ["rows", self.n_unnamed])]
        outputs = [
            declare(self.outputs[0], INT64, ["rows"]),
            declare(self.outputs[1], DOUBLE, ["rows", proba.width]),
        ]
        nodes = _needed([*self._nodes.values(), *renamings], self.outputs)
        domains = sorted({node.domain for node in nodes})
        used = {name for node in nodes for name in node.input}  # a runtime warns of the others
        tensors = [tensor for tensor in self._tensors.values() if tensor.name in used]
        has_trees = any(node.op_type == "TreeEnsemble" for node in nodes)
        opsets = OPSETS_WITH_TREES if has_trees else OPSETS
        model = helper.make_model(
            helper.make_graph(nodes, "minrisk", inputs, outputs, tensors),
            opset_imports=[helper.make_opsetid(domain, opsets[domain]) for domain in domains],
            ir_version=IR_VERSION,
            producer_name="minrisk",
            producer_version=__version__,
        )
        labels = {"classes": self.rule.costs.classes, "actions": self.rule.costs.actions}
        helper.set_model_props(
            model, {key: json.dumps(values.tolist(), default=str) for key, values in labels.items()}
        )
        return model

    def constant(self, values: Floats | float) -> Block:
        column = np.asarray(values, np.float64).reshape(-1, 1)
        handle = self._tensor(column)
        if len(column) == 1 and (0 < abs(column[0, 0]) < 1e-37 or 0 < abs(column[0, 0] - 1) < 1e-6):
            # onnxruntime drops an operation on one number that is 0 or 1 in float32.
            handle = self._node("Expand", handle, self._n_rows())
        return Block(self, handle, len(column))

    def numbers(self, places: Sequence[int]) -> Block:
        columns = [self.served[place] for place in places]
        if not self.is_matrix:
            rows = (self._node("Unsqueeze", column.name, self._tensor([0])) for column in columns)
            return self.join([Block(self, row, 1) for row in rows])
        handle, positions = self._node("Transpose", "X"), [column.position for column in columns]
        if positions != list(range(self.n_unnamed)):
            handle = self._node("Gather", handle, self._tensor(positions))
        return Block(self, handle, len(positions))

    def match(self, place: int, categories: Array, has_unseen_code: bool = False) -> Code:
        column, size = self.served[place], len(categories)
        if not size:
            return self._zeros()
        if column.is_text:
            keys = list(map(str, categories.tolist()))
            if "" in keys:
                raise ValueError(
                    f"column {show(column.name)} has the empty string as a category, but in ONNX "
                    "that stands for a missing cell. Make it missing, or give it a name, and refit"
                )
            missing = [text for text in MISSING_TEXT if text not in keys]
            return self._node(
                "LabelEncoder",
                column.name,
                domain="ai.onnx.ml",
                keys_strings=keys + missing,
                values_int64s=[*range(size), *[size] * len(missing)],
                default_int64=size + has_unseen_code,
            )
        x, (lows, highs) = self._flat(self.numbers([place]).handle), category_ranges(categories)
        nearest = self._count_below(x, lows[1:])
        low, high = (self._node("Gather", self._tensor(ends), nearest) for ends in (lows, highs))
        is_inside = self._node(
            "And", self._node("GreaterOrEqual", x, low), self._node("LessOrEqual", x, high)
        )
        code = self._node("Where", is_inside, nearest, self._tensor(size + has_unseen_code))
        return self._node("Where", self._node("IsNaN", x), self._tensor(size), code)

    def search(self, value: Block, edges: Floats) -> Code:
        x = self._flat(value.handle)
        beyond = self._tensor(len(edges) + 1)
        return self._node("Where", self._node("IsNaN", x), beyond, self._count_below(x, edges))

    def sum_leaves(self, forest: Forest) -> Block:
        # Each set of categories becomes a feature of 0 or 1, since some versions of onnxruntime
        # copy a whole subtree for each member of a set.
        features = [] if forest.numbers is None else [forest.numbers]
        features += [self.gather(1.0 * column.sets.T, [column.code]) for column in forest.coded]
        rows = self._node("Transpose", self.join(features).handle)
        trees = forest.trees
        self._reserve(BYTES_A_LEAF * trees.leaves.size)
        sums = []
        for attributes in ensemble_attributes(forest):
            name = f"{self._stem}{len(self._nodes)}"
            self._nodes[name,] = helper.make_node(
                "TreeEnsemble", [rows], [name], name, domain="ai.onnx.ml", **attributes
            )
            sums.append(Block(self, self._node("Transpose", name), len(trees.base)))
        return self.combine("add", sums)

    def answer(self, values: Sequence[Block], ranges: Array) -> Code:
        x, (lows, highs) = self.join(values), ranges.T.astype(np.float64)
        is_inside = (x > lows - 0.5) & (x < highs + 0.5)
        bits = is_inside.choose(np.exp2(np.arange(len(ranges)), dtype=np.float64), 0).sum()
        return self._flat(self._node("Cast", bits.handle, to=INT64))

    def gather(self, table: Floats, codes: Sequence[Code]) -> Block:
        index, width = codes[0], table.shape[-1]
        for size, code in zip(table.shape[1:-1], codes[1:], strict=True):
            index = self._node("Add", self._node("Mul", index, self._tensor(size)), code)
        cells = self._tensor(table.reshape(-1, width).T)
        return Block(self, self._node("Gather", cells, index, axis=1), width)

    def dot(self, values: Block, matrix: Floats) -> Block:
        product = self._node("Gemm", self._tensor(matrix.T), values.handle)
        return Block(self, product, matrix.shape[1])

    def reduce(self, operation: Operation, values: Block) -> Block:
        if values.width == 1:
            return values
        if operation == "and":
            return self.reduce("min", values.choose(1, 0)) > 0
        if operation == "add":
            return Block(self, self._node("ReduceSum", values.handle, self._tensor([0])), 1)
        return Block(self, self._node(REDUCERS[operation], values.handle, axes=[0]), 1)

    def pick(self, values: Block, place: int) -> Block:
        return Block(self, self._node("Gather", values.handle, self._tensor([place])), 1)

    def join(self, blocks: Sequence[Block]) -> Block:
        if len(blocks) == 1:
            return blocks[0]
        joined = self._node("Concat", *(block.handle for block in blocks), axis=0)
        return Block(self, joined, sum(block.width for block in blocks))

    def _apply(self, operation: Operation, blocks: list[Block]) -> str:
        operator = OPERATORS.get(operation, operation.capitalize())
        return self._node(operator, *(block.handle for block in blocks))

    def _count_below(self, x: str, edges: Floats) -> str:
        """A binary search, among edges that are padded with NaN, which no value reaches."""
        depth = max(len(edges).bit_length(), 1)
        padded = np.pad(edges, (0, 2**depth - 1 - len(edges)), constant_values=np.nan)
        count = self._tensor(0)
        for level in reversed(range(depth)):
            edge = self._node("Gather", self._tensor(padded[2**level - 1 :: 2 << level]), count)
            is_past = self._node("Cast", self._node("GreaterOrEqual", x, edge), to=INT64)
            count = self._node("Add", self._node("Add", count, count), is_past)
        return count

    def _n_rows(self) -> str:
        return self._node("Shape", self.inputs[0], end=1)

    def _zeros(self) -> str:
        """A code of 0 for each row."""
        return self._node("Expand", self._tensor([0]), self._n_rows())

    def _flat(self, handle: str) -> str:
        return self._node("Squeeze", handle, self._tensor([0]))

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        if (key := (operator, inputs, repr(attributes))) not in self._nodes:
            name = f"{self._stem}{len(self._nodes)}"
            # Older versions of onnxruntime fail when they fuse nodes that have no names.
            self._nodes[key] = helper.make_node(operator, inputs, [name], name, **attributes)
        return str(self._nodes[key].output[0])

    def _tensor(self, values: Any) -> str:
        array = np.asarray(values)
        array = array.astype(np.float64 if array.dtype.kind == "f" else np.int64, copy=False)
        self._check_fits(array.nbytes)  # before the key makes a copy
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._tensors:
            self._reserve(array.nbytes)
            name = f"{self._stem}c{len(self._tensors)}"
            self._tensors[key] = numpy_helper.from_array(array, name)
        return str(self._tensors[key].name)

    def _reserve(self, n_bytes: int) -> None:
        self._check_fits(n_bytes)
        self._n_bytes += n_bytes

    def _check_fits(self, n_bytes: int) -> None:
        if self._n_bytes + n_bytes > MOST_BYTES:
            raise ValueError("the model is too large for ONNX, whose limit is 2 GB")


def _needed(nodes: list[NodeProto], outputs: list[str]) -> list[NodeProto]:
    """Those of the nodes, in their order, on which the outputs depend."""
    names, kept = set(outputs), []
    for node in reversed(nodes):
        if node.output[0] in names:
            names.update(node.input)
            kept.append(node)
    return kept[::-1]
