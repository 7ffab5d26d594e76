"""Who can read a run, where a key never goes, and what is never run."""

import json
import os
import pickle
import shutil
import stat

import pytest

from ipo_tui.operations.search import Go
from ipo_tui.paths import home
from tests.cli.shell import Shell
from tests.llm.loopback import KEY, Status
from tests.terminal import screen
from tests.trust.processes import ipo
from tests.worker.served import until

# A bug whose message holds the key, as do its local variables.
BUG = """
import os, ipo_tui.run.listing
def rows(self):
    secret = os.environ["OPENAI_API_KEY"]
    raise RuntimeError("a bug with " + secret)
ipo_tui.run.listing.Listing.rows = rows
"""


def test_all_state_is_its_owners_alone_and_holds_no_key_whatever_the_umask(client, service, monkeypatch):
    monkeypatch.setenv("OPENAI_LOG", "debug")
    usual = os.umask(0)
    try:
        run = client(strategy="full", steps=1, novel="half", captioner="openai:m", captions=1, pictures="on")
        service.replies += [f"a caption with {KEY}", Status(400, f"Bad request from {KEY}")]
        for _ in range(2):
            run.do(Go(auto=True))
            run.until_stopped()
    finally:
        os.umask(usual)
    assert run.state.run.status == "finished"
    paths = [home(), *home().rglob("*")]
    assert {"captions", "answers", "worker.log", "run.db-wal"} <= {path.name for path in paths}
    assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []
    assert [path for path in paths if path.is_file() and KEY.encode() in path.read_bytes()] == []


def test_a_crash_shows_its_traceback_without_the_key(service, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(BUG)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    done = ipo("runs")
    with screen() as opened:
        assert (done.returncode, opened.wait_for_exit()) == (1, 1)
    for output in (done.stderr, opened.shown.decode()):
        assert "a bug with [key]" in output
        assert KEY not in output


def test_sending_images_is_said_on_the_screen(client):
    run, said = client(captioner="openai:m", pictures="on", steps=1), "Training images are sent to openai:m"
    for _ in range(2):  # before the first step, and after it
        with screen("resume", "r") as opened:
            until(lambda: all(word.encode() in opened.shown for word in said.split()), opened.read)
        run.do(Go(auto=True))
        run.until_stopped()


class Trap:
    def __init__(self, path):
        self._path = path

    def __reduce__(self):
        return os.mkdir, (str(self._path),)


@pytest.fixture
def cli(capsys, tiny_clip, colours):
    return Shell(capsys, tiny_clip, colours)


def test_a_pickle_is_never_loaded_as_any_file(cli, tiny_clip, tmp_path):
    from tests.vision.tiny import tiny_open_clip

    trap = pickle.dumps(Trap(tmp_path / "sprung"), protocol=2)
    cli.start()
    for name in ("r.jsonl", "data.csv", "split.json", "sweep.toml", "photo.png", "r.pkl"):
        (path := tmp_path / name).write_bytes(trap)
        for command in (("import", path), ("eval", path), ("sweep", path), ("predict", "r", path)):
            assert cli(*command).status == 2
    models = {
        f"hf:{shutil.copytree(tiny_clip[3:], tmp_path / 'hf')}": "hf/pytorch_model.bin",
        tiny_open_clip(tmp_path / "open"): "open/open_clip_pytorch_model.bin",
    }
    for model, weights in models.items():
        next((tmp_path / weights).parent.glob("*.safetensors")).unlink()
        (tmp_path / weights).write_bytes(trap)
        assert "Cannot load" in cli.refusal("eval", cli.data, "--model", model)
    assert not (tmp_path / "sprung").exists()


def test_code_beside_a_model_is_never_run(cli, tiny_clip, tmp_path):
    folder = shutil.copytree(tiny_clip[3:], tmp_path / "model")
    (folder / "own.py").write_text(f"import os; os.mkdir({str(tmp_path / 'sprung')!r})")
    classes = (
        "AutoConfig",
        "AutoModel",
        "AutoModelForCausalLM",
        "AutoModelForImageTextToText",
        "AutoProcessor",
    )
    mapped = dict.fromkeys(classes, "own.Own") | {"AutoTokenizer": ["own.Own", "own.Own"]}
    for name, own in (
        ("config.json", {"model_type": "own"}),
        ("tokenizer_config.json", {"tokenizer_class": "Own"}),
    ):
        (folder / name).write_text(
            json.dumps(json.loads((folder / name).read_text()) | own | {"auto_map": mapped})
        )
    assert "holds a own model" in cli.refusal("eval", cli.data, "--model", f"hf:{folder}")
    for name, flags in (("a", ()), ("b", ("--captioner", f"local:{folder}"))):
        done = cli(*cli.starting("--llm", f"local:{folder}", *flags, name=name))
        assert (done.status, "without remote code" in done.err) == (2, True)
    assert not (tmp_path / "sprung").exists()
