"""Gives the images of one object one group: a table's groups, copies of a picture, and crops of a file."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from ipo_tui.data.catalog import CatalogEntry
from ipo_tui.data.checks import Checker
from ipo_tui.data.crops import file_of, is_crop
from ipo_tui.data.images import load_image, opened
from ipo_tui.data.parallel import read_each
from ipo_tui.data.pixel_rule import PixelRule
from ipo_tui.data.splits import FOUND
from ipo_tui.prompts.protocols import Progress

_FILLS = 0.75  # the share of a class from which one picture may be a fixed camera's
_FILES_A_REPORT = 16
_ONE_SCENE = (
    "In most classes nearly all images show the same picture, as a fixed camera's do, so each counts as its "
    "own object. If they are frames of one, the figures say nothing of other objects."
)


class Copies:
    """Finds the images that are copies or frames of one picture. Unreadable files are left out."""

    def __init__(self, root: Path, progress: Progress) -> None:
        self._root, self._progress = root, progress
        self._links: list[tuple[int, int]] = []
        self.thumbnails: dict[str, bytes] = {}  # by path

    def add(self, paths: Sequence[str], rule: PixelRule, known: Sequence[str] = ()) -> None:
        """Compares `paths` with each other and with `known`. Two known images are not compared."""
        from ipo_tui.data.copies import copy_sets

        self._read(known, rule)
        count = len(self.thumbnails)
        self._read(paths, rule)
        self._links += enumerate(copy_sets(list(self.thumbnails.values()), count, self._progress))

    def sets(self) -> dict[str, int]:
        """For each path, a number that its copies share."""
        from ipo_tui.data.copies import connected

        return dict(zip(self.thumbnails, connected(len(self.thumbnails), self._links), strict=True))

    def _read(self, paths: Sequence[str], rule: PixelRule) -> None:
        with closing(read_each(partial(_thumbnail, self._root, rule), paths)) as results:
            for done, (path, result) in enumerate(zip(paths, results, strict=True)):
                if done % _FILES_A_REPORT == 0:
                    self._progress("Looking for copies", done, len(paths))
                if isinstance(result, bytes):
                    self.thumbnails[path] = result


class Groups:
    """The groups of the entries added so far. A later entry can join two groups."""

    def __init__(self, checker: Checker, progress: Progress) -> None:
        self._checker, self._copies = checker, Copies(checker.root, progress)
        self._entries: dict[str, CatalogEntry] = {}
        self.names: dict[str, str] = {}  # by path; empty for an image that stands alone
        self.warnings: list[str] = []

    def add(
        self, entries: Iterable[CatalogEntry], rule: PixelRule, known: Iterable[CatalogEntry] = ()
    ) -> None:
        """Groups new entries. Those in `known` already have their groups from an earlier comparison."""
        old = {each.path: each for each in known if each.path not in self._entries}
        new = {each.path: each for each in entries if each.path not in self._entries}
        if new:
            self._entries |= old | new
            self._copies.add(list(new), rule, [path for path in old if path not in new])
            self.names = self._named(self._pictures())

    def _pictures(self) -> dict[str, Hashable]:
        """For each path, a key that its copies share.

        If one picture fills most classes, the camera is fixed and grouping would leave nothing to test on.
        Only identical thumbnails then count as copies, or no images at all.
        """
        pictures: dict[str, Hashable] = dict(self._copies.sets())
        self.warnings = []
        for narrower in (self._copies.thumbnails.__getitem__, str):  # the same pixels; the file alone
            sizes = Counter(self._entries[path].label for path in pictures)
            counts = Counter((self._entries[path].label, picture) for path, picture in pictures.items())
            filled = {label: each for (label, each), n in counts.items() if n > max(1, _FILLS * sizes[label])}
            if len(filled) <= len(sizes) / 2:
                break
            scenes, self.warnings = set(filled.values()), [_ONE_SCENE]
            pictures = {path: narrower(path) if each in scenes else each for path, each in pictures.items()}
        return pictures

    def _named(self, pictures: dict[str, Hashable]) -> dict[str, str]:
        """Each path's group name. A table's name goes first, then an earlier name, then a new digest."""
        from ipo_tui.data.copies import connected

        entries, links = list(self._entries.values()), []
        firsts: dict[Hashable, int] = {}
        for row, entry in enumerate(entries):
            keys = [("picture", pictures.get(entry.path, entry.path))]
            if is_crop(entry.path):
                keys.append(("file", file_of(entry.path)))
            if entry.group:
                keys.append(("group", entry.group))
            links += [(row, first) for key in keys if (first := firsts.setdefault(key, row)) != row]
        members = defaultdict(list)
        for entry, first in zip(entries, connected(len(entries), links), strict=True):
            members[first].append(entry)
        unnamed = (own for own in members.values() if own[1:] and not any(each.group for each in own))
        digests = self._checker.digests("Naming groups", [each.path for own in unnamed for each in own])
        names: dict[str, str] = {}
        for own in members.values():
            given = {each.group for each in own} - {""}
            found = {FOUND + digests[each.path][:12] for each in own if each.path in digests}
            name = min(given or found, key=lambda each: (each.startswith(FOUND), each), default="")
            names |= {each.path: name for each in own}
        return names


def _thumbnail(root: Path, rule: PixelRule, path: str) -> bytes:
    from ipo_tui.data.copies import THUMBNAIL_SOURCE, thumbnail
    from ipo_tui.data.pixels import to_rgb

    if not is_crop(path):
        with opened(root / path) as image:
            if image.draft(None, (THUMBNAIL_SOURCE, THUMBNAIL_SOURCE)):  # a JPEG is quick to decode small
                return thumbnail(to_rgb(image))
    return thumbnail(load_image(root / path, rule))
