"""Compares recipes for patch embeddings on training images alone: python benchmarks/patches.py DATASET"""

import argparse
import random
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace

import numpy as np
import torch

from ipo_tui.data.images import load_image
from ipo_tui.data.selector import select
from ipo_tui.prompts.protocols import silent
from ipo_tui.prompts.sets import SEED, PromptSet
from ipo_tui.search.sentences import sentences
from ipo_tui.search.templates import GENERAL
from ipo_tui.search.workspace import Workspace
from ipo_tui.settings import Settings
from ipo_tui.vision.embedder import load_embedder, load_encoder
from ipo_tui.vision.patch_tower import PatchRecipe
from ipo_tui.vision.segmentation import SegmentationScorer

SHOTS, HELD_OUT, DRAWS = 32, 96, 3
RECIPES = [
    PatchRecipe(attention, residual, smoothing)
    for attention, residual in (("stock", True), ("none", True), ("qq", False), ("qq", True), ("qq+kk", True))
    for smoothing in (0, 20, 10)
]


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--model", default="siglip")
    args = parser.parse_args()
    selection = select(Settings(args.dataset, shots="all", kind="segmentation", novel="none"))
    samples = random.Random(0).sample(selection.train, HELD_OUT + SHOTS * DRAWS)
    root, encoder = Path(selection.root), load_encoder(args.model)
    tower, preprocessing = encoder.patch_tower(), encoder.preprocessing.with_fit("squash")
    pixels = torch.from_numpy(np.stack([preprocessing.pixels(load_image(root / s.path)) for s in samples]))
    states = torch.cat([tower.states(batch) for batch in pixels.split(16)])
    embedder = load_embedder(args.model, "cpu", "auto", "squash")

    def scorer(patches, own):
        model = SimpleNamespace(
            logit_scale=embedder.logit_scale,
            texts=embedder.texts,
            progress=silent,
            device="cpu",
            patches=lambda _, asked, part: patches[[samples.index(each) for each in asked]],
        )
        return SegmentationScorer(model, root, selection.classes, own, points=4)

    def searched(shots):
        space = Workspace(shots, None, Settings(""), (), SEED, lambda _: True, silent)
        return sentences(space).choice or SEED

    print("| attention | residual | smoothing | templates | searched |\n|---|---|---|---|---|")
    for recipe in RECIPES:
        patches = torch.cat([replace(tower, recipe=recipe).finish(batch) for batch in states.split(16)])
        found = [searched(scorer(patches, samples[HELD_OUT + draw :: DRAWS])) for draw in range(DRAWS)]
        judge = scorer(patches, samples[:HELD_OUT])
        plain, fitted = (
            fmean(each.accuracy for each in judge.score(sets))
            for sets in ([SEED, *map(PromptSet.of, GENERAL)], found)
        )
        cells = (
            recipe.attention,
            "yes" if recipe.residual else "no",
            recipe.smoothing,
            f"{plain:.1f}",
            f"{fitted:.1f}",
        )
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)


if __name__ == "__main__":
    main()
