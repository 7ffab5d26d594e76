"""Base, novel and H on the test images, beside the seed prompt's."""

from rich.console import Group
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from ipo_tui.analysis.evaluation import Evaluated
from ipo_tui.prompts.figures import percent, recall_name, tested_on
from ipo_tui.ui import look
from ipo_tui.ui.dialogs.finding import FindingDialog
from ipo_tui.ui.dialogs.mistakes import recall_lines
from ipo_tui.ui.widgets.rows import Rows


class EvaluationDialog(FindingDialog[Evaluated]):
    HEADING = "On the test images"

    def parts(self) -> ComposeResult:
        self._figures = Static(id="words")
        self._recall: Rows[Text] = Rows(Text.copy, id="recall")
        yield self._figures
        yield self._recall

    def present(self, finding: Evaluated) -> None:
        table = Table(box=None, header_style=look.DIM, pad_edge=False)
        for name in ("base", "novel", "H", "all", "balanced"):
            table.add_column(name, justify="right", no_wrap=True)
        table.add_column("prompt")
        for row, name in (line for each in finding.rows for line in each.lines):
            table.add_row(*map(percent, row.columns), look.prompt(name))
        if finding.linear_head is not None:
            table.add_row(
                percent(finding.linear_head), *"––––", "a linear head on the same shots", style=look.DIM
            )
        tried = f"Prompts tried on the test images in this run: {len(self.state.tested)}."
        notes = [Text(finding.note, look.DIM)] if finding.note else []
        notes.append(Text(f"{tried} Choosing by these figures inflates them.", look.WARN))
        self._figures.update(Group(table, *notes))
        metric = self.state.settings.metric
        self.box.border_subtitle = tested_on(finding.base_images, finding.novel_images, metric)
        self._recall.border_title = f"The last prompt's {recall_name(metric)}, over all classes"
        names = [each.name for each in self.state.classes]
        self._recall.fill(recall_lines(names, finding.recall, counts=metric != "miou"))
