"""The ONNX export: the image tower is traced, checked, perhaps quantized, and given the run's classifier."""

import json
import logging
import random
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import onnx
import scipy
import torch
from numpy.typing import NDArray
from onnx import numpy_helper, parser
from torch import Tensor, nn

from ipo_tui.core.classifier import Floats, Linear
from ipo_tui.data.masks import indexed
from ipo_tui.data.selection import Sample
from ipo_tui.errors import UserError
from ipo_tui.export.classifier import LoadedResult, decision_tensors, result_metadata, write_requirements
from ipo_tui.export.int8 import int8_share, quantized
from ipo_tui.export.onnx_storage import data_file, save_model, session_of
from ipo_tui.export.script import script_text
from ipo_tui.export.scripts.session import MODEL
from ipo_tui.export.source import ExportSource
from ipo_tui.kinds import LABELS, MASKS, TAGS, Kind
from ipo_tui.paths import save_export
from ipo_tui.vision.embedder import load_encoder, required_patch_tower
from ipo_tui.vision.encoder import Encoder, encode_features, middle_blocks

_OPSET = 20  # the first with a GELU
_TOLERANCE = 1e-3  # in a feature; rounding makes about 1e-5
_MEASURED, _CHECKED = 16, 200  # the most images that int8 is tuned on, and compared on
_LEAST_AGREEMENT = 0.95

# `Decision.decide`, in ONNX.
_KNOWN = """
    logits = Gemm <transB = 1> (features, class_weights, class_offsets)
    label = ArgMax <axis = 1, keepdims = 0> (logits)
    embeddings = Slice (features, first_column, embedding_width, row_axis)
    unit_embeddings = LpNormalization <axis = 1, p = 2> (embeddings)
    cosines = Gemm <transB = 1> (unit_embeddings, anchors)
    gaps = Sub (unity, cosines)
    relative_gaps = Div (gaps, anchor_scales)
    nearest_gaps, nearest_anchors = TopK <largest = 0> (relative_gaps, neighbours)
    distance = ReduceMean <keepdims = 0> (nearest_gaps, row_axis)
    own_limit = Gather (limits, label)
    known = LessOrEqual (distance, own_limit)
"""
_LABELS = """
labels () => (
    int64[images] label, float[images] confidence, float[images] probability, bool[images] known,
    bool[images] accepted, float[images] distance, float[images, classes] confidences
) <int64[1] row_axis = {1}, int64[1] first_column = {0}, float unity = {1.0}> {
    KNOWN
    confidences = Softmax (logits)
    confidence = ReduceMax <keepdims = 0> (confidences, row_axis)
    tempered = Div (logits, temperature)
    probabilities = Softmax (tempered)
    probability = ReduceMax <keepdims = 0> (probabilities, row_axis)
    probable = GreaterOrEqual (probability, least_probability)
    accepted = And (known, probable)
}
""".replace("KNOWN", _KNOWN)
_TAGS = """
tags () => (
    float[images, classes] probabilities, bool[images, classes] present, bool[images] known,
    float[images] distance
) <int64[1] row_axis = {1}, int64[1] first_column = {0}, float unity = {1.0}> {
    KNOWN
    probabilities = Sigmoid (logits)
    present = GreaterOrEqual (probabilities, thresholds)
}
""".replace("KNOWN", _KNOWN)
_MASKS = """
masks () => (float[images, rows, columns, classes] logits) {
    class_columns = Transpose (class_weights)
    class_products = MatMul (features, class_columns)
    logits = Add (class_products, class_offsets)
}
"""

_Encode = Callable[[Tensor], Tensor]
_Frames = dict[Sample, NDArray[np.uint8]]


def onnx_file(source: ExportSource, path: Path) -> tuple[str, ...]:
    """Writes the model to `path` and its script beside it, and returns notes for the user."""
    script = path.with_name(f"{path.stem}_onnx.py")  # the bare name could hide a module, as `json.py` would
    source.require_free(script)
    if path.is_dir() or not path.parent.is_dir():  # said before minutes of work
        raise UserError(f"Cannot write {path}; give a file's name in a folder that exists.")
    return _write(source, path, script)


def onnx_folder(source: ExportSource, folder: Path) -> tuple[str, ...]:
    """Writes the model, its script and its requirements into `folder`, and returns notes for the user."""
    source.make_folder(folder)
    notes = _write(source, folder / MODEL.name, folder / "classify.py")
    write_requirements(folder, ("onnxruntime",))
    return notes


