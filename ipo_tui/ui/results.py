"""The Results tab: the test figures, the confusions, what changed, the thresholds, predicting and export."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.widget import Widget

from ipo_tui.analysis.changes import Changes, ImageChange
from ipo_tui.analysis.confusion import ConfusionMatrix, Images, confusion_matrix
from ipo_tui.analysis.coverage import Coverage, by_class, curve, overall, parse_keep, parse_share
from ipo_tui.analysis.evaluation import Evaluated, Figures
from ipo_tui.data.edits import path_within
from ipo_tui.data.files import existing
from ipo_tui.data.spelling import counted
from ipo_tui.errors import UserError
from ipo_tui.export.formats import FORMATS, PRECISIONS, Format, choose_format
from ipo_tui.export.predictions import Predicted, csv_lines
from ipo_tui.export.source import ExportOptions
from ipo_tui.export.writers import Exported
from ipo_tui.operations.analyses import CountConfusions, Evaluate
from ipo_tui.operations.data import ListChanges
from ipo_tui.operations.deployment import Export, Predict, SetThresholds
from ipo_tui.paths import save_export, typed_path
from ipo_tui.prompts.figures import estimate_sentence, percent, recall_name, tested_on
from ipo_tui.prompts.scores import Outcome
from ipo_tui.prompts.sets import PromptSet
from ipo_tui.run.documents import coverage_notes, held_out, precision_text, tag_rows, thresholds_text
from ipo_tui.run.folder import RunFolder
from ipo_tui.run.state import RunState
from ipo_tui.run.summary import Json, evaluations
from ipo_tui.ui import look
from ipo_tui.ui.actions import Available, Offer
from ipo_tui.ui.dialogs import Form, Picker, Question, Values, show_footer
from ipo_tui.ui.images import ImageRow, Viewer
from ipo_tui.ui.matrix import Matrix
from ipo_tui.ui.pictures import ImageFile, Pixels, Tiles
from ipo_tui.ui.session import Advice, RunTab, Session
from ipo_tui.ui.widgets import Reader, Rows, retitle, sideways

_HINTS = {
    "keep": "Of images like the training images, the share that counts as known. "
    "A lower one turns away more foreign images, and 1 turns away none.",
    "probability": "An image whose calibrated probability is below this is left for a person.",
    "threshold": "The tag is present from this probability on. auto is that of its best F1.",
    "images": "An image, a folder of images, or a file of boxes.",
    "sort_into": "If you give a folder, it gets one for each class, and _rest for what is left to a person.",
    "sort_by": "link, or copy.",
    "masks_into": "The folder for masks and overlays.",
    "save_as": "If you give a file, the predictions are also saved there as CSV.",
    "precision": f"{' or '.join(PRECISIONS)}. int8 is a third of the size, and is checked on your images.",
}
_FIRST_FORMATS = ("onnx", "classifier", "html", "manifest")


class Section(Vertical):
    """The preview of one row of the tab's list."""

    def __init__(self, session: Session, title: str, *panes: Widget) -> None:
        super().__init__(*panes)
        for pane in (each for each in panes if isinstance(each, Rows)):
            pane.marks_cursor = False
        self.session, self.heading = session, title

    @property
    def home(self) -> Widget:
        return next(each for each in self.children if each.can_focus)

    def summary(self) -> str:
        """A few words for the list."""
        raise NotImplementedError

    def show(self) -> None:
        raise NotImplementedError

    def offers(self, inside: bool) -> Available:
        """`inside` says whether the focus is on the section, and not on the tab's list."""
        yield from ()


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
    heads += ("balanced",) if (width > 70 or not novel) and metric != "map" else ()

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
            counted_as = "pixels" if facts.segments else "tags" if facts.tagged else "images"
            note = f"{right:,} right of {total:,} {found.images_name} {counted_as}"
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


