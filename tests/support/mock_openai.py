"""An OpenAI-compatible server on loopback, which enforces the embedding API's limits.

with MockOpenAI() as server:
    server.configure(monkeypatch, llm_model="mock")
    server.chat = lambda prompt: "[2, 1]"
    server.script(Reply(429), Reply(body="not JSON"))  # the next two answers; later ones are normal
"""

import base64
import json
import re
import struct
import threading
import zlib
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Reply:
    """A scripted answer. `body` is sent as JSON, or as it is if it is a string.

    With `hang`, nothing is ever sent. With `trickle`, blank lines are sent for ever.
    """

    status: int = 200
    body: object = None
    hang: bool = False
    trickle: bool = False
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    path: str
    authorization: str | None
    body: dict
    query: str
    api_key: str | None


class MockOpenAI:
    def __init__(self, dimensions=32):
        self.dimensions = dimensions
        self.chat = lambda prompt: f"echo: {prompt}"
        self.max_inputs = 2048
        self.max_tokens = 8192
        # The worst case: every byte is a token.
        self.count_tokens = lambda text: len(text.encode())
        self.refusal = Reply(400, {"error": {"message": "The input is empty or past a limit."}})
        self.requests = []
        self.embedded = []
        self._scripted = deque()
        self.closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.mock = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def configure(self, monkeypatch, *, llm_model=None, key=None, timeout=None):
        """Point the environment at this server. A setting that is left out is unset."""
        variables = {"MEMDB_LLM_MODEL": llm_model, "OPENAI_API_KEY": key, "MEMDB_LLM_TIMEOUT": timeout}
        for name, value in {**variables, "OPENAI_BASE_URL": self.url, "no_proxy": "127.0.0.1"}.items():
            if value is None:
                monkeypatch.delenv(name, raising=False)
            else:
                monkeypatch.setenv(name, str(value))

    def script(self, *replies):
        """Set the next answers. `None` stands for a normal one."""
        self._scripted.extend(replies)

    def vector(self, text):
        """Hashed word counts, so that texts which share words are close. It is never all zeros."""
        vector = [0.0] * self.dimensions
        for word in re.findall(r"\w+", text.lower()) or [""]:
            vector[zlib.crc32(word.encode()) % self.dimensions] += 1
        return vector

    def answer(self, request):
        self.requests.append(request)
        if self._scripted and (reply := self._scripted.popleft()):
            if reply.hang:
                self.closing.wait()
            return reply
        if request.path == "/v1/embeddings":
            return self._embeddings(request.body)
        if request.path == "/v1/chat/completions":
            message = {"role": "assistant", "content": self.chat(request.body["messages"][-1]["content"])}
            return Reply(body={"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]})
        return Reply(404)

    def _embeddings(self, body):
        sizes = [self.count_tokens(text) for text in body["input"]]
        too_many = len(sizes) > self.max_inputs or sum(sizes) > 300_000
        if too_many or not sizes or not all(0 < size <= self.max_tokens for size in sizes):
            return self.refusal
        self.embedded += body["input"]
        vectors = [self.vector(text) for text in body["input"]]
        if body.get("encoding_format") == "base64":
            vectors = [base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode() for vector in vectors]
        rows = [{"object": "embedding", "index": index, "embedding": vector} for index, vector in enumerate(vectors)]
        # Only the index says which text a vector belongs to.
        return Reply(body={"object": "list", "model": body["model"], "data": rows[::-1]})


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path, _, query = self.path.partition("?")
        reply = self.server.mock.answer(
            Request(path, self.headers["Authorization"], body, query, self.headers["api-key"])
        )
        if reply.hang:
            return
        if reply.trickle:
            self.send_response(200)
            self.end_headers()
            while not self.server.mock.closing.wait(0.01):
                self.wfile.write(b"\n")
            return
        content = {"error": {"message": self.responses[reply.status][0]}} if reply.body is None else reply.body
        payload = (content if isinstance(content, str) else json.dumps(content)).encode()
        self.send_response(reply.status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(payload)))
        for name, value in reply.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *_):
        pass
