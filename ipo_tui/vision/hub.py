"""A model's folder from the Hugging Face cache, downloaded with progress if it is not there."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from huggingface_hub.errors import LocalEntryNotFoundError, RepositoryNotFoundError
from tqdm import tqdm  # type: ignore[import-untyped]

from ipo_tui.errors import Cancelled, UserError
from ipo_tui.prompts.protocols import Progress

_SMALL_FILES = ["*.json", "*.model", "*.txt", "*.tiktoken"]
_POLL_SECONDS = 0.25
_MEGABYTE = 10**6


def fetch(repo: str, weights: Sequence[str], local_form: str, progress: Progress) -> Path:
    """The repository's configuration and tokenizer, and the first pattern of `weights` that it has.

    A cached copy is used as it is, so that a run's weights do not change under it and no network is needed.
    """
    for pattern in weights:
        with suppress(LocalEntryNotFoundError):
            folder = _snapshot(repo, pattern, local_files_only=True)
            if any(folder.glob(pattern)):
                return folder
    advice = f"give a local copy as --model {local_form}"
    for pattern in weights:
        try:
            folder = _download(repo, pattern, progress)
        except RepositoryNotFoundError:
            raise UserError(
                f"{repo} is unknown or private on the hub; check its name, or {advice}."
            ) from None
        except Exception as error:  # the network's, the hub's and the disk's errors share no base
            reason = getattr(error, "strerror", None) or type(error.__cause__ or error).__name__
            raise UserError(f"Cannot download {repo} ({reason}); try again, or {advice}.") from error
        if any(folder.glob(pattern)):
            return folder
    raise UserError(f"{repo} has no {weights[0]}; check its name, or {advice}.")


def _snapshot(repo: str, pattern: str, **options: Any) -> Path:
    files = [*_SMALL_FILES, pattern]
    return Path(snapshot_download(repo, allow_patterns=files, ignore_patterns=["*/*"], **options))


def _download(repo: str, pattern: str, progress: Progress) -> Path:
    """The hub reports from threads of its own, so the caller's thread watches and calls `progress`."""
    bars: list[Any] = []
    abandoned = threading.Event()
    result: Future[Path] = Future()

    class Counter(tqdm):  # type: ignore[misc]
        monitor_interval = 0
        _lock = threading.RLock()  # tqdm's own starts a multiprocessing resource tracker

        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"disable": True})
            if options.get("unit") == "B":
                bars.append(self)

        def update(self, n: float | None = 1) -> None:
            if abandoned.is_set():
                raise Cancelled
            self.n += n or 0

    def download() -> None:
        try:
            result.set_result(_snapshot(repo, pattern, tqdm_class=Counter))
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=download, name="download", daemon=True).start()
    try:
        while not result.done():
            done, total = max(((bar.n, bar.total or 0) for bar in bars), default=(0, 0))
            progress(f"Downloading {repo} (MB)", int(done // _MEGABYTE), int(total // _MEGABYTE))
            wait([result], _POLL_SECONDS)
    finally:
        abandoned.set()
    return result.result()
