"""Times a local LLM's step, and counts its usable candidates, beside stock `generate`."""

import argparse
import gc
import json
import re
import time
from statistics import mean
from string import Template

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from ipo_tui.llm import model_files
from ipo_tui.llm.decoding import MAX_TOKENS, gist
from ipo_tui.llm.providers import open_llm
from ipo_tui.llm.specs import split_spec
from ipo_tui.prompts.meta_template import DEFAULT_TEMPLATE, memory_line
from ipo_tui.prompts.protocols import CLOSE, OPEN, Ask, silent
from ipo_tui.prompts.sets import CLASS, SEED
from ipo_tui.settings import DEFAULT_LLM

COUNT = 5
# A stand-in for a run's memory, worst first. The scores beside them are made up.
PROMPTS = [
    "a blurry photo of <CLASS>",
    "a map of <CLASS>",
    "<CLASS> seen from space",
    "an image of <CLASS> land",
    "a drone shot of <CLASS>",
    "land covered by <CLASS>",
    "a small picture of <CLASS>",
    "an overhead view of <CLASS>",
    "a satellite image of <CLASS>",
    "a top-down photo of <CLASS>",
    "an aerial photo of <CLASS>",
    "a <CLASS> area from above",
    "remote sensing imagery of <CLASS>",
    "a pixelated image of <CLASS>",
    "a satellite photo of <CLASS> terrain",
    "a satellite view showing <CLASS>",
    "an image showing <CLASS>",
    "an orbital view of <CLASS>",
    "a low resolution photo of a <CLASS>",
]
MEMORIES = {1: [SEED.text], 20: [SEED.text, *PROMPTS]}


def meta_prompt(memory):
    lines = [memory_line(prompt, 57.5 + rank / 3, 1.45 - rank / 60) for rank, prompt in enumerate(memory)]
    text = Template(DEFAULT_TEMPLATE).substitute(
        task="The images are satellite images of land use.",
        memory="\n".join(lines),
        count=COUNT,
        captions="",
        feedback="",
        note="",
    )
    return re.sub(r"\n{3,}", "\n\n", text)


def measure(write, memory, known):
    """One step. Its valid, new candidates join `known`."""
    began = time.perf_counter()
    replies = write(meta_prompt(memory), frozenset(known))
    seconds = time.perf_counter() - began
    usable = []
    for reply in replies:
        text, closed, _ = reply.removeprefix(OPEN).partition(CLOSE)
        if closed and CLASS in text and gist(text) not in set(map(gist, known)):
            known.add(text)
            usable.append(text)
    return {"seconds": round(seconds, 1), "usable": usable}


def ours(options):
    llm = open_llm(options.llm, lambda: options.device)
    began = time.perf_counter()
    list(llm.ask(Ask("Load the model.", 1, 0, required="")))
    loading = round(time.perf_counter() - began, 1)
    seeds = iter(range(100, 10**6))

    def write(text, known):
        return [reply.text for reply in llm.ask(Ask(text, COUNT, next(seeds), known=known))]

    known = {SEED.text}
    cases = {"1 prompt": [measure(write, MEMORIES[1], known) for _ in range(options.steps)]}
    memory, changed, unchanged = MEMORIES[20], [], []
    known.update(memory)
    for _ in range(options.steps):
        changed.append(measure(write, memory, known))
        unchanged.append(measure(write, memory, known))
        # A new best prompt pushes out the worst, which changes the list from its second line on.
        memory = [memory[0], *memory[2:], (changed[-1]["usable"] or memory[1:])[0]]
    return loading, cases | {"20 prompts, changed": changed, "20 prompts, unchanged": unchanged}


def stock(options):
    """One step of the library's own sampling in fp32, with the same opening tag."""
    folder = model_files.fetch(split_spec(options.llm)[1], silent)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).to(options.device)
    torch.manual_seed(0)

    def write(text, known):
        messages = [{"role": "user", "content": text}]
        chat = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        inputs = tokenizer(chat + OPEN, add_special_tokens=False, return_tensors="pt").to(options.device)
        output = model.generate(
            **inputs,
            do_sample=True,
            num_return_sequences=COUNT,
            max_new_tokens=MAX_TOKENS,
            stop_strings=[CLOSE, "\n"],
            tokenizer=tokenizer,
        )
        return tokenizer.batch_decode(output[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)

    memory = MEMORIES[options.stock_memory]
    return {f"stock generate, {len(memory)} in memory": [measure(write, memory, set(memory))]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llm", default=DEFAULT_LLM)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--steps", type=int, default=3, help="for each of our cases")
    parser.add_argument("--stock-memory", type=int, choices=MEMORIES, default=1, help="prompts in memory")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    loading, cases = ours(options)
    gc.collect()
    cases |= stock(options)
    if options.json:
        print(json.dumps({"loading": loading, "cases": cases}, indent=1))
        return
    print(f"loading: {loading} s")
    for name, steps in cases.items():
        seconds = ", ".join(str(step["seconds"]) for step in steps)
        print(f"{name}: {seconds} s; {mean(len(step['usable']) for step in steps):.1f} of {COUNT} usable")
        print("".join(f"    {text}\n" for step in steps for text in step["usable"]), end="")


if __name__ == "__main__":
    main()
