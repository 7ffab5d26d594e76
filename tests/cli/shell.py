"""Runs `ipo-tui` in this process, where torch is imported only once."""

import json
from dataclasses import dataclass

from ipo_tui.cli.main import main


@dataclass
class Done:
    status: int
    out: str
    err: str


class Shell:
    def __init__(self, capsys, model, data):
        self._capsys = capsys
        self.data = data
        self.scoring = ["--model", model, "--device", "cpu", "--precision", "fp32"]

    def __call__(self, *arguments):
        self._capsys.readouterr()
        status = main([str(each) for each in arguments])
        return Done(status, *self._capsys.readouterr())

    def text(self, *arguments):
        done = self(*arguments)
        assert done.status == 0, done.err
        return done.out

    def json(self, *arguments):
        return json.loads(self.text(*arguments, "--json"))

    def refusal(self, *arguments):
        """The one line that bad input earns."""
        done = self(*arguments)
        assert (done.status, done.out) == (2, "")
        assert "Traceback" not in done.err
        assert "embedding images" not in done.err.lower()
        last = done.err.splitlines()[-1]
        assert last.startswith("ipo-tui: ")
        return last

    def starting(self, *flags, name="r", data=None):
        """The arguments of an `ipo` run at 4 shots with no LLM, unless `flags` say otherwise."""
        usual = ["--headless", "--llm", "none", "--captioner", "none", "--shots", 4, "--strategy", "ipo"]
        return ["run", data or self.data, "--name", name, *self.scoring, *usual, *flags]

    def start(self, *flags, **options):
        return self.json(*self.starting(*flags, **options))


def tagged(*prompts):
    return "\n".join(f"<INS>{prompt}</INS>" for prompt in prompts)