def _write(source: ExportSource, path: Path, script: Path) -> tuple[str, ...]:
    state, loaded, precision = source.state, LoadedResult.of(source), source.options.precision or "fp32"
    head = _HEADS[state.kind](loaded)
    classifier, checks = loaded.result.classifier.linear, list[str]()
    int8 = _Int8Conversion(loaded, head) if precision == "int8" else None
    encoder = load_encoder(loaded.model, source.progress)  # on the CPU in fp32, whatever the run's is
    source.progress("Writing the model as ONNX")
    model = _checked(_ImageTower(encoder, head.encoding(encoder)))
    del encoder
    if int8:
        model, checks = int8.convert(model, classifier)
    _add_head(model, head, classifier)
    facts, notes = loaded.embedder.facts, [*loaded.evidence, *checks, *head.notes]
    metadata = result_metadata(
        loaded.model, facts, state.settings.fit, state.classes, loaded.prompt_set, notes
    )
    metadata |= head.metadata | {"format": "ipo-tui onnx 1", "precision": precision}
    if data := data_file(model, path):
        source.require_free(data)
        checks.append(f"The weights are too large for one file, so keep {data.name} beside {path.name}.")
    onnx.helper.set_model_props(model, metadata)
    save_model(model, path)
    save_export(script, script_text(head.script).replace(f'"{MODEL.name}"', ascii(path.name)).encode())
    written = f"Wrote {script}, which runs it with onnxruntime, numpy and pillow."
    return *loaded.notices, *head.notes, *checks, written


class _Head(Protocol):
    """All that differs between files that label images, tag them, or segment them."""

    graph: str  # from `features` to the file's outputs, in ONNX's text form
    script: str  # a module of `export/scripts/`
    tensors: dict[str, NDArray[Any]]  # the constants of `graph`, besides the classes' weights and offsets
    metadata: dict[str, str]
    notes: Sequence[str]

    def encoding(self, encoder: Encoder) -> _Encode:
        """The function from pixels to the features that `graph` takes."""

    def features(self, root: Path, samples: Sequence[Sample]) -> Floats:
        """The same features of the samples, from the run's own model."""

    def answers(self, logits: Floats) -> NDArray[Any]:
        """For these logits, each image's or patch's class, or whether each tag is present."""
        return np.asarray(logits.argmax(-1))

    def agreement(self, exact: Floats, rounded: Floats, same: NDArray[np.bool_], images: str) -> str:
        """Ends the sentence "int8 agrees with fp32 on". `same` says which labels the two features share."""


class _LabelHead(_Head):
    graph, script = _LABELS, "onnx_classify"

    def __init__(self, loaded: LoadedResult) -> None:
        self._embedder, self._linear = loaded.embedder, loaded.result.classifier.linear
        self._decision = decision = loaded.result.decision
        self.tensors: dict[str, NDArray[Any]] = decision_tensors(decision)
        self.tensors["neighbours"] = self.tensors["neighbours"].astype(np.int64)
        self.tensors["embedding_width"] = np.array(decision.novelty.anchors.shape[1:], np.int64)
        self.metadata = {"keep": repr(decision.keep)}
        self.notes: Sequence[str] = decision.notes

    def encoding(self, encoder: Encoder) -> _Encode:
        reads_middle_layers = self._linear.weights.shape[1] > self._embedder.widths[0]
        blocks = middle_blocks(encoder.visual) if reads_middle_layers else []
        return partial(encode_features, encoder.encode_images, blocks)

    def features(self, root: Path, samples: Sequence[Sample]) -> Floats:
        return self._embedder.features(root, samples)

    def agreement(self, exact: Floats, rounded: Floats, same: NDArray[np.bool_], images: str) -> str:
        before, after = (self._decision.decide(each, self._linear.logits(each)) for each in (exact, rounded))
        moved = abs(before.probability - after.probability).mean()
        return (
            f"the label of {same.sum()} of {images} ({same.mean():.1%}), "
            f"and on `known` for {(before.known == after.known).sum()}. "
            f"Probabilities differ by {moved:.3f} on average."
        )


class _TagHead(_LabelHead):
    graph = _TAGS

    def __init__(self, loaded: LoadedResult) -> None:
        super().__init__(loaded)
        assert loaded.result.tags
        self.tensors["thresholds"] = loaded.result.tags.thresholds
        del self.tensors["temperature"], self.tensors["least_probability"]

    def answers(self, logits: Floats) -> NDArray[Any]:
        return np.asarray(scipy.special.expit(logits) >= self.tensors["thresholds"])

    def agreement(self, exact: Floats, rounded: Floats, same: NDArray[np.bool_], images: str) -> str:
        return (
            f"{same.mean():.1%} of the decisions on tags, and on all tags of {same.all(1).sum()} of {images}."
        )


class _MaskHead(_Head):
    graph, script = _MASKS, "onnx_segment"

    def __init__(self, loaded: LoadedResult) -> None:
        self._embedder, selection = loaded.embedder, loaded.source.state.selection
        self.tensors: dict[str, NDArray[Any]] = {}
        self.metadata = {
            "mask_indices": json.dumps(selection.mask_indices),
            "background": json.dumps(selection.background),
            "palette": json.dumps(indexed(np.zeros((1, 1), np.int64), selection).getpalette()),
        }
        self.notes: Sequence[str] = ()

    def encoding(self, encoder: Encoder) -> _Encode:
        return required_patch_tower(encoder).encode

    def features(self, root: Path, samples: Sequence[Sample]) -> Floats:
        return self._embedder.patches(root, samples).cpu().numpy()

    def agreement(self, exact: Floats, rounded: Floats, same: NDArray[np.bool_], images: str) -> str:
        return f"{same.mean():.1%} of the patches of {images}."


