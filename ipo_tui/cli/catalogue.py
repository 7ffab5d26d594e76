"""Commands that list, show, copy and remove runs, and clear the cache."""

import shlex
import shutil
import sys
from argparse import Namespace
from collections.abc import Sequence

from ipo_tui.cli.output import Reporter, print_json, print_table, say, size_text
from ipo_tui.data.readers import unpacked
from ipo_tui.data.spelling import some
from ipo_tui.errors import UserError
from ipo_tui.paths import CACHES, UNPACKED, bytes_in, cache_folder
from ipo_tui.prompts.figures import accuracy_name, estimate_sentence, estimate_text, percent
from ipo_tui.run.catalogue import fork_run, import_run, through_step
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.listing import Listing, RunRow
from ipo_tui.run.state import Candidate, RunState
from ipo_tui.run.summary import Json, request_row, result_lines, run_summary, shortcut_warnings, usage_text
from ipo_tui.settings import is_service
from ipo_tui.worker.upkeep import delete_runs, rename_run


def show(args: Namespace) -> None:
    print_run(RunFolder.named(args.run), args.json)


def print_run(folder: RunFolder, as_json: bool) -> None:
    state = folder.state()
    status, settings, usage = folder.status(state), state.settings, state.usage
    if as_json:
        print_json(run_summary(folder.name, status, state))
        return
    looped = settings.has_loop or state.steps_done
    say(f"{folder.name}: {status}" + (f" at step {state.steps_done} of {settings.steps}" if looped else ""))
    if state.run.reason:
        say(f"  {state.run.reason}")
    llm = "no LLM" if settings.llm == "none" and not usage.tokens else f"{settings.llm}: {usage_text(usage)}"
    say(f"{settings.model} in {settings.precision}; {llm}")
    if state.best:
        say("\nResult")
        say("\n".join(f"  {line}" for line in result_lines(state, state.best)))
        say(f"\n{estimate_sentence(state.estimate, settings.metric)}")
        if failing := state.estimated.failing_names if state.estimated else ():
            names = some([f"{each.label} ({each.recall:.0f}%)" for each in failing])
            say(f"These names alone find under half of their images: {names}. Try `ipo-tui reword`.")
    if state.best and state.selection.train:
        classes = f"{len(state.selection.base)} {'base classes' if state.selection.novel else 'classes'}"
        images = f"{len(state.selection.train)} training images of {classes}"
        say(f"\nBest of the {len(state.memory)} in memory, on {images}")
        print_prompts(state, state.memory[:20])
    for warning in shortcut_warnings(state):
        say(f"Warning: {warning}")
    if request := request_row(folder.name, state):
        say("\nGive an LLM the request:")
        say("\n".join(f"  {path}" for path in (request["text"], *request["images"])))
        say(f"Then pass its reply on with `ipo-tui reply {shlex.quote(folder.name)} FILE`.")


def print_prompts(state: RunState, candidates: Sequence[Candidate]) -> None:
    columns = [accuracy_name(state.settings.metric), "balanced", "val", "loss", "step"]
    if not state.selection.val:
        columns.remove("val")
    rows = []
    for each in candidates:
        score, reason = state.current_scores.get(each.id), each.proposal.reason
        figures = [percent(value) for value in ((score.accuracy, score.balanced) if score else (None, None))]
        if state.selection.val:
            figures.append(percent(score.val.accuracy if score and score.val else None))
        text = each.prompt_set.text + (f"  ({reason})" if reason and not score else "")
        loss = f"{score.loss:.2f}" if score else "–"
        rows.append([*figures, loss, str(each.step), each.origin, state.status_of(each), text])
    print_table([*columns, "origin", "status", "prompt"], rows, len(columns))


def list_runs(args: Namespace) -> None:
    runs = Listing(with_best=args.json).rows()
    if args.json:
        print_json([_run_row(run) for run in runs])
    elif runs:
        print_table(
            ("name", "status", "steps", "estimate", "words", "train", "best prompt"), map(_run_cells, runs)
        )
    else:
        say("No runs yet. Try `ipo-tui demo`, or `ipo-tui run FOLDER`.")


def _run_row(run: RunRow) -> Json:
    overview = run.overview
    return {
        "name": run.name,
        "status": str(run.status),
        "steps_done": overview and overview.steps_done,
        "stop_reason": run.reason,
        "dataset": overview and overview.dataset,
        "model": overview and overview.model,
        "best": run.best,
        "host": run.host,
        "estimate": overview and overview.estimate,
    }


def _run_cells(run: RunRow) -> tuple[str, ...]:
    status = f"{run.status} on {run.host}" if run.host else run.status
    if not (overview := run.overview):
        return run.name, status, "0", percent(None), percent(None), percent(None), run.reason or ""
    text = overview.prompt or run.reason or ""
    return (
        run.name,
        status,
        str(overview.steps_done),
        estimate_text(overview.estimate),
        percent(overview.estimate.words_alone if overview.estimate else None),
        percent(overview.score),
        text,
    )


def fork(args: Namespace) -> None:
    folder = RunFolder.named(args.run)
    records = folder.records()
    if args.step is not None:
        records = through_step(records, args.step)
    print_run(fork_run(folder.name, records, args.name), args.json)


def import_history(args: Namespace) -> None:
    folder = import_run(args.file, args.name)
    state = folder.state()
    if is_service(state.created.settings.llm) or any(is_service(step.asked.llm) for step in state.steps):
        command = shlex.join(["ipo-tui", "resume", folder.name, "--llm"])
        Reporter().note(f"This run used a service. It calls none until you name one: {command} …")
    print_run(folder, args.json)


def rename(args: Namespace) -> None:
    folder = rename_run(RunFolder.named(args.run), args.name)
    if args.json:
        print_json({"name": folder.name, "was": args.run})
    else:
        say(f"{args.run} is now {folder.name}.")


def delete(args: Namespace) -> None:
    folders = [RunFolder.named(name) for name in dict.fromkeys(args.runs)]
    names = [folder.name for folder in folders]
    if sys.stdin.isatty() and not args.yes:
        print(f"Delete {', '.join(names)} for good? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise UserError("Nothing was deleted.")
    delete_runs(*folders)
    if args.json:
        print_json({"deleted": names})
    else:
        say(f"Deleted {', '.join(names)}.")


def clear_cache(args: Namespace) -> None:
    """Only our own folders go, since `IPO_TUI_CACHE` may name one that holds other things."""
    root = cache_folder()
    folders = [root / name for name in CACHES]
    before = sum(map(bytes_in, (*folders, root / UNPACKED)))
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)  # a running worker may be adding to it
    unpacked.trim(0)
    left = sum(map(bytes_in, (*folders, root / UNPACKED)))
    if args.json:
        print_json({"path": str(root), "freed_bytes": max(before - left, 0), "left_bytes": left})
    else:
        rest = f"; {size_text(left)} is in use or cannot be removed" if left else ""
        say(f"Freed {size_text(max(before - left, 0))} in {root}{rest}. Runs and downloaded models stay.")
