"""Very small, seeded, random models saved to a folder, and images for them."""

import json
import string
from pathlib import Path

import numpy as np
from PIL import Image

from ipo_tui.data.images import file_digest
from ipo_tui.data.selection import Sample


def tiny_open_clip(folder, *, seed=0, text=None, preprocess=None, **options) -> str:
    """Saves an open_clip model with CLIP's tokenizer and limit of 77, and gives its `--model`."""
    import open_clip
    import torch
    from safetensors.torch import save_file

    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    config = {
        "embed_dim": 32,
        "vision_cfg": {"image_size": 32, "patch_size": 8, "width": 32, "head_width": 16, "layers": 1},
        "text_cfg": {"context_length": 77, "width": 32, "heads": 2, "layers": 2, **(text or {})},
    }
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        model = (open_clip.CustomTextCLIP if options.get("custom_text") else open_clip.CLIP)(**config)
        _roughen(model)
    save_file(model.state_dict(), folder / "open_clip_model.safetensors")
    saved = {"model_cfg": config | options, "preprocess_cfg": preprocess or {}}
    (folder / "open_clip_config.json").write_text(json.dumps(saved))
    return f"open_clip:local-dir:{folder}"


def tiny_transformers(folder, kind) -> str:
    """Saves a `clip` or `siglip` checkpoint that reads a character a token, and gives its `--model`."""
    import torch
    import transformers

    characters = string.ascii_lowercase + string.digits + string.punctuation
    words = [*characters, *(f"{c}</w>" for c in characters), "<|startoftext|>", "<|endoftext|>"]
    tokenizer = transformers.CLIPTokenizer(vocab={word: index for index, word in enumerate(words)}, merges=[])
    shape = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    special = {f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in ("bos", "eos", "pad")}
    text = shape | special | {"vocab_size": len(words)}
    vision = shape | {"image_size": 32, "patch_size": 8}
    square = {"height": 32, "width": 32}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        if kind == "clip":
            config = transformers.CLIPConfig(text_config=text, vision_config=vision, projection_dim=32)
            model = transformers.CLIPModel(config)
            processor = transformers.CLIPImageProcessorPil(size={"shortest_edge": 36}, crop_size=square)
        else:
            model = transformers.SiglipModel(
                transformers.SiglipConfig(text_config=text, vision_config=vision)
            )
            processor = transformers.SiglipImageProcessorPil(size=square)
        _roughen(model)
    for part in (model, tokenizer, processor):
        part.save_pretrained(folder)
    return f"hf:{folder}"


def _roughen(model):
    """Fresh biases are 0 and fresh norms 1, which would hide a term that the fast path left out."""
    for parameter in model.parameters():
        if parameter.dim() == 1:
            parameter.data += parameter.data.clone().normal_(std=0.02)


def blotches(folder, labels, seed=0) -> list[Sample]:
    """Saves one image of coloured patches for each label, each of another shape."""
    random = np.random.default_rng(seed)
    Path(folder).mkdir(parents=True, exist_ok=True)
    samples = []
    for index, label in enumerate(labels):
        path = Path(folder) / f"{seed}-{index}.png"
        patches = Image.fromarray(random.integers(0, 256, (3, 3, 3), np.uint8))
        patches.resize(tuple(random.integers(20, 90, 2).tolist()), Image.Resampling.NEAREST).save(path)
        samples.append(Sample(path.name, label, file_digest(path)))
    return samples
