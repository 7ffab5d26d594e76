"""A list of images beside the selected one's picture and the reasons for its class, with keys to mend it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath

from rich.cells import cell_len
from rich.color import Color
from rich.style import Style
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from ipo_tui.data.masks import class_colours
from ipo_tui.data.spelling import some
from ipo_tui.errors import UserError
from ipo_tui.kinds import LABELS, MASKS, TAGS
from ipo_tui.operations.analyses import Explain, Thumbnails
from ipo_tui.operations.context import Changed
from ipo_tui.operations.data import Exclude, Label
from ipo_tui.prompts.figures import percent
from ipo_tui.prompts.scores import SUPPORTING, Explanation, Outcome
from ipo_tui.prompts.sets import BETWEEN_TAGS, ClassName, PromptSet, tags_label
from ipo_tui.run.additions import retagging
from ipo_tui.ui import look
from ipo_tui.ui.actions import Available, Offer
from ipo_tui.ui.dialogs import Dialog, Form, Picker, Values, host, show_footer
from ipo_tui.ui.pictures import ImageFile, Picture, Pixels
from ipo_tui.ui.session import Session
from ipo_tui.ui.steering import history_offers
from ipo_tui.ui.widgets import Canvas, Rows, retitle, sideways

SIDE_NAMES = {"train": "training", "val": "validation", "to_review": "to review"}
_BROWSED = ("train", "val", "unlabelled", "to_review", "excluded")  # test images show only in a counted try
_MASK_PIXELS = 96


@dataclass(frozen=True)
class ImageRow:
    """A row of an image list. Without paths it is a heading, or with `run` an action."""

    paths: tuple[str, ...] = ()  # one image, or two copies
    text: str = ""  # stands before the image's class
    guesses: tuple[
        tuple[str, float | None], ...
    ] = ()  # labels that it was taken for, with their probabilities
    held_out: bool = False  # by a fit that had not seen it
    at_random: bool = False
    run: Callable[[], object] | None = None

    @classmethod
    def of(
        cls, outcome: Outcome, labels: Sequence[str], held_out: bool = False, text: str = ""
    ) -> "ImageRow":
        if outcome.tags:
            return cls(
                (outcome.path,), text, ((tags_label(labels[x] for x in outcome.tags.said), None),), held_out
            )
        guess = labels[outcome.predicted], None if outcome.pixels else outcome.confidence
        return cls((outcome.path,), text, (guess,), held_out)


def mend_offers(
    session: Session, item: ImageRow, path: str, mended: Callable[[bool], object] = bool
) -> Available:
    """Relabelling and excluding an image. `mended` gets True at once, and False if the edit is refused."""
    facts = session.facts
    if not (session.live and (side := facts.side_of(path))):
        return

    def pick_class() -> None:
        likely = {label: place for place, (label, _) in enumerate(item.guesses)}
        classes = facts.classes if side == "test" else facts.base  # only a test image may be of a novel class
        ranked = sorted(classes, key=lambda each: likely.get(each.label, len(likely)))
        session.open(Picker(f"The class of {PurePath(path).name}", ranked, class_row, relabel))

    def relabel(owner: ClassName) -> None:
        mend(session, Label((path,), owner.label, item.at_random), f"is labelled {owner.name}", mended)

    def retag(values: Values) -> None:
        label = retagging(facts.classes, (path,), values["tags"]).label
        mend(session, Label((path,), label, item.at_random), f"is labelled {facts.name(label)}", mended)

    def type_tags() -> None:
        owner = facts.class_of(path)
        now = owner.label if owner else item.guesses[0][0] if item.guesses else ""
        known = some([each.label for each in facts.classes], 20)
        hint = f"All of its tags, between commas, or none. A ? after one leaves it open. They are {known}."
        typed = {"tags": now.replace(BETWEEN_TAGS, ", ")}
        session.open(Form(f"The tags of {PurePath(path).name}", typed, retag, {"tags": hint}))

    edits = {LABELS: Offer("edit", pick_class, "other class"), TAGS: Offer("edit", type_tags, "type tags")}
    if side != "excluded" and facts.kind in edits:
        yield edits[facts.kind]
    back = side == "excluded"
    exclude = partial(mend, session, Exclude((path,), back), "is back in" if back else "is excluded", mended)
    yield Offer("reject", exclude, "restore" if back else "exclude")


def mend(session: Session, edit: Label | Exclude, done: str, mended: Callable[[bool], object]) -> None:
    """Sends an edit to one image, and then says what became of the estimate."""
    before = session.state.estimate.accuracy

    def ended(_: Changed) -> None:
        now = session.state.estimate.accuracy
        effect = "" if now in (None, before) else f" Estimate {percent(now)}, was {percent(before)}."
        first = " Your files stay as they are." if len(session.state.steering.edits) == 1 else ""
        session.say(f"The image {look.shortened(PurePath(edit.images[0]).name, 18)} {done}.{effect}{first}")

    session.do(edit, ended, lambda: mended(False))
    mended(True)


def class_row(owner: ClassName, width: int) -> Text:
    label = look.line(f"from {owner.label}" if owner.label != owner.name else "", look.DIM)
    return Text.assemble(look.line(owner.name), "  ", label)


class Browser(Horizontal):
    """The left and right arrows choose among an image's likely classes, or between two copies.

    Args:
        session: The run.
        prompt_sets: Those that the images are explained by, under their captions. Empty is the result.
        mended: Called with an item and True when it is mended, and with False if that is refused.
    """

    def __init__(
        self,
        session: Session,
        prompt_sets: Sequence[tuple[str, PromptSet]],
        mended: Callable[[ImageRow, bool], object],
    ) -> None:
        super().__init__()
        self.session, self._prompt_sets, self._mended = session, prompt_sets, mended
        self.rows: Rows[ImageRow] = Rows(self._row, self._moved, "images", "pane")
        self.rows.selectable = lambda item: bool(item.paths or item.run)
        self._pictures, self._similar = (
            [Picture(centred=True) for _ in range(4)],
            [Picture() for _ in range(SUPPORTING)],
        )
        self._photo = Horizontal(*self._pictures, id="photo", classes="pane")
        self._examples = Horizontal(*self._similar, id="similar", classes="pane")
        self._why = Canvas(self._reasons, "why", "pane")
        self._choice: tuple[ImageRow | None, int] = None, 0

    def compose(self) -> ComposeResult:
        yield self.rows
        with Vertical(id="photos"):
            yield self._photo
            yield self._examples
        yield self._why

    @property
    def item(self) -> ImageRow:
        return self.rows.current or ImageRow()

    @property
    def choices(self) -> list[tuple[str, float | None]]:
        """The labels that one key can give the image: its guesses, and then its own."""
        facts, item = self.session.facts, self.item
        if len(item.paths) != 1 or not item.guesses:
            return []
        owner, guesses = facts.class_of(item.paths[0]), dict(item.guesses[:5])
        return [*guesses.items(), *([(owner.label, None)] if owner and owner.label not in guesses else [])]

    @property
    def chosen(self) -> int:
        """Among the choices or the copies. At first it is the copy that is no test image."""
        item, (chosen_for, chosen) = self.item, self._choice
        if chosen_for and chosen_for.paths == item.paths:
            return min(chosen, max(len(item.paths), len(self.choices), 1) - 1)
        return int(len(item.paths) == 2 and self.session.facts.side_of(item.paths[1]) != "test")

    def offers(self) -> Available:
        item, session = self.item, self.session
        if item.run:
            yield Offer("open", item.run, "open")
        if not item.paths:
            return
        path, mended = item.paths[self.chosen if len(item.paths) == 2 else 0], partial(self._after_edit, item)
        if session.live and self.choices and session.facts.side_of(path) not in (None, "excluded"):
            label, owner = self.choices[self.chosen][0], session.facts.class_of(path)
            name, kept = session.facts.name(label), owner and owner.label == label
            done = f"stays {name}" if kept else f"is labelled {name}"
            accept = partial(mend, session, Label((path,), label, item.at_random), done, mended)
            yield Offer("accept", accept, "keep its label" if kept else f"label {look.shortened(name, 16)}")
        yield from mend_offers(session, item, path, mended)
        alone = self.has_class("alone")
        if alone:
            yield Offer("close", partial(self.toggle_class, "alone"), "back")
        yield Offer("open", partial(self.toggle_class, "alone"), "" if alone else "enlarge")

    def on_key(self, event: events.Key) -> None:
        if (by := sideways(event.key)) and (count := max(len(self.item.paths), len(self.choices))):
            event.stop()
            self._choice = self.item, (self.chosen + by) % count
            self._moved()

    def show(self) -> None:
        item, selection = self.item, self.session.state.selection
        shown = self._shown()
        self.set_class(len(shown) > 1, "several")
        self.set_class(not item.paths, "bare")
        for place, picture in enumerate(self._pictures):
            picture.display = place < len(shown)
            picture.show(*(shown[place] if picture.display else (None, None)))
        retitle(self._photo, PurePath(item.paths[0]).name if len(item.paths) == 1 else "")
        found = self._explanation()
        reasons = found.reasons if isinstance(found, Explanation) else ()
        similar = [path for each in reasons for path in each.images]
        self._examples.display = len(shown) == 1 and self.session.live and self.session.facts.has_examples
        like = self.session.facts.name(found.top[0][0]) if isinstance(found, Explanation) else ""
        like = next((self.session.facts.name(each.label) for each in reasons if each.images), like)
        retitle(self._examples, f"Similar {like}")
        for place, picture in enumerate(self._similar):
            picture.show(ImageFile.of(selection, similar[place]) if place < len(similar) else None)
        title, note = self._heading()
        retitle(self._why, title if len(shown) == 1 else "", note)
        self._why.redraw()
        self.rows.redraw()

    def _after_edit(self, item: ImageRow, done: bool) -> None:
        self._choice = None, 0
        self._mended(item, done)

    def _moved(self) -> None:
        self.show()
        show_footer(self)

    def _shown(self) -> list[tuple[Pixels | None, Text | None]]:
        """The image or both copies, each with its caption."""
        item, selection = self.item, self.session.state.selection
        if len(item.paths) == 2:
            captions = [look.line(self._standing(path)) for path in item.paths]
            captions[self.chosen] = Text(f"›{captions[self.chosen].plain}", f"reverse {look.KEY}")
            return [(ImageFile.of(selection, x), y) for x, y in zip(item.paths, captions, strict=True)]
        return [(ImageFile.of(selection, path), None) for path in item.paths]

    def _explanation(self) -> Explanation | UserError | None:
        item, facts = self.item, self.session.facts
        if len(item.paths) != 1:
            return None
        found = self.session.preview(
            Explain(item.paths[0], self._words(), item.held_out, self._rival()), facts.best and facts.best.id
        )
        return found if found is None or isinstance(found, UserError) else found.explanation

    def _words(self) -> PromptSet | None:
        """The prompt set that explains the images. None is the result."""
        return self._prompt_sets[-1][1] if self._prompt_sets else None

    def _rival(self) -> str | None:
        """A mistake is explained against the image's own label."""
        owner = self.session.facts.class_of(self.item.paths[0])
        return owner.label if owner else None

    def _standing(self, path: str) -> str:
        facts = self.session.facts
        side, owner = facts.side_of(path) or "", facts.class_of(path)
        return " · ".join(filter(None, [SIDE_NAMES.get(side, side), owner.name if owner else None]))

    def _row(self, item: ImageRow, width: int) -> Text | list[Text]:
        facts = self.session.facts
        if not item.paths:
            return look.line(item.text, look.ACCENT if item.run else "bold")
        if len(item.paths) == 2:
            return look.line(" = ".join(facts.side_of(path) or "" for path in item.paths) + f" {item.text}")
        owner, lead = facts.class_of(item.paths[0]), f"{item.text} " if item.text else ""
        name = owner.name if owner else PurePath(item.paths[0]).name
        if facts.side_of(item.paths[0]) == "excluded":
            return look.cut(f"⊘ {name}", width, look.DIM)
        first = Text.assemble((lead, look.DIM), look.shortened(name, width - len(lead)))
        if not item.guesses or (owner and owner.label == item.guesses[0][0]):
            file = look.shortened(PurePath(item.paths[0]).name, width - first.cell_len - 1)
            return first + Text(f" {file}" if owner and width - first.cell_len > 8 else "", look.DIM)
        label, probability = item.guesses[0]
        guess, sure = facts.name(label), Text("" if probability is None else f"{probability:.0%}", look.DIM)
        arrow = Text(f"→ {look.shortened(guess, width - 7)}", look.BAD if owner else look.ACCENT)
        if width >= 44 and first.cell_len + cell_len(guess) + 8 <= width:
            return look.spread(Text.assemble(first, " ", arrow), sure, width)
        return [first, look.spread(arrow, sure, width)]

    def _reasons(self, width: int, height: int) -> list[Text]:
        item = self.item
        if len(item.paths) == 2:
            hint = (
                f"← → chooses a copy, and {self.session.keys['reject']} excludes it."
                if self.session.live
                else ""
            )
            return [*(look.cut(path, width, look.DIM) for path in item.paths), Text(hint)]
        return self._about_image(width) if item.paths else []

    def _about_image(self, width: int) -> list[Text]:
        item, facts = self.item, self.session.facts
        found, owner = self._explanation(), facts.class_of(item.paths[0])
        top = dict(found.top) if isinstance(found, Explanation) else {}
        lines = [look.line(self._standing(item.paths[0]), look.DIM)]
        if self.session.live and (folder := PurePath(item.paths[0]).parent.parts[-2:]):
            lines.append(look.cut(f"in {'/'.join(folder)}/", width, look.DIM))
        for place, (label, probability) in enumerate(self.choices or list(top.items())[:3]):
            share = self._share(probability, top.get(label, probability))
            picked = bool(self.choices) and place == self.chosen
            figure = f"{'' if share is None else f'{share:.0%}':>4} "
            head = Text.assemble(("›" if picked and self.session.live else " ", look.KEY), figure)
            own = (" (label)" if owner and owner.label == label else "", look.DIM)
            name = Text.assemble(look.line(facts.name(label), "bold" if picked else ""), own)
            lines += look.hanging(head, name, width)
        lines.append(Text())
        if isinstance(found, Explanation):
            return lines + self._decision(found, width)
        waiting = self.session.doing or "Explaining…" if self.session.live else "A replay cannot explain it."
        said = look.line(str(found), look.BAD) if found else Text(waiting, look.DIM)
        return lines + look.wrapped([said], width)

    def _decision(self, explanation: Explanation, width: int) -> list[Text]:
        if not explanation.reasons:
            return []
        why, other = self._question(explanation)
        second, lines = self.session.facts.name(other), look.wrapped([look.line(why, "bold")], width)
        for each in sorted(explanation.reasons, key=lambda each: -abs(each.lead)):
            rival = each.label == other
            text = look.line(each.text, "" if each.kind == "sentence" else look.DIM)
            text += Text(f" ({look.line(second)})" if rival else "", look.DIM)
            lines += look.hanging(Text.assemble(look.change(each.lead, width=5), " "), text, width)
        return lines

    def _heading(self) -> tuple[str, str]:
        return "Its class", "held out" if self.item.held_out else ""

    def _share(self, guessed: float | None, explained: float | None) -> float | None:
        """The probability to show for a label, given that of the list's row and that of the explanation."""
        return explained

    def _question(self, explanation: Explanation) -> tuple[str, str]:
        """What the reasons answer, and the label whose reasons are marked as the rival's."""
        (best, _), (runner_up, _), own = *explanation.top[:2], self._rival()
        other = own if own and own != best else runner_up
        return "Why {}, not {}".format(*map(self.session.facts.name, (best, other))), other


