"""The real hub client against a loopback server."""

import hashlib
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import open_clip
import pytest
from huggingface_hub import constants, hf_hub_download

from ipo_tui.errors import Cancelled, UserError
from ipo_tui.prompts.protocols import silent
from ipo_tui.vision.embedder import load_embedder
from ipo_tui.vision.model_files import fetch
from tests.vision.tiny import tiny_open_clip, tiny_transformers

COMMIT = "a" * 40
FILES = {"config.json": b"{}", "model.bin": bytes(3_000_000), "flax.msgpack": b"unwanted", "own.py": b"code"}
WEIGHTS = ("model.safetensors", "model.bin")


def oid(content):
    return hashlib.sha1(content).hexdigest()


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        path = self.path.split("?")[0]
        status, headers = 200, {"X-Repo-Commit": COMMIT}
        if "owner/model" not in path:
            status, headers, body = 404, {"X-Error-Code": "RepoNotFound"}, b""
        elif self.server.faults:
            (status, headers), body = self.server.faults.pop(), b""
        elif path.startswith("/api/"):
            files = [{"rfilename": name, "size": len(content)} for name, content in FILES.items()]
            body = json.dumps({"id": "owner/model", "sha": COMMIT, "siblings": files}).encode()
        elif path.rsplit("/", 1)[1] not in FILES:
            status, headers, body = 404, headers | {"X-Error-Code": "EntryNotFound"}, b""
        else:
            body = FILES[path.rsplit("/", 1)[1]]
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body), "ETag": oid(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            if path.endswith(".bin"):
                self.server.go_on.wait(20)
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.requests, server.go_on, server.faults = 0, threading.Event(), []
    monkeypatch.setattr("ipo_tui.hub.PAUSES", (0, 0))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    endpoint = f"http://127.0.0.1:{server.server_port}"
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)
    monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", endpoint)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    before = set(threading.enumerate())
    yield server
    server.go_on.set()
    for thread in set(threading.enumerate()) - before:
        if thread.name.endswith("(run)"):  # an abandoned download
            thread.join()
    server.shutdown()
    server.server_close()


def test_a_download_reports_its_size_takes_only_what_is_needed_and_happens_once(hub, capfd):
    calls = []

    def progress(*call):
        calls.append(call)
        if call[2]:
            hub.go_on.set()

    folder = fetch("owner/model", WEIGHTS, "hf:FOLDER", progress)
    assert sorted(file.name for file in folder.iterdir()) == ["config.json", "model.bin"]
    assert ("Downloading owner/model (MB)", 0, 3) in calls
    assert capfd.readouterr() == ("", "")
    requests = hub.requests
    assert fetch("owner/model", WEIGHTS, "hf:FOLDER", silent) == folder
    assert hub.requests == requests


def test_a_stalled_download_can_be_cancelled(hub):
    def cancel(doing, done, total):
        if total:
            raise Cancelled

    with pytest.raises(Cancelled):
        fetch("owner/model", WEIGHTS, "hf:FOLDER", cancel)


def test_weights_that_cannot_be_had_are_named_with_the_way_to_a_local_copy(hub, monkeypatch):
    with pytest.raises(UserError, match=r"has no owner/other.*hf:FOLDER"):
        fetch("owner/other", WEIGHTS, "hf:FOLDER", silent)
    with pytest.raises(UserError, match=r"has no model\.safetensors"):
        fetch("owner/model", WEIGHTS[:1], "hf:FOLDER", silent)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(UserError, match=r"Cannot download owner/model .*hf:FOLDER"):
        fetch("owner/model", WEIGHTS, "hf:FOLDER", silent)


def test_a_cache_with_the_weights_alone_is_completed(hub):
    hub.go_on.set()
    hf_hub_download("owner/model", "model.bin")
    folder = fetch("owner/model", WEIGHTS, "hf:FOLDER", silent, ["config.json"])
    assert sorted(file.name for file in folder.iterdir()) == ["config.json", "model.bin"]


def test_a_tag_with_a_bare_tokenizer_on_the_hub_loads_again_with_no_request(hub, tmp_path, monkeypatch):
    tiny_transformers(tmp_path / "tokenizer", "clip")
    saved = tiny_open_clip(tmp_path / "model", text={"hf_tokenizer_name": "owner/model-tokenizer"})
    for file in (*tmp_path.glob("tokenizer/tokenizer*"), *tmp_path.glob("model/*")):
        monkeypatch.setitem(FILES, file.name, file.read_bytes())
    monkeypatch.delitem(FILES, "config.json")  # timm's repositories have none
    architecture = open_clip.get_model_config(saved.removeprefix("open_clip:"))
    monkeypatch.setitem(open_clip.factory._MODEL_CONFIGS, "Tiny", architecture)
    monkeypatch.setitem(open_clip.pretrained._PRETRAINED, "Tiny", {"first": {"hf_hub": "owner/model/"}})
    first = load_embedder("open_clip:Tiny/first", "cpu", "fp32", "auto").texts(["a cat"])
    requests = hub.requests
    assert load_embedder("open_clip:Tiny/first", "cpu", "fp32", "auto").texts(["a cat"]).equal(first)
    assert hub.requests == requests > 0


def test_two_downloads_at_once_both_get_a_whole_file(hub):
    with ThreadPoolExecutor(2) as pool:
        folders = [pool.submit(fetch, "owner/model", WEIGHTS, "hf:FOLDER", silent) for _ in range(2)]
        threading.Timer(0.3, hub.go_on.set).start()
    assert [(each.result() / "model.bin").read_bytes() for each in folders] == [FILES["model.bin"]] * 2


def test_a_passing_error_is_tried_again_and_a_lasting_one_has_the_hubs_words(hub):
    hub.go_on.set()
    hub.faults += [(502, {"X-Error-Message": "upstream is away"})] * 5
    with pytest.raises(UserError, match="HTTP 502: upstream is away"):
        fetch("owner/model", WEIGHTS, "hf:FOLDER", silent)
    assert len(hub.faults) == 2
    assert (fetch("owner/model", WEIGHTS, "hf:FOLDER", silent) / "model.bin").exists()


def test_a_gated_model_names_its_licence_and_the_token(hub):
    hub.faults.append((403, {"X-Error-Code": "GatedRepo"}))
    with pytest.raises(UserError, match="gated; accept its licence and set HF_TOKEN"):
        fetch("owner/model", WEIGHTS, "hf:FOLDER", silent)
