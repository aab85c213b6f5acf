"""Stand-ins for models, and the pytest plugin. Importing it needs no pytest, and loads and starts nothing."""

import hashlib
import re

__all__ = ["HashEmbedder", "ScriptedLLM"]

# Only pytest reads this, so only pytest imports the fixtures.
pytest_plugins = ["memdb.testing.fixtures"]


class HashEmbedder:
    """Needs no model and no network, and is the same on every machine. Texts are near if they share words."""

    name = "memdb.testing"
    dimensions = 256

    def embed_query(self, text: str) -> list[float]:
        # Each word adds 1 or -1 to every dimension, so unrelated texts have a cosine near 0.
        digests = [hashlib.sha256(word.encode()).digest() for word in re.findall(r"\w+", text.lower())[:500] or [text]]
        signs = [f"{int.from_bytes(digest):0256b}" for digest in digests]
        return [2.0 * column.count("1") - len(signs) for column in zip(*signs, strict=True)]

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [self.embed_query(text) for text in texts]


class ScriptedLLM:
    """Gives its `replies` in order, raising one that is an exception, and keeps the `prompts` that it was given."""

    def __init__(self, *replies: str | Exception) -> None:
        self.replies = list(replies)
        self.prompts: list[str] = []

    def __call__(self, prompt: str) -> str:
        self.prompts.append(prompt)
        if not self.replies:
            raise AssertionError(f"ScriptedLLM has no reply for prompt {len(self.prompts)}. Add one to its replies.")
        reply = self.replies.pop(0)
        if isinstance(reply, Exception):
            raise reply
        return reply
