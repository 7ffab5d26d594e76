"""Finds the files that a manifest or a split file names, as the system that wrote it would."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from ipo_tui.data.catalog import Split, split_in
from ipo_tui.data.files import is_image_name, is_junk
from ipo_tui.data.readers.grids import NotAManifest
from ipo_tui.data.spelling import composed, plain_number, printable, some
from ipo_tui.errors import UserError

_PROBES = 40
_LEVELS, _FOLDERS_A_LEVEL = 4, 1000
_ADDRESS = re.compile(r"(?!file:)[a-z][a-z0-9]+://", re.IGNORECASE)
_UPLOADED = re.compile(r"((?:^|/)upload/(?:\d+/)?)[0-9a-f]{8}-")  # what Label Studio puts before a name
_NOT_IN_UPLOADS = re.compile(r"[^-\w.]")  # and what it drops from one, after turning spaces to underscores
_Level = tuple[str, ...]


class Disk:
    """The folders under a root. Each is listed once, and only when it is needed."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._prefix = posixpath.join(root, "")
        self._listed: dict[str, tuple[list[str], dict[str, list[str]]]] = {}
        self._holders: dict[_Level, dict[str, list[str]]] = {}

    def levels(self, top: str) -> Iterator[_Level]:
        """Yields the folder `top`, then the folders in it, and so on."""
        level: _Level = (top,)
        for _ in range(_LEVELS):
            yield level
            level = tuple(folder for start in level for folder in self._list(start)[0])[:_FOLDERS_A_LEVEL]

    def matches(self, level: _Level, path: str) -> dict[str, str]:
        """For each folder of a level that holds the path, the file as the disk spells it."""
        if len(level) != 1:
            if level not in self._holders:
                holders = self._holders[level] = {}
                for start in level:
                    for name in self._list(start)[1]:
                        holders.setdefault(name, []).append(start)
            level = tuple(_look_up(self._holders[level], path.partition("/")[0]))
        return {start: found for start in level if (found := self._file(start, path))}

    def _file(self, start: str, path: str) -> str | None:
        path = posixpath.join(start, path).removeprefix(self._prefix)
        if os.path.isfile(posixpath.join(self._prefix, path)):  # noqa: PTH113 (never raises)
            return path
        found = "/" if path.startswith("/") else ""
        for part in filter(None, path.split("/")):
            names = [part] if part in (".", "..") else _look_up(self._list(found)[1], part)
            if part not in names and len(names) != 1:
                return None
            found = posixpath.join(found, part if part in names else names[0])
        return found if os.path.isfile(posixpath.join(self._prefix, found)) else None  # noqa: PTH113

    def _list(self, folder: str) -> tuple[list[str], dict[str, list[str]]]:
        """A folder's subfolders, and its names by folded form. Images are also listed without extension."""
        if folder not in self._listed:
            _, folders, files = next(os.walk(posixpath.join(self._prefix, folder)), ("", [], []))
            spellings: dict[str, list[str]] = {}
            for name in (*folders, *files):
                spellings.setdefault(_fold(name), []).append(name)
                if is_image_name(name):
                    spellings.setdefault(stem := _fold(name.rpartition(".")[0]), []).append(name)
                    if _NOT_IN_UPLOADS.search(stem):
                        uploaded = _NOT_IN_UPLOADS.sub("", _fold(name).replace(" ", "_"))
                        spellings.setdefault(f"/{uploaded}", []).append(name)
                    if stem.isdigit():
                        spellings.setdefault(f"/{plain_number(stem)}", []).append(name)
            inside = [posixpath.join(folder, name) for name in sorted(folders) if not is_junk(name)]
            self._listed[folder] = inside, spellings
        return self._listed[folder]


