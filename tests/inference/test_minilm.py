import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from memdb.inference.embedders import DEFAULT_MODEL, Embedder, load_embedder, token_window
from memdb.inference.minilm import REVISION

EMBED = (
    "import sys; from memdb.inference.embedders import *; "
    "print(len(load_embedder(DEFAULT_MODEL).embed_query('hello')), *sorted(sys.modules))"
)


@pytest.fixture
def model():
    return load_embedder(DEFAULT_MODEL)


def python(code, **environment):
    return subprocess.run([sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True)


def test_finds_meaning_without_shared_words(model):
    vectors = model.embed_documents(["Bake the bread for an hour", "Speed up a slow join", ""])
    assert isinstance(model, Embedder)
    assert vectors.shape == (3, model.dimensions) == (3, 384)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert np.argmax(vectors @ model.embed_query("my SQL query takes forever")) == 1
    assert model.embed_documents([]).shape == (0, 384)


def test_a_vector_does_not_depend_on_its_batch(model):
    batched = model.embed_documents(["a much longer neighbour " * 20, "sort a list", "数据库"])
    assert np.array_equal(batched[1], model.embed_query("sort a list"))


def test_reads_exactly_its_window(model):
    window, count = token_window(model)
    assert (window, count("cat " * 1000), count("")) == (254, 1000, 0)
    full = model.embed_query("cat " * window)
    assert np.array_equal(model.embed_query("cat " * window + "dog " * 4_000_000), full)
    assert not np.array_equal(model.embed_query("cat " * (window - 1) + "dog"), full)


def test_reads_past_a_long_run_of_spaces(model):
    assert np.array_equal(model.embed_query("black" + " " * 10_000 + "cat"), model.embed_query("black cat"))


def test_works_after_a_fork(model, in_forked_child):
    before = model.embed_documents(["one", "two"]).tolist()
    assert in_forked_child(lambda: model.embed_documents(["one", "two"]).tolist()) == before


def test_a_cached_model_loads_without_an_http_client_or_torch(model):
    model.embed_query("download it")
    dimensions, *modules = python(EMBED).stdout.split()
    assert dimensions == "384"
    assert not {"httpx", "httpx2", "requests", "torch", "openai"} & set(modules)


def test_a_model_that_cannot_be_downloaded_says_what_to_do(tmp_path):
    error = python(EMBED, HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path)).stderr.splitlines()[-1]
    assert error.startswith(f'memdb.errors.ModelError: The default embedder "{DEFAULT_MODEL}" could not be downloaded')
    assert "embedder=None" in error


def test_a_download_that_trickles_ends_at_its_time_limit(tmp_path):
    closing = threading.Event()

    class Trickling(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            for name, value in {"X-Repo-Commit": REVISION, "ETag": '"abc"', "Content-Length": "1000000"}.items():
                self.send_header(name, value)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            while not closing.wait(0.05):
                self.wfile.write(b" ")

    with ThreadingHTTPServer(("127.0.0.1", 0), Trickling) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "no_proxy": "127.0.0.1", "HF_HUB_OFFLINE": "0"}
        ran = python(EMBED, HF_HUB_CACHE=str(tmp_path), MEMDB_DOWNLOAD_TIMEOUT="2", **hub)
        closing.set()
        server.shutdown()
    assert "it took over 2 s. To wait longer, set MEMDB_DOWNLOAD_TIMEOUT" in ran.stderr