_HEADS: dict[Kind, Callable[[LoadedResult], _Head]] = {LABELS: _LabelHead, TAGS: _TagHead, MASKS: _MaskHead}


def _add_head(tower: onnx.ModelProto, head: _Head, classifier: Linear) -> None:
    """Gives the tower the head's nodes and outputs. In place, since a tower is large."""
    tensors = {"class_weights": classifier.weights, "class_offsets": classifier.offsets, **head.tensors}
    added, graph = parser.parse_graph(head.graph), tower.graph
    graph.node.extend(added.node)
    graph.initializer.extend(
        [*added.initializer, *(numpy_helper.from_array(x, name) for name, x in tensors.items())]
    )
    graph.ClearField("output")
    graph.output.extend(added.output)


class _ImageTower(nn.Module):
    """Frames [images, height, width, 3] of bytes to each image's features, or each patch's embedding."""

    def __init__(self, encoder: Encoder, encode: _Encode) -> None:
        super().__init__()
        self._encode = encode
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
        """An ONNX model with the input `frames`, for any number of images, and the output `features`."""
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
            raise _untraceable(cause) from error
        assert program
        model: onnx.ModelProto = program.model_proto
        if not model.graph.input[0].type.tensor_type.shape.dim[0].dim_param:
            raise _untraceable("its code fixes the number of images")
        for part in (model.graph, *model.graph.node, *model.graph.value_info, *model.graph.initializer):
            part.ClearField("metadata_props")  # stack traces, which hold local paths
        return model


def _untraceable(cause: str) -> UserError:
    return UserError(f"This model cannot be written as ONNX ({cause}); for labels, use --format classifier.")


def _checked(tower: _ImageTower) -> onnx.ModelProto:
    """The traced tower, once it has given torch's features for a batch of another size than the traced."""
    model, frames = tower.traced(), tower.noise(3)
    try:
        [features] = session_of(model).run(None, {"frames": frames.numpy()})
    except OSError:  # a full disk is no fault of the model
        raise
    except Exception as error:  # onnxruntime's errors share no base
        raise _untraceable(f"onnxruntime says: {str(error)[:200]}") from error
    difference = np.abs(features - tower(frames).numpy()).max()
    if not difference <= _TOLERANCE:
        raise _untraceable(f"its features would be off by {difference:.1g}")
    return model


class _Int8Conversion:
    """Quantizes a tower on the run's training images, and compares it with the run's model on its others.

    Training images are easy for the classifier, so they are compared only if the run has no others.
    """

    def __init__(self, loaded: LoadedResult, head: _Head) -> None:
        """Reads the images now, so that a run without them is refused before the tower is traced."""
        selection = loaded.source.state.selection
        self._embedder, self._progress, self._head = loaded.embedder, loaded.source.progress, head
        self._root = Path(selection.root)
        own = _shuffled(selection.train + selection.unlabelled)
        others = _shuffled(selection.val + selection.test)
        self._measured = self._read(own + others, _MEASURED)
        if not self._measured:
            raise UserError(
                f"int8 is made and checked with the run's images, and none in {self._root} is as it was; "
                "put them back, or use --precision fp32."
            )
        held_out = self._read(others, _CHECKED)
        self._checked = held_out or self._read(own, _CHECKED)
        self._side = "held-out" if held_out else "training"

    def convert(self, tower: onnx.ModelProto, classifier: Linear) -> tuple[onnx.ModelProto, list[str]]:
        """The int8 tower, and lines that say how well its labels agree with those of the run's model."""
        model = quantized(tower, list(self._measured.values()), self._progress)
        exact, rounded = self._head.features(self._root, list(self._checked)), self._features(model)
        same = self._head.answers(classifier.logits(exact)) == self._head.answers(classifier.logits(rounded))
        agreement = self._head.agreement(exact, rounded, same, f"{len(same)} {self._side} images")
        lines = [
            f"int8 agrees with {self._embedder.facts.precision} on {agreement}",
            f"{int8_share(model):.0%} of the weights are int8; the rest stay fp32.",
        ]
        if same.mean() < _LEAST_AGREEMENT:
            lines.append("Warning: int8 changes many of this classifier's labels; prefer --precision fp32.")
        return model, lines

    def _read(self, samples: Sequence[Sample], count: int) -> _Frames:
        """The frames of the first `count` samples whose files are still there and unchanged."""
        frames: _Frames = {}
        for sample in samples:
            if len(frames) == count:
                break
            self._progress("Reading images", len(frames), min(count, len(samples)))
            with suppress(UserError):
                frames[sample] = self._embedder.preprocessing.read((self._root / sample.path, sample.digest))
        return frames

    def _features(self, model: onnx.ModelProto) -> Floats:
        """The features that `model` gives the checked images."""
        session, rows = session_of(model), []
        for done, frame in enumerate(self._checked.values()):
            self._progress("Checking int8", done, len(self._checked))
            rows.append(session.run(None, {"frames": frame[None]})[0][0])
        return np.array(rows)


def _shuffled(samples: Sequence[Sample]) -> list[Sample]:
    return random.Random(0).sample(samples, len(samples))
