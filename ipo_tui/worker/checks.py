"""What a person's action must satisfy before it is recorded."""

from collections.abc import Callable
from dataclasses import replace

from ipo_tui.data.edits import Added, DataEdit, Excluded, Relabelled, edited, sides_by_path
from ipo_tui.errors import UserError
from ipo_tui.llm.specs import check_spec
from ipo_tui.prompts.scores import Tokens
from ipo_tui.prompts.sets import SEED, ClassName, check_class_name
from ipo_tui.prompts.text import mend_set, one_line, plain
from ipo_tui.prompts.validation import Validator, check_name_tokens
from ipo_tui.run import steering as s
from ipo_tui.run.creation import absolute, check_budget
from ipo_tui.run.records import PromptStatus
from ipo_tui.run.state import RunState
from ipo_tui.search.meta_prompt import check_template
from ipo_tui.vision.specs import absolute_model
from ipo_tui.worker.models import Models


def checked(state: RunState, models: Models, action: s.Action) -> s.Action:
    seed = state.seed.id if state.seed else None
    match action:
        case s.Judged(_, ids) if seed in ids:
            raise UserError("The seed prompt stays: every other prompt is measured against it.")
        case s.Banned(candidate, True) if candidate == seed:
            raise UserError("The seed prompt stays: every other prompt is measured against it.")
        case s.Chosen(candidate):
            accepted = state.status_of(state.candidates[candidate]) is PromptStatus.ACCEPTED
            if not accepted or candidate not in state.current_scores:
                raise UserError("Only an accepted prompt can be the result.")
            return s.Chosen.among(candidate, state.current_scores, state.settings.metric)
        case s.WordsBanned(words):
            return s.WordsBanned(tuple(dict.fromkeys(filter(None, map(one_line, words)))))
        case s.Noted(text):
            return s.Noted(plain(text).strip())
        case s.Templated(text):
            check_template(text)
            return s.Templated(plain(text).strip())
        case s.Recaptioned(path, text):
            return s.Recaptioned(path, one_line(text))
        case s.Renamed(label, name):
            renamed(state, models.embedder().tokens, label, one_line(name))
            return s.Renamed(label, one_line(name))
        case s.Tuned():
            if action.llm != state.settings.llm:
                check_spec(action.llm)
            if action.llm == "auto":
                models.choose_llm()
            if action.model and action.model != state.settings.model:
                action = replace(action, model=absolute_model(action.model))
            if action.device and action.device != state.settings.device:
                from ipo_tui.vision.devices import choose_device

                choose_device(action.device)
            check_budget(action.onto(state.settings))
            return replace(action, llm=absolute(action.llm))
        case s.NovelDescribed(sentences):
            if any(each.label not in novel_labels(state) for each in sentences):
                raise UserError("Sentences of base classes belong in a prompt set, where they are scored.")
            described = mend_set(SEED.with_sentences(sentences))
            models.scoring().require(described)
            return replace(action, sentences=described.sentences)
        case s.Thresholded(keep, probability) if not (0 < keep <= 1 and 0 <= probability <= 1):
            raise UserError("The share to keep is above 0 and up to 1, and the probability from 0 to 1.")
        case Relabelled() | Excluded() | Added():
            _check_edit(state, action)
            if isinstance(action, Added) and state.settings.scores_descriptions:
                models.scoring().require_descriptions(action.classes)
    return action


def renamed(state: RunState, tokens: Callable[[str], Tokens], label: str, name: str) -> list[ClassName]:
    if all(each.label != label for each in state.classes):
        raise UserError(f"No class has the label {label!r}.")
    check_class_name(state.classes, label, name)
    check_name_tokens(tokens, state.classes, label, name)
    classes = [replace(each, name=name) if each.label == label else each for each in state.classes]
    validator = Validator(tokens, classes)
    for prompt_set in (SEED, state.result or SEED):
        if problem := validator.problem(prompt_set):
            raise UserError(f"With that name, “{prompt_set.text}” is {problem}.")
    return classes


def novel_labels(state: RunState) -> set[str]:
    return {state.selection.classes[index].label for index in state.selection.novel}


def _check_edit(state: RunState, edit: DataEdit) -> None:
    selection, known = state.selection, sides_by_path(state.selection)
    if selection.mask_indices and not isinstance(edit, Excluded):
        raise UserError("The labels of a segmentation run are its masks; mend those, and use `run --from`.")
    if isinstance(edit, Added):
        new = (each.path for each in edit.train + edit.val + edit.test + edit.to_review)
        if edit.known_classes != len(selection.classes) or (known.keys() - dict(edit.replaced)) & set(new):
            raise UserError("The run's data changed meanwhile; add the images again.")
    elif unknown := [path for path in edit.paths if path not in known]:
        raise UserError(f"This run has no image {unknown[0]!r}.")
    if isinstance(edit, Relabelled):
        if edit.name:
            if any(each.label == edit.label for each in selection.classes):
                raise UserError("The run's classes changed meanwhile; give the label again.")
        elif all(each.label != edit.label for each in selection.classes):
            raise UserError(f"No class has the label {edit.label!r}.")
        if edit.label in novel_labels(state) and any(known[path][0] != "test" for path in edit.paths):
            raise UserError(
                f"{edit.label} is a novel class, which has no training images; exclude the image."
            )
    after = edited(state.created.selection, (*state.steering.edits, edit))
    if not after.train and not after.unlabelled:
        raise UserError("That would leave no training image.")
