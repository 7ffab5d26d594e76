"""A model's image tower as an ONNX graph."""

import logging
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from ipo_tui.errors import UserError
from ipo_tui.vision.encoders.encoder import Encoder
from ipo_tui.vision.encoders.middle_layers import encode_features, middle_blocks

_OPSET = 20  # the first with a GELU


class Tower(nn.Module):
    """Frames [images, height, width, 3] of bytes to each image's features, or each patch's embedding."""

    def __init__(self, encoder: Encoder, patches: bool, middle_layers: bool = False) -> None:
        super().__init__()
        tower = encoder.patch_tower() if patches else None
        blocks = middle_blocks(encoder.visual) if middle_layers else []
        features = partial(encode_features, encoder.encode_images, blocks)
        self._encode: Callable[[Tensor], Tensor] = tower.encode if tower else features
        self._recipe = encoder.preprocessing
        self.model = encoder.model
        self.eval().requires_grad_(False)

    def forward(self, frames: Tensor) -> Tensor:
        mean, std = (torch.tensor(each)[:, None, None] for each in (self._recipe.mean, self._recipe.std))
        return self._encode((frames.permute(0, 3, 1, 2).float() / 255 - mean) / std)

    def noise(self, count: int) -> Tensor:
        shape = count, self._recipe.height, self._recipe.width, 3
        return torch.from_numpy(np.random.default_rng(count).integers(0, 256, shape, np.uint8))

    def traced(self) -> onnx.ModelProto:
        """From `frames`, any number of them, to `features`."""
        for name in ("torch.onnx", "onnxscript", "onnx_ir"):  # they warn of their own workings
            logging.getLogger(name).setLevel(logging.ERROR)
        try:
            with warnings.catch_warnings(action="ignore"):
                program = torch.onnx.export(
                    self,
                    (self.noise(2),),
                    input_names=["frames"],
                    output_names=["features"],
                    dynamic_shapes=({0: "images"},),
                    opset_version=_OPSET,
                    verbose=False,
                )
        except torch.onnx.OnnxExporterError as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0][:200].rstrip(".")
            raise untraceable(cause) from error
        assert program
        model: onnx.ModelProto = program.model_proto
        if not model.graph.input[0].type.tensor_type.shape.dim[0].dim_param:
            raise untraceable("its code fixes the number of images")
        for part in (model.graph, *model.graph.node, *model.graph.value_info, *model.graph.initializer):
            part.ClearField("metadata_props")  # stack traces, with this machine's paths
        return model


def untraceable(cause: str) -> UserError:
    return UserError(f"This model cannot be written as ONNX ({cause}); for labels, use --format classifier.")
