"""What each word, phrase and sentence of a prompt set is worth."""

from ipo_tui.analysis.confusion import Side
from ipo_tui.prompts.protocols import Scorer
from ipo_tui.prompts.scores import Score
from ipo_tui.prompts.sets import Cut, PromptSet, part_cuts, word_cuts
from ipo_tui.stored import stored

_LOSS_TOLERANCE = 0.01  # a word that only moves the loss by less than this is not worth reading


@stored("occluded")
class Occluded:
    prompt_set: PromptSet
    split: Side
    score: Score
    rows: tuple[tuple[Cut, Score], ...]

    @property
    def narration(self) -> str:
        return f"occluded “{self.prompt_set.text}”"


def cuts_of(prompt_set: PromptSet, span: int) -> list[Cut]:
    return word_cuts(prompt_set, span) + part_cuts(prompt_set)


def occlude(scorer: Scorer, prompt_set: PromptSet, span: int = 1, split: Side = "train") -> Occluded:
    cuts = cuts_of(prompt_set, span)
    whole, *scores = scorer.score([prompt_set, *(cut.apply(prompt_set) for cut in cuts)])
    return Occluded(prompt_set, split, whole, tuple(zip(cuts, scores, strict=True)))


def shorten(scorer: Scorer, prompt_set: PromptSet) -> PromptSet:
    """Remove one word or sentence at a time, since two that each seem idle may stand in for each other."""
    metric = scorer.metric
    [kept] = scorer.score([prompt_set])
    while (found := occlude(scorer, prompt_set)).rows:
        cut, score = min(found.rows, key=lambda row: row[1].rank(metric))
        gain = round(score.objective(metric) - kept.objective(metric), 6)
        if gain < 0 or (gain == 0 and score.loss > kept.loss + _LOSS_TOLERANCE):
            break
        prompt_set = cut.apply(prompt_set)
        kept = min(kept, score, key=lambda each: each.rank(metric))
    return prompt_set
