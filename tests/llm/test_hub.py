"""Downloads from a hub on 127.0.0.1, in a process of its own since the client reads its address once."""

import hashlib
import json
import os
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

COMMIT = "a" * 40
FILES = {
    "config.json": b"{}",
    "tokenizer_config.json": b"{ }",
    "model.safetensors": b"w" * 25_000_000,
    "pytorch_model.bin": b"pickle",
    "own.py": b"code",
    "onnx/config.json": b"{}",
}
SCRIPT = """
import json, sys
from ipo_tui.errors import UserError
from ipo_tui.llm import model_files as hub
from ipo_tui.llm.providers import open_llm

seen = {"progress": []}
for name in ("owner/absent", "owner/pickled"):
    try:
        open_llm(f"local:{name}", lambda: "cpu").check()
    except UserError as error:
        seen[name] = str(error)
open_llm("local:owner/model", lambda: "cpu").check()
seen["after check"] = hub.present_folder("owner/model")
folder = hub.fetch("owner/model", lambda *report: seen["progress"].append(report))
seen["files"] = {path.name: path.stat().st_size for path in folder.iterdir()}
seen["found again"] = hub.present_folder("owner/model") == folder
seen["heavy"] = sorted({"torch", "transformers", "openai", "anthropic"} & set(sys.modules))
print(json.dumps(seen))
"""


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0]
        files = {"/api/models/owner/model": FILES, "/api/models/owner/pickled": ["pytorch_model.bin"]}.get(
            path
        )
        if files:
            siblings = [{"rfilename": name} for name in files]  # without sizes, as from a mirror
            self.send(200, json.dumps({"id": "owner/model", "sha": COMMIT, "siblings": siblings}).encode())
        elif path.startswith("/owner/model/resolve/"):
            self.send(200, FILES[path.rpartition("/")[2]])
        else:
            self.send(404, b"{}")

    do_HEAD = do_GET

    def send(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        if status == 404:
            self.send_header("X-Error-Code", "RepoNotFound")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:-1])
            time.sleep(1 if len(body) > 10**6 else 0)  # a slow link, so that there is progress to report
            self.wfile.write(body[-1:])

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")} | {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path_factory.mktemp("hub")),
        }
        result = subprocess.run(
            [sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True
        )
        server.shutdown()
    assert result.stderr == ""
    return json.loads(result.stdout)


def test_a_check_finds_what_the_hub_lacks_and_downloads_nothing(seen):
    assert "has no owner/absent" in seen["owner/absent"]
    assert "local:/path/to/model" in seen["owner/absent"]
    assert ".safetensors" in seen["owner/pickled"]
    assert seen["after check"] is None
    assert seen["heavy"] == []


def test_a_download_takes_neither_pickles_nor_code_and_happens_once(seen):
    assert seen["files"] == {"config.json": 2, "tokenizer_config.json": 3, "model.safetensors": 25_000_000}
    assert seen["found again"]


def test_a_download_reports_its_megabytes(seen):
    reports = [report for report in seen["progress"] if report[0] == "Downloading owner/model (MB)"]
    assert any(0 < done <= total == 25 for _, done, total in reports)
