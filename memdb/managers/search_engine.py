"""A knowledge base in the shape of MetaGPT's search engine."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeVar, overload

from memdb.concurrency.bridge import run_sync
from memdb.connections.long_calls import long_call
from memdb.connections.twins import offload
from memdb.errors import InvalidInputError
from memdb.handle import Handle
from memdb.inference.llms import as_llm
from memdb.kinds.knowledge.answers import NO_HITS, answer
from memdb.kinds.knowledge.collection import Knowledge
from memdb.kinds.knowledge.ingestion import check_text
from memdb.managers.lazy_database import LazyDatabase
from memdb.records import Hit, Passage

T = TypeVar("T")
Hits = list[Hit[Passage]]

# What MetaGPT asks a search engine for.
DEFAULT_RESULTS = 8


class SearchEngine:
    """Finds passages, ranks them, and summarizes them.

    `ranking` and `summary` replace those steps. Each is a sync or async function of `(query, hits)`, or an object
    with `rank_results(hits)` or `summarize_results(hits)`.
    """

    def __init__(
        self,
        name: str = "default",
        *,
        db: Handle | None = None,
        llm: object | None = None,
        ranking: object | None = None,
        summary: object | None = None,
    ) -> None:
        self.name = name
        self.llm = llm
        self.ranking = ranking
        self.summary = summary
        self._db = LazyDatabase(db)
        as_llm(llm)
        _step(ranking, "ranking", "rank_results")
        _step(summary, "summary", "summarize_results")

    @property
    def knowledge(self) -> Knowledge:
        """The knowledge base itself, for adding files and removing documents."""
        return self._db.get().knowledge(self.name)

    @long_call(anew_after_erase=True)
    def update(self, data: Mapping[str, str]) -> None:
        """Store each text under its source, in place of an earlier one. If any is not acceptable, none is stored."""
        if not isinstance(data, Mapping):
            raise InvalidInputError(f"data must be a dict from source to text, not {type(data).__name__}.")
        for source, text in data.items():
            check_text(source, text)
        knowledge = self.knowledge
        for source, text in data.items():
            knowledge.add_text(source, text)

    def fetch_data(self, query: str, max_results: int = DEFAULT_RESULTS) -> dict[str, str]:
        """The text of the best passages by source: the best source first, and its passages in reading order."""
        passages: dict[str, list[Passage]] = {}
        for hit in self._ranked(query, max_results):
            passages.setdefault(hit.item.source, []).append(hit.item)
        return {
            source: "\n\n".join(passage.text for passage in sorted(found, key=lambda passage: passage.key))
            for source, found in passages.items()
        }

    def search(self, query: str, max_results: int = DEFAULT_RESULTS) -> str:
        """The summary of the best passages: by default the LLM's cited answer, or without one the passages."""
        hits = self._ranked(query, max_results)
        if not hits:
            return NO_HITS
        summarize = _step(self.summary, "summary", "summarize_results")
        if summarize is None:
            return str(answer(query, hits, as_llm(self.llm)))
        text = _awaited(summarize(query, hits))
        if not isinstance(text, str):
            raise InvalidInputError(f"The summary returned {type(text).__name__}. Make it return a str.")
        return text

    async def aupdate(self, data: Mapping[str, str]) -> None:
        await self._offload(lambda: self.update(data))

    async def afetch_data(self, query: str, max_results: int = DEFAULT_RESULTS) -> dict[str, str]:
        return await self._offload(lambda: self.fetch_data(query, max_results))

    @overload
    async def asearch(self, query: str, max_results: int = ..., as_string: Literal[True] = ...) -> str: ...
    @overload
    async def asearch(
        self, query: str, max_results: int = ..., as_string: bool = ...
    ) -> str | list[dict[str, str]]: ...
    async def asearch(
        self, query: str, max_results: int = DEFAULT_RESULTS, as_string: bool = True
    ) -> str | list[dict[str, str]]:
        """`search`; or with `as_string=False` the ranked passages, each as `title`, `link` and `snippet`."""
        if as_string:
            return await self._offload(lambda: self.search(query, max_results))
        passages = [hit.item for hit in await self._offload(lambda: self._ranked(query, max_results))]
        return [{"title": p.heading or p.source, "link": p.source, "snippet": p.text} for p in passages]

    async def _offload(self, call: Callable[[], T]) -> T:
        return await offload(self.knowledge._ref.provider, call)

    def _ranked(self, query: str, max_results: int) -> Hits:
        hits = self.knowledge.search(query, max_results)
        rank = _step(self.ranking, "ranking", "rank_results")
        if rank is None or not hits:
            return hits
        ranked = _awaited(rank(query, hits))
        if not isinstance(ranked, list | tuple) or not all(isinstance(hit, Hit) for hit in ranked):
            raise InvalidInputError("The ranking must return a list of the hits that it was given, best first.")
        return list(ranked)


def _step(given: object, name: str, method: str) -> Callable[[str, Hits], Any] | None:
    if given is None:
        return None
    if not isinstance(given, type):
        if callable(bound := getattr(given, method, None)):
            return lambda query, hits: bound(hits)
        if callable(given):
            return given
    raise InvalidInputError(
        f"{name} must be a function of (query, hits), or an object with {method}(hits), not {type(given).__name__}."
    )


def _awaited(result: object) -> object:
    return run_sync(lambda: result) if inspect.isawaitable(result) else result