class TagBrowser(Browser):
    """Its reasons are always the result's own, since only the result has thresholds."""

    def _heading(self) -> tuple[str, str]:
        return "Its tags", ""

    def _words(self) -> None:
        return None

    def _share(self, guessed: float | None, explained: float | None) -> float | None:
        return guessed

    def _question(self, explanation: Explanation) -> tuple[str, str]:
        said, other = (self.session.facts.name(label) for label, _ in explanation.top[:2])
        return f"The result says {said}; why not {other}", ""


class MaskBrowser(Browser):
    @property
    def choices(self) -> list[tuple[str, float | None]]:
        return []

    def _shown(self) -> list[tuple[Pixels | None, Text | None]]:
        """The image, its truth, and each prompt set's prediction."""
        paths, facts = self.item.paths, self.session.facts
        masked = len(paths) == 1 and facts.side_of(paths[0]) in ("train", "val")
        if not (masked and self.session.live and facts.best):
            return super()._shown()
        sets = dict(self._prompt_sets or [("prediction", facts.best.prompt_set)])
        found = self.session.preview(Thumbnails(paths, _MASK_PIXELS, tuple(sets.values())))
        pixels = dict(enumerate(found)) if isinstance(found, list) else {}
        return [(pixels.get(x), Text(name, look.DIM)) for x, name in enumerate(["image", "truth", *sets])]

    def _explanation(self) -> None:
        return None

    def _about_image(self, width: int) -> list[Text]:
        """The colours of the classes that the image's mask shows, or that it is taken for."""
        facts, [path] = self.session.facts, self.item.paths
        colours, guessed = class_colours(self.session.state.selection), dict(self.item.guesses)
        own = facts.sides[path][1].labels if path in facts.sides else ()
        entries = [
            Text.assemble(("██ ", Style(color=Color.from_rgb(*colours[index]))), look.line(each.name))
            for index, each in enumerate(facts.classes)
            if index in own or each.label in guessed
        ]
        return [*look.wrapped([Text("  ").join(entries)], width), look.cut(path, width, look.DIM)]


