"""The keys, status line, footer, help and palette that every screen has, and the plain dialogs."""

import os
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from glob import escape, glob
from pathlib import Path
from typing import Generic, TypeVar, cast

from rich.text import Text
from textual import events
from textual.app import App, ComposeResult, SuspendNotSupported
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.dom import DOMNode
from textual.screen import Screen
from textual.suggester import Suggester
from textual.widget import Widget
from textual.widgets import Input, Label, Static, TextArea

from ipo_tui.errors import UserError
from ipo_tui.prompts.text import one_line, plain
from ipo_tui.settings import flag
from ipo_tui.ui import look
from ipo_tui.ui.actions import ACTIONS, GROUPS, Available, Keymap, Offer, read_keymap
from ipo_tui.ui.widgets import Canvas, Reader, Rows, sideways, stride

T = TypeVar("T")
Values = dict[str, str]
_MESSAGE_SECONDS = 4  # and the time to read it
_NO_ACTION = "No such action works here. Those on a prompt or a class are offered while one is selected."
_LAST = ("palette", "help", "close", "quit")  # in the footer, however narrow it is


class KeyedApp(App[T]):
    """Holds what all screens share: the keys, and a message that stays until the next key press."""

    def __init__(self) -> None:
        super().__init__()
        self.keymap = read_keymap()
        self.message: Text | None = None
        self.last_action = ""  # that was taken from the palette


def host(node: DOMNode) -> KeyedApp[object]:
    return cast(KeyedApp[object], node.app)


def tell(node: DOMNode, message: str, error: bool = False) -> None:
    """Shows a message in the status line. Unless it is an error, it goes by itself after a while."""
    app = host(node)
    text = app.message = look.prose(look.sentence(message), look.BAD if error else look.GOOD) or None

    def expire() -> None:
        if app.message is text:
            app.message = None
            show_footer(app)

    if not error:
        app.set_timer(_MESSAGE_SECONDS + len(message) / 15, expire)
    show_footer(app)


def show_footer(node: DOMNode) -> None:
    """Draws the footer of the screen in front again."""
    for screen in node.app.screen_stack[-1:]:
        if isinstance(screen, KeyedScreen):
            screen.show_footer()


class KeyedScreen(Screen[None]):
    """A key carries out the action that `offers` gives for it. The footer and the palette list the same."""

    def __init__(self) -> None:
        super().__init__()
        self._footer_text: list[Text] = []
        self.footer = Canvas(lambda *_: self._footer_text, id="footer")
        self.footer.resized = self.show_footer

    @property
    def keys(self) -> Keymap:
        return host(self).keymap

    def offers(self) -> Available:
        """The actions that work now, in the footer's order. Of two with one id, the first counts."""
        return self.finders()

    def finders(self) -> Available:
        """The two ways to find an action."""
        yield Offer("palette", self._open_palette, "more")
        yield Offer("help", lambda: self.app.push_screen(help_page(self.keys)), "help")

    def status(self, width: int) -> list[Text]:
        """The lines above the footer."""
        return [host(self).message or Text()]

    def why_not(self, id_: str) -> str:
        """What to say when the key of an action that is not offered is pressed."""
        return ""

    def show(self) -> None:
        """Draws what has changed."""
        self.show_footer()

    def show_footer(self) -> None:
        if width := self.footer.size.width:
            self._footer_text = self._footer_lines(width)
            if len(self._footer_text) != self.footer.size.height:
                self.footer.styles.height = len(self._footer_text)
            self.footer.redraw()

    def act(self, offer: Offer) -> None:
        try:
            offer.run()
        except UserError as error:
            tell(self, str(error), error=True)

    def go_back(self, parting: str | UserError | None = None) -> None:
        """To the screen beneath, or out of the app if the command line opened this one."""
        place = self.app.screen_stack.index(self)
        if place == 1:
            self.app.exit(parting)
            return
        for _ in self.app.screen_stack[place:]:
            self.app.pop_screen()
        if parting:
            tell(self.app, str(parting), isinstance(parting, UserError))

    def on_key(self, event: events.Key) -> None:
        if not (wanted := self.keys.actions(event.key)):
            return
        event.stop()
        if offer := next((each for each in self.offers() if each.id in wanted), None):
            self.act(offer)
            if self.is_attached and self.is_active:
                self.show()
        elif reason := self.why_not(wanted[0]):
            tell(self, reason, error=True)

    def on_screen_resume(self) -> None:
        self.show()

    def _available(self) -> dict[str, Offer]:
        found: dict[str, Offer] = {}
        for offer in self.offers():
            found.setdefault(offer.id, offer)
        return found

    def _footer_lines(self, width: int) -> list[Text]:
        typing, entries = isinstance(self.focused, Input | TextArea), {}
        for offer in self._available().values():
            keys = [key for key in self.keys.keys[offer.id] if len(key) > 1 or not typing]
            if keys and offer.label:
                entries[offer.id] = Text.assemble((keys[0], look.KEY), f" {offer.label}")
        last, first = Text("  ").join(entries.pop(id_) for id_ in _LAST if id_ in entries), Text()
        for entry in entries.values():
            if first.cell_len + entry.cell_len + 2 + last.cell_len <= width:
                first += entry + "  "
        return [*look.wrapped(self.status(width), width)[:6], look.spread(first[:-1], last, width)]

    def _open_palette(self) -> None:
        def row(offer: Offer, width: int) -> list[Text]:
            name, key = ACTIONS[offer.id].name, "".join(self.keys.keys[offer.id][:1])
            head = Text.assemble((name, "bold"), (f"  {key}".ljust(max(19 - len(name), 2)), look.KEY))
            return look.hanging(head, Text(ACTIONS[offer.id].help, look.DIM), width)

        def pick(offer: Offer) -> None:
            host(self).last_action = offer.id
            if present := self._available().get(offer.id):
                self.act(present)

        offers = [each for each in self._available().values() if each.id not in ("palette", "close")]
        offers.sort(key=lambda each: (each.id != host(self).last_action, bool(self.keys.keys[each.id])))
        self.app.push_screen(Picker("Actions", offers, row, pick, _NO_ACTION))


