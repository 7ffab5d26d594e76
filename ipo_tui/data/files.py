"""Lists the image files under a folder, without what operating systems and tools leave there."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ipo_tui.data import limits
from ipo_tui.data.crops import file_of
from ipo_tui.data.selection import Skipped
from ipo_tui.data.spelling import natural, printable, some
from ipo_tui.errors import UserError
from ipo_tui.prompts.protocols import Progress, silent

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".heic", ".heif", ".hif", ".avif"),
    *(".tif", ".tiff", ".bmp", ".gif", ".jp2", ".ppm", ".pgm", ".pbm", ".pnm"),
)
# Not `recycle` or `trash`, which may be classes.
_JUNK = {
    *("__macosx", "__pycache__", "thumbs.db", "desktop.ini", "icon\r", "lost+found", "found.000"),
    *("$recycle.bin", "recycler", "system volume information", "network trash folder", "temporary items"),
    *("@eadir", "#recycle", "#snapshot", "@sharebin", "@tmp", "@synoresource", "~snapshot"),
    *("@recycle", "@recycle.bin", "@recently-snapshot", "@transcode", "@__thumb"),
}
SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
ARCHIVES = (".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".zst", ".7z", ".rar")


@dataclass(frozen=True)
class FileListing:
    """Paths relative to the folder that was walked, in no order."""

    images: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)


def is_image_name(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def is_junk(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in _JUNK


def how_to_open(name: str) -> str | None:
    """Advice for a spreadsheet or an archive, neither of which is read. None for any other file."""
    if name.lower().endswith(SPREADSHEETS):
        return 'a spreadsheet; save it as "CSV UTF-8"'
    return "an archive; unpack it" if name.lower().endswith(ARCHIVES) else None


def existing(path: str | Path, what: str) -> Path:
    """The absolute form of a user's path. If it is missing, the `UserError` asks for `what`."""
    if not str(path).strip():
        raise UserError(f"No path is given; give {what}.")
    try:
        found = Path(path).expanduser().absolute()
        found.stat()
    except PermissionError:
        raise UserError(f"You may not read {path}; check its permissions.") from None
    except (OSError, ValueError, RuntimeError):
        raise UserError(f"{printable(str(path), 300)} does not exist; give {what}.") from None
    return found


def find_images(paths: Sequence[Path]) -> list[Path]:
    """The given files, and each given folder's images in natural order, without repeats."""
    found: list[Path] = []
    for path in paths:
        if existing(file_of(path), "an image or a folder of images").is_dir():
            folder = path.expanduser()
            found += (folder / image for image in sorted(walk(folder).images, key=natural))
        else:
            found.append(path.expanduser())
    if not found:
        raise UserError(f"No images are in {some([str(path) for path in paths])}; give a folder with images.")
    return list(dict.fromkeys(found))


def walk(root: Path, progress: Progress = silent) -> FileListing:
    """Lists everything below `root`.

    Follows symbolic links, except one that leads to a folder above itself.
    """
    listing = FileListing()
    waiting = [("", frozenset(_identity(parent) for parent in root.resolve().parents))]
    seen = 0
    while waiting:
        prefix, above = waiting.pop()
        try:
            identity = _identity(root / prefix)
            if identity in above:
                listing.skipped.append(Skipped(prefix.rstrip("/"), "a link to a folder above it"))
                continue
            with os.scandir(root / prefix) as children:
                for child in children:
                    if seen % 1000 == 0:
                        progress("Listing files", seen)
                    seen += 1
                    if seen > limits.MAX_IMAGES:
                        raise too_many_files(root)
                    if not is_junk(child.name) and _note(child, prefix + child.name, listing):
                        waiting.append((f"{prefix}{child.name}/", above | {identity}))
        except OSError as error:
            if not prefix:
                raise UserError(f"Cannot list {root} ({error.strerror}); check its permissions.") from None
            listing.skipped.append(Skipped(prefix.rstrip("/"), "a folder that cannot be listed"))
    return listing


def too_many_files(source: Path) -> UserError:
    return UserError(f"{source} is over the limit of {limits.MAX_IMAGES:,} files; give a part of it.")


def _note(child: os.DirEntry[str], path: str, listing: FileListing) -> bool:
    """Adds one child to the listing, and says whether it is a folder to walk."""
    if not child.name.isascii() and (valid := path.encode(errors="replace").decode()) != path:
        listing.skipped.append(Skipped(valid, "its name is not UTF-8"))
    elif child.is_symlink() and not os.path.exists(child.path):  # noqa: PTH110 (never raises)
        listing.skipped.append(Skipped(path, "a broken link"))
    elif child.is_dir():
        listing.folders.append(path)
        return True
    elif is_image_name(child.name):
        listing.images.append(path)
    elif not child.name.lower().startswith(("readme", "license", "licence")):
        listing.skipped.append(Skipped(path, how_to_open(child.name) or "no image extension"))
    return False


def _identity(folder: Path) -> tuple[int, int]:
    status = folder.stat()
    return status.st_dev, status.st_ino
