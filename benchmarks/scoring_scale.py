"""Time and memory of scoring five new prompts as classes and cached images grow. CPU and Linux only."""

import argparse
import json
import os
import tempfile
import threading
from concurrent.futures import ProcessPoolExecutor
from dataclasses import astuple
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from open_clip import IMAGENET_CLASSNAMES
from scoring import CPU_TIME_HELP, STEP, choose_clock, random_clip

from ipo_tui.data.selection import Sample
from ipo_tui.prompts.sets import ClassName, PromptSet
from ipo_tui.vision.cache import DiskCache
from ipo_tui.vision.classification import ClassificationScorer
from ipo_tui.vision.embedder import Embedder, load_embedder

SIZES = [(51, 51 * 16), (500, 500 * 16), (1000, 100_000)]  # classes and images


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def class_names(count: int) -> list[ClassName]:
    """A seeded sample of ImageNet's, so that names are about as long at every size."""
    names = np.random.default_rng(0).permutation(IMAGENET_CLASSNAMES)[:count].tolist()
    return [ClassName(str(index), name) for index, name in enumerate(names)]


def cached_samples(embedder: Embedder, classes: int, images: int) -> list[Sample]:
    """Images that exist only as random embeddings in the cache."""
    cache, random = DiskCache("images", *astuple(embedder.facts)), np.random.default_rng(0)
    dim = embedder.texts(["warm up"]).shape[1]
    samples = [Sample(f"{index}.jpg", index % classes, random.bytes(32).hex()) for index in range(images)]
    for start in range(0, images, 1000):
        vectors = random.standard_normal((1000, dim), np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        cache.put(
            {s.digest: v.tobytes() for s, v in zip(samples[start : start + 1000], vectors, strict=False)}
        )
    return samples


def measure(model: str, classes: int, images: int, cpu_time: bool) -> dict[str, float]:
    clock = choose_clock(cpu_time)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["IPO_TUI_CACHE"] = cache
        embedder = load_embedder(model, "cpu", "fp32", "auto")
        sizes, finished = [resident_megabytes()], threading.Event()
        names = class_names(classes)
        scorer = ClassificationScorer(embedder, Path(), names, cached_samples(embedder, classes, images))

        def watch() -> None:
            while not finished.wait(0.01):
                sizes.append(resident_megabytes())

        threading.Thread(target=watch, daemon=True).start()
        start = clock()
        scorer.score([PromptSet.of(prompt) for prompt in STEP])
        seconds = clock() - start
        finished.set()
    return {"classes": len(names), "images": images, "seconds": seconds, "megabytes": max(sizes) - sizes[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--cpu-time", action="store_true", help=CPU_TIME_HELP)
    options = parser.parse_args()
    # A process for each size, so that none starts with another's freed memory.
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        model = random_clip(Path(folder))
        cases = [pool.submit(measure, model, *size, options.cpu_time).result() for size in SIZES]
    row = "{classes:5} classes {images:8,} images {seconds:6.1f} s {megabytes:6.0f} MB beyond the model"
    print(json.dumps({"cases": cases}) if options.json else "\n".join(row.format(**case) for case in cases))


if __name__ == "__main__":
    main()
