"""The one table of actions. The keys, the footer, help and the palette all come from it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from textual.keys import format_key

from ipo_tui.errors import UserError
from ipo_tui.paths import home
from ipo_tui.run.options import read_preferences


@dataclass(frozen=True)
class Verb:
    """One action. Its id is its name in `keys.toml`, and with spaces for underscores in the palette."""

    id: str
    help: str
    keys: str = ""  # Textual's names, with commas between alternatives

    @property
    def name(self) -> str:
        return self.id.replace("_", " ")


class Offer(NamedTuple):
    """An action that works now, with what carries it out."""

    id: str
    run: Callable[[], object]
    label: str = ""  # for the footer; without one, the footer leaves the action out


Available = Iterator[Offer]

GROUPS = {
    "Keys": (
        Verb("step", "Take one step", "space"),
        Verb("run", "Keep stepping, or pause", "r"),
        Verb("back", "Replay, or go a step back", "b"),
        Verb("open", "Open or enlarge the selection", "enter"),
        Verb("accept", "Accept a prompt or label", "a"),
        Verb("reject", "Reject, remove or exclude", "x"),
        Verb("edit", "Edit, rename or relabel", "e"),
        Verb("insert", "Add a prompt, sentence or run", "i"),
        Verb("occlude", "See what each word is worth", "o"),
        Verb("test", "Measure on the test images", "t"),
        Verb("undo", "Undo your last change", "u"),
        Verb("meta_prompt", "Read the meta-prompt and reply", "m"),
        Verb("data", "Read about the data and cost", "d"),
        Verb("settings", "Change the LLM or other settings", "s"),
        Verb("copy", "Copy to your clipboard", "y"),
        Verb("filter", "Filter the list", "slash"),
        Verb("palette", "Find any other action by name", "colon"),
        Verb("help", "Show the keys", "question_mark,f1"),
        Verb("close", "Close, or clear the filter", "escape"),
        Verb("quit", "Leave", "q"),
    ),
    "Tabs": (
        Verb("prompts", "Candidates, the memory and the meta-prompt", "1"),
        Verb("classes", "Each class's sentences, photos and mistakes", "2"),
        Verb("review", "Doubtful labels, duplicates and unlabelled images", "3"),
        Verb("results", "Test figures, confusions, changes, thresholds and shipping", "4"),
    ),
    "While you type": (
        Verb("save", "Save a text of several lines", "ctrl+s"),
        Verb("external", "Open the text in $EDITOR", "ctrl+o"),
    ),
    "Prompts and sentences": (
        Verb("accept_all", "Accept every waiting candidate"),
        Verb("choose", "Make the selected prompt the result"),
        Verb("pin", "Pin or unpin a prompt, or a sentence's weight"),
        Verb("ban", "Ban the selected prompt, or lift the ban"),
        Verb("compare", "Compare the prompt with the marked one, or the best"),
        Verb("mark", "Mark the prompt as the one to compare with"),
        Verb("mistakes", "See the training images that the prompt gets wrong"),
        Verb("confusions", "See the selected prompt's confusion matrix"),
        Verb("sentences", "Read and edit the prompt's class sentences"),
        Verb("sort", "Sort the prompts by score, loss, age or length"),
        Verb("chart", "Switch the chart between the score and the loss"),
        Verb("reweigh", "Fit all sentence weights anew, but for the pinned ones"),
        Verb("shorten", "Remove every word that does not help"),
        Verb("phrases", "Occlude runs of two and three words too"),
        Verb("split", "Switch to the validation or training images, or back"),
    ),
    "The search": (
        Verb("note", "Give the LLM a standing note"),
        Verb("ban_words", "Ban words and phrases"),
        Verb("template", "Edit the meta-prompt's template"),
        Verb("captions", "Edit the image captions"),
        Verb("write_reply", "Type the LLM's reply, with --llm manual"),
        Verb("novel_classes", "Hold classes out of the search, to test on classes that it never saw"),
        Verb("seeds", "Stage: try a library of templates"),
        Verb("feedback", "Stage: a step that tells the LLM what went wrong"),
        Verb("ensemble", "Stage: average several templates"),
        Verb("class_sentences", "Stage: find sentences for each class"),
        Verb("all_stages", "Take all five stages in turn"),
        Verb("redo", "Redo what you undid"),
        Verb("findings", "Open an analysis that the run has recorded"),
    ),
    "Images and results": (
        Verb("images", "Browse all of the run's images"),
        Verb("add_images", "Add a folder of labelled images, or a new class"),
        Verb("review_folder", "Put a folder's images in Review, with their predictions"),
        Verb("audit", "Check the labels and look for duplicates again"),
        Verb("at_random", "Label images drawn at random, for the estimate; or stop"),
        Verb("next_pair", "Go to the next largest confusion"),
        Verb("previous_pair", "Go back to the larger confusion"),
        Verb("changes", "See what your last change made better and worse"),
        Verb("thresholds", "Choose which predictions are left for a person"),
        Verb("predict", "Label or sort new images"),
        Verb("export", "Save the classifier, a report or the history"),
    ),
    "Replay": (
        Verb("next_improvement", "Jump to the next improvement"),
        Verb("previous_improvement", "Jump to the previous improvement"),
        Verb("next_record", "Go one event forward"),
        Verb("previous_record", "Go one event back"),
        Verb("first", "Go to the start"),
        Verb("last", "Go to the end"),
        Verb("faster", "Play faster"),
        Verb("slower", "Play slower"),
        Verb("fork", "Start a new run from this moment"),
    ),
    "The home screen": (
        Verb("new_with_options", "Start a run, and set its options first"),
        Verb("demo", "Start a run on the bundled sample"),
    ),
}
ACTIONS = {action.id: action for group in GROUPS.values() for action in group}

# The names of earlier releases, under the action that has taken their place.
_FORMER = {
    "step": "next_step",
    "run": "play",
    "back": "previous_step replay",
    "open": "details enlarge pair_images start take matches picture_alone",
    "accept": "agree take_probability",
    "reject": "remove_sentence exclude delete_word delete",
    "edit": "edit_sentence relabel rename names reword type_thresholds",
    "insert": "inject add_sentence new describe describe_new",
    "test": "evaluate on_test",
    "meta_prompt": "reply pane_1 zoom",
    "copy": "copy_request",
    "filter": "narrow one_class one_side wrong_only find_class",
    "quit": "leave",
    "prompts": "pane_2 pane_3 pane_4",
    "review": "label skip other_list",
    "save": "submit",
    "mistakes": "why",
    "pin": "pin_weight",
    "reweigh": "refit",
    "split": "held_out",
    "add_images": "add",
    "audit": "audit_again",
    "images": "next_image previous_image",
}


class Keymap:
    """Each action's keys. A key that the user gives to one action is taken from any other."""

    def __init__(self, chosen: Mapping[str, str]) -> None:
        own = {id_: _keys(text) for id_, text in chosen.items()}
        taken = {key for keys in own.values() for key in keys}
        usual = {id_: [x for x in _keys(each.keys) if x not in taken] for id_, each in ACTIONS.items()}
        self.keys = usual | own

    def actions(self, key: str) -> list[str]:
        """The ids of the actions on a key, which Textual names."""
        return [id_ for id_, keys in self.keys.items() if _spelled(key) in keys]

    def __getitem__(self, id_: str) -> str:
        """What to press for an action, for use in a sentence."""
        return self.keys[id_][0] if self.keys[id_] else f":{ACTIONS[id_].name}"


def _keys(text: str) -> list[str]:
    return [_spelled(key.strip()) for key in text.split(",") if key.strip()]


def _spelled(key: str) -> str:
    sign = format_key(key)
    return sign if len(sign) == 1 and sign.isascii() else key.replace("escape", "esc")


def read_keymap() -> Keymap:
    """Reads `keys.toml` in the home folder, which holds lines such as `accept = "y"`."""
    chosen = read_preferences(path := home() / "keys.toml")
    for name, keys in chosen.items():
        if successor := next((new for new, old in _FORMER.items() if name in old.split()), None):
            raise UserError(f"{path}: the action {name!r} is now part of {successor!r}; use that name.")
        if name not in ACTIONS:
            raise UserError(f"{path} names no action {name!r}; the app's palette, on `:`, has their names.")
        if not isinstance(keys, str) or not all(key.strip() for key in keys.split(",")):
            raise UserError(f'{path} must give {name} a key in quotes, such as "y", "comma" or "f2,ctrl+y".')
    return Keymap(chosen)
