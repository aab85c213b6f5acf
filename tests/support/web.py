"""Calling `memdb.web.app`, in this process or on a port."""

import socket
import threading
from contextlib import contextmanager

import uvicorn
from starlette.testclient import TestClient


class Api:
    """`api("facts", text="...")` posts to /v1/facts with a token, and gives the reply's JSON."""

    def __init__(self, app, token):
        self.token = token
        self.client = TestClient(app, headers={"Authorization": f"Bearer {token}"})

    def __call__(self, path, **body):
        reply = self.client.post(f"/v1/{path}", json=body)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def failure(self, path, **body):
        reply = self.client.post(f"/v1/{path}", json=body)
        return reply.status_code, reply.json()["error"]["message"]

    def pages(self, path, **body):
        pages = [self(path, **body)]
        while pages[-1]["after"] is not None:
            pages.append(self(path, **body, after=pages[-1]["after"]))
        return [page["items"] for page in pages]


@contextmanager
def served(app):
    """The address of a server that runs in a thread."""
    with socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
