"""Check a new run's settings, and create it."""

import os
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ipo_tui.data import limits
from ipo_tui.data.class_files import ClassList, is_name_list
from ipo_tui.data.edits import rows_of
from ipo_tui.data.selection import Selection
from ipo_tui.data.text_files import read_text
from ipo_tui.errors import UserError
from ipo_tui.llm import specs as llms
from ipo_tui.paths import RECORDING, bundled, typed_path
from ipo_tui.prompts.meta_template import check_template, default_template
from ipo_tui.prompts.protocols import Progress
from ipo_tui.prompts.text import plain
from ipo_tui.run.catalogue import add_numbered, add_run
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.history_file import read_history
from ipo_tui.run.options import as_text, with_options
from ipo_tui.run.records import Carried, Created, Event, Inherited, Record
from ipo_tui.run.state import RunState, before_refits, rejected_sentences
from ipo_tui.run.steering import SEARCH, Drawn, Noted, Templated, Thresholded, WordsBanned
from ipo_tui.settings import DEFAULT_LLM, GPU_LLM, Settings, is_service
from ipo_tui.vision import specs as models

CARRIED = 20  # the best of the memory that `--from` scores again, beside pins and bans
UNSURE_BELOW = 0.5  # a label is accepted only where it is likelier than all the others together


def checked(settings: Settings) -> Settings:
    """Fails on what can be known without loading anything, and makes local paths absolute."""
    llms.check_spec(settings.llm)
    llms.check_captioner(settings.chosen_captioner)
    check_budget(settings)
    return anchored(settings)


def template_of(settings: Settings) -> str:
    """The meta-prompt's template: the text of `--meta-prompt`, or else the default."""
    if not settings.meta_prompt:
        return default_template(settings.metric)
    path = Path(settings.meta_prompt)
    if not (text := plain(read_text(path, limits.MAX_PROMPT_BYTES)).strip()):
        raise UserError(f"{path.name} is empty; write the meta-prompt's template in it.")
    try:
        check_template(text)
    except UserError as error:
        raise UserError(f"{path.name}: {error}") from None
    return text


def anchored(settings: Settings) -> Settings:
    """With absolute paths to local models."""
    return replace(
        settings,
        model=models.absolute_model(settings.model),
        llm=absolute(settings.llm),
        captioner=absolute(settings.captioner),
    )


def check_budget(settings: Settings) -> None:
    in_money = settings.budget and settings.budget.unit == "usd"
    for spec in (settings.llm, settings.chosen_captioner):
        if in_money and is_service(spec) and not llms.price_of(spec, settings):
            raise UserError(
                f"No price is known for {spec}; give one with --price IN,OUT or budget in tokens."
            )


def absolute(llm: str) -> str:
    """A run may be resumed from any folder."""
    provider, _, name = llm.partition(":")
    folder = typed_path(name)
    return f"local:{folder.resolve()}" if provider == "local" and name and folder.is_dir() else llm


def disclosures(settings: Settings) -> list[str]:
    """What starting this run downloads, and what it sends elsewhere."""
    llm, lines = settings.llm, []
    captioner = (
        "none" if settings.allows_pictures and settings.captioner == "auto" else settings.chosen_captioner
    )
    notes = models.download_note(settings.model), llms.download_note(llm), llms.download_note(captioner)
    if any(notes):
        lines.append(f"Downloads once, from huggingface.co: {', '.join(dict.fromkeys(filter(None, notes)))}.")
    large, small = llms.download_note(GPU_LLM), llms.download_note(DEFAULT_LLM)
    if llm == "auto" and (large or small):
        here = "a model that is here"
        lines.append(f"The LLM is {large or here} if a GPU has room for it, and else {small or here}.")
    return lines + what_is_sent(settings)


def what_is_sent(settings: Settings, sentences: bool = False) -> list[str]:
    """With `sentences`, also what that stage sends when a person asks for it."""
    captioner, lines = settings.chosen_captioner, []
    sentences = sentences or settings.strategy == "full"
    if is_service(settings.llm):
        names = "class names, novel ones too (only to describe them)," if sentences else "base class names"
        lines.append(f"Prompts, scores, captions and {names} are sent to {settings.llm}.")
        if not settings.allows_pictures:
            lines.append(f"{settings.llm} gets text only, unless you allow images (--pictures on).")
        elif settings.pictures_in_meta_prompt or sentences:
            lines.append(f"Training images are sent to {settings.llm}; --pictures off keeps them here.")
    if is_service(captioner):
        lines.append(f"Training images are sent to {captioner}, to be described.")
    return lines


