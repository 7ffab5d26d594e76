"""A run as `show` and the reports describe it: its result, evidence, warnings and test figures."""

from dataclasses import asdict, dataclass
from typing import Any

import msgspec

from ipo_tui.analysis.confusion import ConfusionMatrix
from ipo_tui.analysis.evaluation import Evaluated, Figures
from ipo_tui.paths import home, request_files, runs_folder
from ipo_tui.prompts.figures import money
from ipo_tui.prompts.scores import Evidence, Score
from ipo_tui.prompts.sets import PromptSet, Sentence, is_shortcut
from ipo_tui.run.narration import held_out_text
from ipo_tui.run.records import Finding, HeldOut, RunStatus, Shortcut
from ipo_tui.run.short_paths import PATH_SETTINGS, short_message, short_path
from ipo_tui.run.state import Candidate, RunState, Usage, sources_of


@dataclass(frozen=True)
class Explained:
    sentence: Sentence
    source: str
    evidence: Evidence

    @property
    def shortcut(self) -> bool:
        return is_shortcut(self.sentence.text, self.evidence.auroc)

    @property
    def auroc_text(self) -> str:
        return "–" if self.evidence.auroc is None else f"{self.evidence.auroc:.2f}"


def explained(state: RunState, candidate: Candidate) -> list[Explained]:
    """Novel classes' sentences come last, and have no evidence."""
    whole, score = state.completed(candidate.prompt_set), state.current_scores.get(candidate.id)
    evidence = dict(enumerate(score.evidence if score else ()))
    return [
        Explained(sentence, source, evidence.get(place, Evidence(None, ())))
        for place, (sentence, source) in enumerate(
            zip(whole.sentences, sources_of(state, whole), strict=True)
        )
    ]


def held_out_of(state: RunState, candidate: Candidate) -> HeldOut | None:
    return next((each.held_out for each in reversed(state.rounds) if each.candidate == candidate.id), None)


def fit_lines(state: RunState, candidate: Candidate) -> list[str]:
    """What the words do, and what the examples add."""
    score, metric, lines = state.current_scores.get(candidate.id), state.settings.metric, []
    if score and score.words_only:
        both = f"words alone {score.words_only.objective(metric):.1f}, with it {score.objective(metric):.1f}"
        lines.append(f"The residual's share is {candidate.prompt_set.residual:.0%}. In training: {both}.")
    if state.examples and candidate == state.best:
        lines.append(
            f"Examples: {len(state.selection.train):,} training images add what the words leave out."
        )
    estimated = candidate == state.best and state.estimate.accuracy is not None  # a fairer figure
    if not estimated and (held_out := held_out_of(state, candidate)):
        lines.append(f"While the fit was tuned: {held_out_text(held_out)}.")
    return lines


def shortcut_warnings(state: RunState) -> list[str]:
    """A shortcut is in the images, so it is named even where the result does not use it."""
    used = [each for each in explained(state, state.best) if each.shortcut] if state.best else []
    found = [Shortcut(each.sentence.label, each.sentence.text, each.evidence.auroc or 0) for each in used]
    offered = {(each.label, each.text): each for last in state.rounds[-1:] for each in last.shortcuts}
    own = {(each.label, each.text): each for each in found}
    names = {each.label: each.name for each in state.classes}
    return [
        f"“{each.text}” finds {names.get(each.label, each.label)} at AUROC {each.auroc:.2f}, and may be a "
        "shortcut: it says how the images were taken. "
        + ("The result uses it." if key in own else "The result does not use it.")
        for key, each in sorted((offered | own).items(), key=lambda item: -item[1].auroc)
    ]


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


def current_findings(state: RunState) -> list[Finding]:
    """Those since the model, an image, a label or a class's name last changed, the latest first."""
    since = max(state.context_at, state.edited_at)
    events = (record.event for record in reversed(state.findings) if record.seq > since)
    return [each for each in events if isinstance(each, Finding)]


def evaluations(state: RunState) -> list[Evaluated]:
    return [each for each in current_findings(state) if isinstance(each, Evaluated)]


def recorded_figures(state: RunState, key: str) -> tuple[Figures, Evaluated] | None:
    """Of the prompt set with this key, and the evaluation that they belong to."""
    return next(((row, test) for test in evaluations(state) for row in test.rows if row.key == key), None)


def recorded_confusions(state: RunState, key: str) -> ConfusionMatrix | None:
    matrices = (each for each in current_findings(state) if isinstance(each, ConfusionMatrix))
    return next((each for each in matrices if each.split == "test" and each.prompt_set.key == key), None)
