"""A result as class embeddings, with a script that labels images without this package."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save

from ipo_tui.errors import UserError
from ipo_tui.prompts.scores import ModelFacts
from ipo_tui.prompts.sets import ClassName, PromptSet
from ipo_tui.saving import save_export

# The same for every export: whatever a user wrote is in the metadata, where it cannot become code.
_SCRIPT = '''\
"""Labels images with the classifier.safetensors beside this file: python classify.py IMAGE...

Needs torch, numpy, pillow, safetensors, and transformers or open_clip_torch; for HEIC, pillow-heif.
"""

import json
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from safetensors import safe_open

with suppress(ImportError):
    import pillow_heif

    pillow_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = 250_000_000
with safe_open(Path(__file__).with_name("classifier.safetensors"), "pt") as file:
    META = file.metadata()
    if META["format"] == "ipo-tui classifier 1":
        WEIGHTS, OFFSETS = float(META["logit_scale"]) * file.get_tensor("class_embeddings"), 0.0
    else:
        WEIGHTS, OFFSETS = file.get_tensor("class_weights"), file.get_tensor("class_offsets")
LABELS, PRE = json.loads(META["labels"]), json.loads(META["preprocessing"])
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
DTYPE = torch.bfloat16 if META["precision"] == "bf16" else torch.float32


def load_encoder():
    known = {"siglip": "hf:google/siglip-base-patch16-224", "clip": "open_clip:ViT-B-16-quickgelu/openai"}
    library, name = known.get(META["model"], META["model"]).split(":", 1)
    if library == "hf":
        from transformers import AutoModel

        model = AutoModel.from_pretrained(name, dtype=DTYPE, trust_remote_code=False).to(DEVICE)
        return lambda pixels: model.get_image_features(pixel_values=pixels).pooler_output
    import open_clip

    name, tag = (name, "") if ":" in name else name.split("/")
    quick = open_clip.get_pretrained_cfg(name, tag).get("quick_gelu", False)
    model = open_clip.create_model(name, tag, force_quick_gelu=quick, require_pretrained=True)
    return model.eval().to(DEVICE, DTYPE).encode_image


def load_image(path):
    """Upright 8-bit RGB, with white behind what is transparent."""
    with Image.open(path) as opened:
        opened.load()
        image = ImageOps.exif_transpose(opened)
    if image.mode.startswith(("I", "F")):
        values = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
        top = float(values.max())
        whites = {"F": (1, 255, 65535), "I": (255, 65535)}.get(image.mode, (65535,))
        white = next((white for white in whites if top <= white), top)
        image = Image.fromarray(np.rint(values.clip(0) * (255 / white)).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def preprocess(image):
    """Resizes, then crops or pads with black to the model's size. Gives [1, 3, height, width]."""
    size = resized = (PRE["width"], PRE["height"])
    if PRE["fit"] == "crop":
        resized = [int(PRE["shortest_edge"] * side / min(image.size)) for side in image.size]
    elif PRE["fit"] == "pad":
        ratio = max(image.width / size[0], image.height / size[1])
        resized = [max(1, round(side / ratio)) for side in image.size]
    half = round if PRE["fit"] == "crop" and PRE["centre"] == "round" else int
    left, top = (half((have - want) / 2) for have, want in zip(resized, size))
    image = image.resize(tuple(resized), PRE["resample"]).crop((left, top, left + size[0], top + size[1]))
    pixels = (torch.tensor(np.asarray(image)) / 255 - torch.tensor(PRE["mean"])) / torch.tensor(PRE["std"])
    return pixels.permute(2, 0, 1)[None].contiguous()


@torch.no_grad()
def classify(encode, path):
    """The label of an image, and its probability from 0 to 1."""
    embedding = encode(preprocess(load_image(path)).to(DEVICE, DTYPE))[0].float().cpu()
    logits = WEIGHTS @ (embedding / embedding.norm()) + OFFSETS
    best = int(logits.argmax())
    return LABELS[best], float(logits.softmax(0)[best])


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    encode = load_encoder()
    for path in sys.argv[1:]:
        try:
            label, confidence = classify(encode, path)
            print(json.dumps({"path": path, "label": label, "confidence": confidence}))
        except OSError as error:
            print(json.dumps({"path": path, "label": None, "confidence": None, "error": str(error)}))
'''


def write_classifier(
    folder: Path,
    *,
    model: str,
    facts: ModelFacts,
    fit: str,
    logit_scale: float,
    classes: Sequence[ClassName],
    prompt_set: PromptSet,
    embeddings: NDArray[np.float32] | Mapping[str, NDArray[np.float32]],
    notes: Sequence[str] = (),
) -> None:
    """Writes `classifier.safetensors` and `classify.py`. `embeddings` is [classes, dim], or tensors by name.

    A centred set has no `class_embeddings`, so a program that knows only those stops, and is not wrong.
    """
    tensors = embeddings if isinstance(embeddings, Mapping) else {"class_embeddings": embeddings}
    metadata = {
        "format": f"ipo-tui classifier {1 if 'class_embeddings' in tensors else 2}",
        "model": model,
        "weights": facts.weights,
        "precision": facts.precision,
        "fit": fit,
        "preprocessing": facts.preprocessing,
        "logit_scale": repr(float(logit_scale)),
        "labels": json.dumps([name.label for name in classes]),
        "names": json.dumps([name.name for name in classes]),
        "prompt_set": json.dumps(prompt_set.as_json()),
        "notes": json.dumps(list(notes)),
    }
    weights = save({name: np.ascontiguousarray(each, np.float32) for name, each in tensors.items()}, metadata)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        save_export(folder / "classifier.safetensors", weights)
        save_export(folder / "classify.py", _SCRIPT.encode())
    except OSError as error:
        raise UserError(f"Cannot write to {folder} ({error.strerror}); choose another folder.") from error
