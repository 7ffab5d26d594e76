"""The actions that work in every tab of a live run: stepping, stages, undo, and what the LLM is told."""

from collections.abc import Callable, Sequence
from functools import partial

from rich.text import Text

from ipo_tui.errors import UserError
from ipo_tui.operations.base import Change
from ipo_tui.operations.context import Changed
from ipo_tui.operations.history import Redo, Undo
from ipo_tui.operations.prompts import BanWords
from ipo_tui.operations.search import Go, Note, Pause, Recaption, Respond, SetTemplate, Tune
from ipo_tui.prompts.meta_template import PLACEHOLDERS, check_template
from ipo_tui.run.creation import what_is_sent
from ipo_tui.run.narration import narrate, search_since
from ipo_tui.run.options import as_text
from ipo_tui.run.steering import Tuned
from ipo_tui.run.summary import request_row
from ipo_tui.search.replies import checked_reply
from ipo_tui.search.stop_rules import why_over_budget
from ipo_tui.settings import HELP, STAGES, is_service
from ipo_tui.ui import look
from ipo_tui.ui.actions import Available, Offer
from ipo_tui.ui.dialogs import Editor, Form, Picker, Question, Values
from ipo_tui.ui.session import Session

COPIED = "Copied. In tmux this needs `set -g set-clipboard on`."


def search_offers(session: Session) -> Available:
    facts, has_llm = session.facts, session.facts.settings.has_loop
    if session.state.request:
        yield Offer("copy", partial(_copy_request, session), "copy request")
        yield Offer("write_reply", partial(_write_reply, session))
    if session.running:
        yield Offer("run", partial(session.do, Pause()), "pause")
        return
    if not session.state.selection.train:
        return
    if has_llm or facts.next_move:
        yield Offer("step", partial(_go, session, Go(auto=False)), "" if session.state.request else "step")
        yield Offer("run", partial(_run, session), "" if session.state.request else "run")
    elif facts.pending:
        yield Offer("step", partial(session.do, Go(auto=False)), "accept all")
        yield Offer("run", partial(session.do, Go(auto=False)))
    for stage in STAGES:
        if has_llm or stage != "feedback":
            yield Offer(
                "class_sentences" if stage == "sentences" else stage, partial(_stages, session, (stage,))
            )
    yield Offer("all_stages", partial(_stages, session, STAGES))


def history_offers(session: Session) -> Available:
    """A change that is still on its way can be undone too, since the worker takes operations in order."""
    if session.live and (session.state.undoable or session.changing):
        yield Offer("undo", partial(_undo, session), "undo")
    if session.live and (session.state.redoable or session.changing):
        yield Offer("redo", partial(session.do, Redo()))


def llm_offers(session: Session) -> Available:
    yield Offer("settings", partial(_settings, session), "settings")
    yield Offer("note", partial(_note, session))
    yield Offer("ban_words", partial(_ban_words, session))
    yield Offer("template", partial(_template, session))
    yield Offer("captions", partial(_captions, session))


def take_reply(session: Session, text: str) -> None:
    """Raises `UserError` for a text that is no reply to the request that the run waits at."""
    checked_reply(session.state, text)
    assert session.state.request
    session.do(Respond(text, request=session.state.request[0]))


def _undo(session: Session) -> None:
    """Asks first if the user's last change is older than the search's latest work."""
    state = session.state
    if session.changing or not (since := search_since(state, state.undoable[-1])):
        session.do(Undo())
        return
    last = narrate(state.actions[state.undoable[-1]], state)
    text = (
        f"The search's own work cannot be undone, and stays: {since}.\nYour last change, before that: {last}."
    )
    session.open(Question("Undo", text, {"y": ("undo that change", partial(session.do, Undo()))}))


def _run(session: Session) -> None:
    """A run that has reached a limit asks for a higher one."""
    state = session.state
    if reason := why_over_budget(state):
        _settings(session, reason, ("budget",), Go(auto=True))
    elif session.facts.next_move is None:
        spent = state.steps_done >= state.settings.steps
        title = f"Go on past step {state.steps_done}"
        _settings(session, title, ("steps", "patience") if spent else ("patience", "steps"), Go(auto=True))
    else:
        _go(session, Go(auto=True))


def _stages(session: Session, names: tuple[str, ...]) -> None:
    sent = what_is_sent(session.state.settings, sentences="sentences" in names)
    if question := _consent(session, sent, partial(session.do, Go(auto=False, stages=names))):
        session.open(question)


