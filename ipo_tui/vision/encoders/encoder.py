"""What an adapter offers of a vision-language model."""

from collections.abc import Sequence
from typing import Protocol

from torch import Tensor, nn

from ipo_tui.vision.encoders.packing import Ids
from ipo_tui.vision.encoders.patch_tower import PatchTower
from ipo_tui.vision.encoders.preprocessing import Preprocessing
from ipo_tui.vision.encoders.text_tower import TextTower


class Encoder(Protocol):
    """The library's own calls, with no cache, batching or lock."""

    model: nn.Module
    visual: nn.Module  # the image tower
    weights: str
    preprocessing: Preprocessing
    logit_scale: float
    limit: int
    padding: int  # the token that fills a text up to the limit

    def tokenize(self, text: str) -> Ids:
        """With the special tokens, never cut short and never padded."""

    def decode(self, ids: Ids) -> str: ...

    def text_tower(self) -> TextTower | None:
        """The text model in parts, if it is a plain transformer."""

    def patch_tower(self) -> PatchTower | None:
        """The image model in parts, if it is a plain vision transformer."""

    def encode_texts(self, texts: Sequence[str]) -> Tensor:
        """Embeddings [texts, dim] of texts within the limit."""

    def encode_images(self, pixels: Tensor) -> Tensor:
        """Pixels [images, 3, height, width] to embeddings [images, dim]."""
