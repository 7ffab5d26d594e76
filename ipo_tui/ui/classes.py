"""The Classes tab: the classes, worst first, beside the selected one's sentences, photos and mistakes."""

import re
from dataclasses import dataclass, field, replace
from functools import partial

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widget import Widget

from ipo_tui.analysis.confusion import recall
from ipo_tui.data.spelling import counted
from ipo_tui.errors import UserError
from ipo_tui.kinds import Feature
from ipo_tui.operations.analyses import Occlude
from ipo_tui.operations.context import Changed
from ipo_tui.operations.prompts import DescribeNovel, Reweigh, Reword, Submit, TryName
from ipo_tui.prompts.figures import percent
from ipo_tui.prompts.scores import Outcome
from ipo_tui.prompts.sets import SEED, ClassName, Cut, PromptSet, Sentence, check_class_name
from ipo_tui.run.records import HUMAN_ORIGIN, PromptStatus
from ipo_tui.run.state import Candidate
from ipo_tui.run.summary import Explained, explained
from ipo_tui.ui import look
from ipo_tui.ui.actions import Available, Offer
from ipo_tui.ui.dialogs import Editor, Form, Values, show_footer
from ipo_tui.ui.findings import OcclusionDialog, draft_editor
from ipo_tui.ui.images import ImageRow, Viewer, item_for, mend_offers
from ipo_tui.ui.pictures import ImageFile, Pixels, Tiles
from ipo_tui.ui.review import add_images
from ipo_tui.ui.session import Advice, RunTab, Session
from ipo_tui.ui.widgets import Rows, retitle, sideways, stride

_HINT = "Say one thing that you can see, such as “striped fur”. “0.2 unlike open water” pins a weight too."
_SOURCES = {HUMAN_ORIGIN: "you", "classes": "file", "llm": "LLM"}
_EVERY, _NEW = ClassName("\0all", "all classes"), ClassName("\0new", "+ new class")


@dataclass
class _Class:
    """A row of the list. For `_EVERY`, the parts are the templates."""

    owner: ClassName
    share: float | None = None  # of its images that are right, or its IoU or average precision
    parts: list[int] = field(default_factory=list)  # these index the prompt set's parts
    photos: list[str] = field(default_factory=list)
    mistakes: list[str] = field(default_factory=list)


