"""Operations on a run's words: adding, judging and editing prompts, and naming classes."""

from dataclasses import dataclass, replace

from ipo_tui.analysis.occlusion import shorten
from ipo_tui.data import limits
from ipo_tui.data.labels import find_label
from ipo_tui.data.prompt_files import read_prompts
from ipo_tui.data.text_files import read_text
from ipo_tui.errors import UserError
from ipo_tui.operations.base import Change, Operation, Preview, Priority
from ipo_tui.operations.context import Changed, Context
from ipo_tui.operations.refit import rescored
from ipo_tui.prompts.scores import NameScore, Score
from ipo_tui.prompts.set_file import NEW_WEIGHT, is_set_file, read_set
from ipo_tui.prompts.sets import CLASS, SEED, ClassName, PromptSet, Sentence, check_class_name
from ipo_tui.prompts.text import mend_set, one_line
from ipo_tui.prompts.validation import Validator, check_name_tokens
from ipo_tui.run.narration import narrate
from ipo_tui.run.records import HUMAN_ORIGIN, Event, PromptStatus, Proposed
from ipo_tui.run.state import Candidate, RunState
from ipo_tui.run.steering import (
    Action,
    Banned,
    Caused,
    Chosen,
    Judged,
    NovelDescribed,
    Pinned,
    Renamed,
    WordsBanned,
)
from ipo_tui.search.estimate import estimator_of
from ipo_tui.search.intake import Scorers, scored, vet
from ipo_tui.search.scoring import scoring_of
from ipo_tui.search.sentences import refit
from ipo_tui.search.stages import workspace
from ipo_tui.stored import stored


@stored("submit")
class Submit(Change):
    """Scores prompt sets, and adds the valid ones to the memory. The first records are their candidates.

    An edit of a single prompt is one more candidate. Any other edit becomes the result, whatever it scores.
    An edit of a pending candidate takes its place.
    """

    prompt_sets: tuple[PromptSet, ...]
    parent: int | None = None  # the candidate that was edited
    how: str | None = None  # how the edit was made
    as_result: bool = False  # also make an edit of a single prompt the result
    weigh: bool = False  # first fit the weights of the result's sentences, but for the pinned ones

    def run(self, context: Context) -> Changed:
        scorers, state = context.scorers(), context.state
        parent, sets = state.candidates.get(self.parent or 0), self.prompt_sets
        is_result = (
            parent
            and len(sets) == 1
            and (self.as_result or not (parent.prompt_set.is_single and sets[0].is_single))
        )
        novel, described = state.novel_labels, list[Event]()
        if parent and is_result:
            whole = _as_edit(state, mend_set(sets[0]), parent)
            unknown = {x.label for x in whole.sentences} - {x.label for x in state.classes}  # refused below
            sets = (whole.among({each.label for each in state.classes} - novel | unknown),)
            if self.weigh and state.selection.train and not scorers.validator.problem(sets[0]):
                sets = (refit(workspace(state, scorers, sets[0], context.progress)),)
            sentences = tuple(each for each in whole.sentences if each.label in novel)
            if sentences and sentences != state.steering.novel.sentences:
                described.append(NovelDescribed(_valid_sentences(context, sentences)))
        if any(each.label in novel for prompt_set in sets for each in prompt_set.sentences):
            raise UserError(
                "Sentences of novel classes stay out of the memory; edit them under class sentences."
            )
        parents = (parent.id,) if parent else ()
        offers = [Proposed(each, HUMAN_ORIGIN, PromptStatus.ACCEPTED, self.how, parents) for each in sets]
        if parent and state.status_of(parent) is PromptStatus.PENDING:
            offers = [replace(each, replaces=parent.id) for each in offers]
        events = [*_admitted(state, scorers, offers), *described]
        return context.record(_as_one_action(state, [], events) if is_result else events)


