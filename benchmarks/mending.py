"""On the samples: the estimate on bursts of frames, the audit's finds, the queue's gain, a relabel's time.

Its runs are ordinary ones under IPO_TUI_HOME. It shares the searches of `quality.py`.
"""

import argparse
import random
import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median

from PIL import Image
from quality import SAMPLES, searched
from samples import after, opened, scoring, without_labels

from ipo_tui.analysis import audit
from ipo_tui.data.images import file_digest
from ipo_tui.data.selection import Sample
from ipo_tui.data.selector import select
from ipo_tui.operations.data import Label, NextImages
from ipo_tui.operations.history import Update
from ipo_tui.operations.search import Go
from ipo_tui.prompts.protocols import silent
from ipo_tui.run.creation import create_run
from ipo_tui.search.estimate import estimator_of

WRONG, LOOKED_AT, COPIES, LABELS, RANDOM_DRAWS = 0.05, 0.10, 10, 48, 3
OBJECTS, FRAMES = 4, 6


def on_test(state):
    return scoring(state).on_test([state.result], examples=state.examples).rows[0].base


def frames(state, seed):
    """Four objects a class, at six shifted frames each. The test images show other objects."""
    selection, draws = state.selection, random.Random(seed)
    with tempfile.TemporaryDirectory() as root:
        for label, each in enumerate(selection.classes):
            for side in ("train", "test"):
                Path(root, side, each.label).mkdir(parents=True)
            for sample in (x for x in selection.test if x.label == label):
                shutil.copy(Path(selection.root, sample.path), Path(root, "test", each.label))
            for sample in [x for x in selection.train if x.label == label][:OBJECTS]:
                image = Image.open(Path(selection.root, sample.path)).convert("RGB")
                for _ in range(FRAMES):
                    left, top, right, bottom = (draws.uniform(0, 0.04) * side for side in 2 * image.size)
                    frame = image.resize(
                        image.size, box=(left, top, image.width - right, image.height - bottom)
                    )
                    frame.save(Path(root, "train", each.label, f"{draws.getrandbits(48):x}.jpg"), quality=90)
        settings = replace(state.settings, dataset=root, shots="all")
        state = after(create_run(settings, select(settings)), Go(auto=True))
        own, groups = state.estimate, len({x.group or x.digest for x in state.selection.train})
        return {
            "groups": groups,
            "estimate": own.accuracy,
            "low": own.low,
            "high": own.high,
            "test": on_test(state),
        }


def labels(state, seed):
    """The whole search runs on the changed labels."""
    selection, draws = state.selection, random.Random(seed)
    wrong = draws.sample(selection.train, round(WRONG * len(selection.train)))
    count = len(selection.classes)
    train = [
        replace(each, label=(each.label + draws.randrange(1, count)) % count) if each in wrong else each
        for each in selection.train
    ]
    noisy = after(create_run(state.settings, replace(selection, train=tuple(train))), Go(auto=True))
    first = estimator_of(noisy, scoring(noisy).scorers).suspects()[: round(LOOKED_AT * len(train))]
    return {"found, %": 100 * len({x.path for x in first} & {x.path for x in wrong}) / len(wrong)}


def duplicates(state, seed):
    selection, draws, copies = state.selection, random.Random(seed), {}
    with tempfile.TemporaryDirectory() as folder:
        for number, each in enumerate(draws.sample(selection.train, COPIES)):
            image, path = (
                Image.open(Path(selection.root, each.path)).convert("RGB"),
                Path(folder, f"{number}.jpg"),
            )
            scale = draws.uniform(0.5, 1.5)
            image.resize([round(scale * side) for side in image.size]).save(
                path, quality=draws.randint(50, 90)
            )
            copies[each.path, str(path)] = Sample(str(path), each.label, file_digest(path))
        tested = replace(selection, test=(*selection.test, *copies.values()))
        pairs = {each.paths for each in audit.duplicates(tested, silent)}
    return {f"found of {COPIES}": len(pairs & copies.keys()), "other pairs": len(pairs - copies.keys())}


def queue(state, seed):
    """The training images lose their labels, and the data's own labels answer the queue."""
    selection = state.selection
    truth = {each.path: selection.classes[each.label].label for each in selection.train}
    pool = without_labels(selection)
    folder = create_run(state.settings, pool)
    found = {"no labels": on_test(after(folder, Update()))}
    for _ in range(LABELS):
        [offer] = opened(folder).do(NextImages())
        last = after(folder, Label((offer.path,), truth[offer.path]))
    at_random = []
    for draw in range(RANDOM_DRAWS):
        paths = random.Random(f"{seed} {draw}").sample(sorted(truth), LABELS)
        classes = sorted({truth[path] for path in paths})
        edits = (Label(tuple(x for x in paths if truth[x] == label), label, True) for label in classes)
        at_random.append(on_test(after(create_run(state.settings, pool), Update(), *edits)))
    return found | {"queue": on_test(last), "at random": fmean(at_random)}


def relabel(state, seed):
    """From the command to the recorded estimate, beside a new search with its embeddings cached."""
    folder, seconds = create_run(state.settings, state.selection), []
    start = time.perf_counter()
    after(folder, Go(auto=True))
    search = time.perf_counter() - start
    for each in random.Random(seed).sample(state.selection.train, 5):
        start = time.perf_counter()
        assert after(folder, Label((each.path,), state.classes[each.label - 1].label)).estimated
        seconds.append(time.perf_counter() - start)
    return {"seconds": median(seconds), "a new search": search}


MEASURES = {each.__name__: each for each in (frames, labels, duplicates, queue, relabel)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=lambda text: Path(text).absolute(), help="a folder of them")
    parser.add_argument("measures", nargs="+", choices=MEASURES)
    parser.add_argument("--sets", nargs="+", default=SAMPLES)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--name", default="quality", help="begins the searches' names")
    parser.set_defaults(llm="none", descriptions="none", model="siglip2")
    options = parser.parse_args()
    for name in options.measures:
        for sample in options.sets:
            rows = [MEASURES[name](searched(options, sample, seed), seed) for seed in options.seeds]
            cells = (f"{key} {fmean(row[key] for row in rows):.2f}" for key in rows[0])
            print(name, sample, *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