class ClassesTab(RunTab):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "classes")
        self.list: Rows[_Class] = Rows(self._class_row, self._moved, "class-list", "pane")
        self.lines: Rows[int | None] = Rows(self._part_row, self._line_moved, "sentences", "pane")
        self.lines.marks_cursor = False
        self.photos, self.mistakes = Tiles(self._photo, "examples"), Tiles(self._mistake, "mistakes")
        self.subject: Candidate | None = None  # whose sentences are shown, if they are not the result's
        self._words = SEED  # with the edits that are on their way
        self._evidence: dict[Sentence, Explained] = {}
        self._outcomes: dict[str, Outcome] = {}
        self._held_out, self._heaviest = True, 1.0
        self._wanted, self._placed = "", False
        self._listed: object = None

    def compose(self) -> ComposeResult:
        yield self.list
        with Vertical(id="class"):
            yield self.lines
            yield Horizontal(self.photos, self.mistakes, id="tiles")

    @property
    def home(self) -> Widget:
        return self.list

    @property
    def candidate(self) -> Candidate | None:
        return self.subject or self.session.facts.best

    def entered(self) -> None:
        self.subject = None

    def show(self) -> None:
        session = self.session
        outcomes, self._held_out = session.outcomes()
        listed = session.facts, len(outcomes), self._wanted, self.subject, session.changing
        if listed != self._listed and not (session.changing and self.list.items):
            self._listed, self._outcomes = listed, {each.path: each for each in outcomes}
            candidate = self.candidate
            self._words = session.state.completed(candidate.prompt_set) if candidate else SEED
            self._evidence = {x.sentence: x for x in explained(session.state, candidate)} if candidate else {}
            self._list()

    def advice(self) -> Advice | None:
        facts, keys = self.session.facts, self.session.keys
        failing = facts.estimated.failing_names if facts.estimated and not facts.has_examples else ()
        words = facts.best.prompt_set if facts.best else SEED
        if words.sentences and not words.centring and self.session.state.selection.train:
            return Advice(f"Your sentences are not weighed yet: type {keys['reweigh']}.")
        if (count := facts.undescribed) and facts.settings.strategy == "full":
            bare = f"{counted(count, 'class')} {'has' if count == 1 else 'have'} no description"
            return Advice(f"{bare}. {keys['insert']} adds a sentence.", bare)
        if failing and facts.kind.has(Feature.HELD_OUT):
            name = look.shortened(facts.name(failing[0].label), 20)
            found = f"“{name}” finds {failing[0].recall:.0f}% of its images. {keys['edit']} rewords a name."
            return Advice(found, f"The name “{name}” fails")
        return None

    def offers(self) -> Available:
        session, row, focused = self.session, self.list.current, self.screen.focused
        owner, live = row.owner if row else None, session.live and self.candidate is not None
        if owner is _NEW:
            yield Offer("open", partial(add_images, session, "A new class"), "add a class")
        elif isinstance(focused, Tiles) and (path := focused.current):
            items = partial(map, self._item, focused.paths)
            title = f"{'Mistakes' if focused is self.mistakes else 'Photos'} of {owner and owner.name}"
            yield Offer(
                "open", lambda: session.open(Viewer(session, title, list(items()), focused.cursor)), "explain"
            )
            yield from mend_offers(session, self._item(path), path)
        elif focused is self.lines and row:
            yield from self._line_offers(row, self.lines.current, live)
        elif row:
            yield Offer("open", partial(self.screen.set_focus, self.lines), "open")
            if live and owner is not _EVERY:
                yield Offer("edit", partial(self._rename, row.owner), "rename")
        if live and row and owner is not _NEW:
            yield Offer(
                "insert",
                partial(self._write, row, None),
                "add template" if owner is _EVERY else "add sentence",
            )
        if live and self.candidate and self._words.sentences and session.state.selection.train:
            words = self.candidate.prompt_set
            yield Offer(
                "occlude", lambda: session.open(OcclusionDialog(session, Occlude(words.words_only, span=0)))
            )
        if focused is not self.list:
            yield Offer("close", partial(self.screen.set_focus, self.list), "back")
        elif self._wanted:
            yield Offer("close", partial(setattr, self, "_wanted", ""), "clear filter")
        yield Offer("filter", self._filter, "filter")

    def shortcuts(self) -> Available:
        session, candidate = self.session, self.candidate
        if session.live and candidate and candidate.prompt_set.sentences and session.state.selection.train:
            yield Offer(
                "reweigh", partial(session.do, Reweigh(candidate.prompt_set, candidate.id), self._taken)
            )

    def _line_offers(self, row: _Class, part: int | None, live: bool) -> Available:
        sentence = self._sentence(part)
        if part is None:
            if live:
                yield Offer("open", partial(self._write, row, None), "type one")
            return
        if live:
            yield Offer("edit", partial(self._write, row, part), "edit")
            if sentence or len(self._words.templates) > 1:
                yield Offer("reject", lambda: self._submit(Cut(part).apply(self._words)), "remove")
        if sentence and live:
            flipped = [replace(x, pinned=not x.pinned) if x is sentence else x for x in self._words.sentences]
            yield Offer("pin", lambda: self._submit(self._words.with_sentences(flipped)))
        if sentence in self._evidence and (paths := self._evidence[sentence].evidence.matches):
            items, title = [ImageRow((each,)) for each in paths], f"Best matches of “{sentence}”"
            yield Offer("open", lambda: self.session.open(Viewer(self.session, title, items)), "matches")

    def on_key(self, event: events.Key) -> None:
        """An arrow that the focused pane has no use for goes on to the pane in that direction."""
        tiles = [each for each in (self.photos, self.mistakes) if each.paths]
        ways: dict[tuple[Widget | None, int, int], list[Widget]] = {
            (self.list, 1, 0): [self.lines],
            (self.lines, -1, 0): [self.list],
            (self.lines, 1, 0): [*tiles[-1:]],
            (self.lines, 0, 1): [*tiles],
            (self.photos, -1, 0): [self.list],
            (self.photos, 1, 0): [*tiles[1:]],
            (self.photos, 0, -1): [self.lines],
            (self.mistakes, -1, 0): [self.photos],
            (self.mistakes, 0, -1): [self.lines],
        }
        for target in ways.get((self.screen.focused, sideways(event.key), stride(event.key, 0)), [])[:1]:
            event.stop()
            self.screen.set_focus(target)

    def on_descendant_focus(self) -> None:
        self._line_moved()

    # The list

    def _list(self) -> None:
        facts, selection, outcomes = self.session.facts, self.session.state.selection, self._outcomes.values()
        rows = {each.label: _Class(each) for each in facts.classes}
        every, shared = (
            _Class(_EVERY, parts=list(range(len(self._words.templates)))),
            len(self._words.templates),
        )
        for part, sentence in enumerate(self._words.sentences, shared):
            if sentence.label in rows:
                rows[sentence.label].parts.append(part)
        wrong = {each.path for each in outcomes if not each.correct}
        for sample in sorted(selection.train + selection.val, key=lambda each: each.path in wrong):
            for row in (every, *(rows[facts.classes[index].label] for index in sample.labels)):
                row.photos.append(sample.path)
        for each in sorted((x for x in outcomes if not x.correct), key=lambda x: -x.confidence):
            owners = {x for a, b in each.tags.pairs if a != b for x in (a, b)} if each.tags else {each.truth}
            for row in (every, *(rows[facts.base[x].label] for x in owners if x < len(facts.base))):
                row.mistakes.append(each.path)
        for owner, (right, total) in zip(
            facts.base, recall(list(outcomes), len(facts.base) + 1), strict=False
        ):
            rows[owner.label].share = right / total if total else None
        fits = facts.estimated.tags if facts.estimated and self._held_out else ()
        for owner, fit in zip(facts.base, fits, strict=False):
            rows[owner.label].share = fit.average_precision and fit.average_precision / 100
        wanted = [each for each in rows.values() if self._wanted.casefold() in each.owner.name.casefold()]
        wanted.sort(key=lambda each: 2 if each.share is None else each.share)
        last = [_Class(_NEW)] if self.session.live and facts.kind.has(Feature.ADD) else []
        self.list.keep([*wanted, every, *last], lambda each: each.owner.label)
        if not self._placed:  # the cursor waits at the top until the order is known
            self.list.fill(self.list.items, 0)
        self._placed |= bool(outcomes)
        self._heaviest = max((abs(each.weight) for each in self._words.sentences), default=1) or 1
        how = "held out" if self._held_out else "training"
        how = facts.kind.test_figure if fits or not facts.kind.has(Feature.HELD_OUT) else how
        retitle(
            self.list,
            facts.kind.owner[1],
            f"/{self._wanted}" if self._wanted else how if outcomes else "",
        )
        self._show_class(keep=True)

    def _class_row(self, row: _Class, width: int) -> Text:
        if row.owner in (_EVERY, _NEW):
            return Text(row.owner.name, look.ACCENT if row.owner is _NEW else look.DIM)
        bare = self._words.sentences and not row.parts and not row.owner.descriptions
        if row.share is None:
            figure = Text("novel" if row.owner.label in self.session.facts.novel else "–", look.DIM)
        else:
            figure = Text(f"{row.share:4.0%}", look.grade(row.share))
            figure = (
                Text.assemble(look.bar(row.share, 8, look.grade(row.share)), " ", figure)
                if width > 34
                else figure
            )
        figure = Text.assemble((f"{len(row.photos)} " if width > 34 and row.photos else "", look.DIM), figure)
        name = look.shortened(row.owner.name, width - figure.cell_len - (10 if bare else 1))
        return look.spread(Text.assemble(name, (" no words" if bare else "", look.KEY)), figure, width)

    def _moved(self) -> None:
        self._placed = True
        self._show_class(keep=False)

    def _show_class(self, keep: bool) -> None:
        row, cursor = self.list.current, None if keep else 0
        assert row
        typed = [None] if self.session.live and row.owner is not _NEW else []
        self.lines.empty = (
            "Enter adds a folder of images as a class." if row.owner is _NEW else "No sentence."
        )
        self.lines.fill([*row.parts, *typed], cursor)
        retitle(self.photos, f"Photos {len(row.photos):,}")
        retitle(self.mistakes, f"Mistakes {len(row.mistakes):,}" if self._outcomes else "Mistakes")
        self.mistakes.empty = "None." if self._outcomes and row.photos else ""
        self.photos.fill(row.photos, cursor)
        self.mistakes.fill(row.mistakes, cursor)
        self._line_moved()

    def _line_moved(self) -> None:
        if not (row := self.list.current):
            return
        sentence = self._sentence(self.lines.current) if self.screen.focused is self.lines else None
        note = (
            "templates" if row.owner is _EVERY else "" if row.parts or row.owner is _NEW else "no description"
        )
        if not row.parts and row.owner.descriptions:
            note = f"{counted(len(row.owner.descriptions), 'description')}, none in use"
        if found := self._evidence.get(sentence) if sentence else None:
            note = "may be a shortcut" if found.shortcut else f"AUROC {found.auroc_text}"
            note = f"weight {found.sentence.weight:.2f}, {note}"
        retitle(
            self.lines, row.owner.name, note if self.subject is None else f"{note} (not the result)".strip()
        )
        show_footer(self)

    # The preview

    def _sentence(self, part: int | None) -> Sentence | None:
        place = -1 if part is None else part - len(self._words.templates)
        return self._words.sentences[place] if 0 <= place < len(self._words.sentences) else None

    def _part_row(self, part: int | None, width: int) -> Text | list[Text]:
        words, row, cells = self._words, self.list.current, 6 if width < 70 else 14
        if part is None:
            return Text("+ type another…" if row and row.parts else "+ say what it looks like…", look.ACCENT)
        if not (sentence := self._sentence(part)):
            weight = (words.centring.template_weight if words.centring else 1) / len(words.templates)
            return look.hanging(Text(f"{weight:5.2f} ", look.DIM), look.prompt(words.parts[part]), width)
        found = self._evidence.get(sentence)
        source = found.source if found else sentence.source
        who = f"{'pin ' if sentence.pinned else ''}{_SOURCES.get(source, source):>4}"
        tail = Text(f"AUROC {found.auroc_text:<4}  {who}" if found and width >= 70 else who, look.DIM)
        colour = look.GOOD if sentence.weight > 0 else look.BAD
        bar = look.bar(max(abs(sentence.weight) / self._heaviest, 0.1), cells, colour)
        head = Text.assemble(bar, (f" {abs(sentence.weight):.2f}  " if width >= 70 else " ", look.DIM))
        text = Text.assemble(look.prompt(str(sentence)), (" !" if found and found.shortcut else "", look.KEY))
        first, *rest = look.hanging(head, text, width - tail.cell_len - 1)
        return [look.spread(first, tail, width), *rest]

    def _item(self, path: str) -> ImageRow:
        if (outcome := self._outcomes.get(path)) and not self._held_out:
            return ImageRow.of(outcome, [each.label for each in self.session.facts.base])
        return item_for(self.session, path)

    def _photo(self, path: str, width: int) -> tuple[Pixels, Text]:
        outcome, owner = self._outcomes.get(path), self.session.facts.class_of(path)
        every = self.list.current and self.list.current.owner is _EVERY
        caption = look.shortened(owner.name if owner and every else path.rpartition("/")[2], width - 2)
        sign = ("≠ ", look.BAD) if outcome and not outcome.correct and not outcome.pixels else ""
        return ImageFile.of(self.session.state.selection, path), Text.assemble(sign, (caption, look.DIM))

    def _mistake(self, path: str, width: int) -> tuple[Pixels, Text]:
        base, outcome = self.session.facts.base, self._outcomes.get(path)
        taken_for = base[outcome.predicted].name if outcome and outcome.predicted < len(base) else ""
        caption = Text(f"→ {look.shortened(taken_for, width - 2)}", look.BAD)
        if outcome and outcome.tags and (row := self.list.current):
            own = any(
                base[each].label == row.owner.label for each in outcome.tags.present if each < len(base)
            )
            caption = caption if row.owner is _EVERY else Text("missed" if own else "wrongly said", look.BAD)
        return ImageFile.of(self.session.state.selection, path), caption

    # Actions

    def _write(self, row: _Class, part: int | None) -> None:
        """Opens the editor on a sentence or a template. Without `part` it is a new one."""
        words, sentence, shared = self._words, self._sentence(part), row.owner is _EVERY
        text = (
            f"{abs(sentence.weight):.2f} {sentence}"
            if sentence
            else ""
            if part is None
            else words.parts[part]
        )
        place = len(words.templates if shared else words.parts) if part is None else part
        title = "A template for all classes" if shared else f"What {row.owner.name} looks like"
        hint = "Write <CLASS>, or just {}, where the class's name goes." if shared else _HINT
        build = partial(_with_part, words, None if shared else row.owner, place)
        self.session.open(draft_editor(self.session, title, text, hint, self._submit, build, place))

    def _submit(self, words: PromptSet) -> None:
        """The base classes' lines make a candidate. The novel classes' sentences stay outside the memory."""
        candidate, novel = self.candidate, self.session.facts.novel
        assert candidate
        own, others = ([x for x in words.sentences if (x.label in novel) == side] for side in (False, True))
        if (
            own == [x for x in self._words.sentences if x.label not in novel]
            and words.templates == self._words.templates
        ):
            self.session.do(DescribeNovel(tuple(others), candidate.id))
        else:
            known = {(x.label, x.text) for x in self._words.sentences}
            weigh = any(not x.pinned and (x.label, x.text) not in known for x in own)
            edit = Submit((words.with_sentences(own),), candidate.id, as_result=True, weigh=weigh)
            self.session.do(edit, self._taken)
        self._words, self._listed = words, None
        self._list()

    def _taken(self, changed: Changed) -> None:
        self.subject, state = None, self.session.state
        made = state.candidates.get(changed.records[0] if changed.records else 0)
        if made and made.proposal.status in (PromptStatus.INVALID, PromptStatus.BANNED):
            self.session.say(f"The edit was not taken: {made.proposal.reason}.", error=True)
        else:
            self.session.say(changed.message or "The result now has your edit.")

    def _rename(self, owner: ClassName) -> None:
        session = self.session

        def apply(name: str) -> None:
            check_class_name(session.facts.classes, owner.label, name)
            if name != owner.name:
                session.do(Reword(owner.label, name))

        def readout(name: str) -> list[Text]:
            try:
                check_class_name(session.facts.classes, owner.label, name)
            except UserError as error:
                return [look.line(str(error), look.WARN)]
            return [*_name_figures(session, owner, name), Text("Predictions keep the label.", look.DIM)]

        session.open(Editor(f"The name of {owner.label}", owner.name, apply, readout))

    def _filter(self) -> None:
        def apply(values: Values) -> None:
            self._wanted, self._placed = values["filter"], False

        self.session.open(
            Form("Filter the classes", {"filter": self._wanted}, apply, {"filter": "Part of a name."})
        )


