"""`--preset paper`: the paper's settings, and where a run departs from them."""

from dataclasses import replace
from pathlib import Path

from ipo_tui.datasets.readers.known import split_departure
from ipo_tui.datasets.selection import Selection
from ipo_tui.runs.options import with_options
from ipo_tui.settings import Settings, flag

PAPER = {
    "model": "clip",
    "strategy": "ipo",
    "shots": "16",
    "steps": "100",
    "candidates": "5",
    "history": "20",
    "captioner": "auto",
    "captions": "128",
    "novel": "half",
    "metric": "accuracy",
    "fit": "stock",
    "val_shots": "0",
}


def as_in_paper(settings: Settings) -> Settings:
    """The paper has 1 and 16 shots, so a number that the user gave stays."""
    return with_options(
        settings, PAPER if settings.shots == "all" else PAPER | {"shots": str(settings.shots)}
    )


def departures(settings: Settings) -> list[str]:
    paper = as_in_paper(settings)
    llm = "a local model" if settings.llm == "auto" else settings.llm
    lines = [
        f"the LLM is {llm}, since the paper's GPT-3.5 no longer exists",
        "the meta-prompt has our own wording, the shots are our own draw, and images are scored without "
        "random crops",
    ]
    if settings.pictures_in_meta_prompt:
        lines.append("an LLM that can see gets the images in place of captions, unless --pictures is off")
    elif settings.chosen_captioner != "none":
        lines.append(f"captions are by {settings.chosen_captioner}")
    if settings.patience:
        lines.append(f"--patience is {settings.patience}, for which the paper gives no number")
    if settings.shots not in (1, 16):
        lines.append(f"--shots is {settings.shots}, not 1 or 16")
    return lines + [
        f"{flag(name)} is {getattr(settings, name)}, not {text}"
        for name, text in PAPER.items()
        if name != "shots" and getattr(settings, name) != getattr(paper, name)
    ]


def with_departures(selection: Selection, settings: Settings) -> Selection:
    """They join the warnings, which the run keeps and shows with its data."""
    split = split_departure(Path(settings.dataset), len(selection.test))
    lines = departures(settings) + [f"{selection.name}: {split}"] * bool(split)
    return replace(selection, warnings=(*selection.warnings, *(f"Unlike the paper: {x}." for x in lines)))
