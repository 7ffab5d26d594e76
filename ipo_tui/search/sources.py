"""The LLM and the captioner as a search uses them: every reply is recorded before it is read."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ipo_tui.data.images import check_unchanged, rendered
from ipo_tui.data.selection import Sample, Selection
from ipo_tui.data.sheets import Sheet, draw_sheet
from ipo_tui.errors import UserError
from ipo_tui.plugins import Plugin, load_plugin
from ipo_tui.prompts.protocols import LLM, Ask, Captioner, PicturesRefused, Reply, ReplyNeeded
from ipo_tui.run.records import Captioned, Consulted, Requested, RunStatus, StatusChanged, TextOnly
from ipo_tui.run.state import Journal
from ipo_tui.search.replies import parse_descriptions
from ipo_tui.search.stop_rules import why_over_budget
from ipo_tui.settings import parse_temperature
from ipo_tui.stored import digest

_MOST_FROM_A_REPLY = 400  # each is embedded, so a reply that runs on must not hold up the run


@dataclass(frozen=True)
class Sources:
    """A run's journal, with the functions that give an LLM, a captioner or a plug-in for a spec."""

    journal: Journal
    llm: Callable[[str], LLM]
    cached_llm: Callable[[str], LLM]  # answers a question that any run has asked before from the cache
    captioner: Callable[[str], Captioner]
    usd: Callable[[str, Reply], float | None]
    publish: Callable[[Ask], None]  # puts a request where a person can pick it up
    plugin: Callable[[str], Plugin] = load_plugin

    def consult(self, ask: Ask, sheets: tuple[Sheet, ...], about: tuple[str, ...]) -> None:
        """Asks a stage's question about the classes with the labels `about`, and records the replies."""
        state = self.journal.state()
        spec = state.settings.llm
        question = spec, ask.text, ask.count, ask.seed, ask.prefill, sheets, len(state.rounds)
        key = digest(question)
        self.keep_to_budget()
        for reply in self.replies(self.cached_llm(spec), ask, sheets, key, about):
            self.journal.append([Consulted(key, spec, ask.text, reply, self.usd(spec, reply), sheets, about)])

    def replies(
        self,
        llm: LLM,
        ask: Ask,
        sheets: tuple[Sheet, ...],
        key: str | None = None,
        about: tuple[str, ...] = (),
    ) -> Iterator[Reply]:
        """Yields the LLM's replies to `ask`, with `sheets` attached. `key` names a stage's question.

        `PicturesRefused` and `ReplyNeeded` are recorded and raised again, so that the next try can resume.
        """
        state = self.journal.state()
        pictures = tuple(draw_sheet(state.selection, each) for each in sheets)
        ask = replace(ask, pictures=pictures, temperature=parse_temperature(state.settings.temperature))
        try:
            for reply in llm.ask(ask):
                yield reply
                if reply.only_reasoned:  # a larger try follows
                    self.keep_to_budget()
        except PicturesRefused:
            self.journal.append([TextOnly(state.settings.llm)])
            raise
        except ReplyNeeded:
            self.publish(ask)
            paused = StatusChanged(RunStatus.PAUSED, "Waiting for a reply to the request.")
            self.journal.append([paused, Requested(ask.text, state.run.auto, key, sheets, about)])
            raise

    def caption(self, samples: Sequence[Sample], spec: str) -> None:
        """Records a caption from the captioner `spec` for each sample that has none."""
        state = self.journal.state()
        missing = [sample for sample in samples if sample.path not in state.written_captions]
        if spec == "none" or not missing:
            return
        self.keep_to_budget()
        paths = [Path(state.selection.root) / sample.path for sample in missing]
        for path, sample in zip(paths, missing, strict=True):  # a changed file must not be sent
            check_unchanged(path, sample.digest)
        with rendered(paths, state.selection.pixels) as files:
            for reply in self.captioner(spec).describe(files, state.settings.task):
                described = missing[reply.index].path
                self.journal.append([Captioned(described, spec, reply, self.usd(spec, reply))])

    def keep_to_budget(self) -> None:
        """Raises `UserError` if the budget is spent."""
        if reason := why_over_budget(self.journal.state()):
            raise UserError(reason)


def spread(selection: Selection, count: int) -> list[Sample]:
    """`count` training images, from each class in turn, so that a few captions cover many classes."""
    rounds = itertools.zip_longest(*by_class(selection).values())
    return [sample for row in rounds for sample in row if sample][:count]


def by_class(selection: Selection) -> dict[str, list[Sample]]:
    groups: dict[str, list[Sample]] = {}
    for sample in selection.train:
        groups.setdefault(selection.classes[sample.label].label, []).append(sample)
    return groups


def said_by_llm(replies: Sequence[Consulted]) -> dict[str, list[str]]:
    """The phrases in these replies, by label. A class that was asked about has a list, even if empty."""
    said: dict[str, list[str]] = {label: [] for each in replies for label in each.about}
    for each in replies:
        for label, text in parse_descriptions(each.reply, each.about)[:_MOST_FROM_A_REPLY]:
            said[label].append(text)
    return said


class RunConsultant:
    """The `Consultant` of a run, which reads and writes the run's records."""

    def __init__(self, sources: Sources) -> None:
        self._sources, self._state = sources, sources.journal.state
        self._said: dict[str, list[str]] = {}
        self._read = 0

    @property
    def sees(self) -> bool:
        return self._state().llm_sees

    @property
    def by_hand(self) -> bool:
        return self._state().settings.llm == "manual"

    def consult(self, ask: Ask, sheets: tuple[Sheet, ...], about: tuple[str, ...]) -> None:
        self._sources.consult(ask, sheets, about)

    def said(self) -> Mapping[str, Sequence[str]]:
        new = self._state().descriptions[self._read :]
        for label, texts in said_by_llm(new).items():
            self._said.setdefault(label, []).extend(texts)
        self._read += len(new)
        return self._said

    def asked_this_round(self) -> set[str]:
        state = self._state()
        return {label for each in state.descriptions[state.described_before :] for label in each.about}

    def captions(self, paths: Sequence[str]) -> list[str]:
        state = self._state()
        captioner = replace(state.settings, strategy="full").chosen_captioner
        self._sources.caption([each for each in state.selection.train if each.path in paths], captioner)
        captions = self._state().captions
        return [captions[path] for path in paths if captions.get(path)]
