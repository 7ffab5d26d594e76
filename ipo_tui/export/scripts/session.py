"""Opens an exported ONNX file. The package too reaches onnxruntime only through here."""

import json
import os
from pathlib import Path
from typing import Any

MODEL = Path(__file__).with_name("classifier.onnx")
BATCH_SIZE = 2  # more outgrow a CPU's cache, and gain nothing


def open_session(model: str | bytes, threads: int = 0) -> Any:
    """An onnxruntime session on the CPU, for a model's path or bytes. 0 threads means one for each core."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or it reports to its makers, from its import on
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


class OnnxModel:
    """An exported file, opened: its session, metadata, labels and preprocessing recipe."""

    def __init__(self, model: str | Path = MODEL, threads: int = 0) -> None:
        if not Path(model).is_file():
            raise FileNotFoundError(f"There is no {model}; keep it beside this script, or give --model.")
        try:
            self.session = open_session(str(model), threads)
        except ImportError:
            raise
        except Exception as error:  # onnxruntime's errors share no base
            raise OSError(f"Cannot load {model}, or the .data file of a large one: {error}") from error
        self.metadata = self.session.get_modelmeta().custom_metadata_map
        self.labels, self.recipe = (json.loads(self.metadata[key]) for key in ("labels", "preprocessing"))
