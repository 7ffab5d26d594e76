"""A run and its prompts as the JSON that `show` prints."""

from dataclasses import asdict
from typing import Any

import msgspec

from ipo_tui.exports.sentences import explained, fit_lines, held_out_of, shortcut_warnings
from ipo_tui.exports.short_paths import PATH_SETTINGS, short_message, short_path
from ipo_tui.history.events import RunStatus
from ipo_tui.history.state import Candidate, RunState, Usage
from ipo_tui.paths import home, request_files, runs_folder
from ipo_tui.prompts.figures import money
from ipo_tui.prompts.scores import Score
from ipo_tui.prompts.sets import PromptSet

Json = dict[str, Any]


def score_fields(score: Score | None) -> Json:
    score = score if score and score.images else None  # a run without labels has no figures
    val = score.val if score else None
    return {
        "accuracy": score and score.accuracy,
        "loss": score and score.loss,
        "balanced_accuracy": score and score.balanced,
        "val_accuracy": val and val.accuracy,
        "val_loss": val and val.loss,
        "words_only_accuracy": score and score.words_only and score.words_only.accuracy,
    }


def prompt_row(state: RunState, candidate: Candidate) -> Json:
    return {
        "id": candidate.id,
        "prompt": candidate.prompt_set.text,
        **score_fields(state.current_scores.get(candidate.id)),
        "origin": candidate.origin,
        "status": str(state.status_of(candidate)),
        "step": candidate.step,
        "reason": candidate.proposal.reason,
    }


def best_row(state: RunState) -> Json | None:
    if not (state.best and state.result):
        return None
    return prompt_row(state, state.best) | {
        "prompt": state.result.text,
        "prompt_set": state.result.as_json(),
        "sentences": [
            {
                "class": each.sentence.label,
                "text": each.sentence.text,
                "weight": each.sentence.weight,
                "source": each.source,
                "auroc": each.evidence.auroc,
                "matches": each.evidence.matches,
                "shortcut": each.shortcut,
            }
            for each in explained(state, state.best)
        ],
        "held_out": msgspec.to_builtins(held_out_of(state, state.best)),
    }


def set_lines(state: RunState, prompt_set: PromptSet) -> list[str]:
    names = {each.label: each.name for each in state.classes}
    sentences = (f"{names.get(s.label, s.label)}: {s} ({s.weight:+.2f})" for s in prompt_set.sentences)
    return [*prompt_set.templates, *sentences]


def result_lines(state: RunState, candidate: Candidate) -> list[str]:
    """A set with the evidence for each sentence, and with what its residual adds."""
    names, prompt_set = {each.label: each.name for each in state.classes}, candidate.prompt_set
    lines = [
        f"{names.get(x.sentence.label, x.sentence.label)}: {x.sentence} "
        f"({x.sentence.weight:+.2f}, {x.source}, AUROC {x.auroc_text})"
        for x in explained(state, candidate)
    ]
    return [*prompt_set.templates, *lines, *fit_lines(state, candidate)]


def result_document(summary: Json) -> Json:
    """A `run_summary` for `export`: without the prompts, the waiting request or any absolute path.

    A program that sums a `prompt_set`'s texts must not find a centred one there.
    """
    settings = summary["settings"]
    paths = {name: settings[name] for name in PATH_SETTINGS if settings[name]}
    document = {key: value for key, value in summary.items() if key != "prompts"} | {
        "settings": settings | {name: short_path(text) for name, text in paths.items()},
        "request": None,
    }
    for key in ("stop_reason", "llm_reason"):
        document[key] = summary[key] and short_message(summary[key], [*paths.values(), f"{home()}/"])
    if best := document["best"]:
        sentences = [x | {"matches": list(map(short_path, x["matches"]))} for x in best["sentences"]]
        document["best"] = best | {"sentences": sentences}
        if "centring" in best["prompt_set"]:
            document["best"] |= {"prompt_set": None, "centred_set": best["prompt_set"]}
    return document


def class_rows(state: RunState) -> list[Json]:
    novel = set(state.selection.novel)
    return [
        {"label": each.label, "name": each.name, "novel": index in novel}
        for index, each in enumerate(state.classes)
    ]


def request_row(name: str, state: RunState) -> Json | None:
    """None too in a fork or an import, until it is resumed and has the files."""
    if state.request is None:
        return None
    text, *images = request_files(runs_folder() / name, len(state.request[1].sheets))
    return {"text": str(text), "images": list(map(str, images))} if text.exists() else None


def llm_reason(state: RunState) -> str | None:
    """Why the run has its LLM, if `auto` chose it."""
    chosen = state.chosen_llm
    return chosen.reason if chosen and chosen.llm == state.settings.llm else None


def asked_llms(state: RunState) -> str:
    """The LLMs that wrote prompts or sentences, whatever the run's is now. Empty if none did."""
    specs = [step.asked.llm for step in state.steps if step.replies] + [x.llm for x in state.descriptions]
    return " and ".join(dict.fromkeys(map(short_path, specs)))


def usage_text(usage: Usage) -> str:
    cost = "" if usage.usd is None else f", {money(usage.usd)}"
    return f"{usage.tokens:,} tokens{cost}" + " (estimated)" * usage.estimated


def estimate_row(state: RunState) -> Json:
    return asdict(state.estimate)


def image_counts(state: RunState) -> Json:
    """The last three only where there are some."""
    selection = state.selection
    counts = {"train": len(selection.train), "val": len(selection.val), "test": len(selection.test)}
    others = {
        "unlabelled": len(selection.unlabelled + selection.to_review),
        "queued": len(selection.queued),
        "excluded": len(selection.excluded),
    }
    return counts | {name: count for name, count in others.items() if count}


def run_summary(name: str, status: RunStatus, state: RunState) -> Json:
    return {
        "name": name,
        "status": str(status),
        "steps_done": state.steps_done,
        "stop_reason": state.run.reason,
        "settings": msgspec.to_builtins(state.settings),
        "model": msgspec.to_builtins(state.context and state.context.facts),
        "classes": class_rows(state),
        "images": image_counts(state),
        "usage": vars(state.usage) | {"steps": [vars(step.usage) for step in state.steps]},
        "tried_on_test": len(state.tested),
        "best": best_row(state),
        "estimate": estimate_row(state),
        "failing_names": [asdict(each) for each in state.estimated.failing_names] if state.estimated else [],
        "warnings": shortcut_warnings(state),
        "request": request_row(name, state),
        "llm_reason": llm_reason(state),
        "prompts": [prompt_row(state, each) for each in state.candidates.values()],
    }


def json_text(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value)).decode() + "\n"
