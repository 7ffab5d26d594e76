"""A model's weight files, and a digest that names them wherever they lie."""

from collections.abc import Sequence
from hashlib import file_digest, sha256
from pathlib import Path

from ipo_tui.errors import UserError
from ipo_tui.vision.caches.cache import DiskCache


def weight_files(folder: Path, patterns: Sequence[str]) -> list[Path]:
    """The files of the first pattern that matches any."""
    for pattern in patterns:
        if files := sorted(folder.glob(pattern)):
            return files
    raise UserError(f"{folder} holds no weights; put the model's {patterns[0]} there.")


def weights_digest(architecture: str, files: Sequence[Path]) -> str:
    return sha256("\n".join([architecture, *map(_remembered_digest, files)]).encode()).hexdigest()


def _remembered_digest(path: Path) -> str:
    """Hashing takes seconds for each gigabyte, so it is repeated only when the file was touched."""
    status = path.stat()
    key = ascii((str(path.resolve()), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    cache = DiskCache("digests")
    digest = cache.get([key]).get(key)
    if digest is None:
        with path.open("rb") as file:
            digest = file_digest(file, "sha256").digest()
        cache.put({key: digest})
    return digest.hex()
