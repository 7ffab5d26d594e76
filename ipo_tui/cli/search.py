"""Commands that start, continue and watch a search."""

import shutil
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from ipo_tui.api import Run
from ipo_tui.cli.catalogue import print_prompts, print_run
from ipo_tui.cli.flags import flagged, given
from ipo_tui.cli.home import require_terminal
from ipo_tui.cli.output import Reporter, opened, print_json
from ipo_tui.data.summary import summarize
from ipo_tui.data.text_files import decoded, read_text
from ipo_tui.errors import UserError
from ipo_tui.operations.prompts import Inject
from ipo_tui.operations.search import Go, Pause, Respond, Tune
from ipo_tui.prompts.figures import both_figures, percent
from ipo_tui.prompts.sets import CLASS
from ipo_tui.run.catalogue import check_name
from ipo_tui.run.creation import (
    checked,
    create_run,
    demo_settings,
    disclosures,
    inherited_settings,
    read_recording,
    select_for,
)
from ipo_tui.run.folder import NAME, RunFolder
from ipo_tui.run.history_file import read_history
from ipo_tui.run.narration import narrate
from ipo_tui.run.options import default_settings, refuse_without_effect, with_departures
from ipo_tui.run.records import PromptStatus, RunStatus
from ipo_tui.run.state import RunState
from ipo_tui.run.steering import Tuned
from ipo_tui.run.summary import prompt_row
from ipo_tui.search.replies import MAX_CHARACTERS
from ipo_tui.settings import Settings


def resume(args: Namespace) -> int:
    folder = RunFolder.named(args.run)
    before = folder.state().settings
    tune = Tune.of(before, given(args))
    first = [tune] if tune.tuned != Tuned.of(before) else []
    if args.headless or args.json:
        return run_headless(folder, args.json, first)
    require_terminal("add --headless")
    from ipo_tui.ui.app import IpoApp
    from ipo_tui.ui.screens import LiveScreen

    return IpoApp(lambda: LiveScreen(folder, first)).launch()


class _SearchLog:
    """Prints a line to standard error for each thing that a search has newly done."""

    def __init__(self, before: RunState, reporter: Reporter) -> None:
        self._note = reporter.note
        self._steps, self._rounds, self._llm = before.steps_done, len(before.rounds), before.chosen_llm
        self._first_figure_shown = False

    def __call__(self, state: RunState) -> None:
        if (first := state.first_figure) and first.accuracy is not None and not self._first_figure_shown:
            self._first_figure_shown = True
            self._note(f"From the first {first.images:,} images: {both_figures(first)}.")
        if state.chosen_llm and state.chosen_llm != self._llm:
            self._llm = state.chosen_llm
            self._note(f"The LLM is {state.chosen_llm.llm}, since {state.chosen_llm.reason}.")
        for each in state.rounds[self._rounds :]:
            self._rounds += 1
            self._note(f"round {self._rounds}  {narrate(each, state)}")
        if state.steps_done > self._steps and state.best:
            self._steps = state.steps_done
            figure = percent(state.current_scores[state.best.id].objective(state.settings.metric))
            self._note(
                f"step {self._steps}/{state.settings.steps}  best {figure}  {state.best.prompt_set.text}"
            )


def run_headless(
    folder: RunFolder, as_json: bool, first: Sequence[Tune] = (), go: Respond | None = None
) -> int:
    with Reporter() as reporter:
        run = Run(
            folder.name, progress=reporter, note=reporter.note, watch=_SearchLog(folder.state(), reporter)
        )
        for tune in first:
            run.do(tune)
        reporter.note(*disclosures(run.state.settings))
        run.do(go or Go(auto=True))
    state = run.state
    if state.context or not state.run.mendable:
        print_run(folder, as_json)
    if state.run.mendable:
        raise UserError(state.run.reason)
    return int(state.run.status is RunStatus.FAILED)


def run(args: Namespace) -> int:
    source = RunFolder.named(args.source) if args.source else None
    settings = flagged(inherited_settings(source.state()) if source else default_settings(), args)
    refuse_without_effect(settings, given(args))
    return start(settings, args, source)


def start(settings: Settings, args: Namespace, source: RunFolder | None = None, go: bool = False) -> int:
    headless = args.headless or args.json
    settings, preset = checked(settings), bool(args.preset)
    if args.name is not None:
        check_name(args.name)
    if not headless:
        require_terminal("add --headless")
        from ipo_tui.ui.app import IpoApp
        from ipo_tui.ui.screens import SetupScreen

        return IpoApp(lambda: SetupScreen(settings, args.name, source, go, preset=preset)).launch()

    with Reporter() as reporter:
        selection = select_for(settings, source, reporter)
        selection = with_departures(selection, settings) if preset else selection
        reporter.note(*summarize(selection))
    folder = create_run(settings, selection, args.name, source)
    try:
        return run_headless(folder, args.json)
    except UserError:
        if folder.state().context is None:  # it holds nothing yet, and its name is wanted for the next try
            shutil.rmtree(folder.path)
        raise


def demo(args: Namespace) -> int:
    return start(flagged(demo_settings(default_settings()), args), args, go=True)


_MAX_REPLY_BYTES = 4 * MAX_CHARACTERS


def reply(args: Namespace) -> int:
    folder = RunFolder.named(args.run)
    waiting = (
        folder.state().request
    )  # before the text is read, so that it answers the request that is open now
    text = _standard_input() if args.file == Path("-") else read_text(args.file, _MAX_REPLY_BYTES)
    return run_headless(folder, args.json, go=Respond(text, True, waiting[0] if waiting else None))


def _standard_input() -> str:
    data = sys.stdin.buffer.read(_MAX_REPLY_BYTES + 1)
    if len(data) > _MAX_REPLY_BYTES:
        raise UserError(f"Standard input is over the limit of {_MAX_REPLY_BYTES:,} bytes; shorten it.")
    return decoded(data, "Standard input")


def pause(args: Namespace) -> None:
    (run := Run(args.run)).do(Pause())
    print_run(run.folder, args.json)


def inject(args: Namespace) -> None:
    with opened(args) as run:
        if not args.prompts and not args.file:
            raise UserError(f"Give a prompt with {CLASS} in it, or a --file with one on each line.")
        changed = run.do(Inject(args.prompts, args.file))
    state = run.state
    added = state.candidates_among(changed.records)
    if args.json:
        print_json([prompt_row(state, each) for each in added])
    else:
        print_prompts(state, added)
    if all(each.proposal.status in (PromptStatus.INVALID, PromptStatus.BANNED) for each in added):
        raise UserError(f"Nothing was added to the memory: {added[0].proposal.reason}.")


def replay(args: Namespace) -> int:
    source = args.source
    if source is None:
        name, records = read_recording()
    elif Path(source).is_file() or source.endswith(".jsonl") or not NAME.fullmatch(source):
        name, records = read_history(Path(source))
    else:
        name, records = source, RunFolder.named(source).records()
    require_terminal("use `ipo-tui show`")
    from ipo_tui.ui.app import IpoApp
    from ipo_tui.ui.screens import ReplayScreen

    return IpoApp(lambda: ReplayScreen(name, records)).launch()
