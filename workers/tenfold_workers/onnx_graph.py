"""Writing an ONNX graph as expressions. The `onnx` package is needed only to finish one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np

from tenfold_workers.arrays import Array

_OPSETS = {"": 21, "ai.onnx.ml": 5}
_IR_VERSION = 10
_ML_OPERATORS = ("LabelEncoder", "TreeEnsemble")
_MOST_BYTES = 2**31 - 2**24
"""Protocol Buffers hold 2 GB."""


class NotExportableError(ValueError):
    """Says what stands in the way, and what to do instead."""


@dataclass(frozen=True, eq=False)
class Tensor:
    graph: Graph
    name: str

    def op(self, operator: str, *others: Any, **attributes: Any) -> Tensor:
        """The operator, with this as its first input. Numbers and arrays become constants."""
        return self.graph.op(operator, self, *others, **attributes)

    def __add__(self, other: Any) -> Tensor:
        return self.op("Add", other)

    def __sub__(self, other: Any) -> Tensor:
        return self.op("Sub", other)

    def __rsub__(self, other: Any) -> Tensor:
        return self.graph.op("Sub", other, self)

    def __mul__(self, other: Any) -> Tensor:
        return self.op("Mul", other)

    def __truediv__(self, other: Any) -> Tensor:
        return self.op("Div", other)

    def __rtruediv__(self, other: Any) -> Tensor:
        return self.graph.op("Div", other, self)

    def __matmul__(self, other: Any) -> Tensor:
        return self.op("MatMul", other)

    def __lt__(self, other: Any) -> Tensor:
        return self.op("Less", other)

    def __gt__(self, other: Any) -> Tensor:
        return self.op("Greater", other)

    def where(self, if_true: Any, if_false: Any) -> Tensor:
        return self.op("Where", if_true, if_false)

    def cast(self, dtype: type) -> Tensor:
        return self.op("Cast", to=_element_type(dtype))

    def columns(self, positions: Any) -> Tensor:
        return self.op("Gather", np.asarray(positions, np.int64), axis=-1)

    def sum(self, keepdims: bool = True) -> Tensor:
        """Over the last axis."""
        return self.op("ReduceSum", [-1], keepdims=int(keepdims))

    def clip(self, least: float, most: float) -> Tensor:
        return self.op("Clip", float(least), float(most))

    def fill_missing(self, values: Any) -> Tensor:
        return self.op("IsNaN").where(values, self)

    def sigmoid(self) -> Tensor:
        return 1.0 / (self.clip(-700, 700).op("Neg").op("Exp") + 1.0)

    def with_complement(self) -> Tensor:
        """Two classes' probabilities, from the second's."""
        return side_by_side([1.0 - self, self])

    def for_each_row(self, values: Array) -> Tensor:
        """(rows, values): the same numbers, for every row of this one."""
        return self.columns([0]).op("IsNaN").cast(np.float64) * 0.0 + values

    def map_rows(self, compute: Callable[[Tensor], Tensor]) -> Tensor:
        """One row at a time, where all at once would take too much memory."""
        graph = self.graph
        body = Graph(graph.constants, graph.numbers)
        row = body.input(graph.new_name(), np.float64, None)
        body.output(graph.new_name(), compute(row), np.float64, None)
        # onnxruntime cannot scan zero rows, so a row of zeros is appended and then dropped.
        padded = self.op("Pad", [0, 0, 1, 0])
        scanned = padded.op("Scan", body=body.as_proto({}), num_scan_inputs=1)
        return scanned.op("Slice", [0], [-1], [0])


@dataclass(eq=False)
class Graph:
    constants: dict[str, Array] = field(default_factory=dict)
    numbers: Iterator[int] = field(default_factory=count)
    """These two are shared with the graphs inside it."""
    nodes: list[Any] = field(default_factory=list)
    inputs: list[Any] = field(default_factory=list)
    outputs: list[Any] = field(default_factory=list)
    attribute_bytes: int = 0

    def new_name(self) -> str:
        return f"/tenfold/{next(self.numbers)}"

    def input(self, name: str, dtype: type, shape: Sequence[int | str] | None) -> Tensor:
        self.inputs.append(_declaration(name, dtype, shape))
        return Tensor(self, name)

    def output(
        self, name: str, value: Tensor, dtype: type, shape: Sequence[int | str] | None
    ) -> None:
        from onnx.helper import make_node

        self.nodes.append(make_node("Identity", [value.name], [name]))
        self.outputs.append(_declaration(name, dtype, shape))

    def op(self, operator: str, *inputs: Any, **attributes: Any) -> Tensor:
        """Gives its first output."""
        from onnx.helper import make_node
        from onnx.numpy_helper import from_array

        names = [self._name_of(value) for value in inputs]
        outputs = [self.new_name() for _ in range(2 if operator == "TopK" else 1)]
        for key, value in attributes.items():
            if isinstance(value, np.ndarray):
                self.attribute_bytes += value.nbytes
                self._check_size()
                # Whole numbers are lists in ONNX, and all else is a tensor.
                is_list = value.dtype == np.int64
                attributes[key] = value.tolist() if is_list else from_array(value)
        domain = "ai.onnx.ml" if operator in _ML_OPERATORS else ""
        self.nodes.append(make_node(operator, names, outputs, domain=domain, **attributes))
        return Tensor(self, outputs[0])

    def as_proto(self, constants: Mapping[str, Array]) -> Any:
        from onnx.helper import make_graph
        from onnx.numpy_helper import from_array

        tensors = [from_array(values, name) for name, values in constants.items()]
        return make_graph(self.nodes, "tenfold", self.inputs, self.outputs, tensors)

    def serialize(self, version: str, metadata: dict[str, str]) -> bytes:
        from onnx import helper

        self._check_size(sum(values.nbytes for values in self.constants.values()))
        model = helper.make_model(
            self.as_proto(self.constants),
            opset_imports=[helper.make_opsetid(*each) for each in _OPSETS.items()],
            ir_version=_IR_VERSION,
            producer_name="tenfold",
            producer_version=version,
        )
        helper.set_model_props(model, metadata)
        return bytes(model.SerializeToString())

    def _name_of(self, value: Any) -> str:
        if isinstance(value, Tensor):
            return value.name
        name = self.new_name()
        self.constants[name] = np.asarray(value)
        return name

    def _check_size(self, constant_bytes: int = 0) -> None:
        if self.attribute_bytes + constant_bytes > _MOST_BYTES:
            raise NotExportableError(
                "it is over ONNX's limit of 2 GB. Fit a smaller one, with fewer trees, a larger "
                "node_size or max_train_rows"
            )


def side_by_side(parts: Sequence[Tensor]) -> Tensor:
    return parts[0].op("Concat", *parts[1:], axis=-1)


def with_columns(x: Tensor, width: int, positions: Sequence[int], values: Tensor) -> Tensor:
    """`x`, with some of its columns replaced."""
    sources = np.arange(width)
    sources[list(positions)] = width + np.arange(len(positions))
    return side_by_side([x, values]).columns(sources)


def _element_type(dtype: type) -> int:
    from onnx.helper import np_dtype_to_tensor_dtype

    return int(np_dtype_to_tensor_dtype(np.dtype(dtype)))


def _declaration(name: str, dtype: type, shape: Sequence[int | str] | None) -> Any:
    from onnx.helper import make_tensor_value_info

    return make_tensor_value_info(name, _element_type(dtype), shape)
