"""The Prompts tab: the candidates and the memory in one table, the meta-prompt, and the chart."""

from collections.abc import Callable
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widget import Widget

from ipo_tui.analysis.comparison import Compared
from ipo_tui.analysis.occlusion import Occluded
from ipo_tui.data.spelling import counted
from ipo_tui.operations.analyses import Compare, Evaluate, FindMistakes, Inspect, Inspected, Occlude
from ipo_tui.operations.context import Changed
from ipo_tui.operations.prompts import Ban, Choose, Judge, Pin, Shorten, Submit
from ipo_tui.prompts.figures import METRIC_NAMES, money, percent, spelled, tested_on
from ipo_tui.prompts.sets import CLASS, PromptSet
from ipo_tui.prompts.text import one_line
from ipo_tui.run.records import DESCRIPTIONS, HUMAN_ORIGIN, REFIT_ORIGIN, PromptStatus
from ipo_tui.run.state import Candidate, RunState, before_refits
from ipo_tui.run.summary import evaluations, request_row, set_lines
from ipo_tui.search.meta_prompt import render
from ipo_tui.ui import look
from ipo_tui.ui.actions import Available, Offer
from ipo_tui.ui.chart import Chart
from ipo_tui.ui.dialogs import Form, Page, Picker, Values, show_footer
from ipo_tui.ui.findings import OcclusionDialog, analyse, details, draft_editor, origin, tinted
from ipo_tui.ui.session import Advice, RunTab, Session
from ipo_tui.ui.steering import COPIED
from ipo_tui.ui.widgets import Canvas, Reader, Rows, retitle

_ORDERS = ("score", "loss", "newest", "shortest")
_MOST_DROPPED = 5  # of the last step's prompts that did not get into the memory, so many stay in view
_MOST_TEXTS = 4000  # that a preview may have to embed; beyond that, occlusion waits for its key
STAGE_NAMES = {
    "seeds": "Trying a library of templates",
    "ensemble": "Averaging templates",
    "sentences": "Finding class sentences",
}
_HINT = "Write <CLASS>, or just {}, where the class's name goes."


