"""`ExperienceManager.storage`: a collection of experiences with the methods of MetaGPT's engine."""

import functools
import logging
from collections.abc import AsyncIterator, Iterable
from contextlib import nullcontext
from typing import Any
from uuid import uuid4

from memdb.arguments import Mode, Where
from memdb.concurrency.bridge import run_sync
from memdb.errors import EmbedderMismatchError
from memdb.inference.llms import LLM
from memdb.inference.rerankers import LLMReranker
from memdb.kinds.experiences.collection import Experiences
from memdb.kinds.experiences.lessons import LESSONS, TRUSTED
from memdb.managers.experiences.config import ExperiencePoolConfig
from memdb.managers.experiences.rows import ORIGINAL_REQ, original_req_digest, rekeyed, to_experience
from memdb.managers.lazy_database import LazyDatabase
from memdb.managers.retrievers.nodes import NodeWithScore, query_text, to_scored_node
from memdb.records import MAX_SCORE, Experience, Hit
from memdb.settings import MAX_K

logger = logging.getLogger("memdb")

_MODES: dict[str, Mode] = {"hybrid": "hybrid", "bm25": "keyword", "vector": "vector", "chroma": "vector"}
# Most requests have fewer answers than the first page holds, so one query reads them all.
_FIRST_PAGE, _LARGEST_PAGE = 16, 1024
# A perfect experience ranks above an unscored one that is up to this much more relevant.
_SCORE_BONUS = 0.05
# Lessons are a line or two each, so they come on top of `top_k`.
_LESSONS_IN_A_PROMPT = 3


def score_of(exp: Any) -> int | None:
    return exp.metric.score.val if exp.metric and exp.metric.score else None


def _score_order(hit: Hit[Experience]) -> tuple[bool, bool, int]:
    # The scale is not enforced, and only its top counts as perfect: an 11 must not hide a 10.
    score = score_of(hit.item)
    return score == MAX_SCORE, score is not None, score or 0


def _with_score_bonus(relevance: float, score: int | None) -> float:
    return relevance + abs(relevance) * _SCORE_BONUS * min(max(score or 0, 0), MAX_SCORE) / MAX_SCORE


def _same_request(req: str, *filters: Where | None) -> Where | None:
    """The filters, and one that leaves out other requests that are stored as the same text."""
    parts = [part for part in filters if part]
    if (digest := original_req_digest(req)) or "\ufffd" in req:
        parts.append({f"metadata.{ORIGINAL_REQ}": digest or {"$exists": False}})
    return {"$and": parts} if parts else None


