"""The default embedder: all-MiniLM-L6-v2 as int8 ONNX, which needs no torch."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memdb import settings
from memdb.concurrency.once import OncePerProcess
from memdb.inference.failures import model_errors
from memdb.inference.retries import within

NAME = "Xenova/all-MiniLM-L6-v2"
DIMENSIONS = 384
# Stored vectors are comparable only with those of the same weights, so the name must not follow the hub's main branch.
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
# The model reads 256 tokens, of which [CLS] and [SEP] are two.
WINDOW = 254
# The tokenizer's cost grows with all it is given. The short cut fills the window for nearly any text.
SHORT_CUT, LONG_CUT = 4_000, 32_000
# WordPiece gives a word at most this many tokens, so a cut can change no token further back than that.
LONGEST_WORD = 100
# Each thread holds the activations of one text, and past this many they mostly wait for the interpreter.
MAX_THREADS = 16
# Enough for the 23 MB on a line of 2 Mbit/s.
DOWNLOAD_SECONDS = 120


class MiniLM:
    """Embeds each text in a run of its own.

    Int8 activations are scaled over a whole batch, padding included, so in a batch a text's vector would depend on
    its neighbours. Single runs have no padding either, which makes them about as fast.
    """

    name = NAME
    dimensions = DIMENSIONS

    def embed_documents(self, texts: list[str]) -> NDArray[np.float32]:
        vectors = np.empty((len(texts), DIMENSIONS), dtype=np.float32)
        threads = min(len(texts), _cores(), MAX_THREADS)
        if threads <= 1:
            for row, text in enumerate(texts):
                vectors[row] = self.embed_query(text)
            return vectors
        _runtime(NAME)
        # Threads that live for one call leave nothing behind to break in a forked child.
        with ThreadPoolExecutor(threads, thread_name_prefix="memdb-embed") as pool:
            for row, vector in enumerate(pool.map(self.embed_query, texts)):
                vectors[row] = vector
        return vectors

    def embed_query(self, text: str) -> NDArray[np.float32]:
        session, tokenize = _runtime(NAME)
        with model_errors(f'The embedder "{NAME}" failed'):
            tokens = tokenize(text[:SHORT_CUT]).ids
            if len(text) > SHORT_CUT and len(tokens) <= WINDOW + LONGEST_WORD + 2:
                tokens = tokenize(text[:LONG_CUT]).ids
            ids = np.array([[*tokens[:-1][: WINDOW + 1], tokens[-1]]], dtype=np.int64)
            inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            vector: NDArray[np.float32] = session.run(None, inputs)[0][0].mean(axis=0)
        vector /= np.linalg.norm(vector)
        return vector

    def token_window(self) -> tuple[int, Callable[[str], int]]:
        return WINDOW, _count_tokens


def _count_tokens(text: str) -> int:
    _, tokenize = _runtime(NAME)
    with model_errors(f'The tokenizer of "{NAME}" failed'):
        return sum(len(tokenize(text[at : at + LONG_CUT]).ids) - 2 for at in range(0, len(text), LONG_CUT))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _fetch(name: str, *filenames: str) -> list[Path]:
    from huggingface_hub import constants

    # The cache's layout is documented, and the hub's own look-up would first import an HTTP client.
    snapshot = Path(constants.HF_HUB_CACHE, "--".join(["models", *name.split("/")]), "snapshots", REVISION)
    cached = [snapshot / filename for filename in filenames]
    if all(path.is_file() for path in cached):
        return cached
    from huggingface_hub import hf_hub_download

    def download() -> list[Path]:
        return [Path(hf_hub_download(name, filename, revision=REVISION)) for filename in filenames]

    seconds = settings.bound("download_timeout", None, DOWNLOAD_SECONDS)
    advice = (
        "It is fetched once from Hugging Face (23 MB). Check the network and HF_HUB_OFFLINE, copy the model into "
        f"{constants.HF_HUB_CACHE} with cp -rL, or pass embedder=None to search by keyword only."
    )
    with model_errors(f'The default embedder "{name}" could not be downloaded', advice):
        try:
            return within(seconds, download)
        except TimeoutError:
            raise TimeoutError(f"it took over {seconds:g} s. To wait longer, set MEMDB_DOWNLOAD_TIMEOUT") from None


def _load_tokenizer(path: Path) -> Callable[[str], Any]:
    from tokenizers import Tokenizer

    tokenizer: Any = Tokenizer.from_file(str(path))
    # The file asks for padding and truncation to 128. tokenizers 1.0 and 0.2x turn those off differently.
    if hasattr(tokenizer, "compile"):
        return partial(tokenizer.compile().encode, padding=None, truncation=None)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return partial(tokenizer.encode)


def _load(name: str) -> tuple[Any, Callable[[str], Any]]:
    vocabulary, weights = _fetch(name, "tokenizer.json", "onnx/model_quantized.onnx")
    # Official builds of onnxruntime report usage to Microsoft, unless this is set before they start.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    advice = f"If its files are damaged, delete {vocabulary.parents[2]} to have them downloaded again."
    with model_errors(f'The default embedder "{name}" could not be loaded', advice):
        import onnxruntime

        options = onnxruntime.SessionOptions()
        # With no pool of its own, the runtime cannot spin on cores that PostgreSQL needs, and it survives a fork.
        options.intra_op_num_threads = 1
        options.inter_op_num_threads = 1
        session = onnxruntime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])
        return session, _load_tokenizer(vocabulary)


_runtime = OncePerProcess(_load)
