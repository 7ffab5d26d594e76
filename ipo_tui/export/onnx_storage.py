"""Saves and opens an ONNX model of any size. Above protobuf's limit, the weights go into a second file."""

import io
import math
import tempfile
import uuid
from pathlib import Path
from typing import Any

import onnx
from onnx import helper

from ipo_tui.export.scripts.session import open_session
from ipo_tui.paths import save_export

_MOST_BYTES = 2**31 - 2**26  # protobuf's limit, less room for the nodes
_INLINE_BYTES = 1024  # shapes and axes must stay in the graph


def data_file(model: onnx.ModelProto, path: Path) -> Path | None:
    """The second file that the model needs when saved at `path`, or None if one file holds its weights."""
    large = sum(map(_size, model.graph.initializer)) > _MOST_BYTES
    return path.with_name(f"{path.name}.data") if large else None


def save_model(model: onnx.ModelProto, path: Path) -> None:
    """Writes `path` and any data file. A write that fails leaves both files as they were."""
    if (data := data_file(model, path)) is None:
        save_export(path, model.SerializeToString())
        return
    graph, weights = _split(model, data.name)
    draft = data.with_name(f".{uuid.uuid4().hex}.part")
    try:
        save_export(draft, weights)
        save_export(path, graph.SerializeToString())
        draft.replace(data)
    finally:
        draft.unlink(missing_ok=True)


def session_of(model: onnx.ModelProto) -> Any:
    """An onnxruntime session on the CPU."""
    if data_file(model, Path("model.onnx")) is None:
        return open_session(model.SerializeToString())
    with tempfile.TemporaryDirectory() as folder:
        save_model(model, path := Path(folder, "model.onnx"))
        return open_session(str(path))


def _size(tensor: onnx.TensorProto) -> int:
    return math.prod(tensor.dims) * helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize


def _split(model: onnx.ModelProto, location: str) -> tuple[onnx.ModelProto, bytes]:
    """A copy whose weights are external data in the file `location`, and that file's content."""
    graph = _without(model.graph, "initializer")
    weights = io.BytesIO()
    for tensor in model.graph.initializer:
        if _size(tensor) < _INLINE_BYTES or not tensor.HasField("raw_data"):
            graph.initializer.append(tensor)
            continue
        stub = graph.initializer.add(name=tensor.name, dims=tensor.dims, data_type=tensor.data_type)
        stub.data_location = onnx.TensorProto.EXTERNAL
        weights.write(bytes(-weights.tell() % 4096))  # so that a runtime can map it into memory
        place = {"location": location, "offset": weights.tell(), "length": weights.write(tensor.raw_data)}
        for key, value in place.items():
            stub.external_data.add(key=key, value=str(value))
    copy = _without(model, "graph")
    copy.graph.CopyFrom(graph)
    return copy, weights.getvalue()


def _without(message: Any, name: str) -> Any:
    """A copy of a protobuf message without the field `name`."""
    return type(message)(**{field.name: value for field, value in message.ListFields() if field.name != name})
