"""`ipo-tui resume`: attach to a run, or continue it."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace

from ipo_tui.cli.flags import flagged, given
from ipo_tui.cli.home import require_terminal
from ipo_tui.cli.output import Reporter
from ipo_tui.cli.show import print_run
from ipo_tui.errors import UserError
from ipo_tui.llm.specs import check_captioner, check_spec
from ipo_tui.prompts.figures import both_figures, percent
from ipo_tui.run.commands import Command, Go
from ipo_tui.run.creation import absolute, check_budget, disclosures
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.narration import narrate
from ipo_tui.run.options import refuse_without_effect
from ipo_tui.run.records import RunStatus
from ipo_tui.run.state import RunState
from ipo_tui.run.steering import Tuned
from ipo_tui.vision.specs import absolute_model


def main(args: Namespace) -> int:
    folder = RunFolder.named(args.run)
    before = folder.state().settings
    after = flagged(before, args)
    refuse_without_effect(after, given(args))
    if after.llm != before.llm:
        check_spec(after.llm)
        after = replace(after, llm=absolute(after.llm))
    if after.captioner != before.captioner:
        check_captioner(after.chosen_captioner)
        after = replace(after, captioner=absolute(after.captioner))
    if after.model != before.model:
        after = replace(after, model=absolute_model(after.model))
    check_budget(after)
    commands = [Tuned.of(after)] if after != before else []
    if args.headless or args.json:
        return run_headless(folder, args.json, commands)
    require_terminal("add --headless")
    from ipo_tui.ui.app import IpoApp
    from ipo_tui.ui.screens.live import LiveScreen

    return IpoApp(lambda: LiveScreen(folder, commands)).launch()


def run_headless(
    folder: RunFolder, as_json: bool, first: Sequence[Command] = (), go: Command | None = None
) -> int:
    from ipo_tui.worker.foreground import drive

    with Reporter() as reporter:
        before = folder.state()
        reported, chosen, rounds = [before.steps_done], [before.chosen_llm], [len(before.rounds)]

        told: set[str] = set()

        def report(state: RunState) -> None:
            if (first := state.first_figure) and first.accuracy is not None and not told:
                told.add(line := f"From the first {first.images:,} images: {both_figures(first)}.")
                reporter.note(line)
            if state.chosen_llm and state.chosen_llm != chosen[-1]:
                chosen.append(state.chosen_llm)
                reporter.note(f"The LLM is {state.chosen_llm.llm}, since {state.chosen_llm.reason}.")
            for number, each in list(enumerate(state.rounds, 1))[rounds[-1] :]:
                rounds.append(number)
                reporter.note(f"round {number}  {narrate(each, state)}")
            if state.steps_done > reported[-1] and state.best:
                reported.append(state.steps_done)
                figure = percent(state.current_scores[state.best.id].objective(state.settings.metric))
                best = f"{figure}  {state.best.prompt_set.text}"
                reporter.note(f"step {state.steps_done}/{state.settings.steps}  best {best}")

        if first:
            drive(folder, first).raise_refusal()
        reporter.note(*disclosures(folder.state().settings))
        driven = drive(folder, [go or Go(auto=True)], True, reporter, report, note=reporter.note)
    driven.raise_refusal()
    state = driven.state
    if state.context or not state.run.mendable:
        print_run(folder, as_json)
    if state.run.mendable:
        raise UserError(state.run.reason)
    return int(state.run.status is RunStatus.FAILED)
