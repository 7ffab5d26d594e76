"""`ipo-tui inject`: score prompts and add them to a run's memory."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from ipo_tui.cli.output import Reporter, print_json
from ipo_tui.cli.show import print_prompts
from ipo_tui.data import limits
from ipo_tui.data.prompt_files import read_prompts
from ipo_tui.data.text_files import read_text
from ipo_tui.errors import UserError
from ipo_tui.prompts.set_file import is_set_file, read_set
from ipo_tui.prompts.sets import CLASS, PromptSet
from ipo_tui.prompts.text import one_line
from ipo_tui.run.commands import Submit
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.records import PromptStatus
from ipo_tui.run.state import RunState
from ipo_tui.run.summary import prompt_row
from ipo_tui.worker.foreground import drive


def main(args: Namespace) -> None:
    folder = RunFolder.named(args.run)
    if not args.prompts and not args.file:
        raise UserError(f"Give a prompt with {CLASS} in it, or a --file with one on each line.")
    with Reporter() as reporter:
        submit = _submission(args.file, folder.state(), reporter) if args.file else Submit(())
        if submit.parent and args.prompts:
            raise UserError(f"{args.file.name} holds a whole prompt set; inject other prompts on their own.")
        typed = (PromptSet.of(one_line(each)) for each in args.prompts)
        submit = replace(submit, prompt_sets=(*typed, *submit.prompt_sets))
        driven = drive(folder, [submit], progress=reporter, note=reporter.note)
    driven.raise_refusal()
    state, added = driven.state, driven.submitted
    if args.json:
        print_json([prompt_row(state, each) for each in added])
    else:
        print_prompts(state, added)
    if all(each.proposal.status in (PromptStatus.INVALID, PromptStatus.BANNED) for each in added):
        raise UserError(f"Nothing was added to the memory: {added[0].proposal.reason}.")


def _submission(path: Path, state: RunState, reporter: Reporter) -> Submit:
    text = read_text(path, limits.MAX_PROMPT_BYTES)
    if is_set_file(text):
        return Submit((read_set(text, state.classes),), state.best.id if state.best else None, as_result=True)
    found = read_prompts(path, text)
    reporter.note(*found.notes)
    return Submit(tuple(found.prompt_sets))
