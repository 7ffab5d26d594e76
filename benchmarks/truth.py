"""The share of class sentences that a large model judges true of their class's test images.

Give runs on one data set. The first call writes a request and its pictures to FOLDER. Save the model's
answer there as reply.txt, and call again. The request shows no weight, source or run.
"""

import argparse
import random
import re
from dataclasses import replace
from pathlib import Path

from ipo_tui.data.sheets import Panel, draw_sheet
from ipo_tui.prompts.sets import fill
from ipo_tui.run.folder import RunFolder

IMAGES, MOST_CLASSES = 12, 12
REQUEST = """Each picture shows images of one class. Below are phrases for each class.
Judge each phrase: would an expert agree that it is true of typical images of that class?
A phrase that begins with "unlike" is true if what follows does not describe the class.
Answer with one line for each phrase: its number, then true or false.
"""


def phrases(state):
    names = {each.label: each.name for each in state.classes}
    return [(each.label, fill(str(each), names[each.label])) for each in state.result.sentences]


def write_request(folder, selection, places, numbers):
    folder.mkdir(parents=True, exist_ok=True)
    lines = [REQUEST]
    for picture, place in enumerate(places, 1):
        own = selection.classes[place]
        paths = tuple(each.path for each in selection.test if each.label == place)[:IMAGES]
        sheet = draw_sheet(replace(selection, train=selection.test), (Panel(paths, own.name),))
        (folder / f"picture-{picture:02}.jpg").write_bytes(sheet)
        lines.append(f"Picture {picture}: {own.name}")
        lines += [f"{number}. {text}" for (label, text), number in numbers.items() if label == own.label]
        lines.append("")
    (folder / "request.txt").write_text("\n".join(lines), encoding="utf-8")


def share(verdicts):
    return f"{sum(verdicts)} of {len(verdicts)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("runs", nargs="+")
    options = parser.parse_args()
    states = {name: RunFolder.named(name).state() for name in options.runs}
    selection = states[options.runs[0]].selection
    described = {each.label for state in states.values() for each in state.result.sentences}
    places = [place for place, each in enumerate(selection.classes) if each.label in described]
    places = sorted(random.Random(0).sample(places, min(MOST_CLASSES, len(places))))
    labels = [selection.classes[place].label for place in places]
    said = {name: [each for each in phrases(state) if each[0] in labels] for name, state in states.items()}
    every = sorted({each for own in said.values() for each in own}, key=lambda x: (labels.index(x[0]), x[1]))
    numbers = {each: number for number, each in enumerate(every, 1)}
    if not (reply := options.folder / "reply.txt").exists():
        write_request(options.folder, selection, places, numbers)
        print(f"Save the answer to {options.folder / 'request.txt'} as {reply}")
        return
    answers = re.findall(r"^\W*(\d+)\W+(true|false)", reply.read_text(encoding="utf-8").lower(), re.MULTILINE)
    true = {int(number): word == "true" for number, word in answers}
    for name, own in said.items():
        print(name, share([true[numbers[each]] for each in own]), sep=" | ")


if __name__ == "__main__":
    main()
