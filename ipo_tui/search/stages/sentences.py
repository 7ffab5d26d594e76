"""Stage: weighted sentences for each class."""

from collections.abc import Sequence

from ipo_tui.prompts.sets import MAX_SENTENCES, ClassName, PromptSet, Sentence
from ipo_tui.search.stages.workspace import StageResult, Workspace


def sentences(space: Workspace) -> StageResult:
    bare = tuple(each for each in space.scorer.classes if not space.best.sentences_of(each.label))
    choice = space.best.with_sentences([*space.best.sentences, *describe_novel(space, space.best, bare)])
    return StageResult((choice,), choice)


def describe_novel(space: Workspace, choice: PromptSet, novel: tuple[ClassName, ...]) -> Sequence[Sentence]:
    return [Sentence(each.label, text, 0.2) for each in novel for text in each.descriptions[:MAX_SENTENCES]]
