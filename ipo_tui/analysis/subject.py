"""What a run lends to an analysis."""

from typing import TYPE_CHECKING, Literal, Protocol

from ipo_tui.prompts.protocols import Scorer
from ipo_tui.prompts.scores import Estimated
from ipo_tui.prompts.sets import PromptSet

if TYPE_CHECKING:
    from ipo_tui.analysis.audit import Audited
    from ipo_tui.analysis.evaluation import Evaluated

Side = Literal["train", "val"]  # the splits that the search may see


class Subject(Protocol):
    def scorer(self, split: Side, *prompt_sets: PromptSet) -> Scorer:
        """Over the base classes. Raises `UserError` for a missing split, or a set that cannot be scored."""

    def beside_seed_on_test(self, prompt_set: PromptSet, linear_head: bool) -> "Evaluated": ...

    def on_test(self, prompt_set: PromptSet) -> tuple[PromptSet, Scorer]:
        """The set with the novel classes' sentences, and a scorer of the test images over all classes."""

    def estimated(self, prompt_set: PromptSet, split: Side | None = None, words: bool = False) -> Estimated:
        """By default on any validation images. The result has its examples, unless `words`."""

    def audit(self) -> "Audited": ...
