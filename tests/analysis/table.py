"""A scorer whose every prediction the test decides."""

from ipo_tui.prompts.scores import Outcome, Score
from ipo_tui.prompts.sets import ClassName


class Table:
    """`predict` gives a prompt's predictions as a string of class digits, like `truth`."""

    metric = "accuracy"

    def __init__(self, truth, predict, loss=lambda text: 1.0):
        self.classes = tuple(ClassName(each, f"class {each}") for each in sorted(set(truth)))
        self._truth, self._predict, self._loss = truth, predict, loss

    def outcomes(self, prompt_set):
        pairs = zip(self._truth, self._predict(prompt_set.text), strict=True)
        return [Outcome(f"{n}.png", int(true), int(said), n / 100) for n, (true, said) in enumerate(pairs)]

    def score(self, prompt_sets):
        scores = []
        for prompt_set in prompt_sets:
            accuracy = 100 * sum(each.correct for each in self.outcomes(prompt_set)) / len(self._truth)
            scores.append(Score(accuracy, self._loss(prompt_set.text), accuracy, len(self._truth)))
        return scores
