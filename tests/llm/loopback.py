"""A server on 127.0.0.1 that speaks OpenAI's Chat Completions and Anthropic's Messages.

with Service() as service:
    for name, value in service.environment.items():
        monkeypatch.setenv(name, value)
    service.replies += [Status(429, retry_after="0"), "<INS>a map of <CLASS></INS>"]
"""

import base64
import contextlib
import json
import threading
import zlib
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-loopback-0123456789abcdef"


@dataclass
class Answer:
    """A reply with more to it than its text. `usage` is input and output tokens, or None."""

    text: str | None
    cut_off: bool = False
    refused: bool = False
    usage: tuple[int, int] | None = (100, 20)
    thought: str | None = None  # sent apart from the text
    fingerprint: str | None = None  # only OpenAI's protocol has one


@dataclass
class Status:
    """An HTTP error, in the shape of the protocol that was asked."""

    code: int
    message: str = "Something went wrong."
    retry_after: str | None = None
    kind: str | None = None  # the error's `code` for OpenAI, its `type` for Anthropic


@dataclass
class Raw:
    """Status 200 with this body."""

    body: str
    content_type: str = "application/json"


class Blanks:
    """Status 200, and then a line feed every 20 ms, for as long as the client listens."""


@dataclass
class Flood:
    """A body of 100 MB. `finished` is set if the client took all of it."""

    code: int = 200
    gzip: bool = False
    finished: bool = False


class Overflow:
    """The protocol's own answer to a request that does not fit the window."""


class Disconnect:
    """Closes the connection without an answer."""


class Hold:
    """Sets `arrived`, then keeps `reply` back until `release()` or the end of the service."""

    def __init__(self, reply=None):
        self.reply = reply  # None is the service's default
        self.arrived = threading.Event()
        self.released = threading.Event()

    def release(self):
        self.released.set()


MALFORMED = Raw('{"choices": [{"message": ')
REFUSAL = Answer("I cannot help with that.", refused=True)
OVERFLOW = Overflow()
DISCONNECT = Disconnect()


def text_of(body):
    """The text of a chat request, in either protocol."""
    content = body["messages"][-1]["content"]
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if part["type"] == "text")


def pictures_of(body):
    """The files of a chat request's images, in either protocol."""
    content = body["messages"][-1]["content"]
    parts = [] if isinstance(content, str) else [part for part in content if part["type"] != "text"]
    return [
        base64.b64decode(x["source"]["data"] if "source" in x else x["image_url"]["url"].split(",")[1])
        for x in parts
    ]


class Service:
    """Answers each chat call with the next of `replies`, and then with `default(body)`."""

    def __init__(self):
        self.requests = []  # the parsed bodies of the chat calls
        self.headers = []  # and their headers, with names in lower case
        self.replies = []
        self.default = self._new_prompts
        self.models = None  # the ids under /models, or a Status; None has no such route
        self._lock = threading.Lock()
        self._closed = threading.Event()

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.service = self
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.environment = {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": KEY,
        }
        return self

    def __exit__(self, *error):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def hold(self, reply=None):
        """Appends a `Hold` to the replies and gives it."""
        held = Hold(reply)
        self.replies.append(held)
        return held

    def _new_prompts(self, body):
        return "\n".join(f"<INS>view {len(self.requests)} {word} of <CLASS></INS>" for word in "abcde")

    def _answer(self, body, headers):
        with self._lock:
            self.requests.append(body)
            self.headers.append(headers)
            reply = self.replies.pop(0) if self.replies else None
        if reply is None:
            reply = self.default(body)
        if isinstance(reply, Hold):
            reply.arrived.set()
            while not reply.released.wait(0.02):
                if self._closed.is_set():
                    return DISCONNECT
            reply = self.default(body) if reply.reply is None else reply.reply
        return Answer(reply) if isinstance(reply, str) else reply


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        models = self.server.service.models
        route, _, model = self.path.partition("?")[0].partition("/v1/models")
        if models is None or route:
            self._send(404, "Not Found", "text/plain")
        elif isinstance(models, Status):
            self._fail(models)
        elif not model:
            self._send(200, json.dumps({"object": "list", "data": [{"id": name} for name in models]}))
        elif model[1:] in models:
            self._send(200, json.dumps({"id": model[1:]}))
        else:
            self._fail(Status(404, f"The model {model[1:]} does not exist.", kind="model_not_found"))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path not in ("/v1/chat/completions", "/v1/messages"):
            self._send(404, "Not Found", "text/plain")
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        match reply := self.server.service._answer(body, headers):
            case Answer():
                self._send(200, json.dumps((_message if self._anthropic else _completion)(body, reply)))
            case Status():
                self._fail(reply)
            case Overflow() if self._anthropic:
                self._fail(Status(400, "prompt is too long: 210000 tokens > 200000 maximum"))
            case Overflow():
                message = "This model's maximum context length is 8192 tokens."
                self._fail(Status(400, message, kind="context_length_exceeded"))
            case Raw():
                self._send(200, reply.body, reply.content_type)
            case Blanks():
                self.send_response(200)
                self.end_headers()
                with contextlib.suppress(ConnectionError):
                    while not self.server.service._closed.wait(0.02):
                        self.wfile.write(b"\n")
            case Flood():
                self._flood(reply)
            case Disconnect():
                self.close_connection = True
            case _:
                raise TypeError(f"{reply!r} is no reply")

    @property
    def _anthropic(self):
        return "anthropic-version" in self.headers

    def _fail(self, status):
        if self._anthropic:
            body = {"type": "error", "error": {"type": status.kind or "api_error", "message": status.message}}
        else:
            body = {"error": {"message": status.message, "type": "error", "code": status.kind}}
        self._send(status.code, json.dumps(body), retry_after=status.retry_after)

    def _flood(self, flood):
        self.send_response(flood.code)
        self.send_header("Content-Encoding", "gzip" if flood.gzip else "identity")
        self.end_headers()
        packer, megabyte = zlib.compressobj(1, wbits=31), b"a" * 10**6
        with contextlib.suppress(ConnectionError):
            for _ in range(100):
                self.wfile.write(packer.compress(megabyte) if flood.gzip else megabyte)
            flood.finished = True

    def _send(self, code, text, content_type="application/json", retry_after=None):
        data = text.encode()
        with contextlib.suppress(ConnectionError):  # the client gave up, or was killed
            self.send_response(code)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(data)))
            if retry_after is not None:
                self.send_header("Retry-After", str(retry_after))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *arguments):
        pass


def _completion(body, answer):
    message = {"role": "assistant", "content": answer.text, "refusal": None, "reasoning": answer.thought}
    if answer.refused:
        message |= {"content": None, "refusal": answer.text}
    usage = answer.usage and {
        "prompt_tokens": answer.usage[0],
        "completion_tokens": answer.usage[1],
        "total_tokens": sum(answer.usage),
    }
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 0,
        "system_fingerprint": answer.fingerprint,
        "model": body["model"],
        "choices": [
            {"index": 0, "message": message, "finish_reason": "length" if answer.cut_off else "stop"}
        ],
        "usage": usage,
    }


def _message(body, answer):
    thought = [{"type": "thinking", "thinking": answer.thought}] if answer.thought else []
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": thought if answer.text is None else [*thought, {"type": "text", "text": answer.text}],
        "stop_reason": "refusal" if answer.refused else "max_tokens" if answer.cut_off else "end_turn",
        "usage": answer.usage and {"input_tokens": answer.usage[0], "output_tokens": answer.usage[1]},
    }
