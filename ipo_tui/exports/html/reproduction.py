"""The commands and the facts with which someone else gets a run's result."""

import shlex
from collections import Counter

from ipo_tui import __version__
from ipo_tui.datasets.edits import Added, Excluded, Relabelled
from ipo_tui.datasets.spelling import counted
from ipo_tui.exports.short_paths import short_settings
from ipo_tui.exports.summary import asked_llms, usage_text
from ipo_tui.history.events import HUMAN_ORIGIN
from ipo_tui.history.state import RunState
from ipo_tui.settings import OPTIONS, Settings, flag

_ALWAYS = ("model", "llm", "strategy", "shots", "seed")
_OF_THE_MACHINE = ("device", "llm_device")


def run_command(state: RunState) -> str:
    settings = short_settings(state.settings)
    dataset = f"./{settings.dataset}" if settings.dataset.startswith("-") else settings.dataset
    words = ["ipo-tui", "run", dataset, "--headless"]
    if state.inherited:
        words += ["--from", state.inherited.run]
    for option in OPTIONS:
        value = getattr(settings, option)
        if option in _OF_THE_MACHINE or (value == getattr(Settings, option) and option not in _ALWAYS):
            continue
        if isinstance(value, bool):
            words.append(flag(option if value else f"no_{option}"))
        else:  # after a space, a value such as -1,1 would be read as a flag
            words += [f"{flag(option)}={value}"] if str(value).startswith("-") else [flag(option), str(value)]
    return shlex.join(words)


def changes_by_hand(state: RunState) -> list[str]:
    """What no flag repeats."""
    steering, images = state.steering, Counter[str]()
    for edit in steering.edits:
        match edit:
            case Relabelled(paths):
                images["labelled"] += len(paths)
            case Added():
                images["added"] += edit.images
            case Excluded():
                images["left out"] = len(state.selection.excluded)
    typed = sum(
        each.origin == HUMAN_ORIGIN and not state.is_undone(each) for each in state.candidates.values()
    )
    counts = [(verb, count, "image") for verb, count in images.items()]
    counts += [("wrote or edited", typed, "prompt"), ("renamed", len(steering.names), "class")]
    changes = [f"{verb} {counted(count, noun)}" for verb, count, noun in counts if count]
    steered = [
        *(steering.pins, steering.bans, steering.banned_words, steering.note, steering.template),
        *(steering.captions, steering.tuned, not all(steering.verdicts.values())),
        any(each.firm and each.follows is None for each in steering.choices),
    ]
    return changes + ["steered the search"] * any(steered)


def facts(state: RunState) -> dict[str, str]:
    assert state.context
    settings, model, split = short_settings(state.settings), state.context.facts, state.selection.split_seed
    llms = asked_llms(state)
    found = {
        "Vision model": f"{settings.model} in {model.precision}, on {state.context.device}",
        "Digest of its weights": model.weights,
        "Preprocessing": model.preprocessing,
        "Language model": f"{llms}, {usage_text(state.usage)}" if llms else "none",
        "Search": f"{settings.strategy}, {counted(state.steps_done, 'step')}, seed {settings.seed}",
        "Test split": state.selection.test
        and ("as the data gives it" if split is None else f"drawn by seed {split}"),
        "Forked from": state.forked_from,
        "This report": f"made by ipo-tui {__version__}",
    }
    return {name: text for name, text in found.items() if isinstance(text, str)}
