"""What tests share: a private home, no keys, a tiny model, a loopback service and the real samples."""

import hashlib
import os
import zipfile
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import settings

from ipo_tui.data import copies
from tests.data.colours import colour_folders
from tests.llm.loopback import Service
from tests.llm.tiny_vlm import tiny_qwen
from tests.vision.tiny import tiny_transformers

SAMPLES = Path(os.environ.get("IPO_TUI_SAMPLES") or Path(__file__).parents[2] / "shared" / "data")
_CACHE = os.environ.get("IPO_TUI_CACHE")

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def cpu_in_fp32():
    """On every CPU, `--precision auto` and local LLMs compute in fp32, so that all get the same numbers.

    A test of bf16 asks for bf16, and one that runs a model in another process passes `--precision` there.
    """
    with mock.patch("torch.cpu._is_avx512_bf16_supported", return_value=False):
        yield


@pytest.fixture(autouse=True, scope="session")
def signatures_once():
    """Many tests select the same images, and most of that time goes to this pure function of them."""
    known, compute = {}, copies._signatures

    def signatures(images, features):
        key = hashlib.sha256(images.tobytes() + features.tobytes()).digest()
        if key not in known:
            known[key] = compute(images, features)
        return known[key].copy()

    with mock.patch.object(copies, "_signatures", signatures):
        yield


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "IPO_TUI_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("IPO_TUI_HOME", str(tmp_path / "home"))


@pytest.fixture
def warm_cache(private_home, monkeypatch):
    """The `IPO_TUI_CACHE` that pytest was started with, if any, to spare embedding a real sample again."""
    if _CACHE:
        monkeypatch.setenv("IPO_TUI_CACHE", _CACHE)


@pytest.fixture
def service(private_home, monkeypatch):
    monkeypatch.setattr("ipo_tui.llm.service.PAUSES", (0.01, 0.01, 0.01))
    with Service() as running:
        for name, value in running.environment.items():
            monkeypatch.setenv(name, value)
        yield running


@pytest.fixture(scope="session")
def tiny_clip(tmp_path_factory):
    """The `--model` of a random CLIP that reads a character a token, and 77 at most."""
    return tiny_transformers(tmp_path_factory.mktemp("tiny-clip"), "clip")


@pytest.fixture(scope="session")
def tiny_vlm(tmp_path_factory):
    """The `--llm` of a random vision-language model."""
    return tiny_qwen(tmp_path_factory.mktemp("tiny-vlm"))


@pytest.fixture(scope="session")
def colours(tmp_path_factory):
    """Twelve swatches each of blue, green, red and yellow. Shared, so never changed."""
    return colour_folders(tmp_path_factory.mktemp("data") / "colours")


@pytest.fixture(scope="session")
def real_sample(tmp_path_factory):
    """Unzips `eurosat`, `oxford_pets` or `oxford_flowers` and gives its folder, or skips."""
    folder = tmp_path_factory.mktemp("samples")

    def unzip(name):
        archive = SAMPLES / f"{name}.zip"
        if not archive.exists():
            pytest.skip(f"{archive.name} is not in {SAMPLES}; IPO_TUI_SAMPLES names its folder")
        if not (folder / name).exists():
            with zipfile.ZipFile(archive) as file:
                file.extractall(folder)
        return folder / name

    return unzip
