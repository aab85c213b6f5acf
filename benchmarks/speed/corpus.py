"""The passages, their vectors and the queries, made once and kept in the work folder."""

import gzip
import json
import random
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.speed import WORK

Vectors = NDArray[np.float32]

PASSAGES, VECTORS = WORK / "passages.json", WORK / "vectors.npy"
GCIDE = Path("/usr/share/dictd/gcide.dict.dz")
FULL_ROWS = 100_000
DIMENSIONS = 384
PASSAGE_WORDS, QUERY_WORDS = 40, (8, 40)
# Whole passages come to ten million tokens, much of it markup, which two cores need over twenty minutes to embed.
EMBEDDED_WORDS = 20
MARKUP = re.compile(r"\\[^\\]*\\|\([^()]*\[[^()]*\)|\[[^\]]*\]")
SAVE_EVERY = 5_000


@dataclass(frozen=True)
class Query:
    text: str
    vector: Vectors
    source: int
    """The row that the text was cut from."""


def read_gcide() -> list[str]:
    """Return distinct passages of the dictionary, shuffled so that any prefix is a fair sample."""
    if not GCIDE.exists():
        raise SystemExit(f"The corpus is the GCIDE dictionary, and {GCIDE} is missing. Install Debian's dict-gcide.")
    words = gzip.decompress(GCIDE.read_bytes()).decode("utf-8", "replace").split()
    ends = range(PASSAGE_WORDS, len(words), PASSAGE_WORDS)
    passages = list(dict.fromkeys(" ".join(words[end - PASSAGE_WORDS : end]) for end in ends))
    random.Random(0).shuffle(passages)
    return passages[:FULL_ROWS]


def embed(texts: list[str]) -> Vectors:
    from memdb.inference.embedders import DEFAULT_MODEL, load_embedder

    return np.asarray(load_embedder(DEFAULT_MODEL).embed_documents(texts), dtype=np.float32)


def opening(passage: str) -> str:
    words = re.findall(r"[A-Za-z]{2,}|\ba\b(?!\.)", MARKUP.sub(" ", passage))
    return " ".join(words[:EMBEDDED_WORDS]) or passage


def prepare(rows: int) -> tuple[list[str], Vectors]:
    """Return the first passages and their vectors, making whatever the work folder lacks."""
    WORK.mkdir(exist_ok=True)
    draft = WORK / "draft.npy"
    if not PASSAGES.exists():
        draft.write_text(json.dumps(read_gcide()))
        draft.replace(PASSAGES)
    passages = json.loads(PASSAGES.read_text())[:rows]
    vectors = np.load(VECTORS) if VECTORS.exists() else np.empty((0, DIMENSIONS), np.float32)
    while (done := len(vectors)) < len(passages):
        print(f"Embedding the corpus, once: {done:,} of {len(passages):,}", file=sys.stderr)
        vectors = np.concatenate([vectors, embed([opening(text) for text in passages[done : done + SAVE_EVERY]])])
        np.save(draft, vectors)
        draft.replace(VECTORS)
    return passages, vectors[:rows]


def make_queries(passages: list[str], words: int, count: int) -> list[Query]:
    """Cut spans of `words` words from passages, the same ones on every run."""
    rng = random.Random(words)
    sources = rng.sample(range(len(passages)), count)
    texts = []
    for row in sources:
        parts = passages[row].split()
        start = rng.randint(0, len(parts) - words)
        texts.append(" ".join(parts[start : start + words]))
    return [Query(*query) for query in zip(texts, embed(texts), sources, strict=True)]
