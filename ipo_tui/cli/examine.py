"""The commands that look at a run's images: audit, confusion, explain and queue."""

from argparse import Namespace
from collections.abc import Callable
from typing import Any

from ipo_tui.api_data import RunData
from ipo_tui.cli.output import Reporter, print_json, print_table, say
from ipo_tui.prompts.figures import percent
from ipo_tui.run.summary import Json

_LISTED = 20
_WIDEST_MATRIX = 20  # classes


def main(args: Namespace) -> None:
    call, show = _CALLS[args.call]
    with Reporter() as reporter:
        found = call(RunData(args.run, progress=reporter), args)
    (print_json if args.json else show)(found)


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


_CALLS: dict[str, tuple[Callable[[RunData, Namespace], Any], Callable[[Any], None]]] = {
    "audit": (lambda run, args: run.audit(), _print_audit),
    "confusion": (lambda run, args: run.confusion(args.split), _print_confusion),
    "explain": (lambda run, args: run.explain(args.image), _print_explanation),
    "queue": (lambda run, args: run.queue(args.count, args.at_random, args.under), _print_queue),
}
