"""Cuts the demo's sample from Debian's `dataset-fashion-mnist`: the first images of each class."""

import argparse
import gzip
from pathlib import Path

import numpy as np
from PIL import Image

CLASSES = (
    "t-shirt",
    "trouser",
    "pullover",
    "dress",
    "coat",
    "sandal",
    "shirt",
    "sneaker",
    "bag",
    "ankle_boot",
)
SPLITS = {"train": ("train", 16), "test": ("t10k", 20)}  # the source's prefix, and images a class


def read_idx(path: Path, header_bytes: int) -> np.ndarray:
    return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header_bytes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "data" / "fashion-mnist")
    args = parser.parse_args()
    if not args.source.is_dir():
        parser.error(f"{args.source} is missing; install dataset-fashion-mnist or give --source")
    for split, (prefix, count) in SPLITS.items():
        images = read_idx(args.source / f"{prefix}-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28)
        labels = read_idx(args.source / f"{prefix}-labels-idx1-ubyte.gz", 8)
        for label, name in enumerate(CLASSES):
            folder = args.out / split / f"{label}_{name}"
            folder.mkdir(parents=True, exist_ok=True)
            for index in np.flatnonzero(labels == label)[:count]:
                Image.fromarray(images[index]).save(folder / f"{index:05}.png", optimize=True)


if __name__ == "__main__":
    main()
