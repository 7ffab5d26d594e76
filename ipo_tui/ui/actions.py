"""The one table of actions. Key bindings, the footer, help and the palette all come from it."""

from collections.abc import Collection
from dataclasses import dataclass

from textual.binding import Binding, BindingType

from ipo_tui.errors import UserError
from ipo_tui.paths import home
from ipo_tui.run.options import read_preferences


@dataclass(frozen=True)
class Action:
    id: str
    keys: str
    label: str  # for the footer, which takes as many as fit, in this order
    help: str


def _actions(*rows: tuple[str, str, str, str]) -> tuple[Action, ...]:
    return tuple(Action(*row) for row in rows)


GROUPS = {
    "Search": _actions(
        ("step", "space", "step", "Accept what is still pending, and take one step"),
        ("run", "r", "run/pause", "Keep stepping and accept valid candidates, or pause"),
    ),
    "With --llm manual": _actions(
        (
            "copy_request",
            "R",
            "copy request",
            "Copy the request; then paste the LLM's reply into this screen",
        ),
        ("write_reply", "P", "reply", "Type the reply, or mend one before it is stored"),
    ),
    "The selected prompt": _actions(
        ("accept", "a", "accept", "Accept it into the memory"),
        ("reject", "x", "reject", "Reject it"),
        ("edit", "e", "edit", "Edit a copy of it, scored as you type"),
        ("inject", "i", "inject", "Write a new prompt, scored as you type"),
        ("occlude", "o", "occlude", "See what each word is worth"),
        ("mistakes", "w", "mistakes", "See its accuracy by class and the images it gets wrong"),
        ("evaluate", "v", "evaluate", "Try it on the test images; the run counts each try"),
        ("compare", "c", "compare", "Compare it with the marked prompt, or else the best or the seed"),
        ("confusions", "M", "confusions", "See its confusion matrix, with precision and recall"),
        ("audit", "W", "audit", "Find labels that are likely wrong, and near-duplicates"),
        ("mark", "m", "mark", "Mark it as the one to compare with"),
        ("sentences", "S", "sentences", "Read and edit its templates and class sentences"),
        ("pin", "p", "pin", "Pin it into every meta-prompt, or unpin it"),
        ("ban", "b", "ban", "Ban it, or lift the ban"),
        ("choose", "asterisk", "result", "Make it the run's result"),
    ),
    "Labels": _actions(
        ("label", "L", "label", "Label images, the one that would teach most first"),
        ("add", "O", "add images", "Add a folder of labelled images, or a new class"),
        ("review", "F", "review", "Review the predictions for any folder in the queue"),
    ),
    "Steer": _actions(
        ("accept_all", "A", "accept all", "Accept every pending candidate"),
        ("note", "n", "note", "Give the LLM a standing note"),
        ("ban_words", "B", "ban words", "Ban words and phrases"),
        ("template", "T", "template", "Edit the meta-prompt's template"),
        ("captions", "C", "captions", "Edit the image captions"),
        ("names", "N", "names", "Reword class names, scored as you type"),
        ("settings", "comma", "settings", "Change the LLM, candidate count, steps or budget"),
    ),
    "Stages of the full strategy": _actions(
        ("seeds", "5", "seeds", "Try a library of templates"),
        ("feedback", "6", "feedback", "Take a step that tells the LLM what went wrong"),
        ("edits", "7", "word edits", "Delete, swap and splice words among the best prompts"),
        ("ensemble", "8", "ensemble", "Average several templates"),
        ("class_sentences", "9", "class sentences", "Take a round of finding sentences for each class"),
        ("all_stages", "0", "all stages", "Take all five stages in turn"),
    ),
    "Ship": _actions(
        (
            "thresholds",
            "H",
            "thresholds",
            "See coverage against precision, and set what is left for a person",
        ),
        ("predict", "I", "predict", "Label or sort new images with the result"),
        ("export", "E", "export", "Write a report, a classifier or the history to a file"),
    ),
    "Thresholds": _actions(
        ("take_probability", "enter", "set", "Accept images from the selected probability up"),
        ("type_thresholds", "e", "edit both", "Type the share that counts as known, and the probability"),
    ),
    "Replay": _actions(
        ("play", "space", "play/pause", "Play or pause"),
        ("next_step", "right", "step", "Go to the end of the next step"),
        ("previous_step", "left", "back", "Go to the end of the previous step"),
        ("next_improvement", "n", "next best", "Jump to the next improvement"),
        ("faster", "plus", "faster", "Play faster"),
        ("fork", "F", "fork", "Start a new run from this moment"),
        ("slower", "minus", "slower", "Play slower"),
        ("previous_improvement", "N", "previous best", "Jump to the previous improvement"),
        ("next_record", "full_stop", "event", "Go one event forward"),
        ("previous_record", "comma", "event back", "Go one event back"),
        ("first", "less_than_sign", "start", "Go to the start"),
        ("last", "greater_than_sign", "end", "Go to the end"),
    ),
    "Look": _actions(
        ("details", "enter,l", "details", "See the selected prompt whole, and where it came from"),
        ("images", "V", "images", "See the run's images, and mend their labels"),
        ("reply", "t", "reply", "Show the meta-prompt as sent, the raw reply, or the next meta-prompt"),
        ("findings", "f", "analyses", "Open an analysis that the run has recorded"),
        ("copy", "y", "copy", "Copy the selected prompt to your clipboard, over SSH too"),
        ("data", "d", "data", "See the run's data, settings, and tokens for each step"),
        ("zoom", "z", "zoom", "Fill the screen with the focused pane, or go back"),
        ("leave", "q", "leave", "Leave this run"),
    ),
    "Panes": _actions(
        ("pane_1", "1", "meta-prompt", "Go to the meta-prompt"),
        ("pane_2", "2", "candidates", "Go to the candidates"),
        ("pane_3", "3", "memory", "Go to the memory"),
        ("pane_4", "4", "curves", "Go to the curves"),
    ),
    "The memory": _actions(
        ("filter", "slash", "filter", "Filter by text, or by origin:, status: and step:"),
        ("sort", "s", "sort", "Sort by rank, loss, age or length"),
    ),
    "Runs": _actions(
        ("open", "enter", "open", "Open the selected run"),
        ("new", "n", "new run", "Start a run on your own images"),
        ("demo", "d", "demo", "Start a real run on the bundled sample"),
        ("replay", "p", "replay", "Replay the selected run"),
        ("rename", "R", "rename", "Give the selected run another name"),
        ("delete", "D", "delete", "Delete the selected run for good"),
        ("quit", "q", "quit", "Quit"),
    ),
    "A new run": _actions(
        ("start", "enter", "start", "Create the run and open it"),
        ("describe", "D", "describe classes", "Say what each class looks like, in short sentences"),
        ("reword", "N", "reword names", "Correct the names that the model will read"),
    ),
    "Occlusion": _actions(
        ("delete_word", "d", "delete", "Delete the selected words, and score the result"),
        ("shorten", "s", "shorten", "Remove every word that does not help"),
        ("phrases", "p", "phrases", "Also try runs of two and three words"),
    ),
    "Split": _actions(("split", "V", "train/val", "Switch between training and validation images")),
    "Sentences": _actions(
        ("edit_sentence", "e,enter", "edit", "Edit the selected line"),
        ("add_sentence", "a", "add", "Add a sentence to the selected class, or a template"),
        ("remove_sentence", "x", "remove", "Remove the selected line; no later round offers it again"),
        ("pin_weight", "p", "pin", "Pin the selected sentence with its weight, or unpin it"),
        ("refit", "f", "refit", "Fit all weights but the pinned anew"),
        ("matches", "m", "images", "See the training images that the selected sentence matches best"),
    ),
    "The queue": _actions(
        ("skip", "space", "skip", "Pass this image over"),
        ("at_random", "r", "random", "Switch to random images, which alone count in the estimate, or back"),
    ),
    "Audit": _actions(
        ("agree", "a", "agree", "Give the image the suggested class"),
        ("other_list", "d", "labels/duplicates", "Switch between doubtful labels and near-duplicates"),
        ("audit_again", "r", "again", "Audit the data as it now is"),
    ),
    "An image": _actions(
        ("enlarge", "enter", "enlarge", "See it at full size, with the sentences that decided it"),
        ("exclude", "x", "exclude", "Exclude it from the run, or take it back in"),
        ("relabel", "c", "class", "Choose its class from a list; the keys 1 to 9 do so at once"),
    ),
    "At full size": _actions(
        ("next_image", "right", "next", "Go to the next image"),
        ("previous_image", "left", "back", "Go to the previous image"),
        ("picture_alone", "z", "zoom", "Give the picture the whole width, or bring the text back"),
    ),
    "The run's images": _actions(
        ("one_class", "slash", "filter", "Show one class"),
        ("one_side", "s", "side", "Show one side: training, validation, unlabelled, to review or excluded"),
        ("wrong_only", "w", "wrong", "Show only those that are wrong when held out, or all"),
    ),
    "Confusions": _actions(
        ("pair_images", "enter", "images", "See the images of the selected cell"),
        ("next_pair", "n", "next", "Go to the next largest confusion"),
        ("on_test", "t", "test", "Count on the test images; the run counts each try"),
        ("find_class", "slash", "find", "Find a class, among all with their recall and precision"),
        ("held_out", "V", "held out/train", "Switch between held-out and training images"),
        ("previous_pair", "N", "previous", "Go back to the larger confusion"),
    ),
    "A list": _actions(("narrow", "slash", "filter", "Filter the list by what you type")),
    "Typing": _actions(
        ("submit", "ctrl+s", "save", "Take what you typed"),
        ("external", "ctrl+o", "$EDITOR", "Open the text in your editor"),
    ),
    "Undo": _actions(
        ("undo", "u", "undo", "Undo your last action"),
        ("redo", "U", "redo", "Redo what you undid"),
    ),
    "Dialogs": _actions(("close", "escape,q", "close", "Close this")),
    "Anywhere": _actions(
        ("palette", "colon", "palette", "Find an action by name"),
        ("help", "question_mark,f1", "help", "List the keys"),
    ),
}
ACTIONS = {action.id: action for group in GROUPS.values() for action in group}


def bindings(*groups: str, through: str | None = None, only: Collection[str] = ACTIONS) -> list[BindingType]:
    """A key calls `action_ID`, or `action_THROUGH(ID)` where handlers are looked up in a table."""
    return [
        Binding(each.keys, f"{through}('{each.id}')" if through else each.id, each.label, id=each.id)
        for group in groups
        for each in GROUPS[group]
        if each.id in only
    ]


def read_keymap() -> dict[str, str]:
    """`keys.toml` in the home folder holds lines such as `accept = "y"`."""
    keymap = read_preferences(path := home() / "keys.toml")
    for name, keys in keymap.items():
        if name not in ACTIONS:
            raise UserError(f"{path} names no action {name!r}; press ? in the app to see their names.")
        if not isinstance(keys, str) or not all(key.strip() for key in keys.split(",")):
            raise UserError(f'{path} must give {name} a key in quotes, such as "y", "comma" or "f2,ctrl+y".')
    return keymap