def _name_figures(session: Session, owner: ClassName, name: str) -> list[Text]:
    found = session.preview(TryName(owner.label, name)) if session.state.selection.train else ()
    if found is None or isinstance(found, UserError):
        return [
            look.line(str(found), look.WARN) if found else look.line(session.doing or "Scoring…", look.DIM)
        ]
    if not (found and (before := found[0].own) and (after := found[1].own)):
        return [Text("This class has no training image to score a name on.", look.DIM)]
    old, new = (each.overall.objective(session.facts.settings.metric) for each in found)
    figures = Text.assemble(
        "recall ",
        (percent(after.recall), f"bold {look.BAD if after.fails else look.GOOD}"),
        " (",
        look.change(after.recall - before.recall),
        f")  precision {percent(after.precision)}  all classes {percent(new)} (",
        look.change(new - old),
        ")",
    )
    missed = f" Most misses go to {session.facts.name(after.taken_for)}." if after.taken_for else ""
    return [figures, look.line(f"Names and templates alone, on the training images.{missed}", look.DIM)]


def read_sentence(label: str, typed: str) -> Sentence:
    """Reads an optional weight, an optional "unlike", and then the text."""
    found = re.fullmatch(r"\s*(?:([-+]?\d*\.\d+|[-+]\d+)\s+)?(unlike\s+)?(\S.*)", typed, re.IGNORECASE)
    if not found:
        raise UserError("Write a sentence.")
    weight = float(found[1] or 0.2)
    return Sentence(label, found[3], -abs(weight) if found[2] else weight, HUMAN_ORIGIN, bool(found[1]))


def _with_part(words: PromptSet, owner: ClassName | None, part: int, typed: str) -> PromptSet:
    """The set with the typed text as its part number `part`: a sentence of `owner`, or else a template."""
    if owner is None:
        return replace(words, templates=(*words.templates[:part], typed, *words.templates[part + 1 :]))
    at, sentence = part - len(words.templates), read_sentence(owner.label, typed)
    for old in words.sentences[at : at + 1]:
        pinned = sentence.pinned and (old.pinned or sentence.weight != round(old.weight, 2))
        sentence = replace(
            sentence, source=old.source if sentence.text == old.text else HUMAN_ORIGIN, pinned=pinned
        )
    return words.with_sentences((*words.sentences[:at], sentence, *words.sentences[at + 1 :]))
