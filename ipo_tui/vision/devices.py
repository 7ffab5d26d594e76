"""The device and precision that a model runs in, and how much work the device takes at once."""

import re
import shutil
import subprocess
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeVar

import torch
from torch import Tensor

from ipo_tui.errors import OutOfMemory, UserError, is_out_of_memory

_OLDER_BUILD = "install torch's build for CUDA 12.6 (cu126), as pytorch.org explains"
# Multiply-adds that take a little under a second.
_CPU_THREAD_WORK = 30e9
_DEVICE_WORK = {"cuda": 5e12, "mps": 5e11}

T = TypeVar("T")


@cache
def driver_problem() -> str | None:
    """Why torch sees no card, on a machine that has NVIDIA's tools."""
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        if torch.cuda.is_available() or not shutil.which("nvidia-smi"):
            return None
    if torch.version.cuda is None:
        return "This build of torch has no CUDA; install one that has, as pytorch.org explains."
    if any("too old" in str(each.message) for each in warned):
        return f"The NVIDIA driver is too old for CUDA {torch.version.cuda}; update it, or {_OLDER_BUILD}."
    return (
        f"torch, built for CUDA {torch.version.cuda}, sees no GPU. Check CUDA_VISIBLE_DEVICES; "
        f"if `nvidia-smi` names an older CUDA, {_OLDER_BUILD}."
    )


def card_problem(device: str) -> str | None:
    """Why this build of torch cannot run on the card, or None if it can."""
    built = [re.fullmatch(r"(sm|compute)_(\d+)\w?", each) for each in torch.cuda.get_arch_list()]
    codes = [(each[1], int(each[2])) for each in built if each]
    if not codes:  # ROCm
        return None
    major, minor = torch.cuda.get_device_capability(device)
    card = 10 * major + minor
    # A kernel runs on later cards of its own major version, and PTX code on any later card.
    if any(code <= card and (kind == "compute" or code // 10 == major) for kind, code in codes):
        return None
    advice = _OLDER_BUILD if card < min(code for _, code in codes) else "install a newer build of torch"
    return (
        f"This build of torch has no kernels for {device}, of compute capability {major}.{minor}; {advice}."
    )


def choose_device(name: str, flag: str = "--device") -> str:
    """The torch device for `name`. `auto` is the CUDA device with most free memory, else MPS or the CPU."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:[0-9]{1,4})?", name):
        raise UserError(f"{flag} is {name!r}; give auto, cpu, mps, cuda or cuda:N.")
    if name == "cpu":
        return name
    # On H100 and later torch prefers cuDNN's attention, which builds a plan for each new shape.
    torch.backends.cuda.enable_cudnn_sdp(False)
    cards = [each for each in _cuda_devices() if not card_problem(each)]
    present = [*cards, "mps", "cpu"] if torch.backends.mps.is_available() else [*cards, "cpu"]
    if name in ("auto", "cuda") and len(cards) > 1:
        return _freest(cards)
    if name == "auto" or (name == "cuda" and cards):
        return present[0]
    if name not in present:
        if name.startswith("cuda") and (problems := cuda_problems()):
            raise UserError(problems[0])
        raise UserError(f"This machine has no {name} device; give {flag} one of {', '.join(present)}.")
    return name


def cuda_problems() -> tuple[str, ...]:
    """Why a GPU of this machine cannot be used, with the build of torch to install."""
    return tuple(filter(None, (driver_problem(), *map(card_problem, _cuda_devices()))))


def choose_precision(name: str, device: str) -> str:
    """`auto` is bf16 where the hardware computes in it; emulated, it is slower than fp32."""
    if name not in ("auto", "fp32", "bf16"):
        raise UserError(f"--precision is {name!r}; choose one of auto, fp32, bf16.")
    if name != "auto":
        return name
    if device.startswith("cuda"):
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        native = device == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return "bf16" if native else "fp32"


def gpus() -> list[tuple[str, str, int]]:
    """Each CUDA device with its model's name and its bytes of memory."""
    cards = {device: torch.cuda.get_device_properties(device) for device in _cuda_devices()}
    return [(device, card.name, card.total_memory) for device, card in cards.items()]


def memory_held(device: str) -> int | None:
    """The bytes that this process holds on an accelerator."""
    if device.startswith("cuda"):
        return torch.cuda.memory_reserved(device)
    return torch.mps.driver_allocated_memory() if device == "mps" else None


def _cuda_devices() -> list[str]:
    usable = not driver_problem() and torch.cuda.is_available()  # only torch's first try says why it fails
    return [f"cuda:{index}" for index in range(torch.cuda.device_count() if usable else 0)]


def _freest(cards: list[str]) -> str:
    """The card with most free memory, by `nvidia-smi`. Asking torch would open a context on every card."""
    command = "nvidia-smi", "--query-gpu=uuid,memory.free", "--format=csv,noheader,nounits"
    try:
        listing = subprocess.run(command, capture_output=True, text=True, timeout=30).stdout
    except (OSError, subprocess.TimeoutExpired):
        listing = ""
    free = {uuid: int(mebibytes) for uuid, mebibytes in re.findall(r"GPU-(\S+), (\d+)", listing)}
    # NVML numbers the cards in its own order, and ignores CUDA_VISIBLE_DEVICES.
    uuids = {card: str(torch.cuda.get_device_properties(card).uuid) for card in cards}
    if free.keys().isdisjoint(uuids.values()):  # AMD's cards, and MIG instances
        return max(cards, key=free_memory)
    return max(cards, key=lambda card: free.get(uuids[card], 0))


def free_memory(device: str) -> int:
    """The device's free bytes. This opens a context there, so call it only for a device that will be used."""
    try:
        return torch.cuda.mem_get_info(device)[0]
    except RuntimeError:  # too full to answer, or another process has it to itself
        return 0


class Batches:
    """The size of a batch, in any unit. It only shrinks, and only when the device runs out of memory."""

    def __init__(self, device: str, unit_work: float, most: int) -> None:
        """`unit_work` is the multiply-adds of one unit. A CPU gains nothing above an eighth of `most`."""
        kind = torch.device(device).type
        work = _DEVICE_WORK.get(kind, _CPU_THREAD_WORK * torch.get_num_threads())
        self.size = max(1, min(int(work / unit_work), most // 8 if kind == "cpu" else most))
        self._device = device

    def run(self, encode: Callable[[Sequence[T]], Tensor], items: Sequence[T], units: int) -> Tensor:
        """`encode(items)`, whose size is `units`. If memory runs out, the items are encoded in halves."""
        try:
            with torch.no_grad():
                return encode(items)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
        # Outside the handler, whose traceback would keep the failed batch's tensors alive.
        if len(items) == 1:
            raise OutOfMemory(f"The device {self._device}")
        units = max(1, units // 2)
        self.size = min(self.size, units)
        half = len(items) // 2
        return torch.cat([self.run(encode, items[:half], units), self.run(encode, items[half:], units)])
