"""One line on what an event did, for replay and for undo."""

from ipo_tui.data.edits import Added, Excluded, Relabelled
from ipo_tui.data.spelling import counted
from ipo_tui.prompts.figures import both_figures
from ipo_tui.prompts.scores import Estimated, ExamplesFitted
from ipo_tui.run import records as e
from ipo_tui.run import steering as s
from ipo_tui.run.state import RunState, labels_and_texts


def held_out_text(held_out: e.HeldOut) -> str:
    residual = "" if held_out.with_residual is None else f", with the residual {held_out.with_residual:.1f}"
    figures = f"templates {held_out.templates:.1f}, words {held_out.words:.1f}{residual}"
    return f"{figures} on {held_out.images:,} held out"


def _images(paths: tuple[str, ...]) -> str:
    return paths[0] if len(paths) == 1 else counted(len(paths), "image")


def _changes(state: RunState, parent: int, edit: e.Proposed) -> str:
    before, after = (labels_and_texts(x.prompt_set.sentences) for x in (state.candidates[parent], edit))
    return ", ".join(
        f"{verb} " + (f"“{min(texts)[1]}”" if len(texts) == 1 else counted(len(texts), "sentence"))
        for verb, texts in (("removed", before - after), ("added", after - before))
        if texts
    )


def search_since(state: RunState, seq: int) -> str:
    """What the search did after a record, such as "2 steps and 9 prompts". Empty if it did nothing."""
    steps = sum(each.seq > seq for each in state.steps)
    own = e.HUMAN_ORIGIN, e.REFIT_ORIGIN, e.SEED_ORIGIN, e.DESCRIPTIONS
    prompts = sum(each.id > seq and each.origin not in own for each in state.candidates.values())
    return " and ".join(
        counted(count, name) for count, name in ((steps, "step"), (prompts, "prompt")) if count
    )


def narrate(event: e.Event, state: RunState) -> str:
    def quoted(*ids: int) -> str:
        return f"“{state.candidates[ids[0]].prompt_set.text}”" if len(ids) == 1 else f"{len(ids)} prompts"

    match event:
        case e.Created():
            return f"created on {event.selection.name}"
        case e.Forked(run):
            return f"forked from {run}"
        case e.Inherited(run, prompts):
            return f"carried {counted(len(prompts), 'prompt')} over from {run}"
        case e.StatusChanged(status, reason):
            return f"{status}: {reason}" if reason else str(status)
        case e.ContextChanged():
            return f"scoring in {event.facts.precision} on {event.device}"
        case e.Captioned(path):
            return f"described {path}"
        case e.Asked():
            return f"asked {event.llm} for {event.count} prompts"
        case e.LlmChosen(llm, reason):
            return f"chose {llm}, since {reason}"
        case e.TextOnly(llm):
            return f"{llm} takes no pictures, so it gets captions"
        case e.Requested():
            return "waiting for a reply"
        case e.Replied():
            return "the LLM replied"
        case e.Proposed(origin=e.HUMAN_ORIGIN, parents=(parent,)) if changes := _changes(
            state, parent, event
        ):
            return changes
        case e.Proposed():
            return f"{event.origin} added “{event.prompt_set.text}”"
        case e.Rescored(candidate):
            return f"scored {quoted(candidate)} again"
        case e.StepEnded():
            return "the step ended"
        case e.StagesQueued(stages):
            return f"asked for {', '.join(stages)}" if stages else "dropped the waiting stages"
        case e.Consulted():
            return f"consulted {event.llm}"
        case e.RoundEnded(_, held_out):
            return "weighed the class sentences" + (f": {held_out_text(held_out)}" if held_out else "")
        case e.Embedded(_, labels):
            return f"kept {counted(len(labels), 'embedding')} to centre the scores on"
        case e.StageEnded(stage, candidates):
            return f"the {stage} stage made {counted(len(candidates), 'candidate')}"
        case e.Undone(seq):
            return f"undid: {narrate(state.actions[seq], state)}"
        case e.Redone(seq):
            return f"redid: {narrate(state.actions[seq], state)}"
        case s.Judged(accept, reject):
            verdicts = ("accepted", accept), ("rejected", reject)
            return ", ".join(f"{verb} {quoted(*ids)}" for verb, ids in verdicts if ids) or "judged nothing"
        case s.Pinned(candidate, on):
            return f"{'pinned' if on else 'unpinned'} {quoted(candidate)}"
        case s.Banned(candidate, on):
            return f"{'banned' if on else 'lifted the ban on'} {quoted(candidate)}"
        case s.WordsBanned(words):
            return f"banned words: {', '.join(words) or 'none'}"
        case s.Noted(text):
            return f"note to the LLM: {text or 'none'}"
        case s.Templated():
            return "edited the meta-prompt's template"
        case s.Recaptioned(path):
            return f"edited the caption of {path}"
        case s.Renamed(label, name):
            return f"reworded {label} as “{name}”"
        case s.Tuned():
            return f"settings: {event.llm}, {event.candidates} candidates, {event.steps} steps"
        case s.Chosen(candidate):
            return f"made {quoted(candidate)} the result"
        case s.NovelDescribed(sentences):
            return f"{counted(len(sentences), 'sentence')} for novel classes"
        case s.Thresholded(keep, probability, tags):
            least = f", accept from probability {probability:.2f}" if probability else ""
            by_hand = f", with {len(tags)} set by hand for tags" if tags else ""
            return f"thresholds: keep {keep:.0%} as known{least}{by_hand}"
        case Relabelled(paths, label):
            return f"labelled {_images(paths)} as {label}"
        case Excluded(paths, on):
            return f"{'excluded' if on else 'restored'} {_images(paths)}"
        case Added():
            text = f"added {counted(event.images, 'image')}"
            if event.classes:
                text += f", with the new {', '.join(each.label for each in event.classes)}"
            if event.replaced:
                text += f"; {counted(len(event.replaced), 'file')} moved or changed"
            return text
        case ExamplesFitted():
            return "fitted the examples to what the words leave unexplained"
        case Estimated(_, _, estimate):
            return f"no estimate: {estimate.note}" if estimate.note else f"estimated {both_figures(estimate)}"
        case _:
            return event.narration
