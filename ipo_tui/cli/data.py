"""Commands that look at a run's images, and that mend its data and words."""

import shlex
from argparse import Namespace

from ipo_tui.api import Run
from ipo_tui.cli.output import Reporter, opened, print_json, print_table, say
from ipo_tui.prompts.figures import estimate_sentence, percent
from ipo_tui.run.summary import Json

_LISTED = 20
_WIDEST_MATRIX = 20  # classes


def audit(args: Namespace) -> None:
    with opened(args) as run:
        found = run.audit()
    (print_json if args.json else _print_audit)(found)


def confusion(args: Namespace) -> None:
    with opened(args) as run:
        found = run.confusion(args.split)
    (print_json if args.json else _print_confusion)(found)


def explain(args: Namespace) -> None:
    with opened(args) as run:
        found = run.explain(args.image)
    (print_json if args.json else _print_explanation)(found)


def queue(args: Namespace) -> None:
    with opened(args) as run:
        found = run.queue(args.count, args.at_random, args.under)
    (print_json if args.json else _print_queue)(found)


def changes(args: Namespace) -> None:
    with opened(args) as run:
        found = run.changes(args.other)
    if args.json:
        print_json(found)
        return
    say(f"Against {found['since']}." if args.other else f"Your last change: {found['since']}.")
    _print_classes(found, found["classes"])
    if images := found["images"]:
        say()
        columns = "effect", "label", "before", "after", "path"
        print_table(columns, ([each[key] for key in columns] for each in images[:_LISTED]))
    if len(images) > _LISTED:
        say(f"--json lists all {len(images):,}.")


def _print_classes(found: Json, classes: list[Json]) -> None:
    say(found["verdict"])
    rows = ((percent(x["before"]), percent(x["after"]), f"{x['images']:,}", x["label"]) for x in classes)
    if classes:
        print_table((f"{found['measure']} before", "after", "images", "class"), rows, numeric=3)


def _print_audit(found: Json) -> None:
    doubtful = [each for each in found["labels"] if each["score"] > 0.5]
    say(f"Held-out predictions contradict {len(doubtful)} of {len(found['labels'])} labels.")
    rows = ((f"{x['score']:.2f}", x["label"], x["suggested"], x["path"]) for x in doubtful[:_LISTED])
    if doubtful:
        print_table(("score", "label", "suggested", "image"), rows, numeric=1)
    say(f"\nPairs of near-duplicates: {len(found['duplicates'])}")
    pairs = list(zip(found["duplicate_splits"], found["duplicates"], strict=True))
    if pairs:
        print_table(("splits", "image", "image"), ((" and ".join(a), *b) for a, b in pairs[:_LISTED]))
    if max(len(doubtful), len(pairs)) > _LISTED:
        say("\n--json lists them all.")


def _print_confusion(found: Json) -> None:
    columns = range(len(found["matrix"]) if len(found["matrix"]) <= _WIDEST_MATRIX else 0)
    say(f"On {found['split'].replace('_', '-')} images. A row is a true class, and a column a predicted one.")
    rows = (
        (
            *(str(counts[column] or "·") for column in columns),
            percent(each["precision"]),
            percent(each["recall"]),
            f"{number} {each['label']}",
        )
        for number, (each, counts) in enumerate(zip(found["classes"], found["matrix"], strict=True), 1)
    )
    print_table((*(str(x + 1) for x in columns), "precision", "recall", "class"), rows, len(columns) + 2)
    if found["split"] == "test":
        say(f"Prompts that this run has tried on the test images: {found['tried_on_test']}")


def _print_explanation(found: Json) -> None:
    say(f"{found['path']}: {_likeliest(found['top'][:2], ' over ')}")
    rows = (
        (f"{x['lead']:+.2f}", f"{x['label']}: {x['text']}" if x["kind"] == "sentence" else x["text"])
        for x in found["reasons"]
    )
    print_table(("lead", "reason"), rows, numeric=1)


def _print_queue(offers: list[Json]) -> None:
    if not offers:
        say("No image waits for a label. `ipo-tui add --review` puts a folder in the queue.")
        return
    rows = (
        ("at random" if x["at_random"] else "chosen", _likeliest(x["top"][:3], ", "), x["path"])
        for x in offers
    )
    print_table(("drawn", "likeliest", "image"), rows)


def _likeliest(top: list[Json], between: str) -> str:
    return between.join(f"{each['label']} {each['probability']:.2f}" for each in top)


def label(args: Namespace) -> None:
    with opened(args) as run:
        changed = run.label(args.images, args.label, args.at_random)
    _print_change(run, changed, args.json)


def exclude(args: Namespace) -> None:
    with opened(args) as run:
        changed = run.exclude(args.images, args.restore)
    _print_change(run, changed, args.json)


def add(args: Namespace) -> None:
    with opened(args) as run:
        changed = run.add(args.path, args.label, args.classes, args.review)
    Reporter().note(*changed["notes"])
    _print_change(run, changed, args.json)


def reword(args: Namespace) -> None:
    with opened(args) as run:
        changed = run.reword(args.label, args.name, not args.dry_run)
    if not args.json:
        for each in filter(None, map(changed.get, ("before", "after"))):
            own = f"recall {percent(each.get('recall'))}, precision {percent(each.get('precision'))}"
            say(f"“{each['name']}” in the templates alone: {own}; all classes {percent(each['accuracy'])}.")
    _print_change(run, changed, args.json)


def ban(args: Namespace) -> None:
    with opened(args) as run:
        changed = run.ban(args.words, lift=args.lift)
    _print_change(run, changed, args.json)


def undo(args: Namespace) -> None:
    with opened(args) as run:
        changed = run.undo()
    _print_change(run, changed, args.json)


def redo(args: Namespace) -> None:
    with opened(args) as run:
        changed = run.redo()
    _print_change(run, changed, args.json)


def _print_change(run: Run, changed: Json, as_json: bool) -> None:
    if as_json:
        print_json(changed)
    elif done := changed["done"]:
        state = run.state
        say(f"{done[0].upper()}{done[1:]}.")
        say(estimate_sentence(state.estimate, state.settings.metric))
        if (found := changed["changes"]) and found["shared"]:
            _print_classes(found, [x for x in found["classes"] if x["before"] != x["after"]][:_LISTED])
            if found["images"]:
                say(f"`ipo-tui changes {shlex.quote(run.name)}` lists the images.")
        if state.request:
            say("The run waits for an LLM's reply about the new classes; `ipo-tui show` names the request.")
