"""A vision model's files: where they lie, where they came from, and the digest that names them."""

from collections.abc import Sequence
from hashlib import file_digest, sha256
from pathlib import Path

from ipo_tui.errors import UserError
from ipo_tui.hub import Checkpoint
from ipo_tui.prompts.protocols import Progress
from ipo_tui.vision.cache import DiskCache
from ipo_tui.vision.specs import WEIGHT_FILES, hub_files, parse_model


def fetch(
    repo: str, weights: Sequence[str], local_form: str, progress: Progress, required: Sequence[str] = ()
) -> Path:
    return Checkpoint(repo, weights, required, f"--model {local_form}").fetch(progress)


def weight_files(folder: Path, patterns: Sequence[str]) -> list[Path]:
    """The files of the first pattern that matches any."""
    for pattern in patterns:
        if files := sorted(folder.glob(pattern)):
            return files
    raise UserError(f"{folder} holds no weights; put the model's {patterns[0]} there.")


def weights_digest(architecture: str, files: Sequence[Path]) -> str:
    return sha256("\n".join([architecture, *map(_remembered_digest, files)]).encode()).hexdigest()


def _remembered_digest(path: Path) -> str:
    """The file's SHA-256. Hashing takes seconds a gigabyte, so it is cached until the file is touched."""
    status = path.stat()
    key = ascii((str(path.resolve()), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    cache = DiskCache("digests")
    digest = cache.get([key]).get(key)
    if digest is None:
        with path.open("rb") as file:
            digest = file_digest(file, "sha256").digest()
        cache.put({key: digest})
    return digest.hex()


def hub_origin(model: str) -> dict[str, str]:
    """The model's `repository`, `revision` and first `weights_file`. Empty for a model in a folder."""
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
    """The configuration and weight files of a model in a folder. Empty for a model on the hub."""
    if (spec := parse_model(model)).source != "folder":
        return []
    folder = Path(spec.name)
    weights = weight_files(folder, (*WEIGHT_FILES[spec.library], "*.safetensors", "*.bin", "*.pth"))
    return [*folder.glob("*config.json"), *folder.glob("*.index.json"), *weights]
