"""What went wrong so far, in words for the meta-prompt. It embeds no new text."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from ipo_tui.prompts.meta_template import memory_line
from ipo_tui.prompts.protocols import Scorer
from ipo_tui.prompts.scores import Score
from ipo_tui.prompts.sets import CLASS, PromptSet
from ipo_tui.prompts.text import one_line
from ipo_tui.search.stages.template_parameters import LEAST_EFFECT, MOST_NAMED

_FILLERS = {"a", "an", "the", "of", "on", "in", "with", "from", "and", "or", "for", "at", "to", "by", "is"}

Ranked = Sequence[tuple[PromptSet, Score]]


def feedback(scorer: Scorer, ranked: Ranked) -> str:
    """`ranked` is best first."""
    if not ranked:
        return ""
    return "\n".join([*_worst(scorer, ranked), *_confused(scorer, ranked[0][0]), *_words(ranked)])


def _worst(scorer: Scorer, ranked: Ranked) -> list[str]:
    worst = ranked[::-1][: min(MOST_NAMED, len(ranked) // 2)]
    lines = [memory_line(each.text, score.objective(scorer.metric), score.loss) for each, score in worst]
    return ["These did worst, so write nothing like them:", *lines] if lines else []


def _confused(scorer: Scorer, best: PromptSet) -> list[str]:
    names = [one_line(each.name) for each in scorer.classes]
    pairs = Counter((each.truth, each.predicted) for each in scorer.outcomes(best) if not each.correct)
    said = [f"{names[truth]} for {names[taken]} ({n})" for (truth, taken), n in pairs.most_common(MOST_NAMED)]
    return [f"The best caption mistakes {'; '.join(said)}."] if said else []


def _words(ranked: Ranked) -> list[str]:
    """Compares the mean loss of the prompts that have a word with that of the others."""
    rows = [
        (set(re.findall(r"\w[\w-]*", each.text.replace(CLASS, " ").lower())) - _FILLERS, score.loss)
        for each, score in ranked
    ]
    total, gains = sum(loss for _, loss in rows), {}
    for word in sorted({word for words, _ in rows for word in words}):
        having = [loss for words, loss in rows if word in words]
        if len(having) < len(rows):
            gain = (total - sum(having)) / (len(rows) - len(having)) - fmean(having)
            gains[word] = gain * len(having) / (len(having) + 1)  # a word seen once may be a bystander
    order = sorted(gains, key=gains.__getitem__)
    helped = [word for word in order[::-1] if gains[word] > LEAST_EFFECT][:MOST_NAMED]
    hurt = [word for word in order if gains[word] < -LEAST_EFFECT][:MOST_NAMED]
    return [
        f"Words that {did}: {', '.join(words)}."
        for did, words in (("helped", helped), ("hurt", hurt))
        if words
    ]
