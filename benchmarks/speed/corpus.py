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
GCIDE = Path("/usr/share/dictd")
BASE64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
FULL_ROWS = 100_000
DIMENSIONS = 384
SHORTEST, LONGEST = 12, 120
# Whole entries come to nine million tokens, much of it markup, which two cores need over twenty minutes to embed.
EMBEDDED_WORDS = 20
MARKUP = re.compile(r"\\[^\\]*\\|\([^()]*\[[^()]*\)|\[[^\]]*\]")
SAVE_EVERY = 5_000

METHOD = (
    f"The passages are entries of the GCIDE dictionary with {SHORTEST} words or more, cut at {LONGEST}. Each one's "
    f"vector is the default model's for its first {EMBEDDED_WORDS} words, without pronunciations and bracketed notes. "
    "A query is a seeded span of a passage."
)


@dataclass(frozen=True)
class Query:
    text: str
    vector: Vectors
    source: int
    """The row that the text was cut from."""


def read_gcide() -> list[str]:
    """Return the dictionary's distinct entries, shuffled so that any prefix is a fair sample."""
    if not (GCIDE / "gcide.index").exists():
        raise SystemExit(
            f"The corpus is the GCIDE dictionary, and {GCIDE / 'gcide.index'} is missing.\n"
            "On Debian or Ubuntu, run: sudo apt-get install dict-gcide\n"
            f"Elsewhere, copy gcide.index and gcide.dict.dz from that package into {GCIDE}."
        )
    body = gzip.decompress((GCIDE / "gcide.dict.dz").read_bytes())
    spans = set()
    for line in (GCIDE / "gcide.index").read_text("utf-8", "replace").splitlines():
        headword, *span = line.split("\t")
        if not headword.startswith("00-"):
            spans.add(tuple(sum(BASE64.index(c) * 64**i for i, c in enumerate(reversed(n))) for n in span))
    entries = (body[start : start + size].decode("utf-8", "replace").split() for start, size in sorted(spans))
    passages = list(dict.fromkeys(" ".join(words[:LONGEST]) for words in entries if len(words) >= SHORTEST))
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
        # One passage to a line, so that a loader can stream the file.
        draft.write_text(json.dumps(read_gcide(), indent=0))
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
    sources = rng.choices([row for row, text in enumerate(passages) if text.count(" ") + 1 >= words], k=count)
    texts = []
    for row in sources:
        parts = passages[row].split()
        start = rng.randint(0, len(parts) - words)
        texts.append(" ".join(parts[start : start + words]))
    return [Query(*query) for query in zip(texts, embed(texts), sources, strict=True)]