@stored("inject")
class Inject(Change):
    """Submits typed prompts and those in a file. A file with a whole prompt set becomes the result."""

    prompts: tuple[str | PromptSet, ...] = ()
    file: str | None = None

    def run(self, context: Context) -> Submit:
        sets = [PromptSet.of(one_line(x)) if isinstance(x, str) else x for x in self.prompts]
        if self.file is not None:
            path, state = context.path(self.file), context.state
            text = read_text(path, limits.MAX_PROMPT_BYTES)
            if is_set_file(text):
                if sets:
                    raise UserError(
                        f"{path.name} holds a whole prompt set; inject other prompts on their own."
                    )
                parent = state.best.id if state.best else None
                return Submit((read_set(text, state.classes),), parent, as_result=True)
            found = read_prompts(path, text)
            sets += found.prompt_sets
            for note in found.notes:
                context.note(note)
        return Submit(tuple(sets))


@stored("edit_result")
class EditResult(Change):
    """Makes a prompt set the result, whatever it scores."""

    result: PromptSet | str  # or the path of an exported text file

    def run(self, context: Context) -> Changed:
        context.update()
        edit = self.result
        if isinstance(edit, str):
            edit = read_set(read_text(context.path(edit)), context.state.classes)
        changed = Submit((edit,), context.best.id, as_result=True).run(context)
        proposal = context.state.candidates[changed.records[0]].proposal
        if proposal.status in (PromptStatus.INVALID, PromptStatus.BANNED):
            raise UserError(f"The edit was not taken: {proposal.reason}.")
        return changed


@stored("shorten")
class Shorten(Operation[Changed]):
    """Submits a prompt set without the words and sentences that do not help."""

    prompt_set: PromptSet
    parent: int | None = None

    priority = Priority.ANALYSIS

    def run(self, context: Context) -> Changed | Submit:
        shorter = shorten(context.scorer("train", self.prompt_set), self.prompt_set.words_only)
        if shorter == self.prompt_set:
            return Changed("Every word helps, so nothing was removed.")
        return Submit((shorter,), self.parent, "shortened")


@stored("refit")
class Reweigh(Operation[Changed]):
    """Submits a prompt set with new weights for all sentences that are not pinned."""

    prompt_set: PromptSet
    parent: int | None = None

    priority = Priority.ANALYSIS

    def run(self, context: Context) -> Changed | Submit:
        scoring = context.models.scoring()
        scoring.require(self.prompt_set)
        weighed = refit(workspace(context.state, scoring.scorers, self.prompt_set, context.progress))
        if weighed == self.prompt_set:
            return Changed("The weights are already the fitted ones.")
        return Submit((weighed,), self.parent, "weighed anew")


@stored("describe_novel")
class DescribeNovel(Change):
    """Sets all sentences of the novel classes. They join the result, and never the memory."""

    sentences: tuple[Sentence, ...]
    candidate: int | None = None  # they join this one, and any other that has sentences

    def run(self, context: Context) -> Changed:
        if any(each.label not in context.state.novel_labels for each in self.sentences):
            raise UserError("Sentences of base classes belong in a prompt set, where they are scored.")
        return context.steer(NovelDescribed(_valid_sentences(context, self.sentences), self.candidate))


@stored("judge")
class Judge(Change):
    """Accepts candidates into the memory, and rejects others."""

    accept: tuple[int, ...] = ()
    reject: tuple[int, ...] = ()

    def run(self, context: Context) -> Changed:
        context.require_scores(self.accept + self.reject)
        _refuse_seed(context.state, self.reject)
        return context.steer(Judged(self.accept, self.reject))


@stored("pin")
class Pin(Change):
    """Keeps a candidate in every meta-prompt."""

    candidate: int
    on: bool = True

    def run(self, context: Context) -> Changed:
        context.require_scores([self.candidate])
        return context.steer(Pinned(self.candidate, self.on))


@stored("ban")
class Ban(Change):
    """Keeps a candidate out of the memory, even if it is proposed again."""

    candidate: int
    on: bool = True

    def run(self, context: Context) -> Changed:
        context.require_scores([self.candidate])
        if self.on:
            _refuse_seed(context.state, (self.candidate,))
        return context.steer(Banned(self.candidate, self.on))


