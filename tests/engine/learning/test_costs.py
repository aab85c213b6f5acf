"""What feedback and a learned search cost, in rows read, which do not depend on the machine."""

import sqlalchemy

from memdb import Text
from tests.support.citus import beside

READ = """select sum(pg_stat_get_xact_tuples_returned(oid)) from pg_class
          where relnamespace = 'memdb'::regnamespace and relname ~ '^(feedback|kept_queries|taught_words)'"""


def test_calls_stay_small_in_tables_that_were_tiny_when_analyzed(db, url, sql):
    notes = db.texts(embedder=None)
    notes.add(Text(key=str(n), text=f"note{n}") for n in range(1000))
    notes.feedback("0", helped=True, query="first")
    for table in ("feedback", "kept_queries", "taught_words"):
        sql(f"alter table memdb.{table} set (autovacuum_enabled = off)")
        sql(f"vacuum analyze memdb.{table}")
    engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sqlalchemy.NullPool)
    with engine.connect() as connection:

        def rows_read(query):
            joined = db.using(connection).texts()
            [(before,)] = beside(joined, READ)
            joined.feedback("0", helped=True, query=query)
            assert joined.search(query, 1)[0].item.key == "0"
            read = beside(joined, READ)[0][0] - before
            connection.commit()
            return read

        rows_read("rare word")
        notes.feedback([str(n) for n in range(1, 1000)], helped=True, query="common question asked everywhere")
        assert 0 < rows_read("another rare question") < 400
