"""The steps of `extract`: finding the turns that are unread, and having the LLM read one prompt's worth of them."""

import re
from datetime import UTC, datetime
from functools import partial

from memdb.collection import Collection
from memdb.connections.connection import Connection
from memdb.engine.catalog import COLLECTION_ID, Catalog
from memdb.engine.writing.adding import store, write_spool
from memdb.engine.writing.validating import spooled
from memdb.errors import ConflictError
from memdb.inference.llms import LLM
from memdb.kinds.facts import applying
from memdb.kinds.facts.extraction import Plan, plan_of
from memdb.kinds.facts.hooks import mark_extracted
from memdb.kinds.facts.prompt import MOST_FACTS, Prompt
from memdb.kinds.facts.turns import Turn, parts_of
from memdb.records import Fact, Message

_FACTS_FOR_A_TURN = 5
# A turn of up to this many characters, such as "Yes, since May", may say nothing without the question before it.
_SHORT = 100
_LAST_QUESTION = re.compile(r"([^.!?\n。\uff1f\u061f]+[?\uff1f\u061f])[^?\uff1f\u061f]*\Z")


class Extractor:
    def __init__(self, facts: Collection[Fact], prompt: Prompt) -> None:
        self._facts, self._ref = facts, facts._ref
        self.prompt = prompt

    def unread(self, said: dict[str, Message], before: Message | None = None) -> list[Turn]:
        """Of what `by_digest` gave. `before` was said just before that."""
        turns: list[Turn] = []
        for digest, message in said.items():
            question = _question(before, message)
            turns += (turn._replace(answers=question) for turn in parts_of(digest, message, self.prompt.longest_turn))
            before = message
        sql = (
            f"select digest from memdb.extracted where collection_id = {COLLECTION_ID} and digest = any (:all::text[])"
        )
        ref, digests = self._ref, [turn.digest for turn in turns]
        rows = ref.provider.read(lambda c: c.rows(sql, **ref.address.lookup, all=digests), primary=True)
        read = {digest for (digest,) in rows}
        return [turn for turn in turns if read.isdisjoint((turn.whole, turn.digest))]

    def read(self, llm: LLM, window: list[Turn], sources: applying.Sources) -> list[Fact]:
        """One call of the LLM, and one transaction. Returns the facts that it stated."""
        ref, messages = self._ref, [turn.message for turn in window]
        # An embedder that cannot be had must fail before the call is paid for.
        if (catalog := ref.refresh(primary=True)) and catalog.source:
            ref.choice.embedder_for(catalog.source, ref.label)
        [(now,)] = ref.provider.read(lambda c: c.rows("select clock_timestamp() at time zone 'UTC'"), primary=True)
        now = now.replace(tzinfo=UTC).astimezone(ref.timezone)
        known = self._known(window, now) if catalog else []
        plan = plan_of(llm.ask(self.prompt.text(known, window, now)), messages, known, now)
        keys = {message.key for message in messages}
        shown = {id_: {key: hashes[key] for key in keys if key in hashes} for id_, hashes in sources.items()}
        stated = self._apply(plan, [turn.digest for turn in window], shown)
        return [fact for fact in stated if (fact.expires_at or now) >= now]

    def _known(self, window: list[Turn], now: datetime) -> list[Fact]:
        """All facts if they fit, and otherwise those that are most related to the turns."""
        # Keys are random, so facts of one time are ordered by their texts, to give the same prompt each time.
        every = sorted(self._facts.scan(limit=MOST_FACTS + 1), key=lambda fact: (fact.created_at or now, fact.text))
        if self.prompt.fitting(every, window, now) == every:
            return every
        found = [self._facts.search(turn.message.text, _FACTS_FOR_A_TURN) for turn in window]
        # Every turn's best fact comes before any turn's second.
        ranked = (hits[rank].item for rank in range(_FACTS_FOR_A_TURN) for hits in found if rank < len(hits))
        return self.prompt.fitting(list({fact.key: fact for fact in ranked}.values()), window, now)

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
        with spooled(ref.kind, [*(new for _, new in plan.replaced), *plan.added]) as spool:
            store(ref, spool, write)
        return stored


def _question(before: Message | None, message: Message) -> str:
    """What a short message answers, if somebody else has just asked something."""
    if before is None or len(message.text) > _SHORT or before.session != message.session:
        return ""
    if (before.speaker, before.role) == (message.speaker, message.role):
        return ""
    found = _LAST_QUESTION.search(before.text[-2 * _SHORT :])
    return found[1].strip() if found else ""
