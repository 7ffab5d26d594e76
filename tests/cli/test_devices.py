"""A device that runs out of memory or cannot be used, and a run that moves."""

import gc
import shutil
import warnings
import weakref

import pytest
import torch

from ipo_tui import api
from ipo_tui.llm.chat_model import ChatModel
from ipo_tui.llm.providers import open_captioner
from ipo_tui.run.folder import RunFolder
from ipo_tui.vision import devices
from ipo_tui.vision.classification import ClassificationScorer
from ipo_tui.vision.segmentation import SegmentationScorer
from tests.data.scenes import scenes

FAULTS = (
    torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB"),
    RuntimeError("MPS backend out of memory (MPS allocated: 9 GB)"),
    RuntimeError("CUDA error: out of memory"),
    RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
)


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.mark.parametrize(
    ("place", "fault"),
    [*(("scoring", each) for each in FAULTS), ("segmentation", FAULTS[1]), ("llm", FAULTS[3])],
)
def test_out_of_memory_pauses_with_advice_and_the_run_goes_on(
    cli, monkeypatch, tmp_path, tiny_vlm, place, fault
):
    owner, method, flags, data = {
        "scoring": (ClassificationScorer, "_score", {}, None),
        "segmentation": (
            SegmentationScorer,
            "score",
            {"kind": "segmentation"},
            scenes(tmp_path / "scenes"),
        ),
        "llm": (ChatModel, "_generate", {"llm": tiny_vlm, "steps": 1, "candidates": 1}, None),
    }[place]
    api.create(data or cli.data, "r", **{"model": cli.scoring[1], "llm": "none", "shots": 4} | flags)
    with monkeypatch.context() as full:
        full.setattr(owner, method, raising(fault))
        done = cli("resume", "r", "--headless")
    assert (done.status, "is out of memory; free some" in done.err, "Traceback" in done.err) == (
        2,
        True,
        False,
    )
    assert cli.json("show", "r")["status"] == "paused"
    assert cli.json("resume", "r")["status"] == "finished"


def test_out_of_memory_outside_a_run_is_one_line_too(cli, monkeypatch):
    monkeypatch.setattr(ClassificationScorer, "_score", raising(FAULTS[3]))
    done = cli("eval", cli.data, *cli.scoring)
    assert (done.status, "is out of memory" in done.err.splitlines()[-1]) == (2, True)


def test_the_captioner_is_freed_when_it_is_done(tiny_vlm, colours, monkeypatch):
    models, describe = [], ChatModel.describe
    monkeypatch.setattr(
        ChatModel, "describe", lambda own, *a: models.append(weakref.ref(own.model)) or describe(own, *a)
    )
    captioner = open_captioner(tiny_vlm, lambda: "cpu")
    gc.disable()
    try:
        assert len(list(captioner.describe(sorted(colours.glob("red/*"))[:1], ""))) == 1
        assert [each() for each in models] == [None]
    finally:
        gc.enable()


def test_resume_moves_a_run_whose_device_is_gone(cli):
    api.create(cli.data, "r", model=cli.scoring[1], llm="none", device="cuda:7")
    assert "has no cuda:7" in cli.refusal("resume", "r", "--headless")
    assert "has no cuda:8" in cli.refusal("resume", "r", "--headless", "--device", "cuda:8")
    run = cli.json("resume", "r", "--device", "cpu")
    assert (run["status"], run["settings"]["device"]) == ("finished", "cpu")


def test_the_advice_for_a_moved_model_works(cli, tiny_clip, tmp_path):
    first = shutil.copytree(tiny_clip[3:], tmp_path / "first")
    before = cli.start("--model", f"hf:{first}")
    expected, moved = cli.json("predict", "r", cli.data / "red"), f"hf:{first.rename(tmp_path / 'second')}"
    assert "give --model" in cli.refusal("predict", "r", cli.data / "red")
    assert cli.json("predict", "r", cli.data / "red", "--model", moved) == expected
    assert cli.json("resume", "r", "--model", moved)["prompts"] == before["prompts"]
    assert cli.json("predict", "r", cli.data / "red") == expected
    assert RunFolder.named("r").state().settings.model == moved


def test_cudnn_attention_is_off_once_a_device_is_chosen():
    torch.backends.cuda.enable_cudnn_sdp(True)
    devices.choose_device("auto")
    assert not torch.backends.cuda.cudnn_sdp_enabled()


@pytest.fixture
def nvidia(monkeypatch):
    """Under torch for CUDA 13: one card of this capability, or with None a driver that is too old."""

    def pretend(capability):
        def is_available():
            if capability is None:
                warnings.warn(
                    "The NVIDIA driver on your system is too old (found version 12040).", stacklevel=1
                )
            return capability is not None

        which = shutil.which
        monkeypatch.setattr(shutil, "which", lambda name: name if name == "nvidia-smi" else which(name))
        monkeypatch.setattr(torch.version, "cuda", "13.0")
        monkeypatch.setattr(torch.cuda, "is_available", is_available)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_80", "sm_90a", "compute_120"])
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
        devices.driver_problem.cache_clear()

    yield pretend
    devices.driver_problem.cache_clear()


@pytest.mark.parametrize(
    ("capability", "cause"), [(None, "driver is too old"), ((7, 0), "no kernels for cuda:0")]
)
def test_a_gpu_that_this_torch_cannot_use_is_named_with_the_build_to_install(cli, nvidia, capability, cause):
    nvidia(capability)
    done = cli("eval", cli.data, *cli.scoring, "--device", "auto")
    assert (done.status, cause in done.err, "cu126" in done.err) == (0, True, True)
    assert cause in cli.refusal("eval", cli.data, *cli.scoring, "--device", "cuda")


@pytest.mark.parametrize("capability", [(7, 5), (8, 9), (9, 0), (13, 0)])
def test_a_gpu_with_kernels_of_its_generation_or_with_ptx_is_taken(nvidia, capability):
    nvidia(capability)
    assert (devices.choose_device("auto"), devices.cuda_problems()) == ("cuda:0", ())


def test_bench_fails_where_the_device_computes_wrongly(cli, tiny_clip, monkeypatch):
    command = "doctor", "--bench", "--model", tiny_clip, "--device", "cpu", "--llm", "none"
    lines = cli.text(*command)
    assert (lines.count("ok  "), lines.count(", stock ")) == (3, 3)
    monkeypatch.setattr(
        "ipo_tui.vision.embedder.Embedder.images", lambda _, __, files: torch.eye(len(files), 32)
    )
    done = cli(*command)
    assert (done.status, "cpu computes wrongly" in done.out) == (1, True)