class Dialog(KeyedScreen):
    """A titled box over the screen beneath."""

    def __init__(self, title: str, classes: str = "") -> None:
        super().__init__()
        self.box = Vertical(classes=f"box {classes}")
        self.box.border_title = look.line(title)

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with self.box:
            yield from self.body()
        yield self.footer

    def offers(self) -> Available:
        yield Offer("close", self.close, "close")
        yield Offer("quit", self.close)

    def close(self) -> None:
        if self.is_active:
            self.app.pop_screen()


class Page(Dialog):
    """Texts to read, each under its title. The left and right arrows go from one to the next."""

    def __init__(self, pages: Mapping[str, Sequence[Text | str]], offers: Iterable[Offer] = ()) -> None:
        super().__init__("", "large")
        self._pages, self._offers, self._at = pages, list(offers), 0
        self._reader = Reader(lambda width: look.wrapped(list(pages.values())[self._at], width))
        self._turn(0)

    def body(self) -> ComposeResult:
        yield self._reader

    def offers(self) -> Available:
        yield from self._offers
        yield from super().offers()

    def status(self, width: int) -> list[Text]:
        return [host(self).message or Text("← → turn the page" if len(self._pages) > 1 else "", look.DIM)]

    def on_key(self, event: events.Key) -> None:
        if by := sideways(event.key) or int(event.key == "tab"):
            self._turn(by)
            self._reader.reload()

    def _turn(self, by: int) -> None:
        self._at, self._reader.top = (self._at + by) % len(self._pages), 0
        titles = [look.line(each, f"not bold {look.DIM}") for each in self._pages]
        shown = list(self._pages)[self._at]
        titles[self._at] = look.line(f"[{shown}]" if len(titles) > 1 else shown)
        self.box.border_title = Text("  ").join(titles)


def help_page(keys: Keymap) -> Page:
    """Fits 80×24."""

    def entry(id_: str, width: int) -> Text:
        return Text.assemble((f"{keys[id_]:>5} ", look.KEY), ACTIONS[id_].help.ljust(width))

    ids = [each.id for each in GROUPS["Keys"]]
    half = len(ids) // 2
    columns = [entry(one, 30) + entry(other, 0) for one, other in zip(ids[:half], ids[half:], strict=True)]
    tabs = [
        Text.assemble((f"{keys[x.id]:>5} ", look.KEY), (f"{x.name.title():<9}", "bold"), x.help)
        for x in GROUPS["Tabs"]
    ]
    moving = Text.assemble(
        (" ↑↓←→ ", look.KEY), "Move".ljust(30), ("  tab ", look.KEY), "Go to the next pane"
    )
    signs = Text(" ").join(Text.assemble(sign, f" {status} ") for status, sign in look.SIGNS.items())
    result = Text.assemble(("★", look.KEY), " the result  ", ("≠", look.BAD), " taken for another class")
    return Page({"Keys": [*tabs, "", moving, *columns, "", Text(" ") + signs, Text(" ") + result]})


