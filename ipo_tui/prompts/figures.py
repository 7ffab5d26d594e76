"""Figures and amounts as people read and type them."""

import re

from ipo_tui.errors import UserError
from ipo_tui.kinds import kind_of
from ipo_tui.prompts.scores import Estimate, Score
from ipo_tui.settings import Budget, Price

METRIC_NAMES = {"accuracy": "accuracy", "balanced": "balanced accuracy", "miou": "mIoU", "map": "mAP"}
SHORT_NAMES = {"accuracy": "acc", "balanced": "bal", "miou": "mIoU", "map": "mAP"}


def percent(value: float | None) -> str:
    return "–" if value is None else f"{value:.1f}"


def estimate_text(estimate: Estimate | None) -> str:
    """An estimate with its interval, as in "81.2 (72–88)"."""
    if estimate is None or estimate.accuracy is None:
        return percent(None)
    return f"{percent(estimate.accuracy)} ({estimate.low:.0f}–{estimate.high:.0f})"


def both_figures(estimate: Estimate) -> str:
    """An estimate, as in "81.2 (72–88) with examples, 60.4 words alone"."""
    words = estimate.words_alone
    return estimate_text(estimate) + (
        "" if words is None else f" with examples, {percent(words)} words alone"
    )


def estimate_sentence(estimate: Estimate, metric: str) -> str:
    if estimate.accuracy is None:
        return f"No estimate: {estimate.note}."
    how = f"{estimate.images:,} validation images"
    if estimate.method != "validation":
        how = f"{estimate.images:,} training images, by cross-validation"
    return f"Estimated {METRIC_NAMES[metric]} {both_figures(estimate)}, on {how}."


def accuracy_name(metric: str) -> str:
    """The name of the figure in `Score.accuracy`, in a run with this metric."""
    return kind_of(metric).figure


def recall_name(metric: str) -> str:
    """The name of a single class's figure, in a run with this metric."""
    return kind_of(metric).test_figure


def tested_on(base_images: int, novel_images: int, metric: str) -> str:
    with_novel = f", {novel_images:,} of them with a novel class" if novel_images else ""
    return kind_of(metric).tested_on.format(
        base=base_images, novel=novel_images, all=base_images + novel_images, with_novel=with_novel
    )


def spelled(score: Score, metric: str) -> str:
    return f"{METRIC_NAMES[metric]} {percent(score.objective(metric))}, loss {score.loss:.2f}"


def progress_text(doing: str, done: int, total: int) -> str:
    return doing + (f" {done:,}/{total:,}" if total else f" {done:,}" if done else "")


def money(usd: float) -> str:
    return f"${usd:.2f}" if usd >= 0.01 or not usd else f"${usd:.4f}"


def parse_budget(text: str) -> Budget:
    """Reads `$2`, `2usd`, `50000`, `50k` or `1.5M tokens`."""
    spaced = text.strip().lower()
    number = r"(\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d*\.?\d+)"
    if found := re.fullmatch(rf"\$\s*{number}|{number}\s*(?:usd|\$|dollars?)", spaced):
        budget = Budget(float((found[1] or found[2]).replace(",", "")), "usd")
    elif found := re.fullmatch(rf"{number}\s*([km]?)\s*(?:tokens?)?", spaced):
        budget = Budget(float(found[1].replace(",", "")) * {"": 1, "k": 1e3, "m": 1e6}[found[2]], "tokens")
    else:
        budget = None
    if not budget or not budget.amount or (budget.unit == "tokens" and round(budget.amount, 6) % 1):
        raise UserError(f"{text!r} is no budget; give tokens, as in 200k, or money, as in 2usd.")
    return budget


def parse_price(text: str) -> Price:
    found = re.fullmatch(r"\s*\$?(\d*\.?\d+)\s*[,/]\s*\$?(\d*\.?\d+)\s*", text)
    if not found:
        raise UserError(
            f"{text!r} is no price; give dollars for a million input and output tokens, as in 1,5."
        )
    return Price(float(found[1]), float(found[2]))
