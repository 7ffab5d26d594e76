"""Every analysis. The stored kinds, the worker's dispatch, the keys and the help come from here."""

from dataclasses import dataclass

from ipo_tui.analysis.audit import Audit, Audited
from ipo_tui.analysis.comparison import Compare, Compared
from ipo_tui.analysis.confusion import ConfusionMatrix, CountConfusions, FindMistakes, MistakesFound
from ipo_tui.analysis.evaluation import Evaluate, Evaluated
from ipo_tui.analysis.occlusion import Occlude, Occluded

# A command, whose `run` the worker calls.
Analysis = Occlude | FindMistakes | Compare | Evaluate | CountConfusions | Audit
# Its record, with a `narration` for replay.
Finding = Occluded | MistakesFound | Compared | Evaluated | ConfusionMatrix | Audited


@dataclass(frozen=True)
class Entry:
    command: type[Analysis]
    record: type[Finding]
    view: str  # a `FindingDialog` in `ipo_tui.ui.dialogs`
    key: str
    help: str


# By the name of the action, in the order of the footer.
ANALYSES = {
    "occlude": Entry(Occlude, Occluded, "occlusion:OcclusionDialog", "o", "See what each word is worth"),
    "mistakes": Entry(
        FindMistakes,
        MistakesFound,
        "mistakes:MistakesDialog",
        "w",
        "See its accuracy by class and the images it gets wrong",
    ),
    "evaluate": Entry(
        Evaluate,
        Evaluated,
        "evaluation:EvaluationDialog",
        "v",
        "Try it on the test images; the run counts each try",
    ),
    "compare": Entry(
        Compare,
        Compared,
        "comparison:ComparisonDialog",
        "c",
        "Compare it with the marked prompt, or else the best or the seed",
    ),
    "confusions": Entry(
        CountConfusions,
        ConfusionMatrix,
        "confusions:ConfusionsDialog",
        "M",
        "See its confusion matrix, with precision and recall",
    ),
    "audit": Entry(
        Audit, Audited, "audit:AuditDialog", "W", "Find labels that are likely wrong, and near-duplicates"
    ),
}
