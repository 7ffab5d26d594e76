"""The Results tab, and its sections that measure: the test figures, the confusions and what changed."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.widget import Widget

from ipo_tui.analysis.changes import Changes, ImageChange
from ipo_tui.analysis.confusion import ConfusionMatrix, Images, confusion_matrix
from ipo_tui.analysis.evaluation import Evaluated, Figures
from ipo_tui.data.edits import path_within
from ipo_tui.data.spelling import counted
from ipo_tui.errors import UserError
from ipo_tui.kinds import Feature
from ipo_tui.operations.analyses import CountConfusions, Evaluate
from ipo_tui.operations.data import ListChanges
from ipo_tui.prompts.figures import estimate_sentence, percent, recall_name, tested_on
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.state import RunState
from ipo_tui.run.summary import evaluations
from ipo_tui.ui import look
from ipo_tui.ui.actions import Available, Offer
from ipo_tui.ui.deployment import (
    PredictSection,
    deployment_sections,
)
from ipo_tui.ui.dialogs import Form, Picker, Values, show_footer
from ipo_tui.ui.images import ImageRow, Viewer
from ipo_tui.ui.matrix import Matrix
from ipo_tui.ui.pictures import ImageFile, Pixels, Tiles
from ipo_tui.ui.session import Advice, RunTab, Section, Session
from ipo_tui.ui.widgets import Reader, Rows, retitle, sideways


class FiguresSection(Section):
    def __init__(self, session: Session) -> None:
        self._text = Reader(self._lines, classes="pane")
        super().__init__(session, "Test", self._text)
        self._shown: object = None

    def summary(self) -> str:
        facts = self.session.facts
        row = facts.figures_of(facts.best) if facts.best else None
        return "not measured" if not row else percent(row.overall) if row.h is None else f"H {percent(row.h)}"

    def show(self) -> None:
        if self._shown is not self.session.facts:
            self._shown = self.session.facts
            retitle(self._text, "On the test images")
            self._text.reload()

    def _lines(self, width: int) -> list[Text]:
        state, facts = self.session.state, self.session.facts
        tests = evaluations(state)
        lines = figure_lines(state, tests, width) if tests else []
        if not facts.result_is_tested:
            how = f"{self.session.keys['test']} measures it" if self.session.live else "It is not measured"
            said = f"{how} on {counted(len(state.selection.test), 'test image')}, which the search never saw."
            since = " The data has changed since the last test." if state.tested and not tests else ""
            said = (
                f"The result has no test figure yet.{since} {said}"
                if state.selection.test
                else "This run has no test images."
            )
            estimate = Text(estimate_sentence(state.estimate, facts.settings.metric), look.DIM)
            lines[:0] = look.wrapped([said, "", estimate, ""], width)
        return lines


def figure_lines(state: RunState, tests: list[Evaluated], width: int) -> list[Text]:
    """Each prompt's latest figures, and the last recall by class. `tests` has the latest first."""
    latest, novel, metric = tests[0], bool(tests[0].novel_images), state.settings.metric
    rows = {row.key: row for test in reversed(tests) for row in test.rows}
    heads: tuple[str, ...] = ("base", "novel", "H", "all") if novel else ("all",)
    heads += ("balanced",) if (width > 70 or not novel) and state.kind.has_balanced else ()

    def line(figures: Figures | None, name: Text, base: float | None = None) -> list[Text]:
        values = dict(
            zip(
                ("base", "novel", "H", "all", "balanced"),
                figures.columns if figures else [None] * 5,
                strict=True,
            )
        )
        values |= {} if figures else {heads[0]: base}
        cells = (
            (f"{percent(values[x]):>{max(len(x), 5)}} ", "bold" if x == ("H" if novel else "all") else "")
            for x in heads
        )
        return look.hanging(Text.assemble(*cells, " "), name, width)

    lines = [Text("".join(f"{each:>5} " for each in heads) + " prompt", look.DIM)]
    result = state.result.key if state.result else None
    for row in rows.values():
        star = ("★ ", look.KEY) if row.key == result else ""
        lines += line(row, Text.assemble(star, look.prompt(row.prompt)))
        lines += line(row.words_only, Text("the same, words alone", look.DIM)) if row.words_only else []
    if latest.linear_head is not None:
        lines += line(None, Text("a linear head on the same shots", look.DIM), latest.linear_head)
    counts = tested_on(latest.base_images, latest.novel_images, metric).replace(" base and 0 novel", "")
    tried = f"{counted(len(state.tested), 'prompt')} tried so far; choosing by these figures inflates them."
    legend = "H is the harmonic mean of base and novel; in “all”, all classes compete." if novel else ""
    notes = [Text(), Text(f"{counts}. {latest.note or legend}", look.DIM), Text(tried, look.WARN), Text()]
    lines += look.wrapped([*notes, Text(f"The last test's {recall_name(metric)} by class", "bold")], width)
    shares = sorted(
        (x / y, each.name) for each, (x, y) in zip(state.classes, latest.recall, strict=False) if y
    )
    cells = min(width // 3, 30)
    return lines + [
        Text.assemble(look.bar(x, cells, look.grade(x)), f" {x:4.0%} ", look.line(name)) for x, name in shares
    ]


class ConfusionsSection(Section):
    def __init__(self, session: Session) -> None:
        self.matrix = Matrix(lambda: show_footer(self), "matrix")
        super().__init__(session, "Confusions", self.matrix)
        self._asked_for: tuple[ConfusionMatrix, int] | None = None  # with the time of the data's last edit
        self._shown: object = None

    def summary(self) -> str:
        held = self.session.facts.held_out.values()
        return f"{sum(not each.correct for each in held):,}/{len(held):,} train" if held else ""

    def count(self, prompt_set: PromptSet | None, split: Images) -> None:
        self.session.do(CountConfusions(prompt_set, split), self.take)

    def take(self, found: ConfusionMatrix | None) -> None:
        """Shows this matrix in place of the result's, until the data changes."""
        self._asked_for = (found, self.session.state.edited_at) if found else None

    def show(self) -> None:
        session, facts = self.session, self.session.facts
        if self._asked_for and self._asked_for[1] != session.state.edited_at:
            self._asked_for = None
        outcomes, held = session.outcomes()
        if (shown := (facts, len(outcomes), id(self._asked_for))) == self._shown:
            return
        self._shown, found = shown, self._asked_for[0] if self._asked_for else None
        if not found and outcomes and facts.best:
            found = confusion_matrix(
                facts.best.prompt_set, "held_out" if held else "train", facts.base, outcomes
            )
        self.matrix.empty = "There is nothing to count yet."
        self.matrix.fill(found)
        if found:
            right, total = (sum(each[side] for each in found.by_class()) for side in (0, 1))
            note = f"{right:,} right of {total:,} {found.images_name} {facts.kind.counted}"
            own = not self._asked_for or found.prompt_set in (
                session.state.result,
                facts.best and facts.best.prompt_set,
            )
            retitle(self.matrix, "Confusions" if own else look.shortened(found.prompt_set.text, 28), note)

    def offers(self, inside: bool) -> Available:
        session, matrix, found = self.session, self.matrix, self.matrix.found
        if not found:
            return
        words = found.prompt_set if self._asked_for and found.split != "test" else None
        if inside and matrix.counts.get(matrix.cursor):
            yield Offer("open", partial(self._open_cell, found), "images")
        if session.live and session.state.selection.test:
            yield Offer("test", partial(self.count, words, "test"), "on test images")
        if session.live:
            yield Offer(
                "split", partial(self.count, words, "train" if found.split == "held_out" else "held_out")
            )
        if matrix.pairs:
            yield Offer("next_pair", partial(self._then_focus, partial(matrix.along, 1)))
            yield Offer("previous_pair", partial(self._then_focus, partial(matrix.along, -1)))
        yield Offer("filter", partial(self._find_class, found), "find class")

    def _then_focus(self, move: Callable[[], object]) -> None:
        move()
        self.screen.set_focus(self.matrix)

    def _open_cell(self, found: ConfusionMatrix) -> None:
        truth, predicted = pair = self.matrix.cursor
        held = found.split == "held_out" and not self._asked_for
        items = [
            ImageRow.of(x, found.labels, held)
            for x in found.outcomes
            if pair in (x.tags.pairs if x.tags else [(x.truth, x.predicted)])
        ]
        title = f"{found.classes[truth]} taken for {found.classes[predicted]} · {found.images_name}"
        sets = [("prediction", found.prompt_set)] if self._asked_for else []
        self.session.open(Viewer(self.session, title, items, 0, sets))

    def _find_class(self, found: ConfusionMatrix) -> None:
        figures = self.matrix.figures

        def row(index: int, width: int) -> Text:
            precision, recall = map(percent, figures[index])
            return Text.assemble(
                look.line(found.classes[index]), (f"  recall {recall}, precision {precision}", look.DIM)
            )

        def pick(index: int) -> None:
            pair = next((each for each in self.matrix.pairs if each[0] == index), (index, index))
            self._then_focus(partial(self.matrix.go, *pair))

        order = sorted(range(len(figures)), key=lambda at: (figures[at][1] is None, figures[at][1]))
        self.session.open(Picker("Find a class", order, row, pick))


class ChangesSection(Section):
    """Each class before and after, above the images whose prediction changed."""

    def __init__(self, session: Session) -> None:
        self._text, self._tiles = Reader(self._lines, "changes", "pane"), Tiles(self._tile, "changed")
        super().__init__(session, "What changed", self._text, self._tiles)
        self._other: str | None = None  # a run to compare with
        self._found: Changes | UserError | None = None
        self._images: dict[str, ImageChange] = {}  # by their paths in the run

    def summary(self) -> str:
        found = self._changes(ask=False)
        if isinstance(found, Changes):
            return f"+{found.count('fixed')} −{found.count('broken')} images"
        return "before, after"

    def show(self) -> None:
        found = self._changes(ask=not self.session.changing)
        if found is not self._found or not self._text.border_title:
            root, images = (
                Path(self.session.state.selection.root),
                found.images if isinstance(found, Changes) else (),
            )
            self._found, self._images = found, {path_within(root, Path(each.path)): each for each in images}
            retitle(self._text, "What changed", found.since if isinstance(found, Changes) else "")
            retitle(self._tiles, f"Changed predictions {len(images):,}")
            self._tiles.fill(list(self._images), 0)
            self._text.reload()

    def offers(self, inside: bool) -> Available:
        if inside and self._images:
            yield Offer("open", self._open_images, "images")
        yield Offer("edit", self._ask_for_a_run, "against a run")

    def _changes(self, ask: bool) -> Changes | UserError | None:
        estimated = self.session.facts.estimated
        stamp = estimated and (estimated.key, estimated.residual), self.session.state.edited_at
        return self.session.preview(ListChanges(self._other), stamp, ask)

    def _lines(self, width: int) -> list[Text]:
        if not isinstance(found := self._found, Changes):
            return look.wrapped([look.prose(str(found or "Comparing…"), look.DIM)], width)
        rows = (
            Text.assemble(
                f"{percent(each.before):>6}{percent(each.after):>7}",
                look.change(each.gain, width=7) if each.gain else " " * 7,
                (f"{each.images:>8,}  ", look.DIM),
                look.line(self.session.facts.name(each.label)),
            )
            for each in sorted(found.classes, key=lambda each: each.before == each.after)
        )
        heading = Text(f"before  after         images  {found.measure} of", look.DIM)
        return [*look.wrapped([Text(found.verdict, "bold")], width), heading, *rows]

    def _tile(self, path: str, width: int) -> tuple[Pixels, Text]:
        change = self._images[path]
        sign, colour = {"fixed": ("✓", look.GOOD), "broken": ("✗", look.BAD)}.get(
            change.effect, ("·", look.DIM)
        )
        caption = f"{sign} {look.shortened(self.session.facts.name(change.after), width - 2)}"
        return ImageFile.of(self.session.state.selection, path), Text(caption, colour)

    def _open_images(self) -> None:
        items = [
            ImageRow((path,), each.effect, ((each.after, None), (each.before, None)), True)
            for path, each in self._images.items()
        ]
        about = [Text("Under an image's label stand its prediction now, and then that before.", look.DIM)]
        self.session.open(Viewer(self.session, "Changed predictions", items, self._tiles.cursor, (), about))

    def _ask_for_a_run(self) -> None:
        def apply(values: Values) -> None:
            self._other = RunFolder.named(values["run"]).name if values["run"] else None

        hint = "Another run on the same images. Empty is this run before your last change."
        self.session.open(Form("Compare with", {"run": self._other or ""}, apply, {"run": hint}))


class ResultsTab(RunTab):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "results")
        self.figures, self.confusions = FiguresSection(session), ConfusionsSection(session)
        self.list: Rows[Section] = Rows(self._row, self._moved, "sections", "pane")
        self._named: dict[str, Section] = {}
        if session.live and session.facts.kind.has(Feature.HELD_OUT):
            self._named["changes"] = ChangesSection(session)
        self._named |= deployment_sections(session)
        self.list.items = [self.figures, self.confusions, *self._named.values()]
        self._summaries: tuple[object, dict[Section, str]] = None, {}

    def compose(self) -> ComposeResult:
        yield self.list
        yield from self.list.items

    @property
    def home(self) -> Widget:
        return self.list

    @property
    def section(self) -> Section:
        return self.list.items[self.list.cursor]

    def show(self) -> None:
        if self._summaries[0] != (now := (self.session.facts, self.session.answers)):
            self._summaries = now, {each: each.summary() for each in self.list.items}
        for each in self.list.items:
            each.display = each is self.section
        self.section.show()
        retitle(self.list, "Results")
        self.list.redraw()

    def open_section(self, section: Section) -> None:
        self.list.go(self.list.items.index(section))
        self.show()
        self.screen.set_focus(section.home)

    def advice(self) -> Advice | None:
        facts, state = self.session.facts, self.session.state
        if not (facts.best and state.selection.train):
            return None
        if state.selection.test and not facts.result_is_tested:
            return Advice(
                f"{self.session.keys['test']} measures the result on the test images.", "Test and export"
            )
        return Advice("Export saves the classifier; Predict uses it on new images.", "Export the classifier")

    def offers(self) -> Available:
        session, inside = self.session, self.screen.focused is not self.list
        yield from self.section.offers(inside)
        if inside:
            yield Offer("close", partial(self.screen.set_focus, self.list), "back")
        elif self.section is not self.figures:
            yield Offer("open", partial(self.open_section, self.section), "open")
        if session.live and session.facts.best and session.state.selection.test:
            yield Offer("test", self.test_the_result, "test")

    def shortcuts(self) -> Available:
        for name, section in self._named.items():
            yield Offer(name, partial(self._go_to, section))
        if self.session.live and self.session.facts.best and self.session.state.selection.test:
            yield Offer("test", self.test_the_result)

    def test_the_result(self) -> None:
        assert self.session.facts.best
        self.session.do(Evaluate(self.session.facts.best.prompt_set))
        self.screen.set_focus(self.list)
        self.list.go(0)

    def on_key(self, event: events.Key) -> None:
        if by := sideways(event.key):
            event.stop()
            if by < 0 or self.screen.focused is self.list:
                self.screen.set_focus(self.list if by < 0 else self.section.home)

    def on_descendant_focus(self) -> None:
        show_footer(self)

    def _go_to(self, section: Section) -> None:
        self.open_section(section)
        if isinstance(section, PredictSection):
            section.ask()

    def _moved(self) -> None:
        self.show()
        show_footer(self)

    def _row(self, section: Section, width: int) -> list[Text]:
        return [Text(section.heading, "bold"), Text(self._summaries[1].get(section, ""), look.DIM)]
