import re
from pathlib import Path

import pytest

from ipo_tui.errors import UserError
from ipo_tui.llm.specs import check_spec, download_note, known_price, redact
from ipo_tui.settings import DEFAULT_LLM, Price, is_service


@pytest.mark.parametrize(
    "spec", ["", "gpt-6-luna", "openai", "openai:", "local: x", "ollama:x", "local:a\0b"]
)
def test_a_malformed_spec_is_answered_with_the_forms(spec):
    with pytest.raises(UserError, match="local:REPO_OR_FOLDER, openai:MODEL"):
        check_spec(spec)


def test_a_missing_key_is_named(spec):
    with pytest.raises(UserError, match=f"{spec.partition(':')[0].upper()}_API_KEY is not set"):
        check_spec(spec)


def test_a_key_that_no_header_can_hold_is_refused_without_being_shown(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-first\nsecond")
    with pytest.raises(UserError, match="copy the key again") as caught:
        check_spec("openai:some-model")
    assert "sk-first" not in str(caught.value)


@pytest.mark.parametrize("url", ["localhost:8000", "http://", "http://localhost:port", "http://[::1"])
def test_a_base_url_must_be_a_web_address(url, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    with pytest.raises(UserError, match="OPENAI_BASE_URL is no web address"):
        check_spec("openai:some-model")


def test_a_folder_must_hold_a_config_and_weights_that_are_no_pickle(tmp_path):
    folder = tmp_path / "model"
    with pytest.raises(UserError, match="no folder"):
        check_spec(f"local:{folder}")
    folder.mkdir()
    with pytest.raises(UserError, match=r"no config\.json"):
        check_spec(f"local:{folder}")
    (folder / "config.json").touch()
    (folder / "pytorch_model.bin").touch()
    with pytest.raises(UserError, match=r"no \.safetensors"):
        check_spec(f"local:{folder}")


@pytest.mark.parametrize("spec", ["none", DEFAULT_LLM])
def test_what_stays_on_this_machine_needs_no_key(spec):
    check_spec(spec)
    assert not is_service(spec)
    assert known_price(spec) is None


def test_a_price_holds_only_at_the_vendors_own_address(monkeypatch):
    assert is_service("anthropic:claude-haiku-4-5")
    assert known_price("anthropic:claude-haiku-4-5") == Price(input=1, output=5)
    assert known_price("anthropic:some-model") is None
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:8000")
    assert known_price("anthropic:claude-haiku-4-5") is None


def test_keys_are_removed_but_placeholders_leave_words_whole(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-secret\n")
    monkeypatch.setenv("OPENAI_API_KEY", "x")
    assert redact("next: sk-ant-secret, sk-ant-secret") == "next: [key], [key]"


def test_a_default_model_is_announced_until_its_weights_are_cached(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    repository = tmp_path / "models--HuggingFaceTB--SmolLM2-1.7B-Instruct"
    snapshot = repository / "snapshots" / ("a" * 40)
    snapshot.mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(snapshot.name)
    for file in ("config.json", "tokenizer_config.json", "model.safetensors"):
        assert download_note(DEFAULT_LLM) == "HuggingFaceTB/SmolLM2-1.7B-Instruct (3.4 GB)"
        (snapshot / file).touch()
    assert download_note(DEFAULT_LLM) is None
    assert download_note("openai:some-model") is None


def test_every_service_model_that_a_sweep_or_a_doc_suggests_has_a_price():
    root = Path(__file__).parents[2]
    text = "".join(path.read_text() for path in (*root.glob("sweeps/*"), *root.glob("docs/*.md")))
    named = set(re.findall(r"anthropic:claude[\w-]+|openai:gpt-[\w.-]*\w", text))
    assert known_price("anthropic:claude-haiku-5-5") == Price(0.1, 0.5)
    assert [each for each in named if not known_price(each)] == []
