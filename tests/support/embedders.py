"""An embedder for tests that are not about a model."""

import re
import zlib

import numpy as np


class WordEmbedder:
    """Sums one fixed random vector for each word, so texts that share words are near. It records what it embeds."""

    def __init__(self, name="words", dimensions=32):
        self.name = name
        self.dimensions = dimensions
        self.embedded = []

    def embed_query(self, text):
        words = re.findall(r"\w+", text.lower())[:200] or [text]
        seeds = [zlib.crc32(f"{self.name} {word}".encode()) for word in words]
        return sum(np.random.default_rng(seed).standard_normal(self.dimensions) for seed in seeds)

    def embed_documents(self, texts):
        self.embedded += texts
        return [self.embed_query(text) for text in texts]
