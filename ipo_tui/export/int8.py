"""Quantizes the matrix products of an ONNX image tower to int8."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from ipo_tui.core.classifier import Floats
from ipo_tui.export.onnx_storage import session_of
from ipo_tui.prompts.protocols import Progress

# Not onnxruntime.quantization: at the same speed, its dynamic and static forms each kept 31 of SigLIP 2's 48
# labels of pets (cosine to fp32 0.80), where this keeps 47 (0.995).
#
# - Weights have a scale for each output, and stay within ±64. Without VNNI, a CPU adds two products of a
#   byte and a weight in 16 bits, where larger weights would saturate.
# - What comes from a layer norm has a few wide channels. Their width is shared with the weights, as in
#   SmoothQuant (Xiao et al., ICML 2023), and then one fixed range does.
# - Any other input has a few huge tokens, so each token gets its own scale as the file runs.
# No scale depends on the batch, so an image gets the same answer in any company.

_LARGEST_WEIGHT = 64  # 2 × 255 × 64 < 2¹⁵
_HEADROOM = 1.25  # of a fixed range, for images unlike those that it was measured on
_TINY = 1e-8
_RUNTIME = "com.microsoft"


class _Product(NamedTuple):
    node: onnx.NodeProto
    weights: Floats  # [inputs, outputs]


class _Range(NamedTuple):
    """The values that a product's input took. Each field has a row for each measured image."""

    squares: Floats  # the mean, by channel
    lows: Floats  # by channel
    highs: Floats
    below_zero: Floats  # the share of a usual token's range


def quantized(
    tower: onnx.ModelProto, frames: Sequence[NDArray[np.uint8]], progress: Progress
) -> onnx.ModelProto:
    """An int8 copy of `tower`, with ranges measured on `frames`. `tower` is changed, and of no use after."""
    constants, nodes = _folded(tower.graph)
    products: defaultdict[str, list[_Product]] = defaultdict(list)  # by their input
    for node in nodes:
        if (weights := _weights(node, constants)) is not None:
            products[node.input[0]].append(_Product(node, weights))
    ranges = _ranges(tower, list(products), frames, progress)
    makers = {name: node for node in nodes for name in node.output}
    replacements: dict[str, list[onnx.NodeProto]] = {}  # by a product's output
    for name, measured in ranges.items():
        maker = makers[name]
        while maker.op_type in ("Transpose", "Reshape"):
            maker = makers[maker.input[0]]
        writer = _NodeWriter(name, constants)
        if maker.op_type == "LayerNormalization":
            writer.fix_range(measured, products[name])
        else:
            writer.scale_tokens(measured)
        for product in products[name]:
            replacements[product.node.output[0]] = writer.multiply(product)
    nodes = [each for node in nodes for each in replacements.get(node.output[0], [node])]
    graph = helper.make_graph(nodes, tower.graph.name, tower.graph.input, tower.graph.output[:1])
    opsets = [*tower.opset_import, helper.make_opsetid(_RUNTIME, 1)]
    model = helper.make_model(graph, ir_version=tower.ir_version, opset_imports=opsets)
    for name in _used(nodes, constants):  # one by one, as protobuf may refuse to copy a graph of over 2 GB
        model.graph.initializer.append(numpy_helper.from_array(constants[name], name))
    return model


def int8_share(model: onnx.ModelProto) -> float:
    """The share of the model's weights that are int8, from 0 to 1."""
    sizes = [(each.data_type, math.prod(each.dims)) for each in model.graph.initializer]
    return sum(size for kind, size in sizes if kind == onnx.TensorProto.INT8) / sum(size for _, size in sizes)


