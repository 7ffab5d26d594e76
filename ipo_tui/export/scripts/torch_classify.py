"""Labels images with the classifier.safetensors beside this script, and prints a JSON line for each.

Needs what requirements.txt lists. From Python: `classify_all(load_encoder(), paths)`.
"""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import safe_open
from torch import Tensor

from ipo_tui.export.scripts.frames import Row, Sources, print_rows
from ipo_tui.export.scripts.labels import Outputs, label_parser, labelled
from ipo_tui.vision.encoder import encode_features, middle_blocks
from ipo_tui.vision.specs import ALIASES

Encode = Callable[[Tensor], Tensor]

with safe_open(Path(__file__).with_name("classifier.safetensors"), "pt") as file:
    META, TENSORS = file.metadata(), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
if META["format"] == "ipo-tui classifier 1":
    WEIGHTS, OFFSETS = float(META["logit_scale"]) * TENSORS["class_embeddings"], torch.zeros(())
else:
    WEIGHTS, OFFSETS = TENSORS["class_weights"], TENSORS["class_offsets"]
LABELS, PRE = json.loads(META["labels"]), json.loads(META["preprocessing"])
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BATCH_SIZE = 32 if DEVICE == "cuda" else 2
DTYPE = torch.bfloat16 if META["precision"] == "bf16" else torch.float32


def load_encoder() -> Encode:
    """The function from pixels to features. A hub model loads at the run's revision, any other from here."""
    encode, visual = load_model()
    blocks = middle_blocks(visual) if META["format"] in ("ipo-tui classifier 3", "ipo-tui tags 3") else []
    return partial(encode_features, encode, blocks)


def load_model() -> tuple[Encode, torch.nn.Module]:
    """The function from pixels to embeddings, and the image tower that it runs."""
    library, name = ALIASES.get(META["model"], META["model"]).split(":", 1)
    if (local := Path(__file__).parent / name.removeprefix("local-dir:")).is_dir():
        name = str(local) if library == "hf" else f"local-dir:{local}"
    if library == "hf":
        from transformers import AutoModel

        model = AutoModel.from_pretrained(
            name, revision=META.get("revision"), dtype=DTYPE, trust_remote_code=False
        ).to(DEVICE)
        return lambda pixels: model.get_image_features(pixel_values=pixels).pooler_output, model.vision_model
    import open_clip
    from huggingface_hub import hf_hub_download

    name, tag = (name, "") if ":" in name else name.split("/")
    quick = open_clip.get_pretrained_cfg(name, tag).get("quick_gelu", False)
    if "revision" in META:
        fetch = partial(hf_hub_download, META["repository"], revision=META["revision"])
        weights = fetch(META["weights_file"])
        name, tag = (
            (name, weights) if tag else (f"local-dir:{Path(fetch('open_clip_config.json')).parent}", "")
        )
    model = open_clip.create_model(name, tag, force_quick_gelu=quick, require_pretrained=True)
    return model.eval().to(DEVICE, DTYPE).encode_image, model.visual


def normalized(frames: NDArray[np.uint8]) -> Tensor:
    pixels = (torch.tensor(frames) / 255 - torch.tensor(PRE["mean"])) / torch.tensor(PRE["std"])
    return pixels.permute(0, 3, 1, 2).contiguous()


@torch.no_grad()
def run(encode: Encode, frames: NDArray[np.uint8]) -> Outputs:
    features = encode(normalized(frames).to(DEVICE, DTYPE)).cpu()
    logits = features @ WEIGHTS.T + OFFSETS
    embeddings = torch.nn.functional.normalize(features[:, : TENSORS["anchors"].shape[1]])
    gaps = (1 - embeddings @ TENSORS["anchors"].T) / TENSORS["anchor_scales"]
    distance = gaps.topk(int(TENSORS["neighbours"]), largest=False).values.mean(1)
    probability = (logits / TENSORS["temperature"]).softmax(1).amax(1)
    known = distance <= TENSORS["limits"][logits.argmax(1)]
    accepted = known & (probability >= TENSORS["least_probability"])
    outputs = {"confidences": logits.softmax(1), "probability": probability, "accepted": accepted}
    if "thresholds" in TENSORS:
        outputs = {"probabilities": logits.sigmoid(), "present": logits.sigmoid() >= TENSORS["thresholds"]}
    outputs["known"] = known
    return {name: values.numpy() for name, values in outputs.items()}


def classify_all(
    encode: Encode, paths: Sources, batch_size: int = BATCH_SIZE, top_k: int = 1
) -> Iterator[Row]:
    """A row for each image, in order. An image that cannot be read has no label, and an `error`.

    Args:
        encode: what `load_encoder` gives.
        paths: one image or several: paths of files or folders, bytes, binary files or PIL images.
        batch_size: how many images the model gets at once.
        top_k: how many labels a row's `top` has.
    """
    return labelled(paths, partial(run, encode), LABELS, PRE, batch_size, top_k)


if __name__ == "__main__":
    args = label_parser(__doc__, BATCH_SIZE).parse_args()
    print_rows(classify_all(load_encoder(), args.paths, args.batch_size, args.top_k))