def browser_of(
    session: Session,
    prompt_sets: Sequence[tuple[str, PromptSet]] = (),
    mended: Callable[[ImageRow, bool], object] = lambda item, done: None,
) -> Browser:
    """The `Browser` of the run's kind."""
    own = {LABELS: Browser, TAGS: TagBrowser, MASKS: MaskBrowser}[session.facts.kind]
    return own(session, prompt_sets, mended)


class Viewer(Dialog):
    """A `Browser` on a screen of its own, beneath some lines about the list."""

    AUTO_FOCUS = "Rows"

    def __init__(
        self,
        session: Session,
        title: str,
        items: Sequence[ImageRow],
        at: int = 0,
        prompt_sets: Sequence[tuple[str, PromptSet]] = (),
        about: Sequence[Text] = (),
        more: Sequence[Offer] = (),
    ) -> None:
        super().__init__(title, "whole")
        self.browser = browser_of(session, prompt_sets)
        self.browser.rows.items, self.browser.rows.cursor, self.browser.rows.empty = items, at, "No image."
        self._session, self._items, self._about, self._more, self._wanted = session, items, about, more, ""

    def body(self) -> ComposeResult:
        if self._about:
            about = Canvas(lambda width, _: look.wrapped(self._about, width))
            about.styles.height = min(len(look.wrapped(self._about, self.app.size.width - 4)), 8)
            yield about
        yield self.browser

    def offers(self) -> Available:
        yield from self.browser.offers()
        yield from self._more
        yield Offer("filter", self._filter, "filter")
        yield from history_offers(self._session)
        yield from super().offers()
        yield from self.finders()

    def status(self, width: int) -> list[Text]:
        return [
            host(self).message or look.line(self._session.doing if self._session.waiting else "", look.DIM)
        ]

    def show(self) -> None:
        retitle(self.browser.rows, f"{len(self.browser.rows.items):,} images", self._wanted)
        self.browser.show()
        super().show()

    def _filter(self) -> None:
        def matches(item: ImageRow) -> bool:
            facts, path = self._session.facts, item.paths[0]
            owner, side = facts.class_of(path), facts.side_of(path) or ""
            wrong = owner and item.guesses and item.guesses[0][0] != owner.label
            words = [path, item.text, side, SIDE_NAMES.get(side), owner and owner.name, wrong and "wrong"]
            text = " ".join(each for each in words if isinstance(each, str)).casefold()
            return all(word in text for word in self._wanted.casefold().split())

        def apply(values: Values) -> None:
            self._wanted = values["filter"]
            self.browser.rows.fill(list(filter(matches, self._items)), 0)

        hint = "Part of a class or a path; or wrong, training, validation, unlabelled or excluded."
        self.app.push_screen(Form("Filter the images", {"filter": self._wanted}, apply, {"filter": hint}))


def item_for(session: Session, path: str) -> ImageRow:
    """One of the run's images, with what it was taken for when it was held out."""
    facts = session.facts
    if outcome := facts.held_out.get(path):
        return ImageRow.of(outcome, [each.label for each in facts.base], True)
    return ImageRow((path,))


def browse_all(session: Session) -> None:
    selection = session.state.selection
    samples = (x for side in _BROWSED for x in sorted(getattr(selection, side), key=lambda each: each.label))
    session.open(Viewer(session, "The run's images", [item_for(session, each.path) for each in samples]))
