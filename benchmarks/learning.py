"""What `learn` costs: a poll among idle scopes, the LLM's calls for some chats, and the marking of what is added.

    python -m benchmarks.learning [--scopes 10000] [--chats MESSAGES.jsonl] [--url URL]

Without --url it starts a server in a temporary folder. The LLM is a function that keeps nothing.
"""

import argparse
import json
import statistics
from collections import defaultdict
from pathlib import Path

import memdb
from benchmarks.servers import own_database, server_url, timed

ROUNDS = 200
# What learning leaves behind in each scope: two collections, a visit, and the dead rows of ten marks.
IDLE_SCOPES = [
    """insert into memdb.collections (kind_name, name, language, analyzer_version, scope)
       select kind, 'default', 'english', 2, array['acme', n::text]
       from generate_series(1, :scopes::int) n, unnest('{messages,facts}'::text[]) kind""",
    "insert into memdb.learning_visits select id, now() from memdb.collections where kind_name = 'messages'",
    """insert into memdb.unlearned
       select collection_id, 'chat', n, '', now(), now() from memdb.learning_visits, generate_series(1, 10) n""",
    "delete from memdb.unlearned",
]


def keep_nothing(prompt: str) -> str:
    return "{}"


def execute(db: memdb.Database, sql: str, **parameters: int) -> None:
    db._provider.read(lambda connection: connection.rows(sql, **parameters))


def compare_polls(few: memdb.Database, many: memdb.Database, scopes: int) -> None:
    for db, count in ((few, 10), (many, scopes)):
        for sql in IDLE_SCOPES:
            execute(db, sql, scopes=count)
    time_polls("before autovacuum", few, many)
    for db in (few, many):
        execute(db, "vacuum analyze memdb.unlearned")
    time_polls("of the root", few, many)
    time_polls("of their tenant", few.scope("acme"), many.scope("acme"))


def time_polls(title: str, few: memdb.Handle, many: memdb.Handle) -> None:
    rounds = [[timed(handle.learn, llm=keep_nothing)[0] for handle in (few, many)] for _ in range(ROUNDS)]
    ten, more = (statistics.median(times) * 1000 for times in zip(*rounds, strict=True))
    print(f"poll {title}: {ten:.2f} ms among ten scopes, {more:.2f} ms among many: {more / ten:.2f}x")


def count_calls(db: memdb.Database, file: Path) -> None:
    chats = defaultdict(list)
    for line in file.read_text("utf-8").splitlines():
        fields = json.loads(line)
        known = {name: value for name, value in fields.items() if name in memdb.Message.model_fields}
        chats[fields.get("conversation", "chat")].append(memdb.Message(**known))
    for name, messages in chats.items():
        db.scope(name).messages().add(messages)
    turns, sessions = sum(map(len, chats.values())), sum(len(db.scope(name).messages().sessions()) for name in chats)
    counted, made, again = (db.learn(llm=keep_nothing, dry_run=dry).calls for dry in (True, False, False))
    print(f"{turns:,} turns in {sessions:,} sessions: {made:,} calls, {counted:,} in a dry run, {again} when run again")


def compare_adds(marked: memdb.Database, unmarked: memdb.Database) -> None:
    execute(unmarked, "alter table memdb.messages disable trigger unlearned_added")
    for size, repeats in ((2, ROUNDS), (1000, 9)):
        said = [f"turn {n} of a chat about the weather" for n in range(size)]
        rounds = [[timed(db.messages().add, said)[0] for db in (unmarked, marked)] for _ in range(repeats)]
        without, with_ = (statistics.median(times) * 1000 for times in zip(*rounds, strict=True))
        print(f"adding {size:,} turns: {without:.1f} ms without marks, {with_:.1f} ms with: {with_ / without:.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scopes", type=int, default=10_000)
    parser.add_argument("--chats", type=Path, default=Path(__file__).with_name("assistant_chats") / "messages.jsonl")
    parser.add_argument("--url")
    options = parser.parse_args()
    with server_url(options.url) as url:
        with own_database(url) as few, own_database(url) as many:
            compare_polls(few, many, options.scopes)
        with own_database(url) as db, own_database(url) as other:
            count_calls(db, options.chats)
            compare_adds(db, other)


if __name__ == "__main__":
    main()
