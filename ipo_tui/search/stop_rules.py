"""When a search is done, and when it should wait for a person."""

from ipo_tui.run.state import RunState, Step

BARREN_STEPS = 3


def why_finished(state: RunState) -> str | None:
    """Why the loop is done, or None."""
    settings, done = state.settings, state.steps_done
    if not settings.has_loop:
        staged = settings.strategy == "full"
        return "every stage is done" if staged else "no LLM is set, so prompts come from you"
    if done >= settings.steps:
        return "reached 1 step" if settings.steps == 1 else f"reached {settings.steps} steps"
    best = next((each for each in state.memory if each.prompt_set.is_single), None)  # what the loop can beat
    improved = max(best.step if best else 0, state.tuned_at)
    if settings.patience and done - improved >= settings.patience:
        return f"no improvement in {settings.patience} steps (patience)"
    return None


def why_over_budget(state: RunState) -> str | None:
    budget = state.settings.budget
    if budget and (state.usage.tokens if budget.unit == "tokens" else state.usage.usd or 0) >= budget.amount:
        basis = ", by an estimate, since the service does not count tokens" if state.usage.estimated else ""
        return f"The budget of {budget} is spent{basis}; raise it to go on."
    return None


def why_barren(state: RunState) -> str | None:
    """Why the run should pause after several steps without a usable prompt, or None.

    Only steps since the run last resumed count, so a person can always try again.
    """
    recent = state.steps[state.resumed_at :][-BARREN_STEPS:]
    scored = (state.candidates[id_].proposal.score for step in recent for id_ in step.candidates)
    if len(recent) < BARREN_STEPS or any(scored):
        return None
    advice = "try another LLM, or give it a note" if state.settings.proposer == "llm" else "mend the proposer"
    return f"{BARREN_STEPS} steps in a row gave no usable prompt ({fault_of(state, recent[-1])}); {advice}."


def fault_of(state: RunState, step: Step) -> str:
    """Why a step gave no usable prompt."""
    if any(each.reply.refused for each in step.replies):
        return "the LLM refused"
    if not step.candidates and any(each.reply.cut_off for each in step.replies):
        return "the reply was cut off before any prompt; raise --reply-tokens or lower --reasoning"
    if not step.candidates and not step.replies:
        return "nothing was proposed"
    if not step.candidates and not any(each.reply.answer for each in step.replies):
        return "the reply was empty"
    if not step.candidates:
        return "the reply held no <INS> tag"
    last = state.candidates[step.candidates[-1]].proposal
    return f"the last was {last.status}: {last.reason}"
