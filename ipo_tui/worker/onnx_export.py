"""The ONNX export: the image tower is traced, checked, perhaps quantized, and given the run's classifier."""

import json
from pathlib import Path

import numpy as np
import onnx

from ipo_tui.datasets.segmentation.painting import indexed
from ipo_tui.datasets.selection import Selection
from ipo_tui.errors import UserError
from ipo_tui.exports.classifier import result_metadata, write_requirements
from ipo_tui.exports.onnx_file import add_classifier, write_onnx
from ipo_tui.exports.onnx_storage import data_file, session_of
from ipo_tui.exports.scripts.session import MODEL
from ipo_tui.exports.source import Source
from ipo_tui.vision.embedder import load_encoder
from ipo_tui.vision.revision import hub_origin
from ipo_tui.vision.tracing import Tower, untraceable
from ipo_tui.worker.exporting import require_free
from ipo_tui.worker.int8_export import Int8
from ipo_tui.worker.model_exports import Loaded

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