class _NodeWriter:
    """Makes the nodes that round one input to bytes, and then those of each product of it."""

    def __init__(self, name: str, constants: dict[str, NDArray[Any]]) -> None:
        self._name, self._constants, self._count = name, constants, 0
        self._nodes: list[onnx.NodeProto] = []
        self._smoothing, self._token_scales = np.ones(1, np.float32), ""

    def fix_range(self, measured: _Range, products: Sequence[_Product]) -> None:
        widest = np.max([abs(each.weights).max(1) for each in products], 0)
        self._smoothing = np.sqrt((np.sqrt(measured.squares.mean(0)) + _TINY) / (widest + _TINY))
        low, high = (
            min((measured.lows / self._smoothing).min(), 0),
            max((measured.highs / self._smoothing).max(), _TINY),
        )
        smoothed = self._node("Mul", self._name, self._constant(1 / self._smoothing))
        self._round(smoothed, _HEADROOM * (high - low) / 255, round(255 * -low / (high - low)))

    def scale_tokens(self, measured: _Range) -> None:
        zero, axis = int(np.clip(255 * measured.below_zero.mean(), 1, 254)), self._constant([-1], np.int64)
        above = self._node("Div", self._node("ReduceMax", self._name, axis), self._constant(255 - zero))
        below = self._node("Div", self._node("ReduceMin", self._name, axis), self._constant(-zero))
        self._token_scales = self._node("Max", above, below, self._constant(_TINY))
        self._round(self._node("Mul", self._name, self._node("Reciprocal", self._token_scales)), 1, zero)

    def multiply(self, product: _Product) -> list[onnx.NodeProto]:
        weights = product.weights * self._smoothing[:, None]
        scales = abs(weights).max(0) / _LARGEST_WEIGHT + _TINY
        rounded = self._constant(np.rint(weights / scales), np.int8)
        inputs = self._bytes, rounded, self._step, self._constant(scales), self._zero
        result = self._node("MatMulIntegerToFloat", *inputs, domain=_RUNTIME)
        if self._token_scales:
            result = self._node("Mul", result, self._token_scales)
        for bias in product.node.input[2:]:
            self._node("Add", result, bias)
        nodes, self._nodes = self._nodes, []
        nodes[-1].output[0] = product.node.output[0]
        return nodes

    def _round(self, values: str, step: float, zero: int) -> None:
        self._step, self._zero = self._constant(step), self._constant(zero, np.uint8)
        self._bytes = self._node("QuantizeLinear", values, self._step, self._zero)

    def _node(self, operation: str, *inputs: str, domain: str = "") -> str:
        self._nodes.append(helper.make_node(operation, inputs, [name := self._new_name()], domain=domain))
        return name

    def _constant(self, value: object, kind: type = np.float32) -> str:
        self._constants[name := self._new_name()] = np.asarray(value, kind)
        return name

    def _new_name(self) -> str:
        self._count += 1
        return f"{self._name}/int8_{self._count}"


def _folded(graph: onnx.GraphProto) -> tuple[dict[str, NDArray[Any]], list[onnx.NodeProto]]:
    """The graph's constants by name, with those computed from other constants, and its remaining nodes."""
    constants = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    nodes = []
    for node in graph.node:
        if all(name in constants for name in node.input):
            values: Any = ReferenceEvaluator(node).run(None, {name: constants[name] for name in node.input})
            constants.update(zip(node.output, values, strict=True))
        else:
            nodes.append(node)
    return constants, nodes


def _used(nodes: Sequence[onnx.NodeProto], constants: dict[str, NDArray[Any]]) -> list[str]:
    return list(dict.fromkeys(name for node in nodes for name in node.input if name in constants))


def _weights(node: onnx.NodeProto, constants: dict[str, NDArray[Any]]) -> Floats | None:
    """The weights [inputs, outputs] of a plain product with a constant matrix; None for any other node."""
    if node.op_type not in ("MatMul", "Gemm") or np.ndim(constants.get(node.input[1], 0)) != 2:
        return None
    given = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    if given.get("transA") or given.get("alpha", 1) != 1 or given.get("beta", 1) != 1:
        return None
    return constants[node.input[1]].T if given.get("transB") else constants[node.input[1]]


def _ranges(
    tower: onnx.ModelProto, names: Sequence[str], frames: Sequence[NDArray[np.uint8]], progress: Progress
) -> dict[str, _Range]:
    """The range of each input in `names` that has several tokens an image.

    An input after pooling is left out and stays fp32: its product is cheap, and its error counts most.
    """
    tower.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session, rows = session_of(tower), defaultdict(list)
    for done, frame in enumerate(frames):
        progress("Measuring ranges for int8", done, len(frames))
        for name, values in zip(names, session.run(names, {"frames": frame[None]}), strict=True):
            if len(tokens := values.reshape(-1, values.shape[-1])) > 1:
                low, high = min(np.median(tokens.min(1)), 0), max(np.median(tokens.max(1)), _TINY)
                rows[name].append(((tokens**2).mean(0), tokens.min(0), tokens.max(0), -low / (high - low)))
    return {name: _Range(*map(np.array, zip(*own, strict=True))) for name, own in rows.items()}
