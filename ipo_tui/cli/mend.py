"""The commands that change a run's data or words: label, exclude, add, reword, ban, undo and redo."""

from argparse import Namespace
from collections.abc import Callable

from ipo_tui.api_data import RunData
from ipo_tui.cli.output import Reporter, print_json, say
from ipo_tui.prompts.figures import estimate_sentence, percent
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.summary import Json

_CALLS: dict[str, Callable[[RunData, Namespace], Json]] = {
    "label": lambda run, args: run.label(args.images, args.label, args.at_random),
    "exclude": lambda run, args: run.exclude(args.images, args.restore),
    "add": lambda run, args: run.add(args.path, args.label, args.classes, args.review),
    "reword": lambda run, args: run.reword(args.label, args.name, not args.dry_run),
    "ban": lambda run, args: run.ban(args.words, lift=args.lift),
    "undo": lambda run, args: run.undo(),
    "redo": lambda run, args: run.redo(),
}


def main(args: Namespace) -> None:
    with Reporter() as reporter:
        changed = _CALLS[args.call](RunData(args.run, progress=reporter), args)
        reporter.note(*changed.get("notes", ()))
    if args.json:
        print_json(changed)
        return
    for each in filter(None, map(changed.get, ("before", "after"))):
        own = f"recall {percent(each.get('recall'))}, precision {percent(each.get('precision'))}"
        say(f"“{each['name']}” in the templates alone: {own}; all classes {percent(each['accuracy'])}.")
    if done := changed["done"]:
        say(f"{done[0].upper()}{done[1:]}.")
        state = RunFolder.named(args.run).state()
        say(estimate_sentence(state.estimate, state.settings.metric))
        if state.request:
            say("The run waits for an LLM's reply about the new classes; `ipo-tui show` names the request.")
