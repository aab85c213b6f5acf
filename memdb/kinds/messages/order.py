"""Reading sessions in the order of adding, and taking the last message off one."""

import json
import re

from memdb.connections.connection import Connection, Row
from memdb.engine.catalog import COLLECTION_ID, Address
from memdb.engine.kind import LIVE, Kind
from memdb.engine.message_shapes import TOOL_ROLES
from memdb.engine.writing.entries import delete_entries, lock_entries
from memdb.records import Message

_ENTRY = f"""lateral (select * from memdb.entries e
    where (e.collection_id, e.id) = (k.collection_id, k.entry_id) and {LIVE} offset 0) e"""
# In a payload as JSON: how each library names the call that a result answers.
_CALL_ID = re.compile(r'"(?:(?:tool_)?call_id|tool_use_id|tool(?:Use|Call)Id)": ("[^"]+")')
_FIRST_SESSION = f"""select k.session from memdb.messages k, {_ENTRY} where k.collection_id = {COLLECTION_ID} and {{}}
    order by k.session limit 1"""
# It jumps from one session to the next, so its cost does not grow with their lengths.
_SESSIONS = f"""with recursive found(previous) as (
    select ({_FIRST_SESSION.format("true")})
    union all select ({_FIRST_SESSION.format("k.session > previous")}) from found where previous is not null)"""


def latest(
    connection: Connection,
    kind: Kind[Message],
    address: Address,
    session: str,
    limit: int | None,
    before: str | None = None,
) -> list[Row]:
    """Newest first. With a limit that it cannot see, the planner walks the index instead of sorting the session."""
    earlier = f"""and (k.added_at, k.entry_id + 0) < (
        select m.added_at, m.entry_id from memdb.messages m where (m.collection_id, m.entry_id) = ({COLLECTION_ID}, (
          select id from memdb.entries where (collection_id, key) = ({COLLECTION_ID}, :before::text))))"""
    return connection.rows(
        f"""select {kind.selection} from memdb.messages k, {_ENTRY}
            where k.collection_id = {COLLECTION_ID} and k.session = :session::text {"" if before is None else earlier}
            order by k.added_at desc, k.entry_id + 0 desc limit (select :most::bigint)""",
        **address.lookup,
        session=session,
        most=limit,
        before=before,
    )


def after_cut_calls(messages: list[Message]) -> list[Message]:
    """The end of a session, from where each tool result has its call. Calls made at once have their results later."""
    start = 0
    calls: list[str] = []
    for position, message in enumerate(messages):
        payload = json.dumps(message.payload)
        answered = _CALL_ID.findall(payload) if message.role in ("user", *TOOL_ROLES) else []
        if answered:
            cut_off = not any(call_id in call for call in reversed(calls) for call_id in answered)
        elif message.role in TOOL_ROLES:
            # An mcp_call of the Responses API holds both the call and its result.
            cut_off = not calls and '"type": "mcp_call"' not in payload
        elif message.text:
            break
        else:
            calls.append(payload)
            continue
        if cut_off:
            start, calls = position + 1, []
    return messages[start:]


def session_names(connection: Connection, address: Address) -> list[str]:
    rows = connection.rows(f"{_SESSIONS} select previous from found where previous is not null", **address.lookup)
    return [name for (name,) in rows]


def last_of_each(
    connection: Connection, kind: Kind[Message], address: Address, limit: int, after: str | None
) -> list[Row]:
    """Each session's last message, newest first. A row ends with its position, which `after` takes."""
    return connection.rows(
        f"""{_SESSIONS} select last.* from found, lateral (
              select {kind.selection}, e.created_at as said_at, json_build_array(e.created_at, k.session)::text
              from memdb.messages k, {_ENTRY} where k.collection_id = {COLLECTION_ID} and k.session = previous
              order by k.added_at desc, k.entry_id + 0 desc limit 1) last
            where :after::text is null
              or (said_at, previous) < ((:after::text::json ->> 0)::timestamptz, :after::text::json ->> 1)
            order by said_at desc, previous desc limit :most::int""",
        **address.lookup,
        after=after,
        most=limit,
    )


def pop(connection: Connection, kind: Kind[Message], address: Address, collection: int, session: str) -> Message | None:
    sql = "select 1 from memdb.lock_names(:collection::bigint, array[:session::text])"
    connection.rows(sql, collection=collection, session=session)
    # A delete or an update does not take the session's lock, so the last message is read again once it is locked.
    locked: dict[str, list[int]] = {}
    while rows := latest(connection, kind, address, session, 1):
        message = kind.to_record(rows[0])
        if locked.get(message.key):
            delete_entries(connection, collection, locked[message.key])
            return message
        locked[message.key] = lock_entries(connection, collection, [message.key], None)
    return None
