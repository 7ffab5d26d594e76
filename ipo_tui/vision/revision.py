"""Which files a loaded model came from."""

from pathlib import Path

from ipo_tui.hub import Checkpoint
from ipo_tui.vision.encoders.weights import weight_files
from ipo_tui.vision.specs import WEIGHT_FILES, hub_files, parse_model


def hub_origin(model: str) -> dict[str, str]:
    """Its `repository`, `revision` and first `weights_file`. Empty for a model in a folder."""
    spec = parse_model(model)
    repo, files, required = hub_files(spec)
    if spec.source == "folder" or not (snapshot := Checkpoint(repo, files, required).cached()):
        return {}
    return {
        "repository": repo,
        "revision": snapshot.name,
        "weights_file": weight_files(snapshot, files)[0].name,
    }


def local_files(model: str) -> list[Path]:
    """What it takes to embed images with a model in a folder. Empty for a model on the hub."""
    if (spec := parse_model(model)).source != "folder":
        return []
    folder = Path(spec.name)
    weights = weight_files(folder, (*WEIGHT_FILES[spec.library], "*.safetensors", "*.bin", "*.pth"))
    return [*folder.glob("*config.json"), *folder.glob("*.index.json"), *weights]
