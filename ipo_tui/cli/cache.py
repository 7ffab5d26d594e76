"""`ipo-tui cache clear`: free the space of embeddings, captions, remembered answers and unpacked images."""

import shutil
from argparse import Namespace

from ipo_tui.cli.output import print_json, say, size_text
from ipo_tui.data.readers import unpacked
from ipo_tui.paths import CACHES, UNPACKED, bytes_in, cache_folder


def main(args: Namespace) -> None:
    """Only our own folders go, since `IPO_TUI_CACHE` may name one that holds other things."""
    root = cache_folder()
    folders = [root / name for name in CACHES]
    before = sum(map(bytes_in, (*folders, root / UNPACKED)))
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)  # a running worker may be adding to it
    unpacked.trim(0)
    left = sum(map(bytes_in, (*folders, root / UNPACKED)))
    if args.json:
        print_json({"path": str(root), "freed_bytes": max(before - left, 0), "left_bytes": left})
    else:
        rest = f"; {size_text(left)} is in use or cannot be removed" if left else ""
        say(f"Freed {size_text(max(before - left, 0))} in {root}{rest}. Runs and downloaded models stay.")
