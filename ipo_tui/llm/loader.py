"""Loads a transformers model onto a device, in the form that runs fastest there."""

import gc
import platform
import time
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.modeling_layers import GradientCheckpointingLayer

from ipo_tui.errors import UserError, memory_advice
from ipo_tui.prompts.protocols import Progress


def load_model(auto_class: Any, folder: Path, name: str, device: str, progress: Progress) -> Any:
    release_memory()  # a model that was dropped may still hold its gigabytes
    dtype = dtype_for(device)
    # The hub's kernels are code that would be fetched and run, some of it from third parties. Those of an
    # installed package, such as flash-linear-attention, are chosen at each call, by the tensors' device.
    model, report = load_part(
        auto_class,
        folder,
        name,
        dtype=dtype,
        use_safetensors=True,
        use_kernels=False,
        output_loading_info=True,
    )
    if report["missing_keys"]:  # transformers fills them with random numbers
        raise UserError(f"{name} lacks weights such as {min(report['missing_keys'])}; choose a whole model.")
    model.stored_parameters = model.num_parameters()  # packed layers are no parameters
    if device == "cpu" and dtype == torch.float32 and _can_pack():
        _pack_linear_layers(model, name, progress)
    with device_memory_advice(name):
        return model.to(device).eval()


def dtype_for(device: str) -> torch.dtype:
    return torch.bfloat16 if _has_bf16(torch.device(device)) else torch.float32


def device_memory_advice(name: str) -> AbstractContextManager[None]:
    """A context that turns a lack of memory on the device of the model `name` into a `UserError`."""
    return memory_advice(f"The device of {name}")


def release_memory() -> None:
    """Frees a dropped model's memory. Its hooks form cycles, and torch keeps freed blocks for itself."""
    gc.collect()
    torch.cuda.empty_cache()
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()


def takes_images(folder: Path, name: str) -> bool:
    config = load_part(transformers.AutoConfig, folder, name)
    return type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING


def stop_tokens(model: Any, tokenizer: Any) -> set[int]:
    ends = model.generation_config.eos_token_id
    tokens = [*(ends if isinstance(ends, list) else [ends]), tokenizer.eos_token_id]
    return {token for token in tokens if token is not None}


def load_part(auto_class: Any, folder: Path, name: str, **options: object) -> Any:
    """A model, tokenizer or processor, without running code from the folder."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return auto_class.from_pretrained(folder, local_files_only=True, trust_remote_code=False, **options)
    except Exception as error:  # a wrong or damaged model raises nearly any type
        cause = str(error).strip().partition("\n")[0][:200].rstrip(".") or type(error).__name__
        raise UserError(
            f"Cannot load {name} ({cause}); choose a model that transformers runs without remote code."
        ) from error


class LayerProgress:
    """Repeats the latest report between a model's layers, since one pass can take seconds."""

    def __init__(self, model: Any, progress: Progress) -> None:
        self._progress = progress
        self._latest: tuple[str, int, int] | None = None
        self._reported_at = 0.0
        for module in model.modules():
            if isinstance(module, GradientCheckpointingLayer):  # the base class of transformer blocks
                module.register_forward_pre_hook(self._repeat)

    def __call__(self, doing: str, done: int = 0, total: int = 0, /) -> None:
        self._latest, self._reported_at = (doing, done, total), time.monotonic()
        self._progress(doing, done, total)

    def _repeat(self, *_: object) -> None:
        if self._latest and time.monotonic() - self._reported_at > 0.05:
            self(*self._latest)


class _PackedLinear(torch.nn.Module):
    """A linear layer whose weights are laid out for oneDNN once, and not again in every call."""

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self._packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), 8)
        self.bias = linear.bias

    @property
    def weight(self) -> torch.Tensor:
        """The unpacked weights, for the few models that read them without calling `forward`."""
        dense: torch.Tensor = self._packed.to_dense()
        return dense

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        outputs: torch.Tensor = torch.ops.mkldnn._linear_pointwise(
            inputs, self._packed, self.bias, "none", [], ""
        )
        return outputs


def _pack_linear_layers(model: torch.nn.Module, name: str, progress: Progress) -> None:
    # By name, so that each original is freed as soon as it is replaced.
    paths = [path for path, module in model.named_modules() if type(module) is torch.nn.Linear]
    for done, path in enumerate(paths):
        progress(f"Loading {name}", done, len(paths))
        linear = model.get_submodule(path)
        assert isinstance(linear, torch.nn.Linear)
        model.set_submodule(path, _PackedLinear(linear))


def _can_pack() -> bool:
    # The two operators are private to torch, so a version without them gets the stock layers.
    operators = ("_reorder_linear_weight", "_linear_pointwise")
    return platform.machine() == "x86_64" and all(hasattr(torch.ops.mkldnn, name) for name in operators)


def _has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "mps" or (device.type == "cpu" and torch.cpu._is_avx512_bf16_supported())
