"""Check a new run's settings, and create it."""

import time
from dataclasses import replace
from pathlib import Path

from ipo_tui.datasets.selection import Selection
from ipo_tui.errors import UserError
from ipo_tui.history.commands import Carried, Carry, Command
from ipo_tui.history.events import SEED_ORIGIN, Created, Record
from ipo_tui.history.state import RunState
from ipo_tui.history.steering import Noted, NovelDescribed, Templated, WordsBanned
from ipo_tui.llm import specs as llms
from ipo_tui.paths import bundled
from ipo_tui.prompts.protocols import Progress
from ipo_tui.runs.catalogue import add_run, free_name
from ipo_tui.runs.folder import RunFolder
from ipo_tui.settings import Settings
from ipo_tui.vision import specs as models

CARRIED = 20  # the best of the memory that `--from` scores again, beside pins and bans


def checked(settings: Settings) -> Settings:
    """Fails on what can be known without loading anything, and makes local paths absolute."""
    models.check_model(settings.model)
    llms.check_spec(settings.llm)
    llms.check_spec(settings.chosen_captioner)
    check_budget(settings)
    return replace(
        settings,
        model=absolute(settings.model),
        llm=absolute(settings.llm),
        captioner=absolute(settings.captioner),
    )


def check_budget(settings: Settings) -> None:
    in_money = settings.budget and settings.budget.unit == "usd"
    if in_money and not (settings.price or llms.known_price(settings.llm)):
        raise UserError(
            f"No price is known for {settings.llm}; give one with --price IN,OUT or budget in tokens."
        )


def absolute(spec: str) -> str:
    """A run may be resumed from any folder."""
    for prefix in ("local:", "hf:", "open_clip:local-dir:"):
        path = Path(spec.removeprefix(prefix)).expanduser()
        if spec.startswith(prefix) and path.is_dir():
            return f"{prefix}{path.resolve()}"
    return spec


def disclosures(settings: Settings) -> list[str]:
    """What starting this run downloads, and what it sends elsewhere."""
    captioner = settings.chosen_captioner
    notes = (
        models.download_note(settings.model),
        llms.download_note(settings.llm),
        llms.download_note(captioner),
    )
    lines = []
    if any(notes):
        lines.append(f"Downloads once, from huggingface.co: {', '.join(filter(None, notes))}.")
    if llms.is_service(settings.llm):
        lines.append(f"Prompts, scores, captions and base class names are sent to {settings.llm}.")
    if llms.is_service(captioner):
        lines.append(f"Training images are sent to {captioner}, to be described.")
    return lines


def create_run(
    settings: Settings, selection: Selection, name: str | None = None, source: RunFolder | None = None
) -> RunFolder:
    """With `source`, the new run scores that run's prompts again when its worker starts."""
    record = Record(1, time.time(), 0, Created(settings, selection))
    commands = _carried_over(source.name, source.state(), selection) if source else []
    return add_run(free_name(selection.name) if name is None else name, [record], commands)


def _carried_over(name: str, old: RunState, selection: Selection) -> list[Command]:
    steering = old.steering
    base = {selection.classes[index].label for index in selection.base}
    novel = {selection.classes[index].label for index in selection.novel}
    ids = {each.id for each in old.memory[:CARRIED]} | steering.pins | steering.bans
    ids |= {old.best.id} if old.best else set()
    prompts = []
    for candidate in (old.candidates[each] for each in sorted(ids)):
        whole = old.completed(candidate.prompt_set)
        kept = whole.with_sentences([each for each in whole.sentences if each.label in base])
        if candidate.origin != SEED_ORIGIN:
            prompts.append(
                Carried(kept, candidate.origin, candidate.id in steering.pins, candidate.id in steering.bans)
            )
    held_out = tuple(each for each in (old.result.sentences if old.result else ()) if each.label in novel)
    commands: list[Command] = [WordsBanned(steering.banned_words)] if steering.banned_words else []
    commands += [Noted(steering.note)] if steering.note else []
    commands += [Templated(steering.template)] if steering.template else []
    commands += [NovelDescribed(held_out)] if held_out else []
    return [*commands, Carry(name, tuple(prompts))]


def demo_settings() -> Settings:
    task = "small greyscale product photos of clothes, shoes and bags"
    return Settings(str(bundled("fashion-mnist")), task, novel="half")


def select_for(
    settings: Settings, source: RunFolder | None, progress: Progress, test_only: bool = False
) -> Selection:
    """With `source`, its images keep their side of the split, and its classes their reworded names."""
    from ipo_tui.datasets.selecting import select

    if source is None:
        return select(settings, progress, test_only=test_only)
    old = source.state()
    selection = select(settings, progress, old.selection)
    if settings.classes != old.settings.classes:
        return selection
    names = {each.label: each.name for each in old.classes}
    classes = tuple(replace(each, name=names.get(each.label, each.name)) for each in selection.classes)
    return replace(selection, classes=classes)
