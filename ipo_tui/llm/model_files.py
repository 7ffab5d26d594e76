"""Finds a local LLM's files: in a folder, in the Hugging Face cache, or by download."""

import re
from pathlib import Path

from ipo_tui.errors import UserError
from ipo_tui.hub import Checkpoint
from ipo_tui.prompts.protocols import Progress


def is_folder(name: str) -> bool:
    """Whether `name` means a folder, present or not, and not a repository."""
    return not re.fullmatch(r"\w[\w.-]{0,95}(/\w[\w.-]{0,95})?", name, re.ASCII) or Path(name).is_dir()


def present_folder(name: str) -> Path | None:
    """Where the model's files are, if that needs no download."""
    return _checked_folder(name) if is_folder(name) else _checkpoint(name).cached()


def check_available(name: str, progress: Progress) -> None:
    if present_folder(name) is None:
        _checkpoint(name).files(progress)


def fetch(name: str, progress: Progress) -> Path:
    return present_folder(name) or _checkpoint(name).fetch(progress)


def _checkpoint(name: str) -> Checkpoint:
    """The repository's checkpoint. Only safetensors count as weights, since a pickle can run code."""
    required = "config.json", "tokenizer_config.json"
    return Checkpoint(name, ("model*.safetensors",), required, "local:/path/to/model")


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
