"""How much work a device takes at once."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import torch
from torch import Tensor

from ipo_tui.errors import OutOfMemory, UserError, is_out_of_memory

T = TypeVar("T")

# Multiply-adds that take a little under a second.
_CPU_THREAD_WORK = 30e9
_DEVICE_WORK = {"cuda": 5e12, "mps": 5e11}


class Batches:
    """The size of a batch, in any unit. It only shrinks, and only when the device runs out of memory."""

    def __init__(self, device: str, unit_work: float, most: int) -> None:
        """`unit_work` is the multiply-adds of one unit. A CPU gains nothing above an eighth of `most`."""
        kind = torch.device(device).type
        work = _DEVICE_WORK.get(kind, _CPU_THREAD_WORK * torch.get_num_threads())
        self.size = max(1, min(int(work / unit_work), most // 8 if kind == "cpu" else most))
        self._device = device

    def run(self, encode: Callable[[Sequence[T]], Tensor], items: Sequence[T], units: int) -> Tensor:
        """What `encode` gives for the items, from halves of the batch if its `units` do not fit."""
        try:
            with torch.no_grad():
                return encode(items)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
        # Outside the handler, whose traceback would keep the failed batch's tensors alive.
        if len(items) == 1:
            raise out_of_memory(self._device)
        units = max(1, units // 2)
        self.size = min(self.size, units)
        half = len(items) // 2
        return torch.cat([self.run(encode, items[:half], units), self.run(encode, items[half:], units)])


def out_of_memory(device: str) -> UserError:
    return OutOfMemory(f"The device {device}")