def _go(session: Session, go: Go) -> None:
    """Asks once in a run whether its service may see training images."""
    settings = session.state.settings
    wanted = settings.strategy == "full" or settings.shots == 1
    if not (wanted and is_service(settings.llm) and settings.pictures == settings.captioner == "auto"):
        session.do(go)
        return

    def answer(**options: str) -> None:
        session.do(Tune.of(settings, options), lambda _: session.do(go))

    answers = {
        "y": ("send images", partial(answer, pictures="on")),
        "c": (
            "send captions, which a model here writes first (slow on a CPU)",
            partial(answer, pictures="off"),
        ),
        "n": ("send nothing about the images", partial(answer, pictures="off", captioner="none")),
    }
    text = f"{settings.llm} describes classes better when it sees a few training images. May they go to it?"
    session.open(Question("Images for the LLM", text, answers))


def _consent(session: Session, sent: Sequence[str], then: Callable[[], None]) -> Question | None:
    """Calls `then`, or gives the question to ask first if `sent` holds something new to the user."""

    def agree() -> None:
        session.agreed.update(sent)
        then()

    if session.agreed.issuperset(set(sent) - set(what_is_sent(session.state.settings))):
        then()
        return None
    return Question("This leaves the machine", "\n".join(sent), {"y": ("go on", agree)})


def _settings(
    session: Session, title: str = "Settings", names: Sequence[str] = (), then: Change | None = None
) -> None:
    current = session.state.settings
    shown = {name: as_text(getattr(current, name)) for name in names or vars(Tuned.of(current))}

    def apply(values: Values) -> Question | None:
        tune = Tune.of(current, {name: text for name, text in values.items() if text != shown[name]})
        after = tune.tuned.onto(current)

        def tuned(changed: Changed) -> None:
            moved = is_service(after.llm) and after.llm != current.llm
            if then:
                session.do(then)
            else:
                session.say(f"Prompts and scores now go to {after.llm}." if moved else changed.message or "")

        # Prompts and scores are what one names an LLM for. Images and novel names need a word first.
        private = (
            after.pictures_in_meta_prompt or after.strategy == "full" or is_service(after.chosen_captioner)
        )
        return _consent(session, what_is_sent(after) if private else (), partial(session.do, tune, tuned))

    session.open(Form(title, shown, apply, HELP))


def _long_text(session: Session, title: str, text: str, apply: Callable[[str], object], hint: str) -> None:
    session.open(Editor(title, text, apply, lambda _: [look.prose(hint, look.DIM)], long=True))


def _note(session: Session) -> None:
    hint = "It stands in every meta-prompt from now on. An empty note removes it."
    _long_text(session, "A note to the LLM", session.state.steering.note, lambda x: session.do(Note(x)), hint)


def _template(session: Session) -> None:
    def apply(text: str) -> None:
        check_template(text)
        session.do(SetTemplate(text))

    hint = f"These are filled in: ${' $'.join(PLACEHOLDERS)}. An empty text brings back the default."
    _long_text(session, "The meta-prompt's template", session.state.template, apply, hint)


def _ban_words(session: Session) -> None:
    banned = session.state.steering.banned_words

    def apply(values: Values) -> None:
        session.do(BanWords(tuple(values["words"].split(",")), banned))

    hint = "Separate them with commas. A prompt or sentence that holds one is dropped, and the LLM is told."
    session.open(Form("Banned words and phrases", {"words": ", ".join(banned)}, apply, {"words": hint}))


def _captions(session: Session) -> None:
    captions = session.state.captions
    captions |= {each.path: "" for each in session.state.selection.train if each.path not in captions}
    hint = Text(
        "Describe the image without naming its class. Empty leaves it out of the meta-prompt.", look.DIM
    )

    def row(path: str, width: int) -> Text:
        return Text.assemble(look.line(path, look.DIM), "  ", look.line(captions[path]))

    def pick(path: str) -> None:
        session.open(Editor(path, captions[path], lambda x: session.do(Recaption(path, x)), lambda _: [hint]))

    session.open(Picker("Captions of the training images", list(captions), row, pick))


def _copy_request(session: Session) -> None:
    if not session.state.request:
        raise UserError("No request is waiting.")
    session.screen.app.copy_to_clipboard(session.state.request[1].text)
    files = request_row(session.name, session.state)
    attach = f" Attach {', '.join(files['images'])}." if files and files["images"] else ""
    session.say(f"{COPIED}{attach} Paste the LLM's reply here.")


def _write_reply(session: Session) -> None:
    hint = "The LLM's reply, with each text between <INS> and </INS>."
    _long_text(session, "The reply", "", partial(take_reply, session), hint)