class TagThresholdsSection(Section):
    def __init__(self, session: Session) -> None:
        self.rows: Rows[Json] = Rows(self._row, classes="pane")
        self.rows.heading = Text("  from  precision  recall  tag", look.DIM)
        super().__init__(session, "Thresholds", self.rows)
        self._shown: object = None

    def summary(self) -> str:
        return "for each tag"

    def show(self) -> None:
        state = self.session.state
        if self._shown != (shown := (id(self.session.facts.estimated), state.steering.thresholds)):
            self._shown = shown
            retitle(self.rows, "Thresholds", "for the best F1, or * yours")
            self.rows.fill(tag_rows(state))

    def offers(self, inside: bool) -> Available:
        if self.session.live and inside and (row := self.rows.current):
            yield from (
                Offer("edit", partial(self._type, row), "set"),
                Offer("open", partial(self._type, row)),
            )

    def _type(self, row: Json) -> None:
        def apply(values: Values) -> None:
            if (typed := values["threshold"]) != "auto":
                parse_share(typed, "The threshold")
            own = None if typed == now["threshold"] else f"{row['label']}={typed}"
            self.session.do(SetThresholds(parse_keep(values["keep"], "Keep"), own))

        now = {
            "threshold": f"{row['threshold']:g}",
            "keep": f"{self.session.state.steering.thresholds.keep:g}",
        }
        self.session.open(Form(f"The threshold of {row['label']}", dict(now), apply, _HINTS))

    def _row(self, row: Json, width: int) -> Text:
        threshold = f"{'*' if row['by_hand'] else ''}{row['threshold']:.2f}"
        figures = f"{threshold:>6}{percent(row['precision']):>11}{percent(row['recall']):>8}  "
        return Text.assemble(figures, look.line(self.session.facts.name(row["label"])))


class ThresholdsSection(Section):
    def __init__(self, session: Session) -> None:
        self._curve: Rows[Coverage] = Rows(self._point, self._moved, "curve", "pane")
        self._curve.heading = Text("  from   accepted  right (95%)", look.DIM)
        self._by_class = Reader(self._class_lines, "by-class", "pane")
        super().__init__(session, "Thresholds", self._curve, self._by_class)
        self._outcomes: tuple[Outcome, ...] = ()
        self._shown: object = None

    def summary(self) -> str:
        state = self.session.state
        found = overall(held_out(state), state.steering.thresholds.probability).coverage
        return "" if found is None else f"accepts {found:.0f}%"

    def show(self) -> None:
        state = self.session.state
        if self._shown != (shown := (id(self.session.facts.estimated), state.steering.thresholds)):
            self._shown, present = shown, state.steering.thresholds.probability
            self._outcomes, self._curve.empty = (
                held_out(state) if self.session.facts.estimated else (),
                " ".join(coverage_notes(state)),
            )
            points = curve(self._outcomes, present) if self._outcomes else []
            retitle(self._curve, "Least probability to accept an image")
            self._curve.fill(points, sum(each.probability < present for each in points))
            self._moved()

    def offers(self, inside: bool) -> Available:
        if self.session.live and inside and (point := self._curve.current):
            take = partial(self.session.do, SetThresholds(probability=point.probability))
            yield from (Offer("accept", take, "use this one"), Offer("open", take))
        if self.session.live:
            yield Offer("edit", self._type, "type both")

    def _type(self) -> None:
        def apply(values: Values) -> None:
            keep, probability = (
                parse_keep(values["keep"], "Keep"),
                parse_share(values["probability"], "Probability"),
            )
            self.session.do(SetThresholds(keep, probability))

        now = self.session.state.steering.thresholds
        self.session.open(
            Form(
                "Thresholds", {"keep": f"{now.keep:g}", "probability": f"{now.probability:g}"}, apply, _HINTS
            )
        )

    def _moved(self) -> None:
        point = self._curve.current
        retitle(self._by_class, "By class", f"from {point.probability:g}" if point else "")
        self._by_class.reload()

    def _point(self, point: Coverage, width: int) -> Text:
        chosen = point.probability == self.session.state.steering.thresholds.probability
        text = f"{'●' if chosen else ' '} {point.probability:<7g}{_coverage(point)} "
        bar = look.bar(
            (point.coverage or 0) / 100, min(width - len(text), 40), look.GOOD if chosen else look.FAINT
        )
        return Text.assemble((text, look.GOOD if chosen else ""), bar)

    def _class_lines(self, width: int) -> list[Text]:
        state, base, point = self.session.state, self.session.facts.base, self._curve.current
        rows = zip(base, by_class(self._outcomes, len(base), point.probability), strict=True) if point else ()
        notes = [thresholds_text(state.steering.thresholds), self._curve.empty if point else ""]
        lines = [Text.assemble(" " * 11, _coverage(each), " ", look.line(owner.name)) for owner, each in rows]
        return [*lines, *look.wrapped([Text(), *(look.prose(each, look.DIM) for each in notes)], width)]