class Locator:
    """Finds listed paths, which start at the listing file's folder or at image folders below it.

    Paths from another machine lose as few leading folders as it takes to find the files here.
    """

    def __init__(self, source: Path, paths: Sequence[str], disk: Disk | None = None) -> None:
        self._source, self._disk = source, disk or Disk(source.parent)
        self._probes = [_local(path) for path in paths[:: max(1, len(paths) // _PROBES)]]
        self._dropped, self._level, self._hits = self._search()

    @property
    def share(self) -> float:
        """The share of the paths that name a file, from 0 to 1, estimated from a sample."""
        return sum(map(bool, self._hits)) / max(1, len(self._hits))

    @property
    def moved(self) -> str | None:
        """An example of a path that lost leading folders, or None if no path did."""
        pairs = (
            (path, found)
            for path, hit in zip(self._probes, self._hits, strict=False)
            for found in hit.values()
        )
        return next((f"{path} is taken to be {found}" for path, found in pairs if self._dropped), None)

    def find(self, path: str, split: Split | None = None, label: str = "") -> str | None:
        """The path as the disk spells it, relative to the root if inside. None if there is no such file.

        If several folders hold the file, one that is named for `split` or `label` is preferred.
        """
        matches = self._matches(self._level, _local(path), self._dropped)
        if len(self._level) == 1 or not matches:
            return next(iter(matches.values()), None)
        starts = [start for start in matches if split and split in map(split_in, start.split("/"))]
        starts = [s for s in starts or matches if _fold(label) in _fold(s).split("/")] or starts
        if len(starts) != 1:
            starts = [start for start in starts or matches if start not in self._lesser_rivals]
        if len(starts) > 1:
            raise UserError(
                f"{self._source.name} names {printable(path)}, and {some(starts)} each hold such files; "
                "write the folder into its paths."
            )
        return matches[starts[0]] if starts else None

    @cached_property
    def _lesser_rivals(self) -> set[str]:
        """Folders whose file names recur in a folder with more listed files, as thumbnails' do."""
        counts = Counter(start for hit in self._hits for start in hit)
        return {
            start for hit in self._hits for start in hit if counts[start] < max(map(counts.__getitem__, hit))
        }

    def _matches(self, level: _Level, path: str, dropped: int) -> dict[str, str]:
        """As `Disk.matches`, but falls back on the name that a file had before Label Studio's upload."""
        found = self._disk.matches(level, _tail(path, dropped))
        if not found and (original := _UPLOADED.sub(r"\1", path)) != path:
            return self._disk.matches(level, _tail(original, dropped))
        return found

    def _search(self) -> tuple[int, _Level, list[dict[str, str]]]:
        own = "/".join(self._source.parent.relative_to(self._disk.root).parts)
        depth = max((path.count("/") for path in self._probes), default=0)
        for dropped in range(depth + 1):
            for top in dict.fromkeys((own, "")):
                for level in self._disk.levels(top):
                    hits = [self._matches(level, path, dropped) for path in self._probes]
                    if any(hits):
                        return dropped, level, hits
        return 0, (own,), []


class ImagesNotFound(NotAManifest):
    """The file lists images, but none of them is here."""


def is_address(path: str) -> bool:
    return bool(_ADDRESS.match(path))


def none_found(source: Path, example: str) -> ImagesNotFound:
    if is_address(example):
        return ImagesNotFound(
            f"{source.name} lists web addresses, such as {printable(example)}, and those are not fetched. "
            f"Download the images into a folder below {source.parent}, each under the name that its address "
            "ends in, or under another that a new column gives."
        )
    return ImagesNotFound(
        f"None of the images in {source.name} exists, such as {printable(example)}; "
        f"write paths that are absolute or start at {source.parent}."
    )


def _local(path: str) -> str:
    """The path with forward slashes. Of a web address, only the part that may name a file."""
    path = path.replace("\\", "/")
    if "://" in path or "/?" in path:
        path = unquote(re.sub(r"/\?\w+=", "/", path).partition("?")[0]).removeprefix("file://")
    if path.startswith("~/"):
        path = f"{Path.home()}{path[1:]}"
    # The parent of a linked folder is not the folder that holds the link.
    return path if ".." in path else posixpath.normpath(path)


def _look_up(spellings: dict[str, list[str]], name: str) -> list[str]:
    """The spellings of a name on disk, allowing for URL quoting, upload cleaning, and 7 or 7.0 for 007."""
    found = spellings.get(_fold(name)) or spellings.get(_fold(unquote(name)))
    return found or spellings.get(f"/{plain_number(name) or _fold(unquote(name))}", [])


def _tail(path: str, dropped: int) -> str:
    return path.split("/", dropped)[-1]


def _fold(name: str) -> str:
    return composed(name).casefold()
