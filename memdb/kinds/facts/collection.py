from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from memdb.arguments import Keys, Mode, OnConflict, Progress, Where
from memdb.collection import Collection
from memdb.connections.connection import Connection
from memdb.connections.long_calls import long_call
from memdb.connections.twins import twin
from memdb.engine import reads, values
from memdb.engine.catalog import COLLECTION_ID, Catalog
from memdb.engine.filters import compile_filter
from memdb.engine.openai_format import MessageItem
from memdb.engine.search.searching import RerankerArgument
from memdb.engine.writing import entries
from memdb.engine.writing.adding import store, write_spool
from memdb.engine.writing.selecting import change_selected
from memdb.engine.writing.validating import each_item, spooled
from memdb.errors import ConflictError, InvalidInputError
from memdb.inference.llms import as_llm
from memdb.kinds.facts import applying, history
from memdb.kinds.facts.extraction import Plan, ask_for_changes, by_digest
from memdb.kinds.facts.hooks import mark_extracted
from memdb.kinds.facts.kind import FactKind, clean_topic
from memdb.records import Fact, Hit, Message

# Together these keep a prompt near 15,000 tokens of English.
_MOST_MESSAGES, _MOST_CHARACTERS, _MOST_FACTS = 200, 50_000, 50
_FACTS_FOR_A_MESSAGE = 5
# What a correction keeps of the fact under its key, unless it gives its own.
_KEPT_FIELDS = {"topic", "sources", "pinned"}
_CORRECTION_BATCH = 200