class ExperienceStorage:
    """Appends experiences to the collection that `config` names, and finds them."""

    def __init__(self, config: ExperiencePoolConfig, db: LazyDatabase, llm: LLM | None) -> None:
        self._config = config
        self._db = db
        self._llm = llm

    @property
    def collection(self) -> Experiences:
        """The pool, with all of a collection's verbs."""
        return self._db.get().experiences(self._config.collection_name)

    def add_objs(self, objs: Iterable[Any]) -> None:
        """Append experiences. One whose uuid is taken gets a new one, and keeps the old in its metadata."""
        records = [to_experience(obj) for obj in objs]
        # The insert itself tells whether a single uuid is taken.
        stored = self._stored(records) if len(records) > 1 else {}
        while records:
            taken = {None, *stored}
            for position, record in enumerate(records):
                if record.uuid in taken:
                    records[position] = rekeyed(record, uuid4())
                taken.add(record.uuid)
            written = self._insert(records)
            if written == len(records):
                return
            stored = self._stored(records)
            if written:
                # Another writer took some of the uuids since they were looked up.
                records = [record for record in records if stored.get(record.uuid) != record]

    def retrieve(self, query: Any, *, where: Where | None = None, exact: bool = False) -> list[NodeWithScore]:
        """`aretrieve`, for sync code."""
        return run_sync(lambda: self.aretrieve(query, where=where, exact=exact))

    async def aretrieve(self, query: Any, *, where: Where | None = None, exact: bool = False) -> list[NodeWithScore]:
        """Up to `top_k` nodes: answers to this very request, best score first, then similar ones unless `exact`."""
        req, k = query_text(query), self._config.top_k
        hits = await self._best_identical(req, where, k)
        if not exact and len(hits) < k:
            answered = bool(hits) and score_of(hits[0].item) == MAX_SCORE
            reranker = self._reranker if self._config.use_llm_ranker and not answered else None
            known, found = {hit.item.uuid for hit in hits}, await self._best_similar(req, where, k, reranker)
            top = max([1.0, *(hit.score for hit in found)])
            hits = [hit.model_copy(update={"score": top}) for hit in hits]
            # Left out: another request that equals this one only as stored, with U+FFFD. A judge would accept it.
            hits += [hit for hit in found if hit.item.uuid not in known and hit.item.req != req]
        return [to_scored_node(hit) for hit in hits[:k]]

    async def identical(self, req: str, where: Where | None = None) -> AsyncIterator[Experience]:
        """Every answer to this very request, newest first."""
        async for exp in self.collection.ascan(_same_request(req, {"req": req}, where), order_by="-created_at"):
            exp.req = req
            yield exp

    async def lessons(self, req: str, where: Where) -> list[Experience]:
        """The lessons that suit the request best, by relevance and feedback, without those that keep failing."""
        collection, config = self.collection, self._config
        # Most pools have none, and then the request need not be embedded again.
        if not await collection.acount(LESSONS):
            return []
        hits = await collection.asearch(
            req,
            _LESSONS_IN_A_PROMPT,
            mode=_MODES[config.retrieval_type],
            where={"$and": [where, TRUSTED]},
            min_similarity=config.min_similarity,
        )
        return [hit.item for hit in hits]

    def persist(self, persist_dir: object = None, **kwargs: object) -> None:
        """Nothing is left to do: each write is committed when it returns."""

    def count(self) -> int:
        return self.collection.count()

    def clear(self, **kwargs: object) -> int:
        """Remove every experience, and return how many there were."""
        return self.collection.clear()

    @functools.cached_property
    def _reranker(self) -> LLMReranker | None:
        if self._llm is None:
            # MetaGPT's config has the flag on by default, so this is no error.
            logger.warning("use_llm_ranker is ignored, as there is no LLM. Pass llm=, or set MEMDB_LLM_MODEL.")
            return None
        return LLMReranker(self._llm)

    def _stored(self, records: list[Experience]) -> dict[Any, Experience]:
        keys = [record.uuid for record in records if record.uuid]
        db = self._db.get()
        # A transaction reads from the primary. A replica may not know yet that a uuid is taken.
        with nullcontext(db) if db._provider.joined else db.transaction() as primary:
            found = primary.experiences(self._config.collection_name).scan({"key": {"$in": keys}})
            return {record.uuid: record for record in found}

    def _insert(self, records: list[Experience]) -> int:
        if self._config.retrieval_type == "bm25":
            keyword_only = self._db.get().experiences(self._config.collection_name, embedder=None)
            try:
                return keyword_only.add(records, on_conflict="skip")
            except EmbedderMismatchError:
                logger.debug("The pool was created with vectors, so new rows get them too.")
        return self.collection.add(records, on_conflict="skip")

    async def _best_similar(
        self, req: str, where: Where | None, k: int, reranker: LLMReranker | None
    ) -> list[Hit[Experience]]:
        config = self._config
        search = functools.partial(
            self.collection.asearch,
            req,
            mode=_MODES[config.retrieval_type],
            where=where,
            min_similarity=config.min_similarity,
        )
        if reranker is not None:
            return sorted(
                await search(k, rerank=reranker), key=lambda hit: (hit.score, _score_order(hit)), reverse=True
            )
        size = min(MAX_K, max(k + 1, _FIRST_PAGE))
        while True:
            page = await search(size)
            best = sorted(
                page,
                key=lambda hit: (_with_score_bonus(hit.score, score_of(hit.item)), _score_order(hit)),
                reverse=True,
            )[:k]
            # Another page is read only if a perfect experience on it could still be among the best.
            if (
                len(page) < size
                or size >= _LARGEST_PAGE
                or _with_score_bonus(page[-1].score, MAX_SCORE)
                <= _with_score_bonus(best[-1].score, score_of(best[-1].item))
            ):
                return best
            size = min(4 * size, _LARGEST_PAGE)

    async def _best_identical(self, req: str, where: Where | None, k: int) -> list[Hit[Experience]]:
        size = max(k + 1, _FIRST_PAGE)
        found = page = await self._identical(req, size, where)
        if len(page) == size:
            found = await self._identical(req, k, where, {"score": MAX_SCORE}) + page
        while True:
            found = sorted({hit.item.uuid: hit for hit in found}.values(), key=_score_order, reverse=True)[:k]
            if len(page) < size or (lowest := score_of(found[-1].item)) == MAX_SCORE:
                return found
            # Exact search gives the newest, so keep asking for better than the worst that is held.
            better = {"$exists": True} if lowest is None else {"$gt": lowest}
            page = await self._identical(req, size, where, {"score": better | {"$ne": MAX_SCORE}})
            found += page

    async def _identical(self, req: str, k: int, *filters: Where | None) -> list[Hit[Experience]]:
        hits = await self.collection.asearch(req, k, mode="exact", where=_same_request(req, *filters))
        for hit in hits:
            hit.item.req = req
        return hits
