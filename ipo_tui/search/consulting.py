"""The run's LLM, as the `sentences` stage consults it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ipo_tui.datasets.sheets import Sheet
from ipo_tui.history.events import Consulted
from ipo_tui.prompts.protocols import Ask
from ipo_tui.search.parsing import parse_descriptions
from ipo_tui.search.sources import Sources

_MOST_FROM_A_REPLY = 400  # each is embedded, so a reply that runs on must not hold up the run


def said_by_llm(replies: Sequence[Consulted]) -> dict[str, list[str]]:
    said: dict[str, list[str]] = {label: [] for each in replies for label in each.about}
    for each in replies:
        for label, text in parse_descriptions(each.reply, each.about)[:_MOST_FROM_A_REPLY]:
            said[label].append(text)
    return said


class RunConsultant:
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
