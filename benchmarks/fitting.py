"""The cost of the default command beside a plain linear probe, of a refit, and of ten times the data."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from quality import searched
from samples import scoring

from ipo_tui.core import fit, threads_for
from ipo_tui.prompts.protocols import silent
from ipo_tui.search.estimate import fitted
from ipo_tui.search.fitter import refitted

PROBE = """
import sys, torch
from pathlib import Path
from PIL import Image
from sklearn.linear_model import LogisticRegression
from transformers import AutoImageProcessor, AutoModel

name, paths = "google/siglip2-base-patch16-224", sorted(Path(sys.argv[1]).glob("train/*/*"))
dtype = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
model, processor = AutoModel.from_pretrained(name, dtype=dtype), AutoImageProcessor.from_pretrained(name)
rows = []
with torch.no_grad():
    for start in range(0, len(paths), 16):
        images = [Image.open(each).convert("RGB") for each in paths[start : start + 16]]
        pixels = processor(images, return_tensors="pt")
        rows.append(model.get_image_features(pixels["pixel_values"].to(dtype)).pooler_output.float())
features = torch.nn.functional.normalize(torch.cat(rows)).numpy()
LogisticRegression(C=100, max_iter=1000).fit(features, [each.parent.name for each in paths])
"""
SIZES = ((10, 16), (100, 16), (1000, 16), (10, 160), (10, 1600), (10, 10000))  # classes and shots


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def command(options):
    """Each starts a new process, and nothing is cached but the model's files."""
    folder = options.samples / options.sample
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"IPO_TUI_HOME": home, "IPO_TUI_CACHE": home}

        def timed(*arguments):
            line = [sys.executable, *arguments]
            return seconds(lambda: subprocess.run(line, env=environment, check=True, capture_output=True))

        ours = timed("-m", "ipo_tui", "run", folder, "--llm", "none", "--device", "cpu", "--headless")
        probe = timed("-c", PROBE, folder)
    print(f"the command {ours:.1f} s | a plain probe {probe:.1f} s | ratio {ours / probe:.2f}")


def refit(options):
    """The words, the examples and the held-out pass, as after a relabel."""
    for options.descriptions in ("none", "true"):
        state = searched(options, options.sample, 1)
        scorers = scoring(state).scorers

        def work(state=state, scorers=scorers):
            if state.best.prompt_set.centring:
                refitted(state, scorers, state.best, silent)
            fitted(state, scorers, state.best.prompt_set, True)

        with threads_for(len(state.selection.train)):
            taken = median(seconds(work) for _ in range(11))
        print(f"{len(state.selection.train)} images, {len(state.result.sentences)} sentences | {taken:.3f} s")


def scale(options):
    """`fit` on seeded random features as wide as SigLIP's, with its tuning."""
    for classes, shots in SIZES:
        random, labels = np.random.default_rng(0), np.repeat(np.arange(classes), shots)
        means = random.standard_normal((4, classes, 768), np.float32) / 8
        layers = [each[labels] + random.standard_normal((len(labels), 768), np.float32) for each in means]
        names = means[0] + random.standard_normal((classes, 768), np.float32) / 4
        taken = seconds(lambda given=(layers, labels, names): fit(*given))
        print(f"{classes:,} classes, {len(labels):,} images | {taken:.2f} s", flush=True)


def main():
    measures = {each.__name__: each for each in (command, refit, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=lambda text: Path(text).absolute(), help="a folder of them, unzipped")
    parser.add_argument("measures", nargs="+", choices=measures)
    parser.add_argument("--sample", default="tomato", help="one with class folders under train/")
    parser.set_defaults(llm="none", model="siglip2", name="quality")
    options = parser.parse_args()
    for name in options.measures:
        measures[name](options)


if __name__ == "__main__":
    main()
