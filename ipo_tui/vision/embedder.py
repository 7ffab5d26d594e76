"""A loaded vision-language model, with its caches."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.nn.functional import normalize

from ipo_tui.data.images import load_image
from ipo_tui.data.pixel_rule import PLAIN, PixelRule
from ipo_tui.data.selection import Sample
from ipo_tui.errors import UserError, memory_advice
from ipo_tui.prompts.protocols import Progress, silent
from ipo_tui.prompts.scores import ModelFacts, Tokens
from ipo_tui.settings import CHOICES
from ipo_tui.stored import identity
from ipo_tui.vision.cache import ImageEmbeddings, TextEmbeddings
from ipo_tui.vision.devices import choose_device, choose_precision, cuda_problems
from ipo_tui.vision.encoder import Encoder, middle_blocks, token_width
from ipo_tui.vision.patch_tower import PatchTower
from ipo_tui.vision.specs import parse_model
from ipo_tui.vision.text_tower import TextTower

PROBES = ("a photo of a cat", "a photo of the Golden Gate, 2 km away.")
_TOLERANCE = 1e-5
_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}


class Embedder:
    """Gives unit float32 embeddings on its device. Safe to call from several threads.

    The model is locked for one batch at a time, and never while `progress` is called.
    """

    def __init__(
        self,
        encoder: Encoder,
        device: str,
        precision: str,
        fit: str,
        progress: Progress,
        rule: PixelRule = PLAIN,
    ) -> None:
        encoder.model.eval().requires_grad_(False)
        # Given frozen weights and a transposed input, as in `nn.MultiheadAttention`, torch copies the
        # weights once for each patch: half a gigabyte a batch. No gradient is taken either way.
        encoder.visual.requires_grad_(True)
        # Checked before the move, in fp32, where rounding cannot hide a real difference.
        stock = normalize(encoder.encode_texts(PROBES), dim=-1)
        tower, self.notices = checked_tower(encoder, stock)
        self.widths = stock.shape[1], *map(token_width, middle_blocks(encoder.visual))
        with memory_advice(f"The device {device}"):
            encoder.model.to(device, _DTYPES[precision])
        self.preprocessing = replace(encoder.preprocessing.with_fit(fit), rule=rule)
        self.pixel_rule = rule
        self.facts = ModelFacts(encoder.weights, precision, str(self.preprocessing))
        self.device = device
        self.logit_scale = encoder.logit_scale
        self.progress = progress
        lock, dim = threading.Lock(), stock.shape[1]
        self._texts = TextEmbeddings(encoder, tower, self.facts, dim, lock)
        self._tokens = lru_cache(2**14)(self._texts.tokens)  # every refit checks the same sentences
        embeddings = partial(ImageEmbeddings, encoder, self.preprocessing, self.facts, self.widths, lock)
        self._encoder, self._images = encoder, embeddings()
        self._patches = cache(lambda: embeddings(required_patch_tower(encoder)))  # only for masks

    def tokens(self, text: str) -> Tokens:
        return self._tokens(text)

    def texts(self, texts: Sequence[str]) -> Tensor:
        """Embeddings [texts, dim]. A text over the limit is refused, never cut."""
        return self._texts.embed(texts, self.progress)

    def images(self, root: Path, samples: Sequence[Sample]) -> Tensor:
        """Embeddings [samples, dim]. An image that is not cached must be unchanged since it was listed."""
        return torch.from_numpy(self.features(root, samples)[:, : self.widths[0]].copy()).to(self.device)

    def features(
        self, root: Path, samples: Sequence[Sample], errors: dict[str, str] | None = None
    ) -> NDArray[np.float32]:
        """[samples, features]: the unit embedding, then the pooled middle layers, as wide as `widths`.

        A bad file raises `UserError`. If `errors` is given, the file gets a row of zeros instead, and
        `errors` gets the reason under the file's digest.
        """
        return self._images.embed(root, samples, self.progress, errors).numpy()

    def layers(self, features: NDArray[np.float32]) -> list[NDArray[np.float32]]:
        """Splits `features` into an array [samples, width] for each layer."""
        return np.split(features, np.cumsum(self.widths)[:-1], axis=1)

    def patches(
        self,
        root: Path,
        samples: Sequence[Sample],
        part: tuple[int, int] | None = None,
        errors: dict[str, str] | None = None,
    ) -> Tensor:
        """Patch embeddings [samples, rows, columns, dim]. `errors` is as in `features`.

        For the progress of a longer pass, `part` gives the images done so far and the total.
        """
        before, total = part or (0, len(samples))
        self.progress("Segmenting images", before, total)
        patches = self._patches().embed(
            root, samples, lambda doing, done=0, _=0: self.progress(doing, before + done, total), errors
        )
        return patches.to(self.device)

    @property
    def patch_recipe(self) -> str:
        return identity(required_patch_tower(self._encoder).recipe)

    def view(self, path: Path, size: int) -> Image.Image:
        """What the model sees of an image, at size × size."""
        frame = self.preprocessing.frame(load_image(path, self.pixel_rule))
        return frame.resize((size, size), Image.Resampling.LANCZOS)


def load_embedder(
    model: str, device: str, precision: str, fit: str, progress: Progress = silent, rule: PixelRule = PLAIN
) -> Embedder:
    if fit not in CHOICES["fit"]:
        raise UserError(f"--fit is {fit!r}; choose one of {', '.join(CHOICES['fit'])}.")
    chosen = choose_device(device)
    embedder = Embedder(
        load_encoder(model, progress), chosen, choose_precision(precision, chosen), fit, progress, rule
    )
    if device == "auto":
        embedder.notices += cuda_problems()
    return embedder


def load_encoder(model: str, progress: Progress = silent) -> Encoder:
    """The model on the CPU in fp32. Only the library that it needs is imported, as each takes seconds."""
    spec = parse_model(model)
    progress("Loading the model")
    try:
        if spec.library == "transformers":
            from ipo_tui.vision.transformers_adapter import TransformersEncoder

            return TransformersEncoder(spec, progress)
        from ipo_tui.vision.open_clip_adapter import OpenClipEncoder

        return OpenClipEncoder(spec, progress)
    except UserError:
        raise
    except Exception as error:  # the libraries raise nearly every built-in error on a damaged checkpoint
        reason = str(error).strip().split("\n")[0].split(". ")[0][:200].rstrip(".:") or type(error).__name__
        raise UserError(f"Cannot load {model} ({reason}); give --model a complete checkpoint.") from error


def required_patch_tower(encoder: Encoder) -> PatchTower:
    """The encoder's patch tower. Raises `UserError` for a model that has none."""
    if tower := encoder.patch_tower():
        return tower
    raise UserError("This model has no patch embeddings; give --model a CLIP or SigLIP with a plain ViT.")


def checked_tower(encoder: Encoder, stock: Tensor) -> tuple[TextTower | None, tuple[str, ...]]:
    """The fast text tower if it reproduces `stock`, the probes' embeddings; else None and a notice."""
    try:
        tower = encoder.text_tower()
        if tower is None:
            reason = "this kind of text model has no fast path"
        else:
            fast = tower.encode([encoder.tokenize(text) for text in PROBES], stock.device)
            difference = (normalize(fast, dim=-1) - stock).abs().max().item()
            if difference <= _TOLERANCE:
                return tower, ()
            reason = f"the fast path differs from it by {difference:.1g}"
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        reason = f"the fast path fails on this model ({type(error).__name__})"
    return None, (f"Texts take the library's own, slower code, since {reason}.",)
