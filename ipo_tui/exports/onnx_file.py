"""An image tower with a classifier on it, as an ONNX file and the script that runs it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper, parser

from ipo_tui.core.classifier import Linear
from ipo_tui.exports.classifier import decision_tensors
from ipo_tui.exports.onnx_storage import save_model
from ipo_tui.exports.script import script_text
from ipo_tui.exports.scripts.session import MODEL
from ipo_tui.prompts.decision import Decision
from ipo_tui.saving import save_export

# `Decision.decide`, in ONNX.
_LABELS = """
labels () => (
    int64[images] label, float[images] confidence, float[images] probability, bool[images] known,
    bool[images] accepted, float[images] distance, float[images, classes] confidences
) <int64[1] row_axis = {1}, int64[1] first_column = {0}, float unity = {1.0}> {
    logits = Gemm <transB = 1> (features, class_weights, class_offsets)
    label = ArgMax <axis = 1, keepdims = 0> (logits)
    confidences = Softmax (logits)
    confidence = ReduceMax <keepdims = 0> (confidences, row_axis)
    tempered = Div (logits, temperature)
    probabilities = Softmax (tempered)
    probability = ReduceMax <keepdims = 0> (probabilities, row_axis)
    embeddings = Slice (features, first_column, embedding_width, row_axis)
    unit_embeddings = LpNormalization <axis = 1, p = 2> (embeddings)
    cosines = Gemm <transB = 1> (unit_embeddings, anchors)
    gaps = Sub (unity, cosines)
    relative_gaps = Div (gaps, anchor_scales)
    nearest_gaps, nearest_anchors = TopK <largest = 0> (relative_gaps, neighbours)
    distance = ReduceMean <keepdims = 0> (nearest_gaps, row_axis)
    own_limit = Gather (limits, label)
    known = LessOrEqual (distance, own_limit)
    probable = GreaterOrEqual (probability, least_probability)
    accepted = And (known, probable)
}
"""
_MASKS = """
masks () => (float[images, rows, columns, classes] logits) {
    class_columns = Transpose (class_weights)
    class_products = MatMul (features, class_columns)
    logits = Add (class_products, class_offsets)
}
"""


def add_classifier(tower: onnx.ModelProto, classifier: Linear, decision: Decision | None) -> None:
    """In place, since a tower is large. With no decision, it is one of patches."""
    tensors: dict[str, NDArray[Any]] = {
        "class_weights": classifier.weights,
        "class_offsets": classifier.offsets,
    }
    if decision:
        tensors |= decision_tensors(decision)
        tensors["neighbours"] = tensors["neighbours"].astype(np.int64)
        tensors["embedding_width"] = np.array(decision.novelty.anchors.shape[1:], np.int64)
    head, graph = parser.parse_graph(_LABELS if decision else _MASKS), tower.graph
    graph.node.extend(head.node)
    graph.initializer.extend(
        [*head.initializer, *(numpy_helper.from_array(x, name) for name, x in tensors.items())]
    )
    graph.ClearField("output")
    graph.output.extend(head.output)


def write_onnx(model: onnx.ModelProto, metadata: Mapping[str, str], path: Path, script: Path) -> None:
    onnx.helper.set_model_props(model, dict(metadata))
    text = script_text("onnx_segment" if "mask_indices" in metadata else "onnx_classify")
    save_model(model, path)
    save_export(script, text.replace(f'"{MODEL.name}"', ascii(path.name)).encode())
