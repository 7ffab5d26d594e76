"""Puts images into a folder for each class, as links or copies. Nothing is moved or overwritten."""

import filecmp
import io
import os
import re
import shutil
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from ipo_tui.data.crops import file_and_box, is_crop
from ipo_tui.data.images import load_image
from ipo_tui.data.pixel_rule import SHOWN, PixelRule
from ipo_tui.data.spelling import composed
from ipo_tui.errors import UserError
from ipo_tui.paths import save_whole

REST = "_rest"

_UNSAFE = re.compile(r'[\x00-\x1f/\\:*?"<>|]|^\.|[. ]$')  # on some file system, or hidden
_LONGEST_NAME = 240  # in bytes, with room for a suffix


class Sorter:
    def __init__(
        self, folder: Path, labels: Sequence[str], copy: bool, force: bool, rule: PixelRule = SHOWN
    ) -> None:
        """`rule` reads the crops, which have no file to link and are saved as PNG."""
        self._rule = rule
        if folder.exists() and not folder.is_dir():
            raise UserError(f"{folder} is a file; give --sort-into a folder.")
        if folder.is_dir() and any(folder.iterdir()) and not force:
            raise UserError(
                f"{folder} is not empty; give --sort-into another folder, or --force to add to it."
            )
        self._folder, self._copy, self._names = folder, copy, _folder_names(labels)
        self._own = {(folder / name).resolve() for name in (*self._names.values(), REST)}

    def holds(self, path: Path) -> bool:
        """Whether `path` is in one of the class folders."""
        return path.parent.resolve() in self._own

    def put(self, path: Path, label: str | None) -> Path:
        """Links or copies the image into its label's folder, or into `REST`, and returns the new path."""
        folder, source = self._folder / (REST if label is None else self._names[label]), path.resolve()
        if (crop := file_and_box(path))[1]:
            path = Path(f"{_cut(crop[0].stem, _LONGEST_NAME - 40)}_{'_'.join(map(str, crop[1]))}.png")
        suffixed = f"{_cut(path.stem)}-{sha256(bytes(source)).hexdigest()[:8]}{path.suffix}"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for target in (folder / path.name, folder / suffixed):
                if not os.path.lexists(target):
                    self._write(source, target)
                    return target
                if self._is_same(source, target):
                    return target
        except OSError as error:
            advice = "choose another folder" + ("" if self._copy else ", or give --copy where links fail")
            raise UserError(f"Cannot write in {folder} ({error.strerror}); {advice}.") from error
        raise UserError(f"{target} is another image than {path}; sort into an empty folder.")

    def _write(self, source: Path, target: Path) -> None:
        if is_crop(str(source)):
            save_whole(target, self._png(source), 0o666)
            return
        if not self._copy:
            target.symlink_to(source)
            return
        try:
            shutil.copy2(source, target)
        except BaseException:
            target.unlink(missing_ok=True)
            raise

    def _is_same(self, source: Path, target: Path) -> bool:
        if is_crop(str(source)):
            return target.read_bytes() == self._png(source)
        if not self._copy:
            return target.resolve() == source
        return not target.is_symlink() and filecmp.cmp(source, target, shallow=False)

    def _png(self, crop: Path) -> bytes:
        load_image(crop, self._rule).save(file := io.BytesIO(), "PNG")
        return file.getvalue()


def _folder_names(labels: Sequence[str]) -> dict[str, str]:
    """A safe folder name for each label. The names differ even where the file system ignores case."""
    names, taken = {}, {REST}
    for label in labels:
        name = stem = _UNSAFE.sub("_", _cut(label)) or "_"
        number = 1
        while composed(name).casefold() in taken:
            name = f"{stem}-{(number := number + 1)}"
        taken.add(composed(name).casefold())
        names[label] = name
    return names


def _cut(name: str, most: int = _LONGEST_NAME) -> str:
    return os.fsencode(name)[:most].decode(errors="ignore")