class Picker(Dialog, Generic[T]):
    """A list that is filtered as you type. It closes, and then `pick` gets the chosen item."""

    def __init__(
        self,
        title: str,
        items: Sequence[T],
        row: Callable[[T, int], Text | list[Text]],
        pick: Callable[[T], object],
        empty: str = "Nothing matches.",
    ) -> None:
        super().__init__(title, "large")
        self._rows, self._field = Rows(row), Input(placeholder="Type to filter", compact=True)
        self._rows.can_focus, self._rows.empty, self._rows.items = False, empty, items
        self._items, self._row, self._pick = items, row, pick

    def body(self) -> ComposeResult:
        yield self._field
        yield self._rows

    def offers(self) -> Available:
        if self._rows.items:
            yield Offer("open", self._choose, "choose")
        yield from super().offers()

    def on_key(self, event: events.Key) -> None:
        self._rows.go(self._rows.cursor + stride(event.key, self._rows.size.height))

    def on_input_changed(self) -> None:
        wanted, found = self._field.value.casefold().replace("_", " ").strip(), []
        for item in self._items:
            lines = drawn if isinstance(drawn := self._row(item, 500), list) else [drawn]
            text = " ".join(each.plain for each in lines).casefold().replace("_", " ").strip()
            if all(word in text for word in wanted.split()):
                # So that "cat" and Enter take cat, and neither bobcat nor cattle.
                found.append((text.split("  ")[0] != wanted, not text.startswith(wanted), item))
        self._rows.fill([each[2] for each in sorted(found, key=lambda each: each[:2])], 0)
        self.show_footer()

    def _choose(self) -> None:
        self.close()
        self._pick(self._rows.items[self._rows.cursor])


class Question(Dialog):
    """`answers` has each answer's key, with its text and what it does."""

    def __init__(
        self, title: str, text: str, answers: Mapping[str, tuple[str, Callable[[], object]]]
    ) -> None:
        super().__init__(title)
        self._text, self._answers = text, answers

    def body(self) -> ComposeResult:
        options = (Text.assemble((f" {key} ", look.KEY), each[0]) for key, each in self._answers.items())
        yield Static(Text("\n").join([look.prose(self._text), Text(), *options]))

    def on_key(self, event: events.Key) -> None:
        if answer := self._answers.get(event.key):
            event.stop().prevent_default()
            self.close()
            self.act(Offer("open", answer[1]))


class _PathSuggester(Suggester):
    async def get_suggestion(self, value: str) -> str | None:
        whole = os.path.expanduser(value)  # noqa: PTH111 (never raises)
        with suppress(ValueError):
            if found := sorted(glob(escape(whole) + "*")):  # noqa: PTH207 (the text need be no whole path)
                return value + found[0][len(whole) :]
        return None


class Form(Dialog):
    """One-line fields. `apply` gets their values, and keeps the form open by raising `UserError`.

    Args:
        title: Stands in the border.
        values: Each field's name and first text.
        apply: Called on Enter.
        hints: For each field, what to show while it has the focus.
        paths: The fields that complete a path as it is typed.
        error: Shown in place of the hint of the field that it names, or else of the first.
    """

    AUTO_FOCUS = "Input"

    def __init__(
        self,
        title: str,
        values: Mapping[str, str],
        apply: Callable[[Values], object],
        hints: Mapping[str, str],
        paths: Sequence[str] = (),
        error: UserError | None = None,
    ) -> None:
        super().__init__(title)
        self._fields = {name: Input(one_line(text), name=name, compact=True) for name, text in values.items()}
        for name in self._fields.keys() & paths:
            self._fields[name].suggester = _PathSuggester(use_cache=False, case_sensitive=True)
        self._apply, self._hints, self._error = apply, hints, error
        self._hint = Static(classes="hint")
        self._faulty: Widget | None = None  # the field that `_error` is shown for

    def body(self) -> ComposeResult:
        width = max(map(len, self._fields)) + 2
        with VerticalScroll(classes="fields", can_focus=False):
            for name, field in self._fields.items():
                yield Horizontal(Label(look.cut(name.replace("_", " "), width)), field, classes="field")
        yield self._hint

    def offers(self) -> Available:
        yield Offer("open", self._submit, "done")
        yield from super().offers()

    def on_key(self, event: events.Key) -> None:
        field = self.focused
        if event.key == "tab" and isinstance(field, Input) and len(field._suggestion) > len(field.value):
            event.stop()
            field.action_end()
            field.action_cursor_right()
        elif event.key in ("down", "up"):
            event.stop()
            (self.focus_next if event.key == "down" else self.focus_previous)()

    def on_mount(self) -> None:
        if self._error:
            self.refuse(self._error)

    def on_descendant_focus(self) -> None:
        self._show_hint()
        self.show_footer()

    def _show_hint(self) -> None:
        if self._error and self.focused is self._faulty:
            self._hint.update(look.prose(str(self._error), look.BAD))
        else:
            self._hint.update(
                look.prose(self._hints.get((self.focused and self.focused.name) or "", ""), look.DIM)
            )

    def _submit(self) -> None:
        _apply_and_close(
            self, lambda: self._apply({name: x.value.strip() for name, x in self._fields.items()})
        )

    def refuse(self, error: UserError) -> None:
        """Shows the error, and moves to the field whose flag it names."""
        named = (field for name, field in self._fields.items() if flag(name) in str(error))
        self._error, self._faulty = error, next(named, self.focused or next(iter(self._fields.values())))
        self.set_focus(self._faulty)
        self._show_hint()


