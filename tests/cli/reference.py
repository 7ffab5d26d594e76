"""The paper's scoring, written out with stock transformers."""

from pathlib import Path

import torch
from PIL import Image
from transformers import AutoModel, AutoProcessor


class Reference:
    """For images in class folders whose names are the classes' names."""

    def __init__(self, spec):
        self._model = AutoModel.from_pretrained(spec.removeprefix("hf:"))
        self._processor = AutoProcessor.from_pretrained(spec.removeprefix("hf:"))

    @torch.no_grad()
    def logits(self, prompt, names, paths):
        texts = [prompt.replace("<CLASS>", name) for name in names]
        images = [Image.open(path).convert("RGB") for path in paths]
        inputs = self._processor(text=texts, images=images, padding=True, return_tensors="pt")
        return self._model(**inputs).logits_per_image

    def score(self, prompt, names, paths):
        """Accuracy in percent and loss, over the images of these classes alone."""
        paths = [path for path in paths if Path(path).parent.name in names]
        truth = torch.tensor([names.index(Path(path).parent.name) for path in paths])
        logits = self.logits(prompt, names, paths)
        right = (logits.argmax(1) == truth).sum().item()
        return 100 * right / len(paths), torch.nn.functional.cross_entropy(logits, truth).item()
