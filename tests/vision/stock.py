"""Embeddings by each library's documented calls alone: what the tests expect."""

import open_clip
import torch
import transformers
from PIL import Image
from torch.nn.functional import normalize


class Stock:
    def __init__(self, spec, **preprocess):
        self.library, name = spec.split(":", 1)
        if self.library == "open_clip":
            self.model, _, self.transform = open_clip.create_model_and_transforms(name, **preprocess)
            self.tokenizer = open_clip.get_tokenizer(name)
        else:
            self.model = transformers.AutoModel.from_pretrained(name)
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
            self.transform = transformers.AutoImageProcessor.from_pretrained(name, backend="pil")
        self.model.eval().requires_grad_(False)

    def texts(self, texts):
        if self.library == "open_clip":
            return self.model.encode_text(self.tokenizer(texts), normalize=True)
        length = self.model.config.text_config.max_position_embeddings
        ids = self.tokenizer(texts, padding="max_length", max_length=length, return_tensors="pt").input_ids
        return normalize(self.model.get_text_features(ids).pooler_output)

    def images(self, root, samples):
        images = [Image.open(root / sample.path).convert("RGB") for sample in samples]
        if self.library == "open_clip":
            return self.model.encode_image(torch.stack(list(map(self.transform, images))), normalize=True)
        pixels = self.transform(images, return_tensors="pt").pixel_values
        return normalize(self.model.get_image_features(pixels).pooler_output)


def assert_same(ours, expected):
    torch.testing.assert_close(ours.cpu(), expected, atol=1e-5, rtol=0)
