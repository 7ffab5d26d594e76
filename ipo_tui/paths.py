"""Where state, caches and bundled data live, and how a file is written whole or not at all."""

import os
import uuid
from contextlib import suppress
from pathlib import Path

import platformdirs

from ipo_tui.errors import UserError

RECORDING = "recorded-run.jsonl"  # in `data/`
CACHES = ("embeddings", "captions", "answers")  # in the cache folder
UNPACKED = "unpacked"  # in the cache folder: the images of Parquet files


def home() -> Path:
    """The folder of all state: `IPO_TUI_HOME`, or the platform's user data folder."""
    return _private(Path(os.environ.get("IPO_TUI_HOME") or platformdirs.user_data_dir("ipo-tui")))


def runs_folder() -> Path:
    return _private(home() / "runs")


def sweeps_folder() -> Path:
    return _private(home() / "sweeps")


def cache_folder() -> Path:
    """The cache that runs share, created if missing and safe to delete. `IPO_TUI_CACHE` moves it."""
    return _private(cache_path())


def cache_path() -> Path:
    """The path of the cache folder, which may not exist."""
    return typed_path(os.environ.get("IPO_TUI_CACHE") or str(home() / "cache"))


def cache_limit() -> float:
    """The most bytes of embeddings and unpacked images. `IPO_TUI_CACHE_GB` sets it."""
    text = os.environ.get("IPO_TUI_CACHE_GB") or "20"
    with suppress(ValueError):
        if float(text) > 0:
            return float(text) * 10**9
    raise UserError(f"IPO_TUI_CACHE_GB is {text!r}; give a number of gigabytes above 0.")


def data_folder() -> Path:
    """Where the paper's data sets are found by name. `IPO_TUI_DATA` points it at a CoOp data folder."""
    return typed_path(os.environ.get("IPO_TUI_DATA") or str(home() / "data"))


def request_files(run: Path, pictures: int) -> list[Path]:
    """The files of a request that waits for a person in the folder `run`: the text, then pictures."""
    names = ("request.txt", *(f"picture-{number + 1}.jpg" for number in range(pictures)))
    return [run / "request" / name for name in names]


def bundled(name: str) -> Path:
    """The path of an entry of `data/`, which is inside the package in a wheel and beside it in a checkout."""
    package = Path(__file__).resolve().parent
    inside = package / "bundled" / name
    return inside if inside.exists() else package.parent / "data" / name


def typed_path(text: str) -> Path:
    """The absolute form of a typed path. An unknown `~user` stays, where `Path.expanduser` would raise."""
    return Path(os.path.expanduser(text)).absolute()  # noqa: PTH111


def bytes_in(folder: Path) -> int:
    """The total size of the files below a folder, without following links."""
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):  # gone meanwhile
                total += Path(parent, name).lstat().st_size
    return total


def save_whole(path: Path, content: bytes, mode: int = 0o600) -> None:
    """Writes a file atomically: a full disk or a kill leaves the old file, and no reader sees a part."""
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def save_if_possible(path: Path, content: bytes) -> None:
    """Writes a cache file atomically, and ignores a failure, which costs only time."""
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, exist_ok=True)
        save_whole(path, content)


def save_export(path: Path, content: bytes) -> None:
    """Writes a user's file atomically, through any link, with the old file's mode or the umask's.

    A pipe or a device is written directly.
    """
    if path.exists() and not path.is_file():
        path.write_bytes(content)
    else:
        save_whole(path.resolve(), content, path.stat().st_mode & 0o777 if path.exists() else 0o666)


def _private(folder: Path) -> Path:
    folder = typed_path(str(folder))
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(
            f"Cannot make the folder {folder} ({error.strerror}); IPO_TUI_HOME and IPO_TUI_CACHE move it."
        ) from error
    return folder
