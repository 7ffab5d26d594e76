"""Every command and flag. Imports nothing heavy, so that `--help` is quick."""

import argparse
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from ipo_tui import __version__
from ipo_tui.export import formats
from ipo_tui.paths import typed_path
from ipo_tui.settings import OPTIONS, SCORING, TUNABLE, Settings, flag, is_switch

FORMATS = tuple(formats.FORMATS)
TABLE_FORMATS = ("terminal", "markdown", "csv", "latex")
TUNING_FLAGS, SETTING_FLAGS = TUNABLE, tuple(OPTIONS)

_EXAMPLE = """\
Find an image classifier that you can read. With no command, open the home screen.

  ipo-tui run photos/ --name mine
  ipo-tui predict mine new-photos/
  ipo-tui export mine mine.onnx
"""
_COMMAND_GROUPS = {
    "everyday commands": "run predict export resume runs",
    "look closer": "show eval changes confusion explain occlude threshold",
    "mend the data": "audit queue label relabel exclude add undo redo",
    "change the words": "inject reword ban reply",
    "experiment": "demo sweep fork replay import",
    "upkeep": "pause rename delete doctor cache completion",
}
_SETTING_GROUPS = {
    "everyday options": "classes task llm model residual",
    "the data": "kind shots val_shots novel seed metric image_column label_column",
    "the pixels": "fit pixel_range backdrop",
    "the search": "strategy steps patience candidates history proposer score sentences sources rounds",
    "the LLM": "pictures captioner captions meta_prompt temperature reasoning reply_tokens budget price",
    "the hardware": "device precision llm_device",
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ipo-tui",
        usage="ipo-tui [COMMAND] [--help]",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="State lives under IPO_TUI_HOME, where config.toml sets your own defaults.\n"
        "Exit status: 0 done, 2 bad input, 1 failure.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"ipo-tui {__version__}")
    commands = parser.add_subparsers(
        dest="command", prog="ipo-tui", metavar="COMMAND", help=argparse.SUPPRESS
    )

    def command(name: str, purpose: str, run: bool = False) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, description=purpose, allow_abbrev=False)
        if run:
            sub.add_argument("run", metavar="RUN", help="a run's name")
        if name not in ("replay", "completion"):
            sub.add_argument("--json", action="store_true", help="print one JSON document")
        return sub

    _add_searching(
        command("demo", "start a run on the bundled Fashion-MNIST sample"), SETTING_FLAGS, new=True
    )
    sub = command("run", "start a run on your images")
    sub.usage = "ipo-tui run DATASET [options]\n\n  ipo-tui run photos/ --classes descriptions.csv"
    sub.add_argument(
        "dataset",
        metavar="DATASET",
        help="a folder of class folders, a table of images and labels, or a known set such as dtd",
    )
    sub.add_argument(
        "--from",
        dest="source",
        metavar="RUN",
        help="take that run's settings and split, and score its best prompts again",
    )
    _add_searching(sub, SETTING_FLAGS, new=True)
    _add_searching(command("resume", "attach to a run, or continue it", run=True), TUNING_FLAGS, new=False)
    sub = command("reply", "give an LLM's reply to a run with --llm manual", run=True)
    sub.add_argument("file", type=Path, metavar="FILE", help="the reply; - for standard input")
    command("pause", "pause a run", run=True)
    command("runs", "list the runs")
    command("show", "print one run", run=True)

    sub = command("inject", "score prompts and add them to a run's memory", run=True)
    sub.add_argument("prompts", nargs="*", metavar="PROMPT")
    sub.add_argument("--file", metavar="FILE", help="a list of prompts, or an exported .csv or .txt")

    sub = command("eval", "measure accuracy on the test images")
    sub.add_argument(
        "--prompt",
        action="append",
        default=[],
        dest="prompts",
        metavar="PROMPT",
        help="a prompt to test; may be repeated",
    )
    sub.add_argument("--no-linear-head", action="store_true", help="skip the linear-head baseline")
    _add_subject(sub)
    sub = command("occlude", "score a prompt without each of its words")
    sub.add_argument("--prompt", help="default: the run's result, or else the seed prompt")
    sub.add_argument("--split", choices=("train", "test"), default="train", help="default: train")
    sub.add_argument(
        "--span", type=_positive, default=1, metavar="N", help="also remove runs of up to N words"
    )
    _add_subject(sub)

    _add_data(command)

    sub = command("predict", "label or segment new images with a run's result")
    sub.add_argument("run", metavar="RUN", help="a run's name, or several, as in category,colour")
    sub.add_argument("paths", nargs="+", metavar="PATH", help="images, folders of them, or files of boxes")
    sub.add_argument("--top-k", type=_positive, default=1, metavar="K", help="labels for each image")
    sub.add_argument("--csv", action="store_true", help="print CSV")
    sub.add_argument("--out", metavar="FOLDER", help="for masks and overlays (default: RUN-masks)")
    sub.add_argument(
        "--explain", action="store_true", help="give the sentences and examples that decided each image"
    )
    sub.add_argument(
        "--sort-into",
        type=typed_path,
        metavar="FOLDER",
        help="link each image into a folder for its class, or _rest",
    )
    sub.add_argument("--copy", action="store_true", help="with --sort-into, copy in place of linking")
    sub.add_argument("--force", action="store_true", help="write into a FOLDER that is not empty")
    _add_settings(sub, ("model", "device"), defaults=False)
    sub = command("threshold", "show coverage and precision, and set what is accepted", run=True)
    sub.add_argument(
        "--keep",
        metavar="SHARE",
        help="the share of held-out training images that count as known (initially 0.95)",
    )
    either = sub.add_mutually_exclusive_group()
    either.add_argument(
        "--probability",
        metavar="SHARE",
        help="the lowest probability to accept (initially 0.5); for tags also TAG=SHARE,… or auto",
    )
    either.add_argument(
        "--for-precision",
        metavar="SHARE",
        help="choose --probability so that this precision holds on new images",
    )

    sub = command("export", "write a run's history or result to a file", run=True)
    sub.add_argument("file", metavar="FILE", help="- for standard output; a folder for a classifier")
    about = "; ".join(
        f"{x.name} ({(x.endings or ['folder'])[0]}): {x.about}" for x in formats.FORMATS.values()
    )
    sub.add_argument("--format", choices=FORMATS, help=f"default: by FILE's ending, else history. {about}")
    sub.add_argument(
        "--precision", choices=formats.PRECISIONS, help="the precision of an ONNX file; default: fp32"
    )
    sub.add_argument("--force", action="store_true", help="overwrite FILE")
    _add_settings(sub, ("model", "device"), defaults=False)
    sub = command("import", "add the run in a history file")
    sub.add_argument("file", type=Path, metavar="FILE")
    sub.add_argument("--name", help="default: the name in the file")
    sub = command("replay", "watch a run again, with no model")
    sub.add_argument("source", nargs="?", metavar="RUN|FILE", help="default: the bundled recording")
    sub = command("fork", "start a new run from a step of another", run=True)
    sub.add_argument("--step", type=int, metavar="N", help="default: the last")
    sub.add_argument("--name")

    sub = command("sweep", "run sets × seeds × settings, and print one table")
    sub.add_argument("file", type=Path, metavar="FILE.toml")
    sub.add_argument("--format", choices=TABLE_FORMATS, default="terminal", help="default: terminal")
    sub.add_argument("--report", action="store_true", help="print what is finished, and start nothing")
    _add_settings(sub, tuple(name for name in SETTING_FLAGS if name != "seed"), defaults=False)
    _add_upkeep(command)
    parser.description = "\n".join([_EXAMPLE, *_command_lists(commands.choices)])
    return parser


