"""From a classifier's outputs to the rows that `predict --json` prints."""

from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ipo_tui.export.scripts.frames import Row, Sources, batches, frames_of, unreadable
from ipo_tui.prompts.sets import tags_label

Outputs = dict[str, NDArray[Any]]  # each has a row for each image
VERDICTS = ("accepted", "unsure", "none of these")


def verdict(known: bool, accepted: bool) -> str:
    return VERDICTS[0 if accepted else 1 if known else 2]


def labelled(
    paths: Sources,
    run: Callable[[NDArray[np.uint8]], Outputs],
    labels: list[str],
    recipe: Row,
    batch_size: int,
    top_k: int,
) -> Iterator[Row]:
    for batch in batches(paths, recipe, batch_size):
        frames = frames_of(batch, recipe)
        outputs, places = run(frames) if len(frames) else {}, iter(range(len(frames)))
        for read in batch:
            if read.frame is None:
                yield unreadable(read)
                continue
            place = next(places)
            own = {name: values[place] for name, values in outputs.items()}
            if "present" in own:
                yield {"path": read.path, **_tagged(own, labels)}
                continue
            order = np.argsort(-own["confidences"], kind="stable")[: max(1, top_k)]
            top = [
                {"label": labels[index], "confidence": float(own["confidences"][index])} for index in order
            ]
            trust: Row = {name: own[name].item() for name in ("probability", "known", "accepted")}
            trust["verdict"] = verdict(trust["known"], trust["accepted"])
            yield {"path": read.path, **top[0], "top": top, **trust}


def _tagged(outputs: Outputs, labels: list[str]) -> Row:
    """The fields of an image with tags. Its one label joins them, and is right if they all are."""
    shares, present, known = outputs["probabilities"], outputs["present"], bool(outputs["known"])
    tags, whole = list(compress(labels, present)), float(np.where(present, shares, 1 - shares).prod())
    top = {"label": tags_label(tags), "confidence": whole}
    trust = {"probability": whole, "known": known, "accepted": known, "verdict": verdict(known, known)}
    return {
        **top,
        "top": [top],
        **trust,
        "tags": tags,
        "probabilities": dict(zip(labels, shares.tolist(), strict=True)),
    }


def label_parser(about: str | None, batch_size: int) -> ArgumentParser:
    parser = ArgumentParser(description=about)
    parser.add_argument("paths", nargs="+", metavar="IMAGE_OR_FOLDER")
    parser.add_argument(
        "--batch-size", type=int, default=batch_size, metavar="N", help="default: %(default)s"
    )
    parser.add_argument("--top-k", type=int, default=1, metavar="K", help="labels in `top`; default: 1")
    return parser