class Facts(Collection[Fact]):
    """What is true now. A fact replaces the current one of its topic, and the same text is stored once."""

    kind = FactKind()

    @long_call(anew_after_erase=True)
    def remember(
        self,
        text: str,
        *,
        topic: str | None = None,
        at: datetime | None = None,
        ttl: timedelta | None = None,
        metadata: dict[str, Any] | None = None,
        pinned: bool = False,
    ) -> Fact:
        """Store a fact that is true from `at`, or from now, and return it as it is stored.

        A pinned fact is recalled whatever the query. Repeating or replacing it keeps the pin, which `update` removes.
        """
        fields = {"text": text, "topic": topic, "pinned": pinned, "metadata": {} if metadata is None else metadata}
        fact = self.kind.validated(fields | {"created_at": None if at is None else values.clean_time(at, "at")})
        ref, stored = self._ref, self.kind.record_of(fact)

        def write(connection: Connection, catalog: Catalog) -> int:
            nonlocal stored
            written = write_spool(connection, catalog, ref, spool)
            stored = history.stored_form(connection, self.kind, ref.address, fact)
            return written

        with spooled(self.kind, fact, ttl=ttl) as spool:
            store(ref, spool, write)
        return stored

    def history(self, topic: str) -> list[Fact]:
        """Every fact of a topic, oldest first. Each has `replaced_at`, except the current one if there is one."""
        lineage = clean_topic(topic)
        return self._provider.read(lambda connection: history.read_history(connection, self._ref.address, lineage))

    @long_call()
    def extract(self, messages: MessageItem | Iterable[MessageItem], *, llm: object | None = None) -> list[Fact]:
        """Have an LLM add, replace and retract facts as the messages say, all or nothing. Returns those that it stated.

        Messages that this collection has extracted from before are passed over.
        """
        if (model := as_llm(llm)) is None:
            raise InvalidInputError("extract has no LLM. Pass llm=, or set MEMDB_LLM_MODEL to use an endpoint.")
        unread = self._unread(by_digest(messages))
        if not unread:
            return []
        size = sum(len(message.text) for message in unread.values())
        if len(unread) > _MOST_MESSAGES or size > _MOST_CHARACTERS:
            raise InvalidInputError(
                f"extract was given {len(unread):,} new messages of {size:,} characters; the limits are "
                f"{_MOST_MESSAGES} and {_MOST_CHARACTERS:,}. Pass them in parts, oldest first."
            )
        turns, scope = list(unread.values()), self._ref.address.scope
        sources = self._provider.read(lambda c: applying.stored_sources(c, scope, (m.key for m in turns)), primary=True)
        known = self._related(turns)
        [(now,)] = self._provider.read(lambda c: c.rows("select clock_timestamp() at time zone 'UTC'"), primary=True)
        return self._apply(ask_for_changes(model, turns, known, now.replace(tzinfo=UTC)), list(unread), sources)

    def add(
        self,
        items: Fact | str | Iterable[Fact | str],
        *,
        vectors: Iterable[Any] | None = None,
        on_conflict: OnConflict = "replace",
        ttl: timedelta | None = None,
        progress: Progress | None = None,
    ) -> int:
        """Store facts, and return how many were written. One with the key of a current fact corrects that in place."""
        return super().add(self._completed(items), vectors=vectors, on_conflict=on_conflict, ttl=ttl, progress=progress)

    def search(
        self,
        query: str,
        k: int = 5,
        *,
        mode: Mode = "hybrid",
        where: Where | None = None,
        min_similarity: float | None = None,
        vector: Any = None,
        rerank: RerankerArgument = None,
        half_life: timedelta | None = None,
    ) -> list[Hit[Fact]]:
        """The `k` best current facts, by topic and text. Mode "exact" needs only the text."""
        hits = super().search(
            query,
            k,
            mode=mode,
            where=where,
            min_similarity=min_similarity,
            vector=vector,
            rerank=rerank,
            half_life=half_life,
        )
        if mode != "exact":
            return hits
        address, text, compiled = self._ref.address, values.clean_text(query, "query"), compile_filter(self.kind, where)
        found = self._provider.read(lambda c: history.with_exact_text(c, self.kind, address, text, k, compiled))
        return [*(Hit(item=fact, score=1.0, signals={"exact": 1.0}, excerpt=text) for fact in found), *hits][:k]

    def delete(self, keys: Keys | None = None, *, where: Where | None = None) -> int:
        """Remove the current facts that have one of the keys and pass `where`, with their histories.

        It also removes, and counts, past facts that the keys name, or that pass `where` and have no current fact.
        """
        listed, compiled = values.clean_keys(keys), compile_filter(self.kind, where)

        def remove(connection: Connection, collection: int, ids: list[int]) -> int:
            # A fact that this waited for may have been replaced by one that passes `where` too.
            while compiled and set(again := entries.lock_entries(connection, collection, listed, compiled)) != set(ids):
                ids = again
            past = history.delete_past(connection, collection, listed, compiled)
            return past + entries.delete_entries(connection, collection, ids)

        return change_selected(self._ref, listed, where, remove)

    aremember = twin(remember)
    ahistory = twin(history)
    aextract = twin(extract)

    def _completed(self, items: object) -> Iterator[Any]:
        """The items, with each correction given what it leaves out of the fact that is stored under its key."""
        batch: list[Any] = []
        for item in each_item(items):
            try:
                self.kind.to_entry(self.kind.record_of(item))
            except InvalidInputError:
                # It is passed on at once, so that the error can name the line of a file that is being read.
                yield from (*batch, item)
                raise
            batch.append(item)
            if len(batch) == _CORRECTION_BATCH:
                yield from self._completed_batch(batch)
                batch = []
        yield from self._completed_batch(batch)

    def _completed_batch(self, batch: list[Fact | str]) -> Iterator[Fact | str]:
        ref, keys = self._ref, [item.key for item in batch if isinstance(item, Fact)]
        found = (
            ref.provider.read(lambda c: reads.get_records(c, ref.kind, ref.address, keys), primary=True) if keys else []
        )
        stored = {fact.key: fact for fact in found if fact}
        for item in batch:
            if isinstance(item, Fact) and (old := stored.get(item.key)):
                given = {name for name in item.model_fields_set if getattr(item, name) is not None}
                yield item.model_copy(update={name: getattr(old, name) for name in _KEPT_FIELDS - given})
            else:
                yield item

    def _unread(self, said: dict[str, Message]) -> dict[str, Message]:
        """Those that `extract` has not read."""
        sql = (
            f"select digest from memdb.extracted where collection_id = {COLLECTION_ID} and digest = any (:all::text[])"
        )
        rows = self._provider.read(lambda c: c.rows(sql, **self._ref.address.lookup, all=list(said)), primary=True)
        read = {digest for (digest,) in rows}
        return {digest: message for digest, message in said.items() if digest not in read}

    def _related(self, messages: list[Message]) -> list[Fact]:
        if self.count() <= _MOST_FACTS:
            return list(self.scan(order_by="created_at"))
        found = [self.search(message.text, _FACTS_FOR_A_MESSAGE) for message in messages]
        # Every message's best fact comes before any message's second.
        ranked = (hits[rank].item for rank in range(_FACTS_FOR_A_MESSAGE) for hits in found if rank < len(hits))
        return list({fact.key: fact for fact in ranked}.values())[:_MOST_FACTS]

    def _apply(self, plan: Plan, digests: list[str], sources: applying.Sources) -> list[Fact]:
        ref = self._ref
        stored: list[Fact] = []

        def write(connection: Connection, catalog: Catalog) -> int:
            stored.clear()
            if (marked := mark_extracted(connection, catalog.id, digests)) < len(digests):
                if marked:
                    raise ConflictError("Another extract has just read some of these messages. Run it again.")
                return 0
            write_stated = partial(write_spool, connection, catalog, ref, spool)
            stored.extend(applying.apply_plan(connection, ref, catalog.id, plan, write_stated))
            applying.check_sources(connection, sources)
            return len(stored)

        # Replacements go first, so that an added fact is not merged into one that is about to be replaced.
        with spooled(self.kind, [*(new for _, new in plan.replaced), *plan.added]) as spool:
            store(ref, spool, write)
        return stored