def _command_lists(parsers: Mapping[str, argparse.ArgumentParser]) -> Iterator[str]:
    width = max(map(len, parsers))
    for title, names in _COMMAND_GROUPS.items():
        yield f"{title}:"
        yield from (f"  {name:{width}}  {parsers[name].description}" for name in names.split())
        yield ""


def _add_data(command: Callable[..., argparse.ArgumentParser]) -> None:
    data = partial(command, run=True)
    data("audit", "rank likely wrong labels, and list near-duplicates")
    data("confusion", "print the confusion matrix, with precision and recall").add_argument(
        "--split",
        choices=("held-out", "train", "test"),
        default="held-out",
        help="default: held-out; the run counts each use of test",
    )
    data("changes", "show what got better and worse, by class and by image").add_argument(
        "other",
        nargs="?",
        metavar="OTHER",
        help="a run on the same images; default: RUN before your last change",
    )
    data("explain", "list the sentences that decided an image's label").add_argument("image", metavar="IMAGE")
    sub = data("queue", "list the unlabelled images that are most worth labelling")
    sub.add_argument("--count", type=_positive, default=10, metavar="N", help="default: 10")
    sub.add_argument(
        "--at-random", action="store_true", help="draw random images, which the estimate can test on"
    )
    sub.add_argument("--under", metavar="FOLDER", help="only images in this folder")
    for name, purpose in (("label", "give images a label"), ("relabel", "the same as label")):
        sub = data(name, purpose)
        sub.add_argument("images", nargs="+", metavar="IMAGE")
        sub.add_argument(
            "label", metavar="LABEL", help="in a run of tags, all of them, as in cat,sofa, or none"
        )
        sub.add_argument("--at-random", action="store_true", help="you drew them at random yourself")
    sub = data("exclude", "leave images out of a run")
    sub.add_argument("images", nargs="+", metavar="IMAGE")
    sub.add_argument("--restore", action="store_true", help="bring excluded images back")
    sub = data("add", "add images and classes, find moved files, and refit")
    sub.add_argument("path", metavar="PATH", help="a data set as for `run`, a folder of images, or an image")
    either = sub.add_mutually_exclusive_group()
    either.add_argument("--label", help="give all the images this label, which may be new")
    either.add_argument("--review", action="store_true", help="put them in the labelling queue")
    sub.add_argument("--classes", metavar="FILE", help="names and descriptions of the new classes")
    sub = data("reword", "give a class another name in the prompts")
    sub.add_argument("label", metavar="LABEL")
    sub.add_argument("name", metavar="NAME")
    sub.add_argument("--dry-run", action="store_true", help="only score the name")
    sub = data("ban", "remove and forbid sentences that contain a word")
    sub.add_argument("words", nargs="+", metavar="WORD")
    sub.add_argument("--lift", action="store_true", help="allow the words again")
    data("undo", "take back your last change")
    data("redo", "repeat the change that you undid")


