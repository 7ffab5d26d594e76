"""A model over protobuf's limit, with that limit lowered."""

import errno
import json

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser

from ipo_tui import paths
from ipo_tui.export.onnx_storage import save_model, session_of
from ipo_tui.export.scripts.session import OnnxModel

X = np.ones((1, 100), np.float32)


@pytest.fixture(autouse=True)
def low_limit(monkeypatch):
    monkeypatch.setattr("ipo_tui.export.onnx_storage._MOST_BYTES", 50_000)


def scaling(factor):
    """Multiplies by the square of `factor`."""
    model = parser.parse_model(
        '<ir_version: 10, opset_import: ["": 20]> twice (float[1, 100] x) => (float[1, 100] y) '
        "{ half = MatMul (x, a) y = MatMul (half, b) }"
    )
    weights = factor * np.eye(100, dtype=np.float32)
    model.graph.initializer.extend(numpy_helper.from_array(weights, name) for name in "ab")
    onnx.helper.set_model_props(model, {"labels": json.dumps([factor]), "preprocessing": "{}"})
    return model


def test_a_large_model_runs_from_memory_and_from_its_two_files_wherever_they_move(tmp_path):
    model = scaling(3)
    assert (session_of(model).run(None, {"x": X})[0] == 9).all()
    assert model == scaling(3)
    (tmp_path / "here").mkdir()
    save_model(model, tmp_path / "here/a.onnx")
    path = (tmp_path / "here").rename(tmp_path / "there") / "a.onnx"
    assert path.stat().st_size < 1000
    onnx.checker.check_model(path, full_check=True)
    loaded = OnnxModel(path)
    assert (loaded.labels, loaded.session.run(None, {"x": X})[0].max()) == ([3], 9)
    path.with_name("a.onnx.data").unlink()
    with pytest.raises(OSError, match=r"a\.onnx\.data"):
        OnnxModel(path)


@pytest.mark.parametrize("failing", [0, 1])
def test_a_full_disk_leaves_the_old_pair_of_files(tmp_path, monkeypatch, failing):
    save_model(scaling(2), tmp_path / "a.onnx")
    before, writes, save = {x: x.read_bytes() for x in tmp_path.iterdir()}, iter(range(2)), paths.save_whole

    def filling(*arguments):
        if next(writes) == failing:
            raise OSError(errno.ENOSPC, "No space left on device")
        save(*arguments)

    monkeypatch.setattr(paths, "save_whole", filling)
    with pytest.raises(OSError, match="No space"):
        save_model(scaling(3), tmp_path / "a.onnx")
    assert {x: x.read_bytes() for x in tmp_path.iterdir()} == before
