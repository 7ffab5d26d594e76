"""A model's files, from the Hugging Face cache or by download. The hub's client is imported at first use."""

import json
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import filter as matching
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from ipo_tui.background import wait_for
from ipo_tui.errors import Cancelled, UserError
from ipo_tui.prompts.protocols import Progress

T = TypeVar("T")

PAUSES = (2.0, 8.0)  # seconds between tries
_SMALL_FILES = (".json", ".txt", ".model", ".jinja", ".tiktoken")  # no code
_MEGABYTE = 10**6


@dataclass(frozen=True)
class Checkpoint:
    repo: str
    weights: Sequence[str]  # file patterns; the first with a match is used
    required: Sequence[str] = ()  # patterns of files that a whole copy also has
    local_form: str = ""  # how the user names a folder instead

    def cached(self) -> Path | None:
        """The folder of a complete cached copy, or None.

        A copy is never updated, so a run's weights do not change and no network is needed.
        """
        from huggingface_hub import try_to_load_from_cache
        from huggingface_hub.errors import HFValidationError

        try:
            found = [try_to_load_from_cache(self.repo, name) for name in (*self.required, *self.weights)]
        except HFValidationError:
            return None
        folder = next((Path(each).parent for each in found if isinstance(each, str)), None)
        return folder if folder and self._is_whole(folder) else None

    def files(self, progress: Progress) -> dict[str, int]:
        """The files to download, with their sizes in bytes. The weights come last."""
        from huggingface_hub import model_info

        look_up = partial(model_info, self.repo, files_metadata=True, timeout=15)
        info = wait_for(partial(self._request, look_up), lambda: progress(f"Looking for {self.repo}"))
        sizes = {file.rfilename: file.size or 0 for file in info.siblings or [] if "/" not in file.rfilename}
        weights = next(filter(None, (matching(sizes, pattern) for pattern in self.weights)), None)
        if not weights:
            raise self._error(f"{self.repo} has no {self.weights[0]}; check its name")
        small = [name for name in sizes if name.endswith(_SMALL_FILES) and name not in weights]
        return {name: sizes[name] for name in (*small, *weights)}

    def fetch(self, progress: Progress) -> Path:
        """The folder with the model's files, which are downloaded if the cache lacks any."""
        if folder := self.cached():
            return folder
        from huggingface_hub import hf_hub_download

        sizes = self.files(progress)
        received = dict.fromkeys(sizes, 0)

        def download(unwanted: threading.Event) -> Path:
            for file in sizes:
                counter = _byte_counter(file, sizes, received, unwanted)
                path = self._request(partial(hf_hub_download, self.repo, file, tqdm_class=counter), unwanted)
                received[file] = sizes[file]
            return Path(str(path)).parent

        def tick() -> None:
            done, total = (sum(each.values()) // _MEGABYTE for each in (received, sizes))
            progress(f"Downloading {self.repo} (MB)", done, total)

        return wait_for(download, tick)

    def _is_whole(self, folder: Path) -> bool:
        weights = next((pattern for pattern in self.weights if any(folder.glob(pattern))), None)
        if weights is None:
            return False
        indexes = folder.glob(f"{weights}.index.json")
        shards = {name for index in indexes for name in json.loads(index.read_bytes())["weight_map"].values()}
        return all(any(folder.glob(pattern)) for pattern in (*self.required, *shards))

    def _request(self, call: Callable[[], T], unwanted: threading.Event) -> T:
        from huggingface_hub import errors, is_offline_mode, logging

        logging.set_verbosity_error()  # type: ignore[no-untyped-call]
        pauses = [] if is_offline_mode() else list(PAUSES)
        while True:
            try:
                return call()
            except errors.GatedRepoError:
                raise self._error(f"{self.repo} is gated; accept its licence and set HF_TOKEN") from None
            except (errors.RepositoryNotFoundError, errors.HFValidationError):
                raise self._error(f"The model hub has no {self.repo}; check the name") from None
            except Exception as error:  # the network's, the disk's and the transfer library's share no base
                if not pauses or unwanted.wait(pauses.pop(0)):
                    raise self._error(f"Cannot download {self.repo} ({_cause(error)}); try again") from error

    def _error(self, problem: str) -> UserError:
        return UserError(f"{problem}, or name a folder that holds a copy, as {self.local_form}.")


def _cause(error: BaseException) -> str:
    from huggingface_hub.errors import HfHubHTTPError

    for each in (error, error.__cause__):
        if isinstance(each, HfHubHTTPError):
            return f"HTTP {each.response.status_code}: {each.server_message or each.response.reason_phrase}"
    return getattr(error, "strerror", None) or str(error).partition("\n")[0][:200] or type(error).__name__


def _byte_counter(
    file: str, sizes: dict[str, int], received: dict[str, int], unwanted: threading.Event
) -> Any:
    """A class to replace the hub's progress bar. It fills `received`, and cancels on `unwanted`."""

    class ByteCounter:
        def __init__(self, *, total: int | None = None, initial: int = 0, **style: object) -> None:
            self.total = sizes[file] = total or sizes[file]  # a mirror's listing may lack sizes
            self.n = received[file] = initial

        def __enter__(self) -> "ByteCounter":
            return self

        def __exit__(self, *error: object) -> None:
            pass

        def update(self, count: float | None = 1) -> None:
            if unwanted.is_set():
                raise Cancelled
            self.n = received[file] = self.n + int(count or 0)

        def update_transfer(self, count: int = 1) -> None:
            """Without this method a Xet transfer makes a second bar, and bytes count twice."""

        def __getattr__(self, name: str) -> object:
            return lambda *args, **kwargs: None  # the calls that only decorate a bar

    return ByteCounter
