"""CLIP ViT-B/16 with the hand-written templates, against Zhou, Yang, Loy and Liu's figures (CVPR 2022)."""

import os
from pathlib import Path

import pytest
from huggingface_hub import try_to_load_from_cache

from ipo_tui.data.readers.coop import known_set, split_departure
from ipo_tui.data.selector import select
from ipo_tui.settings import Settings

DATA = os.environ.get("IPO_TUI_DATA")
PUBLISHED = {
    "imagenet": (72.43, 68.14),
    "caltech101": (96.84, 94.00),
    "oxford_pets": (91.17, 97.26),
    "stanford_cars": (63.37, 74.89),
    "oxford_flowers": (72.08, 77.80),
    "food101": (90.10, 91.22),
    "fgvc_aircraft": (27.19, 36.29),
    "sun397": (69.36, 75.35),
    "dtd": (53.24, 59.90),
    "eurosat": (56.48, 64.05),
    "ucf101": (70.53, 77.50),
}


def has_weights():
    import open_clip

    repo = open_clip.get_pretrained_cfg("ViT-B-16-quickgelu", "openai")["hf_hub"].rstrip("/")
    files = ("open_clip_model.safetensors", "open_clip_pytorch_model.bin")
    return any(isinstance(try_to_load_from_cache(repo, each), str) for each in files)


@pytest.mark.parametrize("name", PUBLISHED)
def test_clip_gives_the_published_base_and_novel_accuracy_within_half_a_point(cli, warm_cache, name):
    known = known_set(name)
    if not (folder := DATA and known.find(Path(DATA))):
        pytest.skip("IPO_TUI_DATA names no CoOp data folder with this set")
    if reason := split_departure(folder, len(select(Settings(str(folder)), test_only=True).test)):
        pytest.skip(reason)
    if not has_weights():
        pytest.skip("CLIP's weights are not downloaded; any command with --model clip fetches them")
    flags = ("--model", "clip", "--precision", "fp32", "--prompt", known.template)
    [row] = cli.json("eval", folder, *flags)["results"]
    assert (row["base"], row["novel"]) == pytest.approx(PUBLISHED[name], abs=0.5)