def _coverage(coverage: Coverage) -> str:
    return f"{percent(coverage.coverage):>8}  {precision_text(coverage):<14}"


class PredictSection(Section):
    def __init__(self, session: Session) -> None:
        self.rows: Rows[Predicted] = Rows(self._row, classes="pane")
        super().__init__(session, "Predict", self.rows)
        self._values = {"images": "", "sort_into": "", "sort_by": "link", "save_as": ""}
        if session.facts.segments:
            self._values = {"images": "", "masks_into": f"{session.name}-masks", "save_as": ""}

    def summary(self) -> str:
        return counted(len(self.rows.items), "image") if self.rows.items else "new images"

    def show(self) -> None:
        self.rows.empty = "Enter labels a folder of new images with the result, and can sort them by class."
        retitle(self.rows, "Predictions")
        self.rows.redraw()

    def offers(self, inside: bool) -> Available:
        if any(isinstance(each, Predict) for each in self.session.waiting):
            yield Offer("reject", partial(self.session.withdraw, Predict), "stop")
            return
        if inside and self.rows.items:
            yield Offer("open", self._explain, "explain")
        if inside or not self.rows.items:
            yield Offer("open", self.ask, "choose images")
        yield Offer("insert", self.ask, "other images" if self.rows.items else "")

    def ask(self) -> None:
        self.session.open(
            Form("Predict", self._values, self._start, _HINTS, ["images", "sort_into", "save_as"])
        )

    def _start(self, values: Values) -> Question | None:
        self._values, images = values, existing(values["images"], "an image or a folder of images").absolute()
        folder, masks, file = (_path(values.get(name, "")) for name in ("sort_into", "masks_into", "save_as"))
        if file and (file.is_dir() or not file.parent.is_dir()):
            raise UserError(f"{file} cannot be saved; name a file in a folder that exists.")
        if (how := values.get("sort_by", "link").lower()) not in ("link", "copy"):
            raise UserError("Sort by link, or by copy.")
        if self.session.facts.segments and not masks:
            raise UserError("Give a folder for the masks.")

        def predict(force: bool) -> None:
            explain, copy = bool(file and not masks), bool(folder) and how == "copy"
            into, out = (str(each) if each else None for each in (folder, masks))
            self.session.do(
                Predict((str(images),), 1, explain, into, copy, out, force), partial(self._ended, file)
            )

        return _once_free([folder, masks, file], predict)

    def _ended(self, file: Path | None, found: Iterable[Predicted]) -> None:
        self.rows.fill([each for each in found if not each.error], 0)
        counts = Counter(each.verdict or ("skipped" if each.error else "segmented") for each in found)
        said = (
            f"{counted(counts.total(), 'image')}: {', '.join(f'{n:,} {name}' for name, n in counts.items())}."
        )
        try:
            if file:
                save_export(file, "".join(csv_lines(found)).encode())
        except OSError as error:
            self.session.say(f"{said} Cannot write {file}: {error.strerror}.", error=True)
        else:
            self.session.say(f"{said} Wrote {file}." if file else said)

    def _explain(self) -> None:
        items = [
            ImageRow((x.overlay_file or x.path,), "", ((x.top[0][0], x.probability),))
            for x in self.rows.items
        ]
        self.session.open(Viewer(self.session, "Predictions", items, self.rows.cursor))

    def _row(self, found: Predicted, width: int) -> Text:
        (label, confidence), style = (
            found.top[0],
            look.GOOD if found.accepted else look.WARN if found.known else look.BAD,
        )
        verdict = (f"{found.verdict:14}", style) if found.verdict else ""
        figure = f"{confidence if found.probability is None else found.probability:4.0%} "
        if found.known is False:  # a probability among the classes says nothing of an image unlike them all
            figure = "near "
        head = Text.assemble(verdict, (figure, look.DIM), look.cut(label, min(24, width // 3)), " ")
        return head + look.cut("/".join(Path(found.path).parts[-2:]), width - head.cell_len, look.DIM)


class ExportSection(Section):
    def __init__(self, session: Session) -> None:
        self.rows: Rows[Format] = Rows(self._row, classes="pane")
        self.rows.items = [FORMATS[name] for name in dict.fromkeys([*_FIRST_FORMATS, *FORMATS])]
        super().__init__(session, "Export", self.rows)

    def summary(self) -> str:
        return "to a file"

    def show(self) -> None:
        retitle(self.rows, "Export")
        self.rows.redraw()

    def offers(self, inside: bool) -> Available:
        if any(isinstance(each, Export) for each in self.session.waiting):
            yield Offer("reject", partial(self.session.withdraw, Export), "stop")
        elif inside and (chosen := self.rows.current):
            yield Offer("open", partial(self._ask, chosen), "export")

    def _row(self, each: Format, width: int) -> list[Text]:
        return look.hanging(Text(f"{each.name:<12}", "bold"), Text(each.about, look.DIM), width)

    def _ask(self, chosen: Format) -> None:
        def apply(values: Values) -> Question | None:
            if not (file := _path(values["file"])):
                raise UserError("Give the name of the file to write.")
            choose_format(file, chosen.name)
            if (precision := values.get("precision")) not in (None, *PRECISIONS):
                raise UserError(f"The precision is {' or '.join(PRECISIONS)}.")

            def export(force: bool) -> None:
                self.session.do(Export(str(file), chosen.name, ExportOptions(force, precision)), ended)

            return _once_free([file], export)

        def ended(done: Exported) -> None:
            more = (
                f" {counted(len(done.warnings), 'warning')}: {self.session.keys['data']}."
                if done.warnings
                else ""
            )
            self.session.say("\n".join([f"Wrote {done.path}.{more}", *done.notes]))

        ending = chosen.endings[0] if chosen.endings else ""
        by_ending = ending and choose_format(Path(f"x{ending}")) == chosen
        values = {"file": self.session.name + (ending if by_ending else f"-{chosen.name}{ending}")}
        values |= {"precision": PRECISIONS[0]} if chosen.name == "onnx" else {}
        hints = _HINTS | {
            "file": f"{look.sentence(chosen.about)}. It is saved in {Path.cwd()}, unless you give a path."
        }
        self.session.open(Form(f"Export as {chosen.name}", values, apply, hints))


def _path(typed: str) -> Path | None:
    return typed_path(typed).absolute() if typed else None


def _once_free(targets: Iterable[Path | None], write: Callable[[bool], None]) -> Question | None:
    """Calls `write`, or gives the question to ask first if a target exists. `write` gets `force`."""
    if taken := [f"{x} exists." for x in targets if x and (any(x.glob("*")) if x.is_dir() else x.exists())]:
        return Question(
            "Write there?", "\n".join(taken), {"y": ("write there all the same", partial(write, True))}
        )
    write(False)
    return None


class ResultsTab(RunTab):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "results")
        self.figures, self.confusions = FiguresSection(session), ConfusionsSection(session)
        self.list: Rows[Section] = Rows(self._row, self._moved, "sections", "pane")
        self._named: dict[str, Section] = {}
        if not session.facts.segments:
            self._named |= {"changes": ChangesSection(session)} if session.live else {}
            self._named["thresholds"] = (TagThresholdsSection if session.facts.tagged else ThresholdsSection)(
                session
            )
        self._named |= (
            {"predict": PredictSection(session), "export": ExportSection(session)} if session.live else {}
        )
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
