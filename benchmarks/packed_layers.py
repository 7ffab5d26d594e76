"""Times linear layers of SmolLM2's size in fp32 on the CPU, stock and packed for oneDNN."""

import time

import torch

from ipo_tui.llm.loader import _PackedLinear

ROWS = {"writing 5 candidates": 5, "reading 200 tokens": 200}


def seconds(layers, inputs):
    start = time.process_time()
    for layer in layers:
        layer(inputs)
    return time.process_time() - start


@torch.no_grad()
def main():
    stock = [torch.nn.Linear(2048, 8192, bias=False) for _ in range(6)]  # more than a CPU's cache holds
    packed = [_PackedLinear(each) for each in stock]
    for work, rows in ROWS.items():
        inputs = torch.randn(rows, 2048)
        slow, fast = (min(seconds(layers, inputs) for _ in range(3)) for layers in (stock, packed))
        print(f"{work}: stock {slow:.3f} s, packed {fast:.3f} s, {slow / fast:.1f}×")


if __name__ == "__main__":
    main()
