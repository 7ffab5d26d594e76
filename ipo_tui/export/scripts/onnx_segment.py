"""Segments images with the ONNX file beside this script: a mask in --out and a JSON line for each.

Needs onnxruntime, numpy and pillow; for HEIC, pillow-heif. From Python: `Segmenter().segment(paths)`.
"""

import json
from argparse import ArgumentParser
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ipo_tui.export.scripts.frames import Row, Sources, batches, frames_of, print_rows, unreadable
from ipo_tui.export.scripts.session import BATCH_SIZE, MODEL, OnnxModel


class Segmenter(OnnxModel):
    def segment(self, paths: Sources, batch_size: int = BATCH_SIZE) -> Iterator[Row]:
        """A row for each image, in order. Its `mask` is a picture of the indices of the data's own masks."""
        for batch in batches(paths, self.recipe, batch_size):
            frames = frames_of(batch, self.recipe)
            logits = iter(self.session.run(["logits"], {"frames": frames})[0] if len(frames) else ())
            for read in batch:
                if read.frame is None:
                    yield unreadable(read)
                else:
                    yield {"path": read.path, **self._described(*pixel_labels(next(logits), read.size))}

    def _described(self, labels: NDArray[np.int32], confidence: NDArray[np.float32]) -> Row:
        """An image's row, from its pixels' classes. The label is the largest class but the background."""
        background, indices, palette = (
            json.loads(self.metadata[key]) for key in ("background", "mask_indices", "palette")
        )
        shares = np.bincount(labels.ravel()) / labels.size
        present = sorted(np.flatnonzero(shares).tolist(), key=lambda label: -shares[label])
        largest = next((label for label in present if label != background), present[0])
        mask = Image.fromarray(np.array(indices, np.uint8 if palette else np.uint16)[labels])
        if palette:
            mask.putpalette(palette)
        return {
            "label": self.labels[largest],
            "confidence": float(confidence[labels == largest].mean()),
            "shares": {self.labels[label]: float(shares[label]) for label in present},
            "mask": mask,
        }


def pixel_labels(
    logits: NDArray[np.float32], size: tuple[int, int]
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """Each pixel's class and its probability, both [height, width], from logits [rows, columns, classes]."""
    width, height = size
    wide, down = _bilinear(logits.shape[1], width) @ logits, _bilinear(len(logits), height)
    labels, confidence = np.empty((height, width), np.int32), np.empty((height, width), np.float32)
    for row, weights in enumerate(down):
        line = np.tensordot(weights, wide, 1)
        labels[row], confidence[row] = line.argmax(1), 1 / np.exp(line - line.max(1, keepdims=True)).sum(1)
    return labels, confidence


def _bilinear(patches: int, pixels: int) -> NDArray[np.float32]:
    """The weights [pixels, patches] of a linear interpolation along one side."""
    centres = ((np.arange(pixels) + 0.5) * patches / pixels - 0.5).clip(0, patches - 1)
    return np.asarray(np.maximum(1 - abs(centres[:, None] - np.arange(patches)), 0), np.float32)


def saved(row: Row, folder: Path) -> Row:
    """Saves the row's mask under its image's name, numbered if taken, and returns the row with that path."""
    if "mask" not in row:
        return row
    folder.mkdir(parents=True, exist_ok=True)
    names = (folder / f"{Path(row['path']).stem}{f'-{n}' if n else ''}.png" for n in count())
    file = next(name for name in names if not name.exists())
    row["mask"].save(file)
    return row | {"mask": str(file)}


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", metavar="IMAGE_OR_FOLDER")
    parser.add_argument("--out", type=Path, default=Path("predicted-masks"), help="default: predicted-masks")
    parser.add_argument(
        "--batch-size", type=int, default=BATCH_SIZE, metavar="N", help="default: %(default)s"
    )
    parser.add_argument("--model", default=MODEL, metavar="FILE", help="default: the one beside this script")
    parser.add_argument("--threads", type=int, default=0, metavar="N", help="default: one for each core")
    args = parser.parse_args()
    try:
        rows = Segmenter(args.model, args.threads).segment(args.paths, args.batch_size)
        print_rows(saved(row, args.out) for row in rows)
    except OSError as error:
        parser.exit(2, f"{error}\n")
