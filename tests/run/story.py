"""Writes a history by hand, with no model: scores are whatever the test says they are."""

from ipo_tui.data.selection import Sample, Selection
from ipo_tui.prompts.meta_template import DEFAULT_TEMPLATE
from ipo_tui.prompts.protocols import Reply
from ipo_tui.prompts.scores import ModelFacts, Score
from ipo_tui.prompts.sets import SEED, ClassName, PromptSet
from ipo_tui.run import records as e
from ipo_tui.run.fold import advance, fold
from ipo_tui.settings import Settings

FACTS = ModelFacts("weights", "fp32", "{}")
SELECTION = Selection(
    "pets",
    "/data/pets",
    (ClassName("c", "cat", ("It purrs.",)), ClassName("d", "dog"), ClassName("o", "owl", ("It hoots.",))),
    novel=(2,),
    train=tuple(Sample(f"{'cd'[n // 2]}/{n}.png", n // 2, str(n)) for n in range(4)),
    val=(),
    test=tuple(Sample(f"{'cdo'[n]}/test.png", n, f"t{n}") for n in range(3)),
)


def score(accuracy, loss=1.0, balanced=None):
    return Score(float(accuracy), loss, float(accuracy if balanced is None else balanced), 4)


class Story:
    """Begins with the seed prompt at 50%."""

    def __init__(self, **settings):
        created = e.Created(
            Settings("/data/pets", **{"llm": "openai:m", "strategy": "ipo", "shots": 16} | settings),
            SELECTION,
            DEFAULT_TEMPLATE,
        )
        self.records = [e.Record(1, 0.0, 0, created)]
        self.state = fold(self.records)
        self.add(e.ContextChanged("first", FACTS, ("cat", "dog"), "cpu"))
        self.seed = self.propose(SEED, 50, origin="seed")

    def add(self, *events):
        """Gives the last one's `seq`."""
        for event in events:
            step = self.state.steps_done + 1 if isinstance(event, e.Asked) else len(self.state.steps)
            self.records.append(e.Record(len(self.records) + 1, float(len(self.records)), step, event))
            advance(self.state, self.records[-1])
        return len(self.records)

    def propose(self, prompt, accuracy, loss=1.0, *, origin="llm", status="accepted", balanced=None, **more):
        prompt_set = PromptSet.of(prompt) if isinstance(prompt, str) else prompt
        if accuracy is not None:
            facts = repr(prompt_set), self.state.context.context, score(accuracy, loss, balanced)
            more |= dict(zip(("fingerprint", "context", "score"), facts, strict=True))
        return self.add(e.Proposed(prompt_set, origin, e.PromptStatus(status), **more))

    def step(self, *accuracies, tokens=(100, 20), usd=None):
        """One whole step, with a candidate for each accuracy. Gives their ids."""
        self.add(e.Asked("meta", "openai:m", 5, ()), e.Replied(Reply(0, "reply", *tokens), usd))
        ids = [self.propose(f"try {len(self.records)} <CLASS>", each, reply=0) for each in accuracies]
        self.add(e.StepEnded())
        return ids

    @property
    def memory(self):
        return [each.id for each in self.state.memory]
