"""The ONNX export: the image tower is traced, checked, perhaps quantized, and given the run's classifier."""

import json
import logging
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import numpy_helper, parser
from torch import Tensor, nn

from ipo_tui.core.classifier import Linear
from ipo_tui.data.masks import indexed
from ipo_tui.data.selection import Selection
from ipo_tui.errors import UserError
from ipo_tui.export.classifier import Loaded, decision_tensors, result_metadata, write_requirements
from ipo_tui.export.int8 import Int8
from ipo_tui.export.onnx_storage import data_file, save_model, session_of
from ipo_tui.export.script import script_text
from ipo_tui.export.scripts.session import MODEL
from ipo_tui.export.source import Source
from ipo_tui.export.writers import require_free
from ipo_tui.paths import save_export
from ipo_tui.prompts.decision import Decision
from ipo_tui.vision.embedder import load_encoder
from ipo_tui.vision.encoder import Encoder, encode_features, middle_blocks
from ipo_tui.vision.model_files import hub_origin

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


_OPSET = 20  # the first with a GELU


class Tower(nn.Module):
    """Frames [images, height, width, 3] of bytes to each image's features, or each patch's embedding."""

    def __init__(self, encoder: Encoder, patches: bool, middle_layers: bool = False) -> None:
        super().__init__()
        tower = encoder.patch_tower() if patches else None
        blocks = middle_blocks(encoder.visual) if middle_layers else []
        features = partial(encode_features, encoder.encode_images, blocks)
        self._encode: Callable[[Tensor], Tensor] = tower.encode if tower else features
        self._recipe = encoder.preprocessing
        self.model = encoder.model
        self.eval().requires_grad_(False)

    def forward(self, frames: Tensor) -> Tensor:
        mean, std = (torch.tensor(each)[:, None, None] for each in (self._recipe.mean, self._recipe.std))
        return self._encode((frames.permute(0, 3, 1, 2).float() / 255 - mean) / std)

    def noise(self, count: int) -> Tensor:
        shape = count, self._recipe.height, self._recipe.width, 3
        return torch.from_numpy(np.random.default_rng(count).integers(0, 256, shape, np.uint8))

    def traced(self) -> onnx.ModelProto:
        """From `frames`, any number of them, to `features`."""
        for name in ("torch.onnx", "onnxscript", "onnx_ir"):  # they warn of their own workings
            logging.getLogger(name).setLevel(logging.ERROR)
        try:
            with warnings.catch_warnings(action="ignore"):
                program = torch.onnx.export(
                    self,
                    (self.noise(2),),
                    input_names=["frames"],
                    output_names=["features"],
                    dynamic_shapes=({0: "images"},),
                    opset_version=_OPSET,
                    verbose=False,
                )
        except torch.onnx.OnnxExporterError as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0][:200].rstrip(".")
            raise untraceable(cause) from error
        assert program
        model: onnx.ModelProto = program.model_proto
        if not model.graph.input[0].type.tensor_type.shape.dim[0].dim_param:
            raise untraceable("its code fixes the number of images")
        for part in (model.graph, *model.graph.node, *model.graph.value_info, *model.graph.initializer):
            part.ClearField("metadata_props")  # stack traces, with this machine's paths
        return model


def untraceable(cause: str) -> UserError:
    return UserError(f"This model cannot be written as ONNX ({cause}); for labels, use --format classifier.")


_TOLERANCE = 1e-3  # in a feature; rounding makes about 1e-5


def onnx_file(source: Source, path: Path) -> tuple[str, ...]:
    script = path.with_name(
        f"{path.stem}_onnx.py"
    )  # under the bare name it could hide a module, as `json.py`
    require_free(script, source.options)
    if path.is_dir() or not path.parent.is_dir():  # said before minutes of work
        raise UserError(f"Cannot write {path}; give a file's name in a folder that exists.")
    return _write(source, path, script)


def onnx_folder(source: Source, folder: Path) -> tuple[str, ...]:
    """The classifier export for masks. No model library gives patch embeddings, so the tower goes along."""
    notes = _write(source, folder / MODEL.name, folder / "classify.py")
    write_requirements(folder, ("onnxruntime",))
    return notes


def _write(source: Source, path: Path, script: Path) -> tuple[str, ...]:
    state, loaded, precision = source.state, Loaded.of(source), source.options.precision or "fp32"
    classifier, decision, checks = loaded.result.classifier.linear, loaded.decision, list[str]()
    encoder = load_encoder(loaded.model, source.progress)  # on the CPU in fp32, whatever the run's is
    int8 = Int8(loaded, encoder.preprocessing) if precision == "int8" else None
    source.progress("Writing the model as ONNX")
    model = _checked(
        Tower(encoder, decision is None, classifier.weights.shape[1] > loaded.embedder.widths[0])
    )
    del encoder
    if int8:
        model, checks = int8.convert(model, classifier)
    add_classifier(model, classifier, decision)
    facts, notes = loaded.embedder.facts, [*loaded.evidence, *checks]
    metadata = result_metadata(
        loaded.model, facts, state.settings.fit, state.classes, source.result, notes, decision
    )
    metadata |= hub_origin(loaded.model) | {"format": "ipo-tui onnx 1", "precision": precision}
    if data := data_file(model, path):
        require_free(data, source.options)
        checks.append(f"The weights are too large for one file, so keep {data.name} beside {path.name}.")
    write_onnx(model, metadata if decision else metadata | _mask_metadata(state.selection), path, script)
    return *loaded.notices, *checks, f"Wrote {script}, which runs it with onnxruntime, numpy and pillow."


def _checked(tower: Tower) -> onnx.ModelProto:
    """On another number of images than it was traced with."""
    model, frames = tower.traced(), tower.noise(3)
    try:
        [features] = session_of(model).run(None, {"frames": frames.numpy()})
    except OSError:  # a full disk is no fault of the model
        raise
    except Exception as error:  # onnxruntime's errors share no base
        raise untraceable(f"onnxruntime says: {str(error)[:200]}") from error
    difference = np.abs(features - tower(frames).numpy()).max()
    if not difference <= _TOLERANCE:
        raise untraceable(f"its features would be off by {difference:.1g}")
    return model


def _mask_metadata(selection: Selection) -> dict[str, str]:
    palette = indexed(np.zeros((1, 1), np.int64), selection).getpalette()
    facts = {"mask_indices": selection.mask_indices, "background": selection.background, "palette": palette}
    return {key: json.dumps(value) for key, value in facts.items()}
