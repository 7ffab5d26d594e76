"""What a reader should know before relying on a result, in sentences."""

from collections.abc import Iterator, Sequence

from ipo_tui.analysis.audit import Audited
from ipo_tui.datasets.spelling import counted, some
from ipo_tui.exports.html.figures import ClassRow
from ipo_tui.exports.recorded_tests import current_findings
from ipo_tui.exports.short_paths import short_path
from ipo_tui.history.events import RunStatus
from ipo_tui.history.state import RunState
from ipo_tui.prompts.scores import Estimated

_WEAK = 50  # percent


def cautions(state: RunState, estimated: Estimated | None, rows: Sequence[ClassRow]) -> Iterator[str]:
    selection, names = state.selection, {each.label: each.name for each in state.classes}
    if not selection.train:
        yield "No training image has a label, so it has learned nothing from examples."
    elif state.run.status is not RunStatus.FINISHED:
        yield "The search had not finished, so its result may still change."
    weak = [f"{x.of.name} ({-x.weakness:.0f}%)" for x in rows if -x.weakness < _WEAK]
    if weak and state.settings.metric == "miou":
        yield f"The masks overlap the true ones by less than half for {some(weak, 8)}."
    elif weak:
        yield f"It finds under half of the images of {some(weak, 8)}."
    if (
        failing := [names.get(each.label, each.label) for each in estimated.failing_names]
        if estimated
        else []
    ):
        yield (
            f"The model does not know these classes well by name: {some(failing, 8)}. "
            "The name alone finds under half of their training images."
        )
    if selection.novel:
        novel = some([state.classes[index].name for index in selection.novel], 8)
        yield f"The search saw no image of the novel classes: {novel}. Only test figures count them."
    if audit := next((each for each in current_findings(state) if isinstance(each, Audited)), None):
        if doubtful := [short_path(each.path) for each in audit.labels if each.score > 0.5]:
            yield f"An audit doubts the label of {counted(len(doubtful), 'image')}: {some(doubtful, 3)}."
        if leaks := sum(each.across_splits for each in audit.duplicates):
            yield (
                f"An audit found {counted(leaks, 'pair')} of nearly identical images on different sides of "
                "the split. They make the figures look better than they are."
            )
