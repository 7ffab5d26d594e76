"""Finds a local model's files: in a folder, in the Hugging Face cache, or by download."""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ipo_tui.errors import Cancelled, UserError
from ipo_tui.llm.waiting import wait_for
from ipo_tui.prompts.protocols import Progress

# No pickles and no code.
_WANTED = re.compile(r"model[^/]*\.safetensors|[^/]+\.(json|txt|model|jinja)")
_LOCAL_COPY = "name a folder that holds a copy, as local:/path/to/model"


def is_folder(name: str) -> bool:
    """Whether `name` means a folder, present or not, and not a repository."""
    return not re.fullmatch(r"\w[\w.-]{0,95}(/\w[\w.-]{0,95})?", name, re.ASCII) or Path(name).is_dir()


def present_folder(name: str) -> Path | None:
    """Where the model's files are, if that needs no download."""
    if is_folder(name):
        return _checked_folder(name)
    from huggingface_hub import try_to_load_from_cache

    with _hub_errors(name):
        config = try_to_load_from_cache(name, "config.json")
    return Path(config).parent if isinstance(config, str) and _is_whole(Path(config).parent) else None


def check_available(name: str, progress: Progress) -> None:
    if present_folder(name) is None:
        _list_files(name, progress)


def fetch(name: str, progress: Progress) -> Path:
    if folder := present_folder(name):
        return folder
    sizes = _list_files(name, progress)
    received = dict.fromkeys(sizes, 0)

    def download(unwanted: threading.Event) -> Path:
        from huggingface_hub import hf_hub_download

        # The weights last, so that a cache that has them is whole.
        for file in sorted(sizes, key=lambda file: file.endswith(".safetensors")):
            counter = _byte_counter(file, sizes, received, unwanted)
            with _hub_errors(name):
                path = hf_hub_download(name, file, tqdm_class=counter)
            received[file] = sizes[file]
        return Path(path).parent

    def tick() -> None:
        progress(f"Downloading {name} (MB)", sum(received.values()) // 10**6, sum(sizes.values()) // 10**6)

    return wait_for(download, tick)


def _checked_folder(name: str) -> Path:
    try:
        folder = Path(name).expanduser().absolute()
        if not folder.is_dir():
            raise UserError(f"There is no folder {name}; give local: a model's folder or its OWNER/NAME.")
        if not (folder / "config.json").is_file():
            raise UserError(f"{name} holds no config.json; name the folder of a transformers model.")
    except (OSError, RuntimeError) as error:
        raise UserError(f"Cannot read the folder {name} ({error}); check its name and rights.") from None
    if not any(folder.glob("*.safetensors")):
        raise UserError(f"{name} holds no .safetensors weights; save the model in that format.")
    return folder


def _is_whole(folder: Path) -> bool:
    index = folder / "model.safetensors.index.json"
    weights = (
        json.loads(index.read_bytes())["weight_map"].values() if index.exists() else ["model.safetensors"]
    )
    return all((folder / file).exists() for file in {*weights, "tokenizer_config.json"})


def _list_files(name: str, progress: Progress) -> dict[str, int]:
    """The files to download, with their sizes in bytes."""

    def look_up(unwanted: threading.Event) -> dict[str, int]:
        from huggingface_hub import logging, model_info

        logging.set_verbosity_error()  # type: ignore[no-untyped-call]
        with _hub_errors(name):
            files = model_info(name, files_metadata=True, timeout=15).siblings or []
        return {file.rfilename: file.size or 0 for file in files if _WANTED.fullmatch(file.rfilename)}

    sizes = wait_for(look_up, lambda: progress(f"Looking for {name}"))
    if "config.json" not in sizes or not any(file.endswith(".safetensors") for file in sizes):
        raise UserError(f"{name} is no transformers model with .safetensors weights; choose one that is.")
    return sizes


@contextmanager
def _hub_errors(name: str) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except errors.GatedRepoError:
        raise UserError(f"{name} is gated; accept its terms and set HF_TOKEN, or {_LOCAL_COPY}.") from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise UserError(f"The model hub has no {name}; check the name, or {_LOCAL_COPY}.") from None
    except Exception as error:  # the network's, the disk's and the transfer library's share no base
        cause = getattr(error, "strerror", None) or type(error).__name__
        raise UserError(f"Cannot download {name} ({cause}); try again, or {_LOCAL_COPY}.") from None


def _byte_counter(
    file: str, sizes: dict[str, int], received: dict[str, int], unwanted: threading.Event
) -> Any:
    """Stands in for the hub's progress bar, and ends the download when it is not wanted."""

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
