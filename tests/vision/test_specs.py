import subprocess
import sys

import pytest
from huggingface_hub import constants

from ipo_tui.errors import UserError
from ipo_tui.vision.specs import ModelSpec, absolute_model, check_model, download_note, parse_model


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("siglip", ("transformers", "repo", "google/siglip-base-patch16-224")),
        ("clip", ("open_clip", "tag", "ViT-B-16-quickgelu/openai")),
        ("open_clip:hf-hub:owner/model-1.0", ("open_clip", "repo", "owner/model-1.0")),
    ],
)
def test_a_spec_names_a_library_and_a_source(spec, expected):
    assert parse_model(spec) == ModelSpec(*expected)


@pytest.mark.parametrize(
    "spec",
    ["", "resnet", "hf:", "owner/model", "open_clip:ViT-B-16", "open_clip:hf-hub:", "open_clip:local-dir:"],
)
def test_a_malformed_spec_gets_the_list_of_forms(spec):
    with pytest.raises(UserError, match="open_clip:ARCH/TAG"):
        check_model(spec)


@pytest.mark.parametrize("prefix", ["hf:", "open_clip:local-dir:"])
def test_a_folder_must_exist_and_hold_a_model(prefix, tmp_path, monkeypatch):
    with pytest.raises(UserError, match="no model folder"):
        check_model(f"{prefix}{tmp_path}/gone")
    with pytest.raises(UserError, match=r"config\.json"):
        check_model(f"{prefix}{tmp_path}")
    (tmp_path / "my/model").mkdir(parents=True)
    (tmp_path / "my/model" / ("config.json" if prefix == "hf:" else "open_clip_config.json")).touch()
    monkeypatch.chdir(tmp_path)
    assert absolute_model(f"{prefix}my/model") == f"{prefix}{tmp_path}/my/model"


def test_the_download_is_announced_until_the_weights_are_cached(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    assert download_note("siglip") == "google/siglip-base-patch16-224 (0.8 GB)"
    repo = tmp_path / "models--google--siglip-base-patch16-224"
    (repo / "snapshots/main").mkdir(parents=True)
    for file in ("config.json", "model.safetensors", "preprocessor_config.json", "tokenizer_config.json"):
        assert download_note("siglip")
        (repo / "snapshots/main" / file).touch()
    assert download_note("siglip") is None


def test_checking_a_spec_imports_no_torch():
    script = "import sys, ipo_tui.vision.specs as s; s.download_note('siglip'); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
