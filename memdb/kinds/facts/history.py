"""Telling that two facts are the same, and reading what became of a topic or a statement."""

import json
import re
import unicodedata
from datetime import UTC

from memdb.connections.connection import Connection
from memdb.engine import values
from memdb.engine.catalog import COLLECTION_ID, Address
from memdb.engine.kind import Kind, text_hash
from memdb.records import Fact

# NFC sorts a run of combining marks in quadratic time. As in Unicode's stream-safe format, U+034F cuts it every 30.
_MAYBE_MARKS = re.compile(r"[^\w\s\x00-\u02ff]{30}")


def sameness(text: str) -> str:
    """Equal for texts that differ only in case and spacing. NFKC would also equate 10² with 102."""
    cut = _MAYBE_MARKS.sub("\\g<0>\u034f", values.clean_text(text, "text").casefold())
    folded = unicodedata.normalize("NFC", cut)
    return text_hash(" ".join(folded.split())).hex()


def read_history(connection: Connection, address: Address, topic: str) -> list[Fact]:
    times = ("created_at", "expires_at", "replaced_at")
    rows = connection.rows(
        f"""select key, text, metadata::text, sources::text, {", ".join(f"{time} at time zone 'UTC'" for time in times)}
            from memdb.topic_history({COLLECTION_ID}, :topic::text) with ordinality order by ordinality""",
        **address.lookup,
        topic=topic,
    )
    return [
        Fact.model_validate(
            {"key": key, "text": text, "topic": topic, "metadata": json.loads(metadata), "sources": json.loads(sources)}
            | {name: moment and moment.replace(tzinfo=UTC) for name, moment in zip(times, moments, strict=True)}
        )
        for key, text, metadata, sources, *moments in rows
    ]


def stored_form(connection: Connection, kind: Kind[Fact], address: Address, given: Fact) -> Fact:
    """What a fact that was just written became: itself, an earlier one with its text, or one in its topic's history."""
    same = sameness(given.text)
    rows = connection.rows(
        f"""select {kind.selection} from (
              select * from memdb.facts where (collection_id, sameness) = ({COLLECTION_ID}, :sameness::text)
              and settled and (:topic::text is null or topic = :topic::text) order by topic nulls last limit 1) k,
            lateral (select * from memdb.entries
                     where (collection_id, id) = (k.collection_id, k.entry_id) offset 0) e""",
        **address.lookup,
        sameness=same,
        topic=given.topic,
    )
    if rows:
        return kind.to_record(rows[0])
    past = [fact for fact in read_history(connection, address, given.topic or "") if sameness(fact.text) == same]
    begun = [fact for fact in past if fact.created_at and given.created_at and fact.created_at <= given.created_at]
    # With none, it had expired already.
    return (begun or past or [given])[-1]
