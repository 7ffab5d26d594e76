"""What `--llm auto` means on this machine."""

from ipo_tui.run.records import LlmChosen
from ipo_tui.settings import DEFAULT_LLM, GPU_LLM
from ipo_tui.vision.devices import choose_precision, free_memory

# GPU_LLM is Qwen3.5 because its makers report it ahead of Qwen3-VL on reasoning and on images.
# 9.3 GB of weights in bf16, and room for a long request and for scoring. Older cards compute in fp32.
_NEEDED_BF16, _NEEDED_FP32 = 14e9, 26e9


def choose_llm(device: str) -> LlmChosen:
    if not device.startswith("cuda"):
        return LlmChosen(DEFAULT_LLM, f"{device} is no CUDA GPU")
    free = free_memory(device)
    needed = _NEEDED_BF16 if choose_precision("auto", device) == "bf16" else _NEEDED_FP32
    room = f"{device} has {free // 1e9:.0f} GB free"
    if free < needed:
        return LlmChosen(DEFAULT_LLM, f"{room}, and the 4B needs {needed / 1e9:.0f}")
    return LlmChosen(GPU_LLM, room)
