"""The sections of the Results tab that put the result to use: thresholds, predicting and export."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from rich.text import Text

from ipo_tui.analysis.coverage import Coverage, by_class, curve, overall, parse_keep, parse_share
from ipo_tui.data.files import existing
from ipo_tui.data.spelling import counted
from ipo_tui.errors import UserError
from ipo_tui.export.formats import FORMATS, PRECISIONS, Format, choose_format
from ipo_tui.export.predictions import Predicted, csv_lines
from ipo_tui.export.source import ExportOptions
from ipo_tui.export.writers import Exported
from ipo_tui.kinds import LABELS, MASKS, TAGS, Kind
from ipo_tui.operations.deployment import Export, Predict, SetThresholds
from ipo_tui.paths import save_export, typed_path
from ipo_tui.prompts.figures import percent
from ipo_tui.prompts.scores import Outcome
from ipo_tui.run.documents import coverage_notes, held_out, precision_text, tag_rows, thresholds_text
from ipo_tui.run.summary import Json
from ipo_tui.ui import look
from ipo_tui.ui.actions import Available, Offer
from ipo_tui.ui.dialogs import Form, Question, Values
from ipo_tui.ui.images import ImageRow, Viewer
from ipo_tui.ui.session import Section, Session
from ipo_tui.ui.widgets import Reader, Rows, retitle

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
        self._values = {"images": "", **self._places(), "save_as": ""}

    def _places(self) -> Values:
        """The form's fields for where the predictions go."""
        return {"sort_into": "", "sort_by": "link"}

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
        if "masks_into" in values and not masks:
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


class SegmentSection(PredictSection):
    def _places(self) -> Values:
        return {"masks_into": f"{self.session.name}-masks"}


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


_SECTIONS: dict[Kind, dict[str, Callable[[Session], Section]]] = {
    LABELS: {"thresholds": ThresholdsSection, "predict": PredictSection, "export": ExportSection},
    TAGS: {"thresholds": TagThresholdsSection, "predict": PredictSection, "export": ExportSection},
    MASKS: {"predict": SegmentSection, "export": ExportSection},
}


def deployment_sections(session: Session) -> dict[str, Section]:
    """The sections of the run's kind, by name. A replay has the thresholds alone."""
    sections = _SECTIONS[session.facts.kind].items()
    return {name: make(session) for name, make in sections if session.live or name == "thresholds"}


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
