from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from memdb.arguments import Keys, Mode, OnConflict, Progress, Where
from memdb.collection import Collection
from memdb.connections.connection import Connection
from memdb.connections.long_calls import long_call
from memdb.connections.twins import twin
from memdb.engine import reads, values
from memdb.engine.catalog import COLLECTION_ID, Catalog
from memdb.engine.filters import compile_filter
from memdb.engine.kind import LIVE
from memdb.engine.message_shapes import MessageItem
from memdb.engine.search.searching import RerankerArgument
from memdb.engine.writing import entries
from memdb.engine.writing.adding import store, write_spool
from memdb.engine.writing.selecting import change_selected
from memdb.engine.writing.validating import each_item, spooled
from memdb.errors import InvalidInputError
from memdb.inference.llms import as_llm
from memdb.kinds.facts import history
from memdb.kinds.facts.applying import stored_sources
from memdb.kinds.facts.extractor import Extractor
from memdb.kinds.facts.identity import folded_entity, lineage_of_key
from memdb.kinds.facts.kind import FactKind, clean_topic
from memdb.kinds.facts.prompt import Prompt
from memdb.kinds.facts.turns import by_digest
from memdb.records import Fact, Hit

# What a correction keeps of the fact under its key, unless it gives its own.
_KEPT_FIELDS = {"topic", "sources", "pinned", "entities"}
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
        entities: Sequence[str] | None = None,
    ) -> Fact:
        """Store a fact that is true from `at`, or from now, and return it as it is stored.

        A pinned fact is recalled whatever the query. Repeating or replacing it keeps the pin, which `update` removes.
        `entities` names the people, places and things that it is about.
        """
        fields = {
            "text": text,
            "topic": topic,
            "pinned": pinned,
            "metadata": {} if metadata is None else metadata,
            "entities": [] if entities is None else entities,
            "created_at": None if at is None else values.clean_time(at, "at"),
        }
        fact = self.kind.validated(fields)
        ref, stored = self._ref, fact

        def write(connection: Connection, catalog: Catalog) -> int:
            nonlocal stored
            written = write_spool(connection, catalog, ref, spool)
            stored = history.stored_form(connection, self.kind, ref.address, fact)
            return written

        with spooled(self.kind, fact, ttl=ttl) as spool:
            store(ref, spool, write)
        return stored

    def history(self, topic: str | None = None, *, key: str | None = None) -> list[Fact]:
        """Every fact of a topic, oldest first. Each has `replaced_at`, except the current one if there is one.

        `key` names a current fact instead, which need have no topic.
        """
        if (topic is None) == (key is None):
            raise InvalidInputError("history needs a topic or a key, and not both.")
        if key is not None and (fact := self.get(key)):
            topic = fact.topic
        lineage = lineage_of_key(values.clean_key(key)) if topic is None else clean_topic(topic)
        return self._provider.read(lambda connection: history.read_history(connection, self._ref.address, lineage))

    def about(self, name: str) -> list[Fact]:
        """The current facts that have this name among their entities, in any letter case, oldest first."""
        ref, folded = self._ref, folded_entity(name)
        sql = f"""select {self.kind.selection}
            from (select {COLLECTION_ID} id offset 0) c, unnest(memdb.facts_about(c.id, :folded::text, null)) about(id),
              lateral (select * from memdb.entries where (collection_id, id) = (c.id, about.id) offset 0) e
              {self.kind.join}
            where {LIVE} order by e.created_at, e.key"""
        rows = ref.provider.read(lambda connection: connection.rows(sql, **ref.address.lookup, folded=folded))
        return [self.kind.to_record(row) for row in rows]

    @long_call()
    def extract(
        self,
        messages: MessageItem | Iterable[MessageItem],
        *,
        llm: object | None = None,
        instructions: str | None = None,
    ) -> list[Fact]:
        """Have an LLM add, replace and retract facts as the messages say. Returns those that it stated.

        `instructions` says what is worth keeping. It makes as many calls as MEMDB_LLM_WINDOW needs, and applies each
        reply whole or not at all. Messages that this collection has extracted from before are passed over.
        """
        if (model := as_llm(llm)) is None:
            raise InvalidInputError("extract has no LLM. Pass llm=, or set MEMDB_LLM_MODEL to use an endpoint.")
        extractor, scope = Extractor(self, Prompt(instructions)), self._ref.address.scope
        if not (turns := extractor.unread(by_digest(messages))):
            return []
        keys = [turn.message.key for turn in turns]
        sources = self._provider.read(lambda connection: stored_sources(connection, scope, keys), primary=True)
        return [fact for window in extractor.prompt.windows(turns) for fact in extractor.read(model, window, sources)]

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
    aabout = twin(about)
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