@stored("choose")
class Choose(Change):
    """Makes a candidate the result, ahead of those that outscore it now."""

    candidate: int

    def run(self, context: Context) -> Changed:
        context.require_scores([self.candidate])
        state = context.state
        accepted = state.status_of(state.candidates[self.candidate]) is PromptStatus.ACCEPTED
        if not accepted or self.candidate not in state.current_scores:
            raise UserError("Only an accepted prompt can be the result.")
        return context.steer(Chosen.among(self.candidate, state.current_scores, state.settings.metric))


@stored("ban_words")
class BanWords(Change):
    """Bans words and phrases, and lifts bans. The result loses its texts that hold a banned word."""

    ban: tuple[str, ...] = ()
    lift: tuple[str, ...] = ()

    def run(self, context: Context) -> Changed:
        state, named = context.state, {each.casefold() for each in self.ban + self.lift}
        kept = [each for each in state.steering.banned_words if each.casefold() not in named]
        action = WordsBanned(tuple(dict.fromkeys(filter(None, map(one_line, (*kept, *self.ban))))))
        best, steering, edit = state.best, state.steering.after(action), list[Event]()
        # A single prompt just gives way to the next in the memory.
        if best and not best.prompt_set.is_single and steering.banned_word_in(best.prompt_set):
            templates = tuple(filter(steering.allows, best.prompt_set.templates)) or (CLASS,)
            sentences = tuple(each for each in best.prompt_set.sentences if steering.allows(each.text))
            left = replace(best.prompt_set, templates=templates, sentences=sentences)
            offer = Proposed(left, HUMAN_ORIGIN, PromptStatus.ACCEPTED, "without banned words", (best.id,))
            edit = _admitted(replace(state, steering=steering), context.scorers(), [offer])
        return context.record(_as_one_action(context.state, [action], edit), narrate(action, state))


@stored("reword")
class Reword(Change):
    """Gives a class another name in the prompts. Its label stays."""

    label: str  # or the class's present name
    name: str

    def run(self, context: Context) -> Changed:
        label, name = find_label(context.state.classes, self.label), one_line(self.name)
        _renamed(context, label, name)
        return context.steer(Renamed(label, name))


@dataclass(frozen=True)
class NameTrial:
    """How the result's templates score on the training images, with one name for a class."""

    name: str
    overall: Score
    own: NameScore | None  # None for a novel class, which has no training images


@stored("try_name")
class TryName(Preview[tuple[NameTrial, NameTrial]]):
    """Scores a class's present name, and another."""

    label: str  # or the class's present name
    name: str

    def run(self, context: Context) -> tuple[NameTrial, NameTrial]:
        label = find_label(context.state.classes, self.label)
        context.update()
        context.scorer("train")
        state = context.state
        templates = (state.result or SEED).templates

        def trial(name: str) -> NameTrial:
            classes = _renamed(context, label, name)
            scoring = scoring_of(context.models.embedder(), state.selection, classes, state.settings.metric)
            by_class = estimator_of(state, scoring.scorers).name_scores(templates)
            own = next((each for each in by_class if each.label == label), None)
            return NameTrial(name, scoring.scorers.train.score([PromptSet(templates)])[0], own)

        present = next(each.name for each in state.classes if each.label == label)
        return trial(present), trial(one_line(self.name))


@dataclass(frozen=True)
class Drafted:
    tokens: tuple[int, int]  # used, and the model's limit
    seen: str  # the text as the model reads it
    problem: str | None = None  # why it cannot be added
    score: Score | None = None
    twin: int | None = None  # a candidate that the model reads the same


@stored("draft")
class Draft(Preview[Drafted]):
    """Checks and scores a prompt set that is being typed."""

    prompt_set: PromptSet
    part: int | None = None  # the text whose tokens are counted; None takes the longest
    scored: bool = True  # False only checks, which is quick

    def run(self, context: Context) -> Drafted:
        scorers, state, draft = context.scorers(), context.state, mend_set(self.prompt_set)
        tokens, problem = scorers.validator.longest(draft, self.part), scorers.validator.problem(draft)
        if word := state.steering.banned_word_in(draft):
            problem = problem or f"“{word}” is banned"
        checked = Drafted((len(tokens.ids), tokens.limit), tokens.seen, problem)
        if problem or not self.scored:
            return checked
        twin = state.fingerprints.get(scorers.validator.fingerprint(draft))
        return replace(checked, score=scorers.score([draft])[0], twin=twin)


