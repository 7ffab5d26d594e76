"""`ipo-tui show`: print one run."""

import shlex
from argparse import Namespace
from collections.abc import Sequence

from ipo_tui.cli.output import print_json, print_table, say
from ipo_tui.data.spelling import some
from ipo_tui.prompts.figures import estimate_sentence, percent
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.state import Candidate, RunState
from ipo_tui.run.summary import request_row, result_lines, run_summary, shortcut_warnings, usage_text


def main(args: Namespace) -> None:
    print_run(RunFolder.named(args.run), args.json)


def print_run(folder: RunFolder, as_json: bool) -> None:
    state = folder.state()
    status, settings, usage = folder.status(state), state.settings, state.usage
    if as_json:
        print_json(run_summary(folder.name, status, state))
        return
    say(f"{folder.name}: {status} at step {state.steps_done} of {settings.steps}")
    if state.run.reason:
        say(f"  {state.run.reason}")
    say(f"{settings.model} in {settings.precision}; {settings.llm}: {usage_text(usage)}")
    if state.best:
        say("\nResult")
        say("\n".join(f"  {line}" for line in result_lines(state, state.best)))
        say(f"\n{estimate_sentence(state.estimate, settings.metric)}")
        if failing := state.estimated.failing_names if state.estimated else ():
            names = some([f"{each.label} ({each.recall:.0f}%)" for each in failing])
            say(f"These names alone find under half of their images: {names}. Try `ipo-tui reword`.")
    if state.best and state.selection.train:
        classes = f"{len(state.selection.base)} {'base ' * bool(state.selection.novel)}classes"
        images = f"{len(state.selection.train)} training images of {classes}"
        say(f"\nBest of the {len(state.memory)} in memory, on {images}")
        print_prompts(state, state.memory[:20])
    for warning in shortcut_warnings(state):
        say(f"Warning: {warning}")
    if request := request_row(folder.name, state):
        say("\nGive an LLM the request:")
        say("\n".join(f"  {path}" for path in (request["text"], *request["images"])))
        say(f"Then pass its answer on with `ipo-tui reply {shlex.quote(folder.name)} FILE`.")


def print_prompts(state: RunState, candidates: Sequence[Candidate]) -> None:
    rows = []
    for each in candidates:
        score, reason = state.current_scores.get(each.id), each.proposal.reason
        figures = [percent(value) for value in ((score.accuracy, score.balanced) if score else (None, None))]
        val = [percent(score.val.accuracy if score and score.val else None)] * bool(state.selection.val)
        text = each.prompt_set.text + (f"  ({reason})" if reason and not score else "")
        loss = f"{score.loss:.2f}" if score else "–"
        rows.append([*figures, *val, loss, str(each.step), each.origin, state.status_of(each), text])
    numeric = [
        "mIoU" if state.settings.metric == "miou" else "acc",
        "balanced",
        *["val"] * bool(state.selection.val),
        "loss",
        "step",
    ]
    print_table([*numeric, "origin", "status", "prompt"], rows, len(numeric))
