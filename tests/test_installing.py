"""A wheel and a git URL, each in a fresh environment outside the checkout. The demo takes the real models."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.terminal import screen

CHECKOUT = Path(__file__).parents[1]
pytestmark = pytest.mark.slow


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo_and_the_recording(source, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    request.addfinalizer(lambda: shutil.rmtree(tmp_path / "env"))  # gigabytes
    run(sys.executable, "-m", "venv", "env")
    python, wanted = tmp_path / "env/bin/python", f"git+{CHECKOUT.as_uri()}"
    if source == "wheel":
        run(python, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", "dist", CHECKOUT)
        [wanted] = tmp_path.glob("dist/*.whl")
    run(python, "-m", "pip", "install", wanted)

    demo = json.loads(run("env/bin/ipo-tui", "demo", "--steps", "1", "--json"))
    assert (demo["status"], demo["steps_done"]) == ("finished", 1)
    assert demo["best"]["accuracy"] > 60  # chance is 20
    assert Path(demo["settings"]["dataset"]).is_relative_to(tmp_path / "env")
    assert json.loads(run("env/bin/ipo-tui", "doctor", "--json"))["models"]["siglip2"]
    assert "ipo-tui" in run("env/bin/ipo-tui", "completion", "bash")
    with screen("replay", python=python) as replay:
        replay.wait_for("replay")
        replay.type(":last\r")
        replay.wait_for("in memory")
        replay.type("q")
        assert replay.wait_for_exit() == 0
