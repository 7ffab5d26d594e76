"""Which files of the model hub a loaded model came from."""

import importlib

from ipo_tui.hub import Checkpoint
from ipo_tui.vision.encoders.weights import weight_files
from ipo_tui.vision.specs import REQUIRED_FILES, WEIGHT_FILES, parse_model


def hub_origin(model: str) -> dict[str, str]:
    """Its `repository`, `revision` and first `weights_file`. Empty for a model in a folder."""
    spec = parse_model(model)
    repo, files, required = spec.name, WEIGHT_FILES[spec.library], REQUIRED_FILES[spec.library]
    if spec.source == "tag":
        card = importlib.import_module("open_clip").get_pretrained_cfg(*repo.split("/"))
        repo, _, file = card["hf_hub"].rpartition("/")
        files, required = (file,) if file else files, ()
    if spec.source == "folder" or not (snapshot := Checkpoint(repo, files, required).cached()):
        return {}
    return {
        "repository": repo,
        "revision": snapshot.name,
        "weights_file": weight_files(snapshot, files)[0].name,
    }
