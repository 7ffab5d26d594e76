import json

import pytest

from ipo_tui.cli.main import main
from ipo_tui.settings import DEFAULT_LLM, GPU_LLM


@pytest.mark.parametrize(
    ("device", "llm", "installed", "advised"),
    [
        ("cuda:0", GPU_LLM, False, True),
        ("cuda:0", GPU_LLM, True, False),
        ("cuda:0", DEFAULT_LLM, False, False),
        ("cpu", GPU_LLM, False, False),
    ],
)
def test_the_fast_kernels_are_advised_where_they_would_run(
    monkeypatch, capsys, device, llm, installed, advised
):
    monkeypatch.setattr("ipo_tui.vision.devices.choose_device", lambda *_: device)
    monkeypatch.setattr("ipo_tui.cli.doctor.find_spec", lambda _: installed)
    assert main(["doctor", "--llm", llm, "--precision", "fp32", "--json"]) == 0
    problems = json.loads(capsys.readouterr().out)["problems"]
    assert any("flash-linear-attention" in each for each in problems) == advised
