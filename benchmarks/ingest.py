"""How the time and memory of `ingest` grow with the number of pages, and what a second run costs.

    python -m benchmarks.ingest [--pages 100 1000] [--pages-per-file 10] [--embedder counting] [--url URL]

Each size runs in a process of its own, on generated PDFs. The status is 1 if a second run embeds anything.
"""

import argparse
import multiprocessing
import random
import resource
import sys
import tempfile
import time
import uuid
import zlib
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

import memdb
from benchmarks.speed.places import running_server
from memdb.inference.embedders import DEFAULT_DIMENSIONS, load_embedder

WORDS_PER_SENTENCE, SENTENCES_PER_PARAGRAPH, PARAGRAPHS_PER_PAGE = 14, 5, 5


class Result(NamedTuple):
    passages: int
    seconds: float
    embedded: int
    peak_mib: float
    second_seconds: float
    second_embedded: int


class Noise:
    """Costs next to nothing, so that what is timed is memdb's own work."""

    name, dimensions = "noise", DEFAULT_DIMENSIONS

    def embed_query(self, text: str) -> Any:
        return np.random.default_rng(zlib.crc32(text.encode())).standard_normal(self.dimensions)

    def embed_documents(self, texts: list[str]) -> Any:
        return [self.embed_query(text) for text in texts]


def write_pdfs(folder: Path, pages: int, per_file: int) -> None:
    from tests.documents.builders import write_pdf

    generator = random.Random(0)
    words = ["".join(generator.choices("aeioubdklmnrst", k=generator.randint(2, 8))) for _ in range(5000)]

    def paragraph() -> str:
        # Log-uniform ranks, as in natural text.
        ranks = [int(len(words) ** generator.random()) - 1 for _ in range(WORDS_PER_SENTENCE * SENTENCES_PER_PARAGRAPH)]
        sentences = (ranks[at : at + WORDS_PER_SENTENCE] for at in range(0, len(ranks), WORDS_PER_SENTENCE))
        return " ".join(" ".join(words[rank] for rank in sentence).capitalize() + "." for sentence in sentences)

    for first in range(0, pages, per_file):
        numbers = range(first, min(first + per_file, pages))
        texts = ["\n".join([f"# Section {n}", *(paragraph() for _ in range(PARAGRAPHS_PER_PAGE))]) for n in numbers]
        write_pdf(folder / f"{first:06}.pdf", texts)


def measure(url: str, folder: Path, model: str) -> Result:
    embedder = Noise() if model == "counting" else load_embedder(model)
    embed, embedded = type(embedder).embed_documents, 0

    def counting(self: Any, texts: list[str]) -> Any:
        nonlocal embedded
        embedded += len(texts)
        return embed(self, texts)

    with memdb.connect(url, embedder=embedder) as db, patch.object(type(embedder), "embed_documents", counting):
        db.migrate()
        knowledge = db.knowledge(f"benchmark-{uuid.uuid4().hex}")

        def timed(path: Path) -> tuple[float, int]:
            before, start = embedded, time.perf_counter()
            if failed := knowledge.ingest(path).failed:
                raise RuntimeError(failed[0].reason)
            return time.perf_counter() - start, embedded - before

        try:
            timed(folder / "warm-up")
            knowledge.clear()
            first, second = timed(folder / "pages"), timed(folder / "pages")
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
            return Result(knowledge.count(), *first, peak, *second)
        finally:
            knowledge.drop()


def in_own_process(function: Any, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def prepare(folder: Path, pages: int, per_file: int) -> None:
    for name, count in (("warm-up", 1), ("pages", pages)):
        (folder / name).mkdir()
        write_pdfs(folder / name, count, per_file)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pages", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--pages-per-file", type=int, default=10)
    parser.add_argument("--embedder", default="counting", help="a model's name, or `counting`, which only counts")
    parser.add_argument("--url", help="a scratch database; default: the benchmarks' own embedded server")
    options = parser.parse_args()

    print("| pages | passages | seconds | per page, to the first row | peak MiB | embedded | second run | embedded |")
    print("|---|---|---|---|---|---|---|---|")
    results: list[Result] = []
    with nullcontext(options.url) if options.url else running_server() as url:
        for pages in options.pages:
            with tempfile.TemporaryDirectory() as folder:
                # A child starts with its parent's peak memory, so this process must stay small.
                in_own_process(prepare, Path(folder), pages, options.pages_per_file)
                results.append(result := in_own_process(measure, url, Path(folder), options.embedder))
            ratio = (result.seconds / pages) / (results[0].seconds / options.pages[0])
            print(
                f"| {pages:,} | {result.passages:,} | {result.seconds:.1f} | {ratio:.2f} | {result.peak_mib:.0f} "
                f"| {result.embedded:,} | {result.second_seconds:.2f} s | {result.second_embedded:,} |",
                flush=True,
            )
    return int(any(result.second_embedded for result in results))


if __name__ == "__main__":
    sys.exit(main())