def _apply_and_close(dialog: "Form | Editor", apply: Callable[[], object]) -> None:
    """`apply` may return a screen, which then takes the dialog's place."""
    try:
        following = apply()
    except UserError as error:
        dialog.refuse(error)
        return
    dialog.close()
    if isinstance(following, Screen):
        dialog.app.push_screen(following)


class _Paragraph(TextArea):
    """Wraps its text, and leaves Enter to the dialog."""

    async def _on_key(self, event: events.Key) -> None:
        if event.key == "enter":
            event.prevent_default()


class Editor(Dialog):
    """A text that wraps, above a readout that follows it as it is typed.

    Args:
        title: Stands in the border.
        text: To begin with.
        apply: Gets the finished text, and keeps the editor open by raising `UserError`.
        readout: Gives the lines to show beneath a text.
        long: The text may have several lines, so Enter does not finish it.
    """

    def __init__(
        self,
        title: str,
        text: str,
        apply: Callable[[str], object],
        readout: Callable[[str], Sequence[Text]],
        long: bool = False,
    ) -> None:
        super().__init__(title, "large" if long else "")
        self.area = (TextArea if long else _Paragraph)(plain(text), compact=True, highlight_cursor_line=False)
        self._apply, self._readout, self._long = apply, readout, long
        self._refusal: UserError | None = None
        self._beneath = Canvas(self._readout_lines, id="readout")

    @property
    def text(self) -> str:
        return self.area.text if self._long else one_line(self.area.text)

    def body(self) -> ComposeResult:
        yield self.area
        yield self._beneath

    def on_mount(self) -> None:
        if not self._long:
            self.area.move_cursor(self.area.document.end)

    def offers(self) -> Available:
        yield Offer("save" if self._long else "open", self._submit, "save")
        yield Offer("external", self._edit_outside, "$EDITOR")
        yield from super().offers()

    def show(self) -> None:
        self._beneath.redraw()
        super().show()

    def refuse(self, error: UserError) -> None:
        self._refusal = error

    def on_text_area_changed(self) -> None:
        self._refusal = None
        self.show()

    def _submit(self) -> None:
        _apply_and_close(self, lambda: self._apply(self.text))

    def _readout_lines(self, width: int, height: int) -> list[Text]:
        lines = [look.prose(str(self._refusal), look.BAD)] if self._refusal else self._readout(self.text)
        return look.wrapped(lines, width)

    def _edit_outside(self) -> None:
        try:
            with self.app.suspend():
                outcome = _edited(self.area.text)  # raising in here would leave the terminal suspended
        except SuspendNotSupported as error:
            outcome = error
        if not isinstance(outcome, str):
            raise UserError(f"Cannot edit with $EDITOR: {outcome}")
        self.area.text = plain(outcome).strip() if self._long else one_line(outcome)
        self.area.move_cursor(self.area.document.end)


def _edited(text: str) -> str | Exception:
    try:
        command = shlex.split(os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "prompt.txt"
            path.write_text(text + "\n", encoding="utf-8")
            subprocess.run([*command, path], check=True)
            return path.read_text(encoding="utf-8-sig")
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        return error
