"""Whether the installed build of torch can use this machine's NVIDIA cards."""

import re
import shutil
import warnings
from functools import cache

import torch

_OLDER_BUILD = "install torch's build for CUDA 12.6 (cu126), as pytorch.org explains"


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
    """A kernel runs on later cards of its own major version, and PTX code on any later card."""
    built = [re.fullmatch(r"(sm|compute)_(\d+)\w?", each) for each in torch.cuda.get_arch_list()]
    codes = [(each[1], int(each[2])) for each in built if each]
    if not codes:  # ROCm
        return None
    major, minor = torch.cuda.get_device_capability(device)
    card = 10 * major + minor
    if any(code <= card and (kind == "compute" or code // 10 == major) for kind, code in codes):
        return None
    advice = _OLDER_BUILD if card < min(code for _, code in codes) else "install a newer build of torch"
    return (
        f"This build of torch has no kernels for {device}, of compute capability {major}.{minor}; {advice}."
    )
