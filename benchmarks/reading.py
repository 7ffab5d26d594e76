"""A first run's checking, hashing and decoding, with a model that costs nothing.

Beside it: an earlier commit, and a torch `DataLoader` with one worker a core and open_clip's preprocessing.
"""

import argparse
import io
import os
import subprocess
import sys
import tempfile
import threading
import time
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from PIL import Image
from release import BASELINE_HELP, FIRST_RELEASE, versions

SIZES = {"photos": (4000, 3000), "small": (64, 64)}


def make_files(folder, size, count):
    """Eight pictures with grain at several scales, each many times under another comment."""
    generator, pictures = np.random.default_rng(0), []
    for _ in range(8):
        shapes = ((max(size[1] // scale, 1), max(size[0] // scale, 1), 3) for scale in (200, 8))
        coarse, fine = (Image.fromarray(generator.integers(0, 256, x, np.uint8)).resize(size) for x in shapes)
        Image.blend(coarse, fine, 0.3).save(file := io.BytesIO(), "JPEG", quality=92)
        pictures.append(file.getvalue())
    for number in range(count):
        path = folder / ("test" if number % 5 == 0 else "train") / f"kind {number % 4}" / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        picture = pictures[number % 8]
        path.write_bytes(picture[:2] + b"\xff\xfe\x00\x0a%08d" % number + picture[2:])


def free_model(pixels):
    return pixels[:, 0, :2].flatten(1)


def first_run(folder):
    """Images a second, in this checkout or in the baseline."""
    from ipo_tui.data.selector import select
    from ipo_tui.prompts.protocols import silent
    from ipo_tui.prompts.scores import ModelFacts
    from ipo_tui.settings import Settings

    if find_spec("ipo_tui.vision.cache"):
        from ipo_tui.vision.cache import ImageEmbeddings
        from ipo_tui.vision.encoder import Preprocessing
    else:  # the first release
        from ipo_tui.vision.image_embeddings import ImageEmbeddings
        from ipo_tui.vision.preprocessing import Preprocessing

    model = torch.nn.Linear(1, 1)
    encoder = SimpleNamespace(model=model, visual=model, encode_images=free_model)
    preprocessing = Preprocessing("crop", 224, 224, Image.BICUBIC, (0.5,) * 3, (0.25,) * 3, 224, "round")
    images = ImageEmbeddings(encoder, preprocessing, ModelFacts("free", "fp32", ""), 448, threading.Lock())
    start = time.perf_counter()
    selection = select(Settings(str(folder), shots="all"))
    count = len(images.embed(folder, selection.train + selection.test, silent))
    return count / (time.perf_counter() - start)


def data_loader(folder):
    import open_clip
    from torchvision.datasets import ImageFolder

    start, workers = time.perf_counter(), len(os.sched_getaffinity(0))
    files = ImageFolder(folder, open_clip.image_transform(224, is_train=False))
    count = sum(len(free_model(x)) for x, _ in torch.utils.data.DataLoader(files, 32, num_workers=workers))
    return count / (time.perf_counter() - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", default=FIRST_RELEASE, help=BASELINE_HELP)
    parser.add_argument("--photos", type=int, default=2000, help="JPEGs of 12 megapixels")
    parser.add_argument("--small", type=int, default=20_000, help="JPEGs of 64×64")
    parser.add_argument("--cores", type=int, help="default: all")
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        print(globals()[options.child[0]](Path(options.child[1])))
        return
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.cores])
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        readers = {name: ("first_run", each) for name, each in versions(options.baseline, scratch).items()}
        readers["DataLoader"] = "data_loader", os.environ.copy()
        for kind, size in SIZES.items():
            if count := getattr(options, kind):
                make_files(scratch / kind, size, count)
                for name, (function, environment) in readers.items():
                    command = [sys.executable, __file__, "--child", function, scratch / kind]
                    own = environment | {"IPO_TUI_CACHE": str(scratch / f"{kind} {name}")}
                    rate = float(subprocess.check_output(command, env=own))
                    print(f"{count:,} {kind}, {name}: {rate:,.1f} images/s", flush=True)


if __name__ == "__main__":
    main()