class PromptsTab(RunTab):
    """`sentences_of` and `confusions_of` take a candidate to the tab that shows those."""

    def __init__(
        self,
        session: Session,
        sentences_of: Callable[[Candidate], object],
        confusions_of: Callable[[Candidate], object],
    ) -> None:
        super().__init__(session, "prompts")
        self._sentences_of, self._confusions_of = sentences_of, confusions_of
        self.table: Rows[Candidate] = Rows(self._row, self._moved, "table", "pane")
        self._selected, self._plot = (
            Canvas(self._preview, "selected", "pane"),
            Canvas(self._chart, "chart", "pane"),
        )
        self.meta = Reader(self._meta_lines, "meta", "pane")
        self._order, self._wanted, self._loss = _ORDERS[0], "", False
        self._marked: Candidate | None = None
        self._judged: set[int] = set()  # the verdicts that are on their way
        self._newest, self._wish = 0, 0  # ids: of the latest candidate seen, and of one for the cursor
        self._listed: object = None
        self._meta: tuple[str, str] = "", ""  # the text, and the one before it
        self._graph: Chart | None = None
        self._best_single: Candidate | None = None

    def compose(self) -> ComposeResult:
        yield self.table
        yield self._selected
        yield Horizontal(self.meta, self._plot, id="context")

    @property
    def home(self) -> Widget:
        return self.table

    def show(self) -> None:
        if not self.session.changing:
            self._judged.clear()
        if (listed := (self.session.facts, self._order, self._wanted, self._loss)) != self._listed:
            self._listed = listed
            self._list()
            self._show_meta_prompt()
            self._graph = Chart(self.session.state, self._loss)
            name = "loss" if self._loss else METRIC_NAMES[self.session.facts.settings.metric]
            retitle(self._plot, f"Training {name}")
        if self._wish:
            self.table.fill(self.table.items, self._row_of(self._wish))
            self._wish = 0
        self.table.redraw()
        self._moved()

    def advice(self) -> Advice | None:
        facts, keys = self.session.facts, self.session.keys
        step, run, has_llm = look.sentence(keys["step"]), keys["run"], facts.settings.has_loop
        if count := len(facts.pending):
            waits = f"{counted(count, 'candidate')} wait{'s' if count == 1 else ''}"
            then = " and steps on" if has_llm or facts.next_move else ""
            return Advice(f"{waits}. {step} accepts {'it' if count == 1 else 'them'}{then}.", waits)
        if facts.next_move in ("loop", "feedback"):
            return Advice(f"{step} asks the LLM for prompts; {run} keeps going.")
        if facts.next_move and facts.has_examples and not facts.state.stages.keys() - {DESCRIPTIONS}:
            return Advice(f"The classifier is ready to use. {run} searches for better words.")
        if facts.next_move:
            first = STAGE_NAMES.get(facts.next_move, "").lower()
            return Advice(f"{run} searches for better words; {keys['step']} stops after {first}.")
        if not has_llm:
            return Advice(f"{keys['insert']} adds your own prompt; {keys['settings']} sets an LLM.")
        return None

    def offers(self) -> Available:
        session, candidate = self.session, self.table.current
        if candidate and session.live:
            yield from self._verdicts(candidate)
            yield Offer("edit", partial(self._edit, candidate), "edit")
        if session.live:
            yield Offer("insert", partial(self._write, "A new prompt", "", None), "add")
        if candidate and candidate.proposal.score:
            yield from self._analyses(candidate)
        if candidate:
            yield Offer(
                "open", lambda: session.open(Page({"Prompt": details(session.state, candidate)})), "details"
            )
            if not session.state.request:
                yield Offer("copy", partial(self._copy, candidate), "copy")
        if self._wanted:
            yield Offer("close", partial(setattr, self, "_wanted", ""), "clear filter")
        yield Offer("filter", self._filter, "filter")
        yield Offer("sort", self._sort)
        yield Offer("chart", partial(setattr, self, "_loss", not self._loss))

    def shortcuts(self) -> Available:
        if self.session.live and (pending := self.session.facts.pending):
            yield Offer("accept_all", lambda: self.session.do(Judge(tuple(each.id for each in pending))))

    def _verdicts(self, candidate: Candidate) -> Available:
        session, id_, steering = self.session, candidate.id, self.session.state.steering
        if not candidate.proposal.score:
            return
        status, seed = session.state.status_of(candidate), candidate.origin == "seed"
        unscored = status is PromptStatus.ACCEPTED and id_ not in session.state.current_scores
        if status in (PromptStatus.PENDING, PromptStatus.REJECTED) or unscored:
            yield Offer("accept", partial(self._judge, Judge(accept=(id_,))), "accept")
        if status in (PromptStatus.PENDING, PromptStatus.ACCEPTED) and not seed:
            yield Offer("reject", partial(self._judge, Judge(reject=(id_,))), "reject")
        if status is PromptStatus.ACCEPTED and candidate is not session.facts.best:
            yield Offer("choose", partial(session.do, Choose(id_)))
        yield Offer("pin", partial(session.do, Pin(id_, id_ not in steering.pins)))
        if not seed:
            yield Offer("ban", partial(session.do, Ban(id_, id_ not in steering.bans)))

    def _analyses(self, candidate: Candidate) -> Available:
        session, words = self.session, candidate.prompt_set
        yield Offer("sentences", partial(self._sentences_of, candidate))
        if not session.live:
            if found := self._recorded_occlusion(words):
                yield Offer("occlude", lambda: session.open(OcclusionDialog(session, found)), "occlude")
            return
        if session.state.selection.test:
            yield Offer("test", partial(session.do, Evaluate(words), self._tested), "test")
        if not session.state.selection.train:
            return
        yield Offer(
            "occlude", lambda: session.open(OcclusionDialog(session, Occlude(words.words_only))), "occlude"
        )
        yield Offer("shorten", partial(session.do, Shorten(words, candidate.id), self._added))
        yield Offer("mistakes", partial(analyse, session, FindMistakes(words)))
        yield Offer("confusions", partial(self._confusions_of, candidate))
        yield Offer(
            "mark", partial(setattr, self, "_marked", None if self._marked == candidate else candidate)
        )
        others = (each for each in (self._marked, session.facts.best, session.state.seed) if each)
        if first := next((each for each in others if each.id != candidate.id), None):
            yield Offer("compare", partial(analyse, session, Compare(first.prompt_set, words)))

    # The table

    def _list(self) -> None:
        state, facts, held = self.session.state, self.session.facts, self.table.current
        rows = self._candidates()
        self._best_single = next((each for each in state.memory if each.prompt_set.is_single), None)
        self.table.keep(rows, lambda each: before_refits(state, each).id)
        reviewing = held and state.candidates.get(held.id) and state.status_of(held) is PromptStatus.PENDING
        if (any(each.id > self._newest for each in facts.pending) and not reviewing) or (
            not facts.pending and not self.session.live and self._newest != max(state.candidates, default=0)
        ):
            self.table.fill(rows, 0)
        self._newest = next(reversed(state.candidates), 0)
        self.table.empty = (
            "No prompt matches the filter." if self._wanted else "No prompt is scored on all images yet."
        )
        selection = state.selection
        heads = ["  train", " ±best", *(["   val"] if selection.val else []), " loss"]
        heads += ["  base novel" if selection.novel else "  test"] if facts.tested else []
        notes = [f"{len(facts.pending)} waiting"] if facts.pending else []
        notes += [f"/{one_line(self._wanted)}"] if self._wanted else []
        notes += [f"by {self._order}"] if self._order != _ORDERS[0] else []
        notes += [f"{len(state.memory):,} in memory", f"on {len(selection.train):,} images"]
        self.table.heading = Text.assemble(
            (f"{''.join(heads)}  prompt   ", look.DIM), (" · ".join(notes), "#6c6c6c")
        )
        retitle(self.table, "Candidates and memory")

    def _candidates(self) -> list[Candidate]:
        """The pending ones, the result and the rest of the memory. The result's refit stands in for it."""
        state, facts = self.session.state, self.session.facts
        scores, best = state.current_scores, facts.best
        keys: dict[str, Callable[[Candidate], object]] = {
            "score": lambda each: (
                scores[each.id].rank(facts.settings.metric) if each.id in scores else (1, 0)
            ),
            "loss": lambda each: scores[each.id].loss if each.id in scores else float("inf"),
            "newest": lambda each: -each.id,
            "shortest": lambda each: sum(map(len, each.prompt_set.parts)),
        }
        hidden = {best.id, before_refits(state, best).id} if best else set()
        memory = [
            each for each in state.memory if each.id not in hidden and each.proposal.origin != REFIT_ORIGIN
        ]
        memory[:0] = [best] if best else []
        if self._order != "score":
            memory.sort(key=keys[self._order])  # type: ignore[arg-type]
        pending = sorted(facts.pending, key=keys["score"])  # type: ignore[arg-type]
        everything = "status:" in self._wanted
        since = 0 if everything or not state.steps else state.steps[-1].seq
        dropped: list[Candidate] = []
        for each in reversed(state.candidates.values()):
            if each.id < since or (len(dropped) == _MOST_DROPPED and not everything):
                break
            status = state.status_of(each)
            stale = everything and each.id not in scores and each.id not in hidden
            outside = status not in (PromptStatus.PENDING, PromptStatus.ACCEPTED) or stale
            if outside and each.origin != REFIT_ORIGIN and (everything or not state.is_undone(each)):
                dropped.append(each)
        return filtered(state, [*pending, *memory[:1], *dropped[::-1], *memory[1:]], self._wanted)

    def _row_of(self, id_: int) -> int | None:
        return next((row for row, each in enumerate(self.table.items) if each.id == id_), None)

    def _rival(self, candidate: Candidate) -> Candidate | None:
        """The best of its kind: a single prompt is measured against single prompts."""
        best = self.session.facts.best
        fitted = best and not best.prompt_set.is_single
        return self._best_single if fitted and candidate.prompt_set.is_single else best

    def _row(self, candidate: Candidate, width: int) -> list[Text]:
        state, facts = self.session.state, self.session.facts
        status, score, metric = (
            state.status_of(candidate),
            state.current_scores.get(candidate.id),
            facts.settings.metric,
        )
        standing = status in (PromptStatus.ACCEPTED, PromptStatus.PENDING)
        head = Text.assemble(("★", look.KEY) if candidate is facts.best else look.SIGNS[status])
        if score and score.images:
            head.append(f"{percent(score.objective(metric)):>6}", "bold" if standing else look.DIM)
            rival = self._rival(candidate)
            other = state.current_scores.get(rival.id) if rival and rival is not candidate else None
            head += (
                look.change(score.objective(metric) - other.objective(metric), width=6) if other else " " * 6
            )
            if state.selection.val:
                head.append(f"{percent(score.val.objective(metric) if score.val else None):>6}")
            head.append(f"{score.loss:5.2f}"[:5], look.DIM)
        else:
            label = "–" if candidate.proposal.score else str(status)
            head.append(f"  {label}".ljust(23 if state.selection.val else 17), look.DIM)
        if facts.tested:
            test = facts.figures_of(candidate)
            test = test and (test.words_only or test)  # as the training figures are
            figures = [percent(test.base), percent(test.novel)] if test else ["", ""]
            head.append("".join(f"{each:>6}" for each in figures[: 2 if facts.novel else 1]), look.ACCENT)
        marks = [
            name
            for name, on in (("pin", candidate.id in state.steering.pins), ("A", candidate == self._marked))
            if on
        ]
        text = Text.assemble(*((f"{each} ", look.KEY) for each in marks), summary_of(state, candidate))
        if not standing:
            text.stylize(look.DIM)
        if not candidate.proposal.score and status is not PromptStatus.DUPLICATE:
            text += Text(f" ({look.line(candidate.proposal.reason or '')})", look.BAD)
        return look.hanging(head + "  ", text, width)

    def _moved(self) -> None:
        candidate = self.table.current
        retitle(
            self._selected,
            "Selected",
            origin(self.session.state, before_refits(self.session.state, candidate)) if candidate else "",
        )
        self._selected.redraw()
        self._plot.redraw()
        show_footer(self)

    # The panes beneath it

    def _recorded_occlusion(self, words: PromptSet) -> Occluded | None:
        found = (each.event for each in reversed(self.session.state.findings))
        return next(
            (x for x in found if isinstance(x, Occluded) and x.prompt_set.words_only == words.words_only),
            None,
        )

    def _preview(self, width: int, height: int) -> list[Text]:
        session, candidate = self.session, self.table.current
        if not candidate:
            return []
        words, rival = candidate.prompt_set, self._rival(candidate)
        plain = look.wrapped([look.prompt(words.templates[0])], width)
        if not (score := session.state.current_scores.get(candidate.id)) or not score.images:
            return [*plain, *look.wrapped([look.line(candidate.proposal.reason or "", look.WARN)], width)]
        other = rival.prompt_set if rival and rival is not candidate else None
        cheap = len(words.templates[0].split()) * len(session.facts.base) <= _MOST_TEXTS
        found = session.preview(Inspect(words, other), ask=session.idle and cheap)
        occluded = found.occluded if isinstance(found, Inspected) else self._recorded_occlusion(words)
        if not occluded:
            hint = f"{session.keys['occlude']} shows what each word is worth." if session.live else ""
            waiting = "Weighing each word…" if session.idle and cheap and not found else hint
            return [*plain[: height - 1], *[Text()] * (height - 1 - len(plain)), Text(waiting, look.DIM)]
        legend = Text("Beneath each word: what it adds", look.DIM)
        compared = found.compared if isinstance(found, Inspected) else None
        verdict = (
            _verdict(compared, "★" if rival is session.facts.best else "the best prompt")
            if compared
            else Text()
        )
        last = (
            look.spread(verdict, legend, width)
            if verdict and verdict.cell_len + legend.cell_len < width
            else verdict
        )
        lines = tinted(occluded, 0, session.facts.settings.metric, width)
        return [*lines[: height - 1], *[Text()] * (height - 1 - len(lines)), last or legend]

    def _chart(self, width: int, height: int) -> list[Text]:
        selected = self.table.current
        return self._graph.lines(width, height, selected.id if selected else None) if self._graph else []

    def _show_meta_prompt(self) -> None:
        """As it was sent while its candidates are awaited or judged, and otherwise as it will be."""
        state = self.session.state
        sent = [each.asked.text for each in state.steps[-2:]]
        judging = state.steps and any(
            each.id in state.steps[-1].candidates for each in self.session.facts.pending
        )
        if state.request and state.request[1].key:
            title, note, texts = "Request", "", ["", state.request[1].text]
        elif state.open_step or judging or (state.steps and state.run.auto and self.session.running):
            title, note, texts = "Meta-prompt", f"step {len(state.steps)}", ["", *sent]
        else:
            title, note, texts = "Meta-prompt", "next", ["", *sent, render(state).text]
        retitle(self.meta, title, note)
        if (texts[-1], texts[-2]) != self._meta:
            self._meta = texts[-1], texts[-2]
            self.meta.reload()

    def _meta_lines(self, width: int) -> list[Text]:
        """New lines are marked. The pane scrolls to the end of the memory, unless that hides them all."""
        (text, before), lines = self._meta, list[Text]()
        known, starts, marked, memory_end = set(before.splitlines()), [0], list[int](), 0
        for each in filter(str.strip, text.splitlines()):
            new, scored = bool(before) and each not in known, each[0].isdigit() and CLASS in each
            drawn = look.prose(each, look.GOOD if new else "" if scored else look.DIM)
            starts.append(len(lines))
            marked += [len(lines)] if new else []
            lines += look.hanging(Text("+ " if new else "  ", look.GOOD), drawn, width)
            memory_end = len(lines) if scored else memory_end
        height = self.meta.size.height
        top = next((each for each in starts if each >= memory_end - height + height // 5), 0)
        if marked and not any(top <= each < top + height for each in marked):
            top = marked[-1]
        self.meta.top = top
        return lines

    # Actions

    def _judge(self, verdict: Judge) -> None:
        """The cursor goes on to the next candidate that waits."""
        self.session.do(verdict, lambda _: None)
        self._judged.update(verdict.accept + verdict.reject)
        waiting = {each.id for each in self.session.facts.pending} - self._judged
        rows = [row for row, each in enumerate(self.table.items) if each.id in waiting]
        if rows:
            self.table.go(next((row for row in rows if row > self.table.cursor), rows[0]))

    def _edit(self, candidate: Candidate) -> None:
        if candidate.prompt_set.is_single:
            pending = self.session.state.status_of(candidate) is PromptStatus.PENDING
            self._write(
                "Edit the prompt" if pending else "Edit a copy of the prompt",
                candidate.prompt_set.text,
                candidate.id,
            )
        else:
            self._sentences_of(candidate)

    def _write(self, title: str, text: str, parent: int | None) -> None:
        def apply(words: PromptSet) -> None:
            self.session.do(Submit((words,), parent), self._added)

        self.session.open(draft_editor(self.session, title, text, _HINT, apply))

    def _added(self, changed: Changed) -> None:
        state = self.session.state
        if not (made := state.candidates.get(changed.records[0] if changed.records else 0)):
            self.session.say(changed.message or "")
            return
        twin = made.proposal.status is PromptStatus.DUPLICATE
        self._wish = made.proposal.parents[0] if twin and made.proposal.parents else made.id
        if score := state.current_scores.get(self._wish):
            where = "It is already in the memory" if twin else "Added to the memory"
            self.session.say(f"{where}: {spelled(score, state.settings.metric)}.")
        else:
            self.session.say(f"Not added: {made.proposal.reason}. You can edit it.", error=True)

    def _tested(self, _: object) -> None:
        state = self.session.state
        for test in evaluations(state)[:1]:
            row = test.rows[-1].words_only or test.rows[-1]
            figures = f"base {percent(row.base)}, novel {percent(row.novel)}, H {percent(row.h)}"
            figures = figures if state.selection.novel else percent(row.overall)
            on = tested_on(test.base_images, test.novel_images, state.settings.metric)
            said = f"Test, words alone: {figures}, on {on.replace(' base and 0 novel', '')}."
            hint = f" No class is novel; {self.session.keys['novel_classes']} holds some out."
            self.session.say(said if state.selection.novel else said + hint)

    def _copy(self, candidate: Candidate) -> None:
        state = self.session.state
        self.app.copy_to_clipboard("\n".join(set_lines(state, state.completed(candidate.prompt_set))))
        self.session.say(COPIED)

    def _filter(self) -> None:
        def apply(values: Values) -> None:
            self._wanted = values["filter"]

        hint = "Words, and origin:human, step:3, status:rejected or status:any."
        self.session.open(Form("Filter the prompts", {"filter": self._wanted}, apply, {"filter": hint}))

    def _sort(self) -> None:
        self.session.open(Picker("Sort by", _ORDERS, lambda x, _: Text(x), partial(setattr, self, "_order")))


def _verdict(compared: Compared, rival: str) -> Text:
    counts = f"Against {rival}: fixes {len(compared.fixed)}, breaks {len(compared.broken)}"
    if compared.p_value >= 0.05:
        return Text.assemble(counts, (" (noise)", look.DIM))
    better = len(compared.fixed) > len(compared.broken)
    return Text.assemble(counts, (" (better)", look.GOOD) if better else (" (worse)", look.BAD))


def summary_of(state: RunState, candidate: Candidate) -> Text:
    """A single prompt whole. Of a larger set: its first template, its size, and what a person changed."""
    words, source = candidate.prompt_set, before_refits(state, candidate)
    more = [counted(len(words.templates) - 1, "more template")] if words.templates[1:] else []
    more += (
        [counted(len(words.sentences), "sentence")]
        if words.sentences
        else ["centring"]
        if words.centring
        else []
    )
    text = Text.assemble(look.prompt(words.templates[0]), ("".join(f" + {x}" for x in more), look.DIM))
    if more and source.origin == HUMAN_ORIGIN and source.proposal.parents:
        own, before = source.prompt_set.parts, state.candidates[source.proposal.parents[0]].prompt_set.parts
        changes = [f"with “{each}”" for each in set(own) - set(before)]
        changes += [f"without “{each}”" for each in set(before) - set(own)]
        text += Text(
            f", {look.line(changes[0] if changes else source.proposal.reason or 'weighed by you')}", look.DIM
        )
    return text


def filtered(state: RunState, rows: list[Candidate], wanted: str) -> list[Candidate]:
    """Those that hold each word of `wanted`, and have any `origin:`, `status:` and `step:` that it gives."""
    for term in wanted.lower().split():
        field, _, value = term.partition(":")
        if field == "status":
            rows = [each for each in rows if value == "any" or state.status_of(each).startswith(value)]
        elif field == "origin":
            rows = [each for each in rows if each.origin.startswith(value)]
        elif field == "step" and value:
            rows = [each for each in rows if str(each.step) == value]
        else:
            rows = [each for each in rows if term in " ".join(each.prompt_set.parts).lower()]
    return rows


def meta_page(session: Session) -> Page:
    """The meta-prompt exactly as it was sent, the raw reply, and the meta-prompt to come."""
    state, pages = session.state, dict[str, list[Text | str]]()
    if state.request:
        files = request_row(session.name, state) if session.live else None
        pages["Request"] = [*([*files["images"], files["text"], ""] if files else []), state.request[1].text]
    for step in state.steps[-1:]:
        usage, notes = step.usage, [counted(len(step.asked.sheets), "picture")] if step.asked.sheets else []
        notes += [f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"] if usage.tokens else []
        notes += [] if usage.usd is None else [money(usage.usd)]
        pages[f"Sent in step {step.number}"] = [step.asked.text, "", Text(", ".join(notes), look.DIM)]
        pages["Reply"] = ["\n".join(each.reply.text for each in step.replies) or "No reply yet."]
    return Page(pages | {"Next meta-prompt": [render(state).text]})
