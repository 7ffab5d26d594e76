"""Finds the files that a manifest or a split file names, as the system that wrote it would."""

import os
import posixpath
from collections.abc import Sequence
from pathlib import Path

from ipo_tui.datasets.files import is_image_name, is_junk
from ipo_tui.datasets.spelling import composed, printable, some
from ipo_tui.errors import UserError

_PROBES = 20


class Locator:
    """Paths start at the listing file's folder, or at the one folder under it that holds the images."""

    def __init__(self, source: Path, paths: Sequence[str]) -> None:
        self._root = f"{source.parent}/"
        self._folders: dict[str, dict[str, list[str]]] = {}
        self._start = self._choose_start(source, paths[:: max(1, len(paths) // _PROBES)])

    def find(self, path: str) -> str | None:
        """The path as the disk spells it, relative to the listing file's folder where it is inside."""
        return self._find(self._start, path)

    def _choose_start(self, source: Path, probes: Sequence[str]) -> str:
        level = [""]
        for _ in range(3):
            hits = {start: sum(bool(self._find(start, path)) for path in probes) for start in level}
            most = max(hits.values(), default=0)
            best = sorted(start for start in level if hits[start] == most)
            if most and len(best) > 1:
                raise UserError(
                    f"{source.name} names {printable(probes[0])}, and {some(best)} each hold such files; "
                    "write the folder into its paths."
                )
            if most:
                return best[0]
            level = [folder for start in level for folder in self._subfolders(start)][:200]
        return ""

    def _subfolders(self, folder: str) -> list[str]:
        _, names, _ = next(os.walk(self._root + folder), ("", [], []))
        return [posixpath.join(folder, name) for name in sorted(names) if not is_junk(name)]

    def _find(self, start: str, path: str) -> str | None:
        path = path.replace("\\", "/")
        if path.startswith("~/"):
            path = f"{Path.home()}{path[1:]}"
        path = posixpath.join(start, path).removeprefix(self._root)
        if ".." not in path:  # the parent of a linked folder is not the folder that holds the link
            path = posixpath.normpath(path)
        if os.path.isfile(posixpath.join(self._root, path)):  # noqa: PTH113 (never raises)
            return path
        found = "/" if path.startswith("/") else ""
        for part in filter(None, path.split("/")):
            names = [part] if part in (".", "..") else self._spellings(found).get(_fold(part), [])
            if part not in names and len(names) != 1:
                return None
            found = posixpath.join(found, part if part in names else names[0])
        return found if os.path.isfile(posixpath.join(self._root, found)) else None  # noqa: PTH113

    def _spellings(self, folder: str) -> dict[str, list[str]]:
        """A folder's names by their folded form. An image also answers to its name without extension."""
        if folder not in self._folders:
            _, folders, files = next(os.walk(posixpath.join(self._root, folder)), ("", [], []))
            spellings: dict[str, list[str]] = {}
            for name in (*folders, *files):
                spellings.setdefault(_fold(name), []).append(name)
                if is_image_name(name):
                    spellings.setdefault(_fold(name.rpartition(".")[0]), []).append(name)
            self._folders[folder] = spellings
        return self._folders[folder]


def none_found(source: Path, example: str) -> UserError:
    return UserError(
        f"None of the images in {source.name} exists, such as {printable(example)}; "
        f"write paths that are absolute or start at {source.parent}."
    )


def _fold(name: str) -> str:
    return composed(name).casefold()
