"""Test accuracy of `ipo-tui run SAMPLE --llm none --shots N`, beside the plain prompt and two linear heads.

Its runs are ordinary ones under IPO_TUI_HOME, so the same command resumes. With `--llm manual` it stops at
each run's request. With `--descriptions`, a sample's NAME-descriptions.csv is its `--classes`.
At 0 shots the run gets the training images without their labels.
"""

import argparse
import csv
import random
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from PIL import Image
from samples import LOADED, finished, sample_folder
from sklearn.linear_model import LogisticRegression

from ipo_tui.data.images import file_digest
from ipo_tui.paths import cache_folder
from ipo_tui.prompts.protocols import silent
from ipo_tui.prompts.sets import SEED
from ipo_tui.search.scoring import scoring_of
from ipo_tui.settings import Settings

SAMPLES = ("tomato", "eurosat", "trash", "steel", "oxford_pets", "oxford_flowers")
TINT, QUALITY, MOST_DEGRADED = (0.66, 0.6, 0.48), 30, 200  # factors for red, green and blue; JPEG's; images


def descriptions(options, sample, seed):
    file = options.samples / f"{sample}-descriptions.csv"
    if options.descriptions == "none" or not file.exists():
        return None
    if options.descriptions == "true":
        return str(file)
    header, *rows = csv.reader(file.read_text(encoding="utf-8").splitlines())
    labels, texts = map(list, zip(*rows, strict=True))
    random.Random(seed).shuffle(texts)
    with (shuffled := cache_folder() / f"{sample}-shuffled-{seed}.csv").open("w", newline="") as out:
        csv.writer(out).writerows([header, *zip(labels, texts, strict=True)])
    return str(shuffled)


def searched(options, sample, seed, shots=16):
    settings = Settings(
        str(sample_folder(options.samples, sample)),
        model=options.model,
        llm=options.llm,
        shots=shots or 16,
        seed=seed,
        classes=descriptions(options, sample, seed),
    )
    return finished(run_name(options, sample, seed, shots), settings, labelled=bool(shots))


def run_name(options, sample, seed, shots):
    model, llm = options.model.rsplit("/")[-1], options.llm.partition(":")[0]
    return "-".join(map(str, (options.name, model, llm, options.descriptions, sample, shots, seed)))


def degraded(selection):
    """With evenly spaced test images, each darkened, tinted and recompressed."""
    (folder := cache_folder() / "degraded").mkdir(exist_ok=True)
    test = []
    for each in selection.test[:: -(-len(selection.test) // MOST_DEGRADED)]:
        if not (path := folder / f"{each.digest}.jpg").exists():
            bands = Image.open(Path(selection.root, each.path)).convert("RGB").split()
            tinted = [band.point(lambda x, by=by: x * by) for band, by in zip(bands, TINT, strict=True)]
            Image.merge("RGB", tinted).save(path, quality=QUALITY)
        test.append(replace(each, path=str(path), digest=file_digest(path)))
    return replace(selection, test=tuple(test))


def figures(options, state):
    selection = degraded(state.selection) if options.degraded else state.selection
    embedder = LOADED.embedder_for(state.settings, silent)
    scoring = scoring_of(embedder, selection, state.classes, state.settings.metric)
    evaluated = scoring.on_test([SEED, state.result], True, state.examples)
    plain, whole = evaluated.rows
    found = {"plain": plain.base, "words": (whole.words_only or whole).base, "with examples": whole.base}
    if evaluated.linear_head is not None:
        probe = LogisticRegression(C=100, max_iter=1000).fit(*scoring.scorers.train.examples())
        found["linear head"] = evaluated.linear_head
        found["plain probe"] = 100 * probe.score(*scoring.all_on_test().examples())
    if (estimate := state.estimate).accuracy is not None and not options.degraded:
        found |= {"estimate": estimate.accuracy, "its error": abs(estimate.accuracy - whole.base)}
    return found


def line(name, rows):
    means = {key: fmean(row[key] for row in rows) for key in rows[0]}
    print(name, *(f"{key} {value:.1f}" for key, value in means.items()), sep=" | ", flush=True)
    return means


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "samples", type=lambda text: Path(text).absolute(), help="a folder of them, zipped or not"
    )
    parser.add_argument("--sets", nargs="+", default=SAMPLES)
    parser.add_argument("--model", default=Settings.model)
    parser.add_argument("--llm", default="none")
    parser.add_argument("--descriptions", choices=("none", "true", "shuffled"), default="none")
    parser.add_argument("--shots", nargs="+", type=int, default=[16, 4, 1])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument(
        "--degraded", action="store_true", help="test on darkened, tinted, recompressed images"
    )
    parser.add_argument("--name", default="quality", help="begins the runs' names")
    options = parser.parse_args()
    for shots in options.shots:
        means = []
        for sample in options.sets:
            if all(states := [searched(options, sample, seed, shots) for seed in options.seeds]):
                means.append(line(f"{sample}, {shots}", [figures(options, state) for state in states]))
        if means:
            line(f"mean, {shots}", means)


if __name__ == "__main__":
    main()
