"""Prints what a Citus coordinator adds to each call, and how rows and work divide between its workers.

FOLDER is a data set in the BEIR layout. --citus and --plain are two migrated databases, the first distributed, on the
same version of PostgreSQL. They get the same records and take turns at each call. Both get vectors made beforehand,
so that no embedding hides the difference. It works in a scope of its own, which it erases.
"""

import argparse
import itertools
import random
import uuid
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import median

import psycopg
from quality import K, json_lines
from servers import timed

import memdb

Texts = memdb.Collection[memdb.Text]
Vectors = list[list[float] | None]

_ROWS = """select nodename || ':' || nodeport, count(*), sum(count)
           from memdb_report.collections r join memdb.collections c on (c.scope, c.name) = (r.scope, r.collection)
           join citus_shards s on s.shardid = get_shard_id_for_distribution_column('memdb.anchors', c.id)
           where r.scope[1] = %s and cardinality(r.scope) = 2 group by 1 order by 1"""
# Each call is one transaction on its worker. A session reports its own counts when it ends.
_WORK = """select nodename || ':' || nodeport, result::bigint from run_command_on_workers($$
             select xact_commit from pg_stat_database where datname = current_database()$$)"""


def compare(name: str, sides: list[Texts], queries: list[memdb.Text], vectors: Vectors, chance: random.Random) -> None:
    calls: dict[str, Callable[[Texts, memdb.Text, list[float] | None], object]] = {
        "keyword search": lambda texts, query, _: texts.search(query.text, K, mode="keyword"),
        "vector search": lambda texts, query, vector: texts.search(query.text, K, mode="vector", vector=vector),
        "hybrid search": lambda texts, query, vector: texts.search(query.text, K, vector=vector),
        "hybrid search, with the query's embedding": lambda texts, query, _: texts.search(query.text, K),
        "one add": lambda texts, query, vector: texts.add([query], vectors=[vector]),
        "get": lambda texts, query, _: texts.get(query.key),
    }
    for work, call in calls.items():
        times = defaultdict(list)
        for query, vector in zip(queries, vectors, strict=True):
            for side in chance.sample(range(len(sides)), len(sides)):
                times[side].append(1000 * timed(call, sides[side], query, vector)[0])
        plain, citus = median(times[0]), median(times[1])
        print(f"| {name} | {work} | {plain:.2f} | {citus:.2f} | {citus / plain:.2f} |")


def divide(url: str, scope: str, records: list[memdb.Text], tenants: int, chance: random.Random) -> None:
    with memdb.connect(url, embedder=None) as db:
        for tenant in range(tenants):
            db.scope(scope, str(tenant)).texts().add(chance.sample(records, chance.randint(1, min(100, len(records)))))
    with psycopg.connect(url, autocommit=True) as connection:
        rows = connection.execute(_ROWS, (scope,)).fetchall()
        before = dict(connection.execute(_WORK).fetchall())
        with memdb.connect(url, embedder=None) as db:
            for _ in range(20 * tenants):
                db.scope(scope, str(chance.randrange(tenants))).texts().search(chance.choice(records).text[:80])
        connection.execute("select pg_sleep(2)")
        after = dict(connection.execute(_WORK).fetchall())
    print(f"\n| worker | collections | records | transactions, of {20 * tenants:,} searches |\n|---|--:|--:|--:|")
    for worker, collections, count in rows:
        print(f"| {worker} | {collections:,} | {count:,} | {after[worker] - before[worker]:,} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--citus", required=True, metavar="URL")
    parser.add_argument("--plain", required=True, metavar="URL")
    parser.add_argument("--rows", type=int, nargs="+", default=[5000, 20_000], help="the corpus is recombined to fill")
    parser.add_argument("--turns", type=int, default=200)
    parser.add_argument("--tenants", type=int, default=300)
    options = parser.parse_args()
    chance, scope = random.Random(0), f"benchmark-{uuid.uuid4().hex}"
    corpus, queries = (
        [memdb.Text(key=f"{name} {row['_id']}", text=row["text"]) for row in itertools.islice(rows, most)]
        for name, most in (("corpus", 1000), ("queries", options.turns))
        for rows in [json_lines(options.folder / f"{name}.jsonl")]
    )
    with memdb.connect(options.plain) as plain, memdb.connect(options.citus) as citus:
        try:
            embed = plain.scope(scope).texts().embed
            corpus_vectors, query_vectors = embed(corpus), embed(queries)
            print("| rows | call | plain, ms | Citus, ms | ratio |\n|--:|---|--:|--:|--:|")
            for rows in options.rows:
                records, vectors = recombined(corpus, corpus_vectors, rows, chance)
                sides: list[Texts] = [db.scope(scope).texts(str(rows)) for db in (plain, citus)]
                for texts in sides:
                    texts.add(records, vectors=vectors)
                    texts.optimize()
                compare(f"{rows:,}", sides, queries, query_vectors, chance)
            divide(options.citus, scope, corpus, options.tenants, chance)
        finally:
            for db in (plain, citus):
                db.scope(scope).erase()


def recombined(
    corpus: list[memdb.Text], vectors: Vectors, rows: int, chance: random.Random
) -> tuple[list[memdb.Text], Vectors]:
    """Each record is the first half of one passage and the second half of another, with the sum of their vectors."""
    embedded = list(zip(corpus, vectors, strict=True))
    pairs = [chance.sample(embedded, 2) for _ in range(rows)]
    halves = [a.text[: len(a.text) // 2] + b.text[len(b.text) // 2 :] for (a, _), (b, _) in pairs]
    sums: Vectors = [[x + y for x, y in zip(a or [], b or [], strict=True)] for (_, a), (_, b) in pairs]
    return [memdb.Text(key=str(n), text=text) for n, text in enumerate(halves)], sums


if __name__ == "__main__":
    main()
