"""Which device and precision a model runs in."""

import re
import subprocess

import torch

from ipo_tui.errors import UserError
from ipo_tui.vision.cuda_builds import card_problem, driver_problem


def choose_device(name: str, flag: str = "--device") -> str:
    """`auto` is the CUDA device with most free memory, else MPS, else the CPU."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:[0-9]{1,4})?", name):
        raise UserError(f"{flag} is {name!r}; give auto, cpu, mps, cuda or cuda:N.")
    if name == "cpu":
        return name
    # On H100 and later torch prefers cuDNN's attention, which builds a plan for each new shape.
    torch.backends.cuda.enable_cudnn_sdp(False)
    cards = [each for each in _cuda_devices() if not card_problem(each)]
    present = [*cards, *(["mps"] if torch.backends.mps.is_available() else []), "cpu"]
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
    """Asks NVML, through `nvidia-smi`. Asking torch would open a context on every card."""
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
    """In bytes. This opens a context on the device, so it is for one that will be used."""
    try:
        return torch.cuda.mem_get_info(device)[0]
    except RuntimeError:  # too full to answer, or another process has it to itself
        return 0
