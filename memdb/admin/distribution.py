"""Spreading the collections over the workers of a Citus cluster. The SQL is in the folder `citus`."""

import re
from pathlib import Path

from memdb.connections import requirements
from memdb.connections.connection import Connection
from memdb.connections.pool import Pool
from memdb.connections.routing import ROUTING
from memdb.engine.schema_files import statements
from memdb.errors import ServerError

_SETS_STATISTICS = re.compile(r"^alter table (\S+) alter \S+ set statistics [^;]*\Z", re.MULTILINE)


def _script(files: str = "*.sql") -> str:
    return "".join(file.read_text("utf-8-sig") for file in sorted(Path(__file__).with_name("citus").glob(files)))


def distribution_sql() -> str:
    """A script for psql that does what `Database.distribute` does."""
    return f"\\set ON_ERROR_STOP on\nbegin isolation level read committed;\n\n{_script()}\ncommit;\n"


def distribute(pool: Pool) -> dict[str, int]:
    with pool.unchecked() as connection:
        _check_citus(connection)
        requirements.check_schema(connection)
    pool.run_script(list(statements(_script())))
    with pool.unchecked() as connection:
        return shards_by_worker(connection)


def _check_citus(connection: Connection) -> None:
    [(created, installed)] = connection.rows("""
        select exists (select from pg_catalog.pg_extension where extname = 'citus'),
          exists (select from pg_catalog.pg_available_extensions where name = 'citus')""")
    if not installed:
        raise ServerError._with_remedy(
            "This server has no Citus, so the database cannot be distributed.", "Connect to a Citus coordinator."
        )
    if not created:
        raise ServerError._with_remedy(
            "Citus is not set up in this database.",
            "Run CREATE EXTENSION citus in it on each node, and add the workers with citus_add_node.",
        )


def shards_by_worker(connection: Connection) -> dict[str, int]:
    rows = connection.rows("""
        select nodename || ':' || nodeport, (
          select count(*) from pg_catalog.pg_dist_placement p
          where p.groupid = n.groupid and shardid = any (memdb.all_shards()))
        from pg_catalog.pg_dist_node n where noderole = 'primary' order by nodename, nodeport""")
    return {worker: shards for worker, shards in rows if shards}


def was_distributed(connection: Connection) -> bool:
    """Whether `distribute` has run here, or in the database whose dump was restored here."""
    return bool(connection.rows(f"select 1 where {ROUTING} is not null"))


def undistributed(connection: Connection) -> list[str]:
    """What has been made or replaced since `distribute` ran, or names shards that are gone."""
    rows = connection.rows("""
        select unnest(memdb.tables_to_distribute())::text
        union all select view::text from memdb.views_to_distribute()
        union all select function::regproc::text from memdb.collection_functions() where not is_compiled""")
    return [name for (name,) in rows]


def redistributed(statements: list[str]) -> list[str]:
    """Changes to the schema of a distributed database, with what must come before and after them."""
    settings = ["set local citus.multi_shard_modify_mode = sequential", "set local citus.enable_unsafe_triggers = on"]
    return [*settings, *statements, "select memdb.distribute_schema()"]


def before_migrating() -> str:
    """A statement that replaces, in a distributed database, the functions that an earlier `distribute` installed."""
    steps = "".join(f"execute $step${step}$step$;\n" for step in statements(_script("[2-8]*.sql")))
    return _if_distributed(steps, "null;")


def migration_step(sql: str) -> str:
    """A revision's statement, in a form that Citus takes too."""
    if found := _SETS_STATISTICS.search(sql):
        on_shards = f"perform memdb.set_statistics('{found[1]}', $step${found[0]}$step$);"
        return sql[: found.start()] + _if_distributed(on_shards, f"{found[0]};")
    return sql


def _if_distributed(then: str, otherwise: str) -> str:
    condition = "to_regproc('memdb.distribute_schema') is not null"
    return f"do $citus$ begin if {condition} then\n{then}\nelse {otherwise} end if; end $citus$"