def _add_upkeep(command: Callable[..., argparse.ArgumentParser]) -> None:
    sub = command("doctor", "report the device, models, keys, disk use and terminal")
    sub.add_argument(
        "--bench", action="store_true", help="check the device, and time it beside the libraries"
    )
    _add_settings(sub, ("model", "device", "precision", "llm", "llm_device"))
    command("rename", "give a run another name", run=True).add_argument("name", metavar="NAME")
    sub = command("delete", "remove runs for good")
    sub.add_argument("runs", nargs="+", metavar="RUN")
    sub.add_argument("--yes", action="store_true", help="do not ask, even on a terminal")
    command("cache", "clear the embeddings, captions and replies").add_argument("action", choices=["clear"])
    sub = command("completion", "print the script that completes commands in a shell")
    sub.add_argument("shell", choices=["bash", "zsh", "fish"])


def _add_searching(parser: argparse.ArgumentParser, flags: tuple[str, ...], new: bool) -> None:
    parser.add_argument("--headless", action="store_true", help="run in the foreground, without the screen")
    if new:
        parser.add_argument("--name", help="default: the data's name and a number")
        parser.add_argument(
            "--preset", choices=["paper"], help="take the paper's settings, and say where the run departs"
        )
    _add_settings(parser, flags, defaults=new)


def _add_subject(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", nargs="?", metavar="DATASET", help="default: the run's data")
    parser.add_argument("--run", metavar="RUN", help="use this run's data, model, split and result")
    _add_settings(parser, SCORING)


def _add_settings(parser: argparse.ArgumentParser, names: tuple[str, ...], defaults: bool = True) -> None:
    """A flag that is not given stays None, so that a run's own setting can stand."""
    groups: dict[str, argparse._ArgumentGroup] = {}
    if len(names) > len(_SETTING_GROUPS):  # a few need no headings
        for title, own in _SETTING_GROUPS.items():
            groups |= dict.fromkeys(own.split(), parser.add_argument_group(title))
    for name in names:
        option, default = OPTIONS[name], getattr(Settings, name)
        form: dict[str, Any] = {"choices": option.choices} if option.choices else {"metavar": option.metavar}
        shown = defaults and default not in (None, "") and not is_switch(name)
        groups.get(name, parser).add_argument(
            flag(name),
            help=f"{option.help} (default: {default})" if shown else option.help,
            **{"action": argparse.BooleanOptionalAction} if is_switch(name) else form,
        )


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)
