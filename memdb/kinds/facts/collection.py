from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from memdb.collection import Collection
from memdb.connections.connection import Connection
from memdb.connections.long_calls import long_call
from memdb.connections.twins import twin
from memdb.engine import values
from memdb.engine.catalog import COLLECTION_ID, Catalog
from memdb.engine.kind import Kind, Recalled
from memdb.engine.openai_format import MessageItem
from memdb.engine.writing import entries
from memdb.engine.writing.adding import store, write_spool
from memdb.engine.writing.validating import spooled
from memdb.errors import ConflictError, InvalidInputError
from memdb.inference.llms import as_llm
from memdb.kinds.facts import history
from memdb.kinds.facts.extraction import Plan, ask_for_changes, by_digest
from memdb.kinds.facts.hooks import FactHooks, mark_extracted
from memdb.kinds.facts.tables import FactRow
from memdb.records import Fact, Message

# Together these keep a prompt near 15,000 tokens of English.
_MOST_MESSAGES, _MOST_CHARACTERS, _MOST_FACTS = 200, 50_000, 50
_FACTS_FOR_A_MESSAGE = 5


class _FactKind(Kind[Fact]):
    def __init__(self) -> None:
        super().__init__(
            "facts",
            since="0005",
            record=Fact,
            table=FactRow,
            searched=["text"],
            shown={"key": "key", "topic": "topic", "text": "text"},
            hooks=FactHooks(),
            recalled=Recalled(
                "Facts",
                lambda fact: f"{fact.topic}: {fact.text}" if fact.topic else fact.text,
                highest_floor=lambda *_: 0.3,
            ),
        )
        del self.fields["sameness"]
        # These decide which fact is current, which only adding settles.
        self.settable = [name for name in self.settable if name not in {"topic", "created_at", "replaced_at"}]

    def record_of(self, item: object) -> object:
        return Fact(text=item) if isinstance(item, str) else item

    def columns_of(self, record: Fact) -> dict[str, Any]:
        if not record.text.strip():
            raise InvalidInputError("A fact's text cannot be blank.")
        return {
            "topic": None if record.topic is None else _clean_topic(record.topic),
            "sources": record.sources,
            "sameness": history.sameness(record.text),
            "settled": False,
        }

    def fields_of(self, columns: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in columns.items() if name in Fact.model_fields}


def _clean_topic(topic: object) -> str:
    if not (cleaned := values.clean_key(topic, "topic")):
        raise InvalidInputError("topic cannot be empty. For a fact with no topic, give None.")
    return cleaned


class Facts(Collection[Fact]):
    """What is true now. A fact replaces the current one of its topic, and the same text is stored once."""

    kind = _FactKind()

    @long_call(anew_after_erase=True)
    def remember(
        self,
        text: str,
        *,
        topic: str | None = None,
        at: datetime | None = None,
        ttl: timedelta | None = None,
        metadata: dict[str, Any] | None = None,
    ) -> Fact:
        """Store a fact that is true from `at`, or from now, and return it as it is stored."""
        fields = {"text": text, "topic": topic, "metadata": {} if metadata is None else metadata}
        fact = self.kind.validated(fields | {"created_at": None if at is None else values.clean_time(at, "at")})
        return self._apply(Plan([fact], [], []), [], ttl)[0]

    def history(self, topic: str) -> list[Fact]:
        """Every fact of a topic, oldest first. The last is the current one, and has no `replaced_at`."""
        topic = _clean_topic(topic)
        return self._provider.read(lambda connection: history.read_history(connection, self._ref.address, topic))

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
        turns = list(unread.values())
        return self._apply(ask_for_changes(model, turns, self._related(turns)), list(unread), None)

    aremember = twin(remember)
    ahistory = twin(history)
    aextract = twin(extract)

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

    def _apply(self, plan: Plan, digests: list[str], ttl: timedelta | None) -> list[Fact]:
        ref = self._ref
        stored: list[Fact] = []

        def write(connection: Connection, catalog: Catalog) -> int:
            stored.clear()
            if digests and (marked := mark_extracted(connection, catalog.id, digests)) < len(digests):
                if marked:
                    raise ConflictError("Another extract has just read some of these messages. Run it again.")
                return 0
            if plan.affected:
                held = entries.lock_entries(connection, catalog.id, [fact.key for fact in plan.affected], None)
                if len(held) < len(plan.affected):
                    raise ConflictError("A fact changed while the LLM was reading it. Run extract again.")
                doomed = entries.lock_entries(connection, catalog.id, [fact.key for fact in plan.deleted], None)
                entries.delete_entries(connection, catalog.id, doomed)
            written = write_spool(connection, catalog, ref, spool)
            stored.extend(history.stored_form(connection, self.kind, ref.address, fact) for fact in plan.stated)
            return written

        with spooled(self.kind, plan.stated, ttl=ttl) as spool:
            store(ref, spool, write)
        return stored