def create_run(
    settings: Settings, selection: Selection, name: str | None = None, source: RunFolder | None = None
) -> RunFolder:
    """With `source`, the new run scores that run's prompts again when its worker starts."""
    settings, old = selection.onto(settings), source.state() if source else None
    # A path that came with a run is never read: the run has the text, and the file may be anyone's.
    inherited = old and settings.meta_prompt and settings.meta_prompt == old.settings.meta_prompt
    template = old.created.template if old and inherited else template_of(settings)
    events: list[Event] = [Created(settings, selection, template, UNSURE_BELOW)]
    events += [Thresholded(*selection.thresholds, selection.tag_thresholds)] if selection.thresholds else []
    events += [Drawn(selection.drawn, follows=SEARCH)] if selection.drawn else []
    if source and old:
        events += _carried_over(source.name, old, selection)
    records = [Record(seq, time.time(), 0, event) for seq, event in enumerate(events, 1)]
    return add_numbered(selection.name, records) if name is None else add_run(name, records)


def _carried_over(name: str, old: RunState, selection: Selection) -> list[Event]:
    if not (old.seed and old.best and old.result):
        raise UserError(f"The run {name!r} has scored nothing yet, so there is nothing to carry over.")
    steering = old.steering
    base = {selection.classes[index].label for index in selection.base}
    novel = {selection.classes[index].label for index in selection.novel}
    ids = {each.id for each in (old.seed, old.best, *old.memory[:CARRIED])} | steering.pins | steering.bans
    passed_over = (ids if old.choice.firm else old.choice.passed_over) if old.choice else ()
    prompts = []
    for id_ in sorted(ids):
        whole = old.completed(old.candidates[id_].prompt_set)
        kept = whole.among(base)
        marks = id_ in steering.pins, id_ in steering.bans, id_ == old.best.id, id_ in passed_over
        prompts.append(Carried(kept, before_refits(old, old.candidates[id_]).origin, *marks))
    held_out = tuple(each for label in sorted(novel) for each in old.result.uncentred(label))
    events: list[Event] = [WordsBanned(steering.banned_words)] if steering.banned_words else []
    events += [Noted(steering.note)] if steering.note else []
    events += [Templated(steering.template)] if steering.template else []
    if steering.thresholds != Thresholded(probability=old.created.least_probability or 0.0):
        events.append(steering.thresholds)
    offered = {each.digest for _, each in rows_of(old.selection) if each.path in steering.drawn}
    drawn = tuple(each.path for each in selection.unlabelled + selection.to_review if each.digest in offered)
    events += [Drawn(drawn, follows=SEARCH)] if drawn else []
    return [*events, Inherited(name, tuple(prompts), held_out, tuple(sorted(rejected_sentences(old))))]


def inherited_settings(state: RunState) -> Settings:
    """For a run that starts from this one. `auto` stays `auto`, which may mean another thing here."""
    asked = state.created.settings
    return replace(state.settings, precision=asked.precision, llm=(state.steering.tuned or asked).llm)


def demo_settings(defaults: Settings | None = None) -> Settings:
    task = "small greyscale product photos of clothes, shoes and bags"
    own = {"dataset": str(bundled("fashion-mnist")), "task": task, "novel": "half", "classes": ""}
    return with_options(defaults or Settings(""), own | {"kind": "classification"})


def select_for(
    settings: Settings,
    source: RunFolder | None,
    progress: Progress,
    test_only: bool = False,
) -> Selection:
    """With `source`, its split, its classes and what a person did to its data carry over."""
    from ipo_tui.data.selector import select

    if source is None:
        return select(settings, progress, test_only=test_only)
    old = source.state()
    if settings.novel == old.settings.novel == "auto" and settings.dataset == old.settings.dataset:
        # In a stored run, `auto` may have held classes out.
        settings = replace(settings, novel=as_text([old.classes[each].label for each in old.selection.novel]))
    same = settings.classes == old.settings.classes
    selection = select(settings, progress, old.selection, class_list=_stored_classes(old) if same else None)
    names = {each.label: each.name for each in old.classes} if same else {}
    classes = tuple(replace(each, name=names.get(each.label, each.name)) for each in selection.classes)
    return replace(selection, classes=classes)


def _stored_classes(old: RunState) -> ClassList | None:
    """What a run's `--classes` file said, if that file is gone."""
    file = old.settings.classes
    gone = file and not is_name_list(file) and not os.path.lexists(file)
    return ClassList.of(f"The stored copy of {Path(file).name}", old.classes) if file and gone else None


def read_recording() -> tuple[str, list[Record]]:
    name, records = read_history(bundled(RECORDING))
    return name, with_images_in(demo_settings().dataset, records)


def with_images_in(folder: str, records: Sequence[Record]) -> list[Record]:
    first, created = records[0], records[0].event
    assert isinstance(created, Created)
    settings, selection = replace(created.settings, dataset=folder), replace(created.selection, root=folder)
    moved = replace(created, settings=settings, selection=selection)
    return [replace(first, event=moved), *records[1:]]
