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
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Reply:
    """A scripted answer. `body` is sent as JSON, or as it is if it is a string. With `hang`, nothing is ever sent."""

    status: int = 200
    body: object = None
    hang: bool = False


@dataclass
class Request:
    path: str
    authorization: str | None
    body: dict


class MockOpenAI:
    def __init__(self, dimensions=32):
        self.dimensions = dimensions
        self.chat = lambda prompt: f"echo: {prompt}"
        self.requests = []
        self._scripted = deque()
        self._closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.mock = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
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
        self._scripted.extend(replies)

    def vector(self, text):
        """Hashed word counts, so that texts which share words are close. It is never all zeros."""
        vector = [0.0] * self.dimensions
        for word in re.findall(r"\w+", text.lower()) or [""]:
            vector[zlib.crc32(word.encode()) % self.dimensions] += 1
        return vector

    def answer(self, request):
        self.requests.append(request)
        if self._scripted:
            reply = self._scripted.popleft()
            if reply.hang:
                self._closing.wait()
            return reply
        if request.path == "/v1/embeddings":
            return self._embeddings(request.body)
        if request.path == "/v1/chat/completions":
            message = {"role": "assistant", "content": self.chat(request.body["messages"][-1]["content"])}
            return Reply(body={"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]})
        return Reply(404)

    def _embeddings(self, body):
        # The worst case: every byte is a token.
        sizes = [len(text.encode()) for text in body["input"]]
        if not 0 < len(sizes) <= 2048 or min(sizes) == 0 or max(sizes) > 8192 or sum(sizes) > 300_000:
            return Reply(400, {"error": {"message": "The input is empty or past a limit."}})
        vectors = [self.vector(text) for text in body["input"]]
        if body.get("encoding_format") == "base64":
            vectors = [base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode() for vector in vectors]
        rows = [{"object": "embedding", "index": index, "embedding": vector} for index, vector in enumerate(vectors)]
        # Only the index says which text a vector belongs to.
        return Reply(body={"object": "list", "model": body["model"], "data": rows[::-1]})


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = self.server.mock.answer(Request(self.path, self.headers["Authorization"], body))
        if reply.hang:
            return
        content = {"error": {"message": self.responses[reply.status][0]}} if reply.body is None else reply.body
        payload = (content if isinstance(content, str) else json.dumps(content)).encode()
        self.send_response(reply.status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(payload)))
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *_):
        pass
