"""The Review tab: one inbox for doubtful labels, duplicates and unlabelled images."""

from functools import partial
from pathlib import Path, PurePath

from textual.app import ComposeResult
from textual.widget import Widget

from ipo_tui.data.edits import WAITING
from ipo_tui.data.files import existing
from ipo_tui.data.spelling import counted
from ipo_tui.errors import UserError
from ipo_tui.kinds import Feature
from ipo_tui.operations.analyses import Audit
from ipo_tui.operations.context import Changed
from ipo_tui.operations.data import Add, NextImages, Offered
from ipo_tui.ui.actions import Available, Offer
from ipo_tui.ui.dialogs import Form, Values
from ipo_tui.ui.images import ImageRow, browser_of
from ipo_tui.ui.session import SURE, Advice, RunTab, Session
from ipo_tui.ui.widgets import retitle

_OFFERED = 5  # unlabelled images in view; each label changes which would teach most
_HINTS = {
    "folder": "A folder of class folders, a manifest, a flat folder, or one image. It may hold new classes.",
    "label": "The class of all these images, old or new. Empty takes each image's class folder.",
    "classes": "Optional: a CSV file that names and describes the new classes.",
}


class ReviewTab(RunTab):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "review")
        self.browser = browser_of(session, mended=self._mended)
        self._mending: set[tuple[str, ...]] = set()  # the paths of items whose edits are on their way
        self._offered: tuple[Offered, ...] = ()
        self._skipped: tuple[str, ...] = ()
        self._under: str | None = None  # only unlabelled images in this folder are offered
        self._at_random = self._placed = False
        self._listed: object = None

    def compose(self) -> ComposeResult:
        yield self.browser

    @property
    def home(self) -> Widget:
        return self.browser.rows

    @property
    def count(self) -> int:
        facts = self.session.facts
        return facts.wrong_labels + len(facts.duplicates) + facts.unlabelled

    def entered(self) -> None:
        session = self.session
        unchecked = not session.facts.audit and not any(isinstance(x, Audit) for x in session.waiting)
        if session.live and unchecked and session.state.selection.train:
            session.do(Audit())

    def show(self) -> None:
        session = self.session
        if not session.changing:
            self._mending.clear()
        problem = self._ask_for_images()
        listed = (
            session.facts,
            frozenset(self._mending),
            self._offered,
            self._at_random,
            problem,
            bool(session.waiting),
        )
        if listed != self._listed:
            self._listed, rows = listed, self.browser.rows
            self._placed |= bool(rows.current and rows.current.paths)
            rows.keep(self._items(), lambda each: each.paths or each.text)
            if not self._placed:
                rows.fill(rows.items, 0)
            rows.empty = problem or ("Checking the images…" if session.waiting else "Nothing needs a look.")
            retitle(rows, "Inbox", "not test" if session.state.selection.test else "")
        self.browser.show()

    def advice(self) -> Advice | None:
        facts, keys, item = self.session.facts, self.session.keys, self.browser.item
        choose = f"← → chooses a class, {keys['accept']} takes it."
        found = []
        if facts.unlabelled:
            waits = (
                f"{counted(facts.unlabelled, 'image')} {'has' if facts.unlabelled == 1 else 'have'} no label"
            )
            found.append(Advice(f"{waits}. {choose}", waits))
        if count := facts.wrong_labels:
            wrong = f"{counted(count, 'label')} look{'s' if count == 1 else ''} wrong"
            more = len(facts.suspects) - count
            doubts = f"{wrong}, and {more:,} more may be" if more else wrong
            found.append(Advice(f"{doubts}. {choose}", wrong))
        elif facts.suspects and not facts.unlabelled:
            found.append(Advice(f"{counted(len(facts.suspects), 'label')} may be wrong. {choose}"))
        if count := len(facts.duplicates):
            twice = f"{counted(count, 'image')} {'is' if count == 1 else 'are'} there twice"
            found.insert(0 if len(item.paths) == 2 and self.display else 2, Advice(f"{twice}.", twice))
        return found[0] if found else None

    def offers(self) -> Available:
        yield from self.browser.offers()
        if self.session.live and self.session.facts.kind.has(Feature.ADD):
            yield Offer("insert", partial(add_images, self.session, "Add images"), "add images")

    def shortcuts(self) -> Available:
        session = self.session
        if not session.live:
            return
        yield Offer("audit", partial(session.do, Audit()))
        if session.facts.kind.has(Feature.ADD):
            yield Offer("add_images", partial(add_images, session, "Add images"))
            yield Offer("review_folder", self._review_folder)
        if session.facts.unlabelled:
            yield Offer("at_random", self._switch_order)

    def _ask_for_images(self) -> str:
        """Keeps `_offered` up to date, with the selected image first. Gives the worker's refusal, if any."""
        session = self.session
        if not (session.live and session.facts.unlabelled) or session.changing:
            return ""
        wanted = NextImages(_OFFERED, self._at_random, self._under, self._skipped)
        found = session.preview(wanted, session.state.edited_at)
        if isinstance(found, tuple) and not set(found) <= set(self._offered):
            held = [each for each in self._offered if (each.path,) == self.browser.item.paths]
            self._offered = (*held, *(each for each in found if (each.path,) != self.browser.item.paths))
        if found == () and (self._skipped or self._under):
            self._skipped, self._under = (), None
        return str(found) if isinstance(found, UserError) else ""

    def _items(self) -> list[ImageRow]:
        facts, judged = self.session.facts, self.session.facts.held_out
        doubts = [
            (x.score, ImageRow((x.path,), "", ((x.suggested, x.score),), x.path in judged))
            for x in facts.suspects
        ]
        waiting = [
            ImageRow((x.path,), "", x.top, False, x.at_random)
            for x in self._offered
            if facts.side_of(x.path) in WAITING
        ]
        groups = {
            "Unlabelled": waiting,
            "Look wrong": [item for score, item in doubts if score >= SURE],
            "Duplicates": [ImageRow(each.paths, PurePath(each.paths[0]).name) for each in facts.duplicates],
            "Less doubtful": [item for score, item in doubts if score < SURE],
        }
        items: list[ImageRow] = []
        for title, group in groups.items():
            group = [each for each in group if each.paths not in self._mending]
            queue = title == "Unlabelled" and facts.unlabelled
            if group or queue:
                items += [ImageRow()] if items else []
                items += [ImageRow(text=f"{title} {facts.unlabelled if queue else len(group):,}"), *group]
            if queue and group:
                items += (
                    [ImageRow(text="Skip these", run=self._skip)] if facts.unlabelled > len(group) else []
                )
                order = "Pick what teaches most" if self._at_random else "Draw at random, for an estimate"
                items.append(ImageRow(text=order, run=self._switch_order))
        return items

    def _mended(self, item: ImageRow, done: bool) -> None:
        (self._mending.add if done else self._mending.discard)(item.paths)
        rows = self.browser.rows
        following = rows.items[rows.cursor + 1 : rows.cursor + 2]
        if done and following and following[0].run:
            rows.cursor = 0
        self.show()

    def _skip(self) -> None:
        self._skipped += tuple(each.path for each in self._offered)
        self._start_over()

    def _switch_order(self) -> None:
        self._at_random = not self._at_random
        self._start_over()

    def _start_over(self) -> None:
        self._offered, self._placed = (), False
        self.browser.rows.fill([])

    def _review_folder(self) -> None:
        def apply(values: Values) -> None:
            folder = existing(values["folder"], "a folder of images").absolute()
            self.session.do(Add(str(folder), review=True), partial(added, folder))

        def added(folder: Path, changed: Changed) -> None:
            self._under, self._skipped = str(folder), ()
            self._start_over()
            self.session.say("\n".join([changed.message or "", *changed.notes]))

        hint = "Each image comes up with its prediction. Those that you label are trained on."
        self.session.open(Form("Review a folder", {"folder": ""}, apply, {"folder": hint}, ["folder"]))


def add_images(session: Session, title: str) -> None:
    def apply(values: Values) -> None:
        existing(values["folder"], "a folder of images")
        session.do(Add(values["folder"], values["label"] or None, values["classes"] or None))

    session.open(Form(title, dict.fromkeys(_HINTS, ""), apply, _HINTS, ["folder", "classes"]))
