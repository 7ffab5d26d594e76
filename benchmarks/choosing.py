"""Rules for choosing among templates at 1 shot, and weights for descriptions, with CLIP ViT-B/16.

It reads no test image and no novel class. The base classes are split at random into seen and unseen, a rule
chooses on one image of each seen class, and the other images give seen / unseen accuracy.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from open_clip import OPENAI_IMAGENET_TEMPLATES
from scipy.special import log_softmax

from ipo_tui.core.classifier import unit
from ipo_tui.data.class_files import apply_class_file
from ipo_tui.data.selector import select
from ipo_tui.prompts.classifier import template_vectors
from ipo_tui.prompts.protocols import silent
from ipo_tui.prompts.sets import CLASS, SEED
from ipo_tui.run.options import with_options
from ipo_tui.search.models import KeptModels
from ipo_tui.search.templates import GENERAL, task_templates
from ipo_tui.settings import Settings

# The kind of thing and of picture, the task, and the training and validation images of a class.
SETS = {
    "eurosat": ("land", "satellite image", "satellite images of land use", 3, 40),
    "oxford_pets": ("pet", "photo", "photos of cat and dog breeds", 3, 12),
    "oxford_flowers": ("flower", "photo", "photos of flowers", 16, 0),
}
# Model-written, to stand for what an LLM proposes.
FRAMES = """a {m} of a *|a {m} of a * {k}|a close-up {m} of a * {k}|a {k} {m} showing *
a clear {m} of the {k} called *|this {k} is a *|a typical * {k}|a detailed {m} of a {k}, the *
a {m} of *, a kind of {k}|a low resolution {m} of *|a centered {m} of a *|a beautiful {m} of the * {k}
identify the * {k}|{k}: *|an example {m} of *|a {m} of a * in natural colours|a sharp, well lit {m} of a *
a {m} of a {k} known as *|* {k}, {m}|a cropped {m} with a * in it"""
SPLITS, SENTENCES = 60, 5
LOADED = KeptModels()


def ranked(pool, images, labels, classes):
    """The pool [templates, classes, dim], best first: by accuracy, and by loss."""
    logs = log_softmax(100 * images @ pool[:, classes].transpose(0, 2, 1), axis=2)
    truths = np.searchsorted(classes, labels)
    losses = -logs[:, np.arange(len(truths)), truths].mean(1)
    return pool[np.lexsort((losses, -(logs.argmax(2) == truths).mean(1)))], pool[np.argsort(losses)]


def accuracy(vectors, images, labels, classes):
    own = np.isin(labels, classes)
    return 100 * (classes[(images[own] @ unit(vectors[classes]).T).argmax(1)] == labels[own]).mean()


def with_descriptions(templates, classes, embed, cupl, dclip):
    def mean(texts):
        return np.array([embed(own[:SENTENCES]).mean(0) for own in texts])

    captions, phrases = (
        [x.descriptions for x in apply_class_file(str(f), classes)[0]] for f in (cupl, dclip)
    )
    kinds = {
        "CuPL's captions": mean([[x for x in own if len(x) < 200][::4] for own in captions]),
        "DCLIP's phrases": mean(phrases),
        "the name and DCLIP's phrases": mean(
            [[f"{each.name}: {x}" for x in own] for each, own in zip(classes, phrases, strict=True)]
        ),
    }
    return {f"… and {name}, at {w}": templates + w * x for name, x in kinds.items() for w in (0.5, 2)}


def figures(name, folder):
    kind, medium, task, shots, val_shots = SETS[name]
    options = {"dataset": name, "model": "clip", "novel": "half", "shots": shots, "val_shots": val_shots}
    settings = with_options(Settings("", precision="fp32"), {k: str(v) for k, v in options.items()})
    selection = select(settings)
    embedder, samples = (
        LOADED.embedder_for(selection.pixels.onto(settings), silent),
        selection.train + selection.val,
    )
    images, labels = (
        embedder.images(Path(selection.root), samples).numpy(),
        np.array([x.label for x in samples]),
    )
    classes = [selection.classes[index] for index in selection.base]

    def embed(texts):
        return embedder.texts(texts).numpy()

    frames = FRAMES.format(k=kind, m=medium).replace("*", CLASS).replace("\n", "|").split("|")
    pool = template_vectors(
        [SEED.text, *frames, *(f(CLASS) for f in OPENAI_IMAGENET_TEMPLATES[::4])], classes, embed
    )
    free = template_vectors([*task_templates(task), *GENERAL[:2]], classes, embed).mean(0)
    files = (folder / f"{name}-{each}.json" for each in ("CuPL", "DCLIP"))
    fixed = {"the task's and two general templates": free} | with_descriptions(free, classes, embed, *files)
    random, found = np.random.default_rng(0), defaultdict(list)
    for _ in range(SPLITS):
        unseen, seen = map(np.sort, np.split(random.permutation(len(classes)), [len(classes) // 2]))
        drawn = np.array([random.permutation(np.flatnonzero(labels == each))[:5] for each in seen])
        shot, val, every = drawn[:, 0], drawn[:, 1:].ravel(), drawn.ravel()
        by_accuracy, by_loss = ranked(pool, images[shot], labels[shot], seen)
        rules = {"the best by accuracy": by_accuracy[0], "the best by loss": by_loss[0]}
        rules["the best 3 by accuracy"] = by_accuracy[:3].mean(0)
        rules |= {f"the best {count} by loss": by_loss[:count].mean(0) for count in (3, 5, 8)}
        rules["the best on 4 validation images"] = ranked(pool, images[val], labels[val], seen)[0][0]
        rules["the best 3 by loss on all 5 images"] = ranked(pool, images[every], labels[every], seen)[1][
            :3
        ].mean(0)
        rest = np.setdiff1d(np.arange(len(labels)), every)
        for rule, vectors in (rules | fixed).items():
            found[rule].append([accuracy(vectors, images[rest], labels[rest], x) for x in (seen, unseen)])
    return {rule: np.mean(rows, axis=0) for rule, rows in found.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("descriptions", type=Path, help="a folder with SET-CuPL.json and SET-DCLIP.json")
    folder = parser.parse_args().descriptions
    columns = [figures(name, folder) for name in SETS]
    print("rule", *SETS, "mean", sep=" | ")
    for rule in columns[0]:
        cells = [each[rule] for each in columns]
        print(
            rule, *(f"{seen:.1f} / {unseen:.1f}" for seen, unseen in (*cells, np.mean(cells, 0))), sep=" | "
        )


if __name__ == "__main__":
    main()
