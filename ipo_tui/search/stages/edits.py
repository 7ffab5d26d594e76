"""Stage: delete, swap and splice words among the best prompts, without an LLM."""

import itertools
import random
from collections.abc import Iterator, Sequence

from ipo_tui.prompts.cuts import word_cuts
from ipo_tui.prompts.sets import CLASS, PromptSet
from ipo_tui.search.stages.template_parameters import FEWEST_TRIALS, KEPT, MOST_TRIALS, PARENTS, TEXTS
from ipo_tui.search.stages.workspace import StageResult, Workspace

_DANGLING = {"a", "an", "the", "of", "on", "in", "with", "from", "and", "or", "for", "at", "to", "by"}


def edits(space: Workspace) -> StageResult:
    known = dict.fromkeys(t for each in (*space.prompts, space.best) for t in each.templates)
    parents = list(known)[:PARENTS]
    shuffler = random.Random(space.seed)
    kinds = [list(dict.fromkeys(kind(parents))) for kind in (_deletions, _splices, _swaps)]
    for kind in kinds:
        shuffler.shuffle(kind)
    mixed = dict.fromkeys(each for row in itertools.zip_longest(*kinds) for each in row if each)
    fresh = (PromptSet.of(each) for each in mixed if each not in known and _reads_well(each))
    count = min(max(TEXTS // len(space.scorer.classes), FEWEST_TRIALS), MOST_TRIALS)
    trials = list(itertools.islice(filter(space.usable, fresh), count))
    space.progress("trying word edits")
    metric = space.scorer.metric
    ranks = {each: score.rank(metric) for each, score in zip(trials, space.scorer.score(trials), strict=True)}
    trials.sort(key=lambda each: (ranks[each], len(each.text)))
    return StageResult(tuple(trials[:KEPT]))


def _deletions(parents: Sequence[str]) -> Iterator[str]:
    for parent in map(PromptSet.of, parents):
        yield from (cut.apply(parent).text for cut in word_cuts(parent, 2))


def _splices(parents: Sequence[str]) -> Iterator[str]:
    """What one prompt says before the class, with what another says after it."""
    for first, second in itertools.permutations(parents, 2):
        yield first.partition(CLASS)[0] + CLASS + second.partition(CLASS)[2]


def _swaps(parents: Sequence[str]) -> Iterator[str]:
    """A word gives way to one that stands before the same word in another prompt."""
    for first, second in itertools.permutations([parent.split() for parent in parents], 2):
        for (at, (old, after)), (new, same) in itertools.product(
            enumerate(itertools.pairwise(first)), itertools.pairwise(second)
        ):
            if after == same and CLASS not in old + new and _DANGLING.isdisjoint((old, new)):
                yield " ".join([*first[:at], new, *first[at + 1 :]])


def _reads_well(template: str) -> bool:
    words = [word.strip(",.:;").lower() for word in template.split()]
    if words[-1] in _DANGLING or words[0] in ("of", "and", "or") or template[-1] in ",:;":
        return False
    return not any(
        a == b or (a in ("a", "an", "the") and b in _DANGLING) for a, b in itertools.pairwise(words)
    )
