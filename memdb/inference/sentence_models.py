"""Embedders and cross-encoders that run in sentence-transformers."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from memdb.concurrency.once import OncePerProcess
from memdb.errors import ModelError
from memdb.inference.failures import model_errors
from memdb.inference.loading import import_extra

# Tokenizers read all of a text before they truncate it. No real text has this many characters for each token.
CHARACTERS_PER_TOKEN = 32
# Assumed for a model that states no window, or a placeholder for one.
LONGEST_WINDOW = 32_768


class SentenceEmbedder:
    """A `SentenceTransformer`, by hub name or folder."""

    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def dimensions(self) -> int:
        return _dimensions(self.name)

    def embed_documents(self, texts: list[str]) -> Any:
        return self._encode(texts, "document", "passage", "corpus")

    def embed_query(self, text: str) -> Any:
        return self._encode([text], "query")[0]

    def token_window(self) -> tuple[int, Callable[[str], int]] | None:
        with _using("SentenceTransformer", self.name) as model:
            if not hasattr(model.tokenizer, "num_special_tokens_to_add"):
                return None
            window = _window(model) - model.tokenizer.num_special_tokens_to_add()
            prompt = _prompt(model, "document", "passage", "corpus") or ""
        return window - self._count_tokens(prompt), self._count_tokens

    def _count_tokens(self, text: str) -> int:
        with _using("SentenceTransformer", self.name) as model:
            step = _window(model) * CHARACTERS_PER_TOKEN
            return sum(
                len(model.tokenizer(text[at : at + step], add_special_tokens=False, verbose=False)["input_ids"])
                for at in range(0, len(text), step)
            )

    def _encode(self, texts: list[str], *prompt_names: str) -> Any:
        with _using("SentenceTransformer", self.name) as model:
            cut = _window(model) * CHARACTERS_PER_TOKEN
            # From version 5, these also choose the route in a model that has one encoder for each side.
            encode = getattr(model, f"encode_{prompt_names[0]}", model.encode)
            return encode([text[:cut] for text in texts], prompt=_prompt(model, *prompt_names), show_progress_bar=False)


class NamedCrossEncoder:
    """A `CrossEncoder`, by hub name or folder."""

    def __init__(self, name: str) -> None:
        self.name = name

    def predict(self, pairs: list[tuple[str, str]]) -> Any:
        with _using("CrossEncoder", self.name) as model:
            cut = min(model.tokenizer.model_max_length, LONGEST_WINDOW) * CHARACTERS_PER_TOKEN
            return model.predict([(query[:cut], text[:cut]) for query, text in pairs], show_progress_bar=False)


def _window(model: Any) -> int:
    return int(min(model.max_seq_length or LONGEST_WINDOW, LONGEST_WINDOW))


def _prompt(model: Any, *names: str) -> str | None:
    return next((model.prompts[name] for name in (*names, model.default_prompt_name) if model.prompts.get(name)), None)


@contextmanager
def _using(kind: str, name: str) -> Iterator[Any]:
    if _torch_inherited:
        # OpenMP's threads do not survive a fork, and torch would wait for them forever.
        sys.modules["torch"].set_num_threads(1)
    model = _model((kind, name))
    # Each call reconfigures the model's tokenizer, so two at once would disturb each other.
    with _turn((kind, name)), model_errors(f'The model "{name}" failed'):
        yield model


def _load(key: tuple[str, str]) -> Any:
    kind, name = key
    if Path(name).is_absolute() and not Path(name).is_dir():
        raise ModelError(f'The model folder "{name}" does not exist. Give a folder or a Hugging Face model name.')
    build = getattr(import_extra("sentence-transformers", f'The model "{name}"'), kind)
    advice = "Check its name or folder and, if it has not been downloaded yet, the network and HF_HUB_OFFLINE."
    with model_errors(f'The model "{name}" could not be loaded', advice):
        # Left to itself, the library asks the hub about every file, even when all of them are cached.
        # If a download was cut short, this fails and the second attempt completes it.
        with suppress(Exception):
            if not Path(name).is_absolute() and _is_cached(kind, name):
                return build(name, trust_remote_code=False, local_files_only=True)
        return build(name, trust_remote_code=False)


def _is_cached(kind: str, name: str) -> bool:
    from huggingface_hub import try_to_load_from_cache

    # Weights that another library cached lack modules.json, and would load with the wrong pooling.
    filename = "modules.json" if kind == "SentenceTransformer" else "config.json"
    owner = "sentence-transformers" if kind == "SentenceTransformer" else "cross-encoder"
    repository = name if "/" in name else f"{owner}/{name}"
    return try_to_load_from_cache(repository, filename, os.environ.get("SENTENCE_TRANSFORMERS_HOME")) is not None


def _after_fork() -> None:
    global _torch_inherited
    _torch_inherited = "torch" in sys.modules


_torch_inherited = False
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)

_model = OncePerProcess(_load)
_turn = OncePerProcess[tuple[str, str], threading.Lock](lambda _: threading.Lock(), survives_fork=False)
_dimensions = OncePerProcess[str, int](lambda name: len(SentenceEmbedder(name).embed_query("dimensions")))
