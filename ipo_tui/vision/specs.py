"""Parses the values of `--model`. Loads no model library for that, so a mistake is reported at once."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ipo_tui.errors import UserError
from ipo_tui.hub import Checkpoint

ALIASES = {
    "siglip2": "hf:google/siglip2-base-patch16-224",
    "siglip": "hf:google/siglip-base-patch16-224",
    "clip": "open_clip:ViT-B-16-quickgelu/openai",
}
_SIZES = {ALIASES["siglip2"]: "1.5 GB", ALIASES["siglip"]: "0.8 GB"}
WEIGHT_FILES: dict[str, tuple[str, ...]] = {
    "transformers": ("model*.safetensors", "pytorch_model*.bin"),
    "open_clip": ("open_clip_model.safetensors", "open_clip_pytorch_model.bin"),
}
REQUIRED_FILES: dict[str, tuple[str, ...]] = {
    "transformers": ("config.json", "tokenizer_config.json", "*processor_config.json"),
    "open_clip": ("open_clip_config.json",),
}
_REPO = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_FORMS = (
    "siglip2, siglip, clip, hf:REPO_OR_FOLDER, open_clip:ARCH/TAG, open_clip:hf-hub:REPO or "
    "open_clip:local-dir:PATH"
)


@dataclass(frozen=True)
class ModelSpec:
    library: Literal["transformers", "open_clip"]
    source: Literal["folder", "repo", "tag"]
    name: str  # an absolute folder, OWNER/REPO or ARCH/TAG


def parse_model(spec: str) -> ModelSpec:
    match ALIASES.get(spec, spec).split(":", 1):
        case ["hf", name] if _REPO.fullmatch(name) and not Path(name).is_dir():
            return ModelSpec("transformers", "repo", name)
        case ["hf", name] if name:
            return ModelSpec("transformers", "folder", _folder(name, "config.json"))
        case ["open_clip", name] if _REPO.fullmatch(name):
            return ModelSpec("open_clip", "tag", name)
        case ["open_clip", name]:
            match name.split(":", 1):
                case ["hf-hub", repo] if _REPO.fullmatch(repo):
                    return ModelSpec("open_clip", "repo", repo)
                case ["local-dir", path] if path:
                    return ModelSpec("open_clip", "folder", _folder(path, "open_clip_config.json"))
    raise UserError(f"--model is {spec!r}; give {_FORMS}.")


def check_model(spec: str) -> None:
    parse_model(spec)


def absolute_model(spec: str) -> str:
    """The same model, named so that it is found from any working directory."""
    parsed = parse_model(spec)
    if parsed.source != "folder":
        return spec
    return ("hf:" if parsed.library == "transformers" else "open_clip:local-dir:") + parsed.name


def download_note(spec: str) -> str | None:
    """The name and size of a SigLIP that has yet to be downloaded. None for any other model."""
    if (name := ALIASES.get(spec, spec)) not in _SIZES or is_present(spec):
        return None
    return f"{name.removeprefix('hf:')} ({_SIZES[name]})"


def is_present(spec: str) -> bool:
    """Whether the model is in its folder or whole in the Hugging Face cache."""
    parsed = parse_model(spec)
    if parsed.source == "folder":
        return True
    repo, files, required = hub_files(parsed)
    return bool(repo) and Checkpoint(repo, files, required).cached() is not None


def hub_files(parsed: ModelSpec) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
    """A model's repository, if it has one, its possible weight files, and the others that it needs."""
    repo, files, required = parsed.name, WEIGHT_FILES[parsed.library], REQUIRED_FILES[parsed.library]
    if parsed.source == "tag":
        import open_clip  # slow to load, and only a tag needs it

        card = open_clip.get_pretrained_cfg(*repo.split("/"))
        repo, _, file = card.get("hf_hub", "").rpartition("/")
        files, required = (file,) if file else files, ()
    return repo, files, required


def _folder(path: str, config: str) -> str:
    try:
        folder = Path(path).expanduser().absolute()
        if not folder.is_dir():
            raise UserError(
                f"There is no model folder {folder}; give --model the right path. "
                "If a run's model has moved, `ipo-tui resume RUN --model …` stores the new one."
            )
        if not (folder / config).is_file():
            raise UserError(f"{folder} has no {config}; give --model the folder that holds it.")
    except (OSError, RuntimeError) as error:
        raise UserError(f"Cannot open {path} ({error}); check the path that --model gives.") from None
    return str(folder)
