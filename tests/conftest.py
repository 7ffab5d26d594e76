"""What every test shares: a private home, no keys, and the optional real samples."""

import os
import zipfile
from pathlib import Path

import pytest

SAMPLES = Path(os.environ.get("IPO_TUI_SAMPLES") or Path(__file__).parents[2] / "shared" / "data")


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "IPO_TUI_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("IPO_TUI_HOME", str(tmp_path / "home"))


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
