"""Each kind of work gives the CPU's figures on a second device, which refuses a tensor from the first."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from ipo_tui.cli.arguments import build_parser
from ipo_tui.operations.base import Analysis, Preview
from tests.data.scenes import scenes
from tests.llm.conftest import tiny_folder, tiny_model, tokenizer  # noqa: F401
from tests.vision.conftest import models  # noqa: F401


def test_all_work_runs_on_a_second_device(tmp_path, models, tiny_folder, tiny_vlm, colours):  # noqa: F811
    """One test, since one process does it all, and each process of pytest would start its own."""
    given = models | {"llm": f"local:{tiny_folder}", "vlm": tiny_vlm, "colours": str(colours)}
    given["scenes"] = str(scenes(tmp_path / "scenes"))
    done = subprocess.run(
        [sys.executable, "-m", "tests.device.work", tmp_path, json.dumps(given)],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    results = json.loads((tmp_path / "results.json").read_text())

    planted = results["work"].pop("planted_fault")
    assert "error" not in planted["cpu"]
    assert "to be on the same device" in planted["mps"]["error"]
    errors = [
        f"{name}: {x['error']}"
        for name, both in results["work"].items()
        for x in both.values()
        if "error" in x
    ]
    assert not errors, "\n".join(errors)
    for name, both in results["work"].items():
        assert both["mps"]["figures"] == pytest.approx(both["cpu"]["figures"], abs=1e-3), name
        assert both["mps"]["operations"] > both["cpu"]["operations"] == 0, name

    parsers = build_parser()._subparsers._group_actions[0].choices
    with_device = {name for name, parser in parsers.items() if "--device" in parser._option_string_actions}
    requests = {each.__name__ for kind in (Analysis, Preview) for each in kind.__subclasses__()}
    assert (with_device - {"demo"}) | requests <= set(results["used"])  # `demo` is `run` on bundled data
