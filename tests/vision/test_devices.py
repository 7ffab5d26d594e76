from types import SimpleNamespace

import pytest
import torch

from ipo_tui.errors import UserError
from ipo_tui.prompts.sets import ClassName, PromptSet
from ipo_tui.vision.classification import ClassificationScorer
from ipo_tui.vision.devices import choose_device, choose_precision, memory_held
from ipo_tui.vision.embedder import load_embedder
from tests.vision.tiny import blotches

needs_gpu = pytest.mark.skipif(choose_device("auto") == "cpu", reason="needs a CUDA or MPS device")


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Gives a list that grows by each card on which a context is opened."""

    def pretend(free, mps=False, nvml=True):
        opened = []

        def mem_get_info(device):
            opened.append(device)
            if (amount := free[torch.device(device).index]) is None:
                raise RuntimeError("CUDA error: out of memory")
            return amount, 80

        if nvml:  # in an order of its own, and with a card that CUDA_VISIBLE_DEVICES hides
            rows = [f"GPU-card-{index}, {amount or '[N/A]'}" for index, amount in enumerate(free)]
            listing = "\n".join(["GPU-hidden, 999", *reversed(rows)])
            (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{listing}'\n")
            (tmp_path / "nvidia-smi").chmod(0o700)
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.setattr("ipo_tui.vision.devices.driver_problem", lambda: None)
        monkeypatch.setattr(
            torch.cuda,
            "get_device_properties",
            lambda x: SimpleNamespace(uuid=f"card-{torch.device(x).index}"),
        )
        monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(free))
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(free))
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (8, 0))
        monkeypatch.setattr(torch.cuda, "mem_get_info", mem_get_info)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
        return opened

    return pretend


@pytest.mark.parametrize(
    ("free", "mps", "name", "chosen"),
    [
        ([10, None, 70, 30], False, "auto", "cuda:2"),
        ([10, 70], False, "cuda:0", "cuda:0"),
        ([10], True, "cuda", "cuda:0"),
        ([10], False, "cpu", "cpu"),
        ([], True, "auto", "mps"),
        ([], False, "auto", "cpu"),
    ],
)
def test_the_freest_device_is_taken_unless_one_is_named_and_no_context_is_opened(
    machine, free, mps, name, chosen
):
    opened = machine(free, mps)
    assert (choose_device(name), opened) == (chosen, [])


def test_the_freest_of_cards_that_nvml_does_not_know_is_taken_too(machine):
    machine([10, None, 70, 30], nvml=False)
    assert choose_device("auto") == "cuda:2"


@pytest.mark.parametrize(
    ("free", "name"), [([], "cuda"), ([1], "cuda:1"), ([1], "mps"), ([1], "gpu"), ([1], "")]
)
def test_a_device_that_is_not_there_is_refused(machine, free, name):
    machine(free)
    with pytest.raises(UserError, match="--device"):
        choose_device(name)


@pytest.mark.parametrize(("native", "chosen"), [(True, "bf16"), (False, "fp32")])
def test_auto_takes_bf16_only_where_the_hardware_has_it(monkeypatch, native, chosen):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (8, 0) if native else (7, 5))
    assert choose_precision("auto", "cpu") == choose_precision("auto", "cuda:0") == chosen
    assert choose_precision("fp32", "cpu") == "fp32"


@needs_gpu
@pytest.mark.parametrize("kind", ["open_clip", "clip", "siglip"])
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 5e-3), ("bf16", 0.1)])
def test_a_gpu_scores_as_the_cpu_does(models, tmp_path, monkeypatch, kind, precision, tolerance):
    classes, samples = [ClassName(name, name) for name in ("cat", "dog")], blotches(tmp_path, [0, 1] * 5)
    prompts = [PromptSet.of(f"photo {number} of a <CLASS>") for number in range(40)]
    losses = []
    for device, chosen in (("cpu", "fp32"), ("auto", precision)):
        monkeypatch.setenv("IPO_TUI_CACHE", str(tmp_path / device))
        embedder = load_embedder(models[kind], device, chosen, "auto")
        losses.append(
            [s.loss for s in ClassificationScorer(embedder, tmp_path, classes, samples).score(prompts)]
        )
    assert losses[1] == pytest.approx(losses[0], abs=tolerance)
    assert embedder.texts(["a"]).device.type == embedder.images(tmp_path, samples).device.type != "cpu"
    assert memory_held(embedder.device) > 0