def _refuse_seed(state: RunState, ids: tuple[int, ...]) -> None:
    if state.seed and state.seed.id in ids:
        raise UserError("The seed prompt stays: every other prompt is measured against it.")


def _valid_sentences(context: Context, sentences: tuple[Sentence, ...]) -> tuple[Sentence, ...]:
    described = mend_set(SEED.with_sentences(sentences))
    context.models.scoring().require(described)
    return described.sentences


def _renamed(context: Context, label: str, name: str) -> list[ClassName]:
    """The run's classes with one renamed. Refuses a name that is taken, or too long for the model."""
    state, tokens = context.state, context.models.embedder().tokens
    check_class_name(state.classes, label, name)
    check_name_tokens(tokens, state.classes, label, name)
    classes = [replace(each, name=name) if each.label == label else each for each in state.classes]
    validator = Validator(tokens, classes)
    for prompt_set in (SEED, state.result or SEED):
        if problem := validator.problem(prompt_set):
            raise UserError(f"With that name, “{prompt_set.text}” is {problem}.")
    return classes


def _admitted(state: RunState, scorers: Scorers, offers: list[Proposed]) -> list[Event]:
    """Checks and scores the offers, and gives their records."""
    events: list[Event] = list(proposals := scored(scorers, vet(state, scorers, offers)))
    # Typing a prompt again asks for it: its twin goes into the memory.
    twins = {id_ for each in proposals if each.status is PromptStatus.DUPLICATE for id_ in each.parents}
    outside = [id_ for id_ in twins if state.status_of(state.candidates[id_]) is not PromptStatus.ACCEPTED]
    events += rescored(state, scorers, twins)
    if outside:
        events.append(Judged(accept=tuple(sorted(outside))))
    return events


def _as_edit(state: RunState, edit: PromptSet, parent: Candidate) -> PromptSet:
    """Copies the sentences' sources and the fit's recipe from `parent`, since a text file lacks them."""
    before = {(each.label, each.text): each for each in state.completed(parent.prompt_set).sentences}

    def attributed(sentence: Sentence) -> Sentence:
        old = before.get((sentence.label, sentence.text))
        if sentence.source:
            return sentence
        if old is None:
            return replace(
                sentence, source=HUMAN_ORIGIN, pinned=sentence.pinned or sentence.weight != NEW_WEIGHT
            )
        weighed = bool(edit.centring and old.source) and old.weight != sentence.weight
        return replace(
            sentence,
            source=old.source,
            pinned=sentence.pinned or weighed or (old.pinned and bool(old.source)),
        )

    centring, fitted = edit.centring, parent.prompt_set.centring
    if centring and fitted and not centring.recipe:
        centring = replace(centring, recipe=fitted.recipe)
    return PromptSet(edit.templates, tuple(map(attributed, edit.sentences)), centring)


def _as_one_action(state: RunState, first: list[Event], edit: list[Event]) -> list[Event]:
    """Joins the events so that one undo takes them all back. `edit[0]` becomes the run's result."""
    events, start = [*first, *edit], state.last.seq + 1
    if edit and isinstance(proposal := edit[0], Proposed):
        if proposal.score:
            events.append(Chosen(start + len(first), firm=True))
        elif proposal.status is PromptStatus.DUPLICATE:
            events.append(Chosen(proposal.parents[0], firm=True))
    undoable = [
        seq
        for seq, each in enumerate(events, start)
        if isinstance(each, Action) or (isinstance(each, Proposed) and each.score)
    ]
    return [
        replace(each, follows=undoable[0]) if isinstance(each, Caused) and seq in undoable[1:] else each
        for seq, each in enumerate(events, start)
    ]
