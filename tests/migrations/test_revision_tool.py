import shutil

import psycopg
import pytest
import sqlalchemy
from alembic import command
from alembic.config import Config

import memdb
from memdb.engine.schema_files import schema_files
from tests.migrations.tools import ROOT, schema_of, sort_columns
from tests.support.databases import run_sql
from tools.revision.sources import RevisionError, load
from tools.revision.writing import write_revision

TOYS = """
create type memdb.size as (width int, height int);
create table memdb.toys (
  id bigserial primary key,
  name text not null,  -- a comment; with a semicolon
  price int default 1 check (price > 0)
) with (fillfactor = 70);
create index toys_name_idx on memdb.toys (left(name, 5));
alter index memdb.toys_name_idx alter 1 set statistics 0;
create function memdb.area(s memdb.size) returns int language sql immutable return (s).width * (s).height;
create function memdb.tax() returns int language sql immutable return 1;
create view memdb_report.toys as select name, price + memdb.tax() as price from memdb.toys;
comment on column memdb_report.toys.name is 'The toy''s name: 100% unique.';
create function memdb.toy_added() returns trigger language plpgsql security definer as $$ begin return null; end $$;
revoke execute on function memdb.toy_added from public;
create trigger added after insert on memdb.toys for each row execute function memdb.toy_added();
insert into memdb.kinds values ('toys', 99);
"""
CHANGES = {
    "height int)": "height int, depth int)",
    "  price int default 1 check (price > 0)": "  colour text,\n  price int not null default 2 check (price > 1)",
    "fillfactor = 70);": "vacuum_truncate = off);\nalter table memdb.toys alter colour set statistics 0;",
    "left(name, 5)": "left(name, 9)",
    "tax() returns int": "tax() returns bigint",
    "as price from": "as price, colour from",
    "security definer": "security definer set jit = off",
    "after insert": "after insert or update",
}


class Checkout:
    """A copy of the migrations, and today's files with one more."""

    def __init__(self, folder, create_database):
        self.migrations, self.extra, self.create_database = folder / "migrations", folder / "toys.sql", create_database
        shutil.copytree(ROOT / "migrations", self.migrations)

    def revise(self, name, sql):
        self.extra.write_text(sql)
        return write_revision(name, self.migrations, [*schema_files(), self.extra], self.create_database())

    def move(self, url, direction, target):
        engine = sqlalchemy.create_engine(
            url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sqlalchemy.NullPool
        )
        with engine.connect() as connection:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(self.migrations))
            direction(config, target)


@pytest.fixture
def checkout(tmp_path, create_database):
    return Checkout(tmp_path, create_database)


@pytest.mark.plain(reason="distribute changes the functions and views")
def test_revisions_lead_to_todays_files_and_back(checkout, url, sql, create_database):
    changed = TOYS
    for old, new in CHANGES.items():
        changed = changed.replace(old, new)
    dumps = [schema_of(url)]
    for name, text in (("toys", TOYS), ("toy_changes", changed)):
        folder, problems = checkout.revise(name, text)
        assert problems == []
        checkout.move(url, command.upgrade, "head")
        dumps.append(schema_of(url))
    assert "create or replace function memdb.toy_added() returns" in (folder / "upgrade.sql").read_text()

    from_files = create_database()
    with psycopg.connect(from_files) as connection:
        load(connection, [*schema_files(), checkout.extra])
    upgraded = create_database(f"template {sqlalchemy.make_url(url).database}")
    run_sql(upgraded, "drop table memdb.alembic_version")
    assert sort_columns(schema_of(upgraded)) == sort_columns(schema_of(from_files))

    sql(
        """insert into memdb.collections (kind_name, name, language, analyzer_version, scope)
           values ('toys', 'a', 'english', 2, '{}'), ('texts', 'b', 'simple', 2, '{}')"""
    )
    for dump in (dumps[1], dumps[0]):
        checkout.move(url, command.downgrade, "-1")
        assert schema_of(url) == dump
    assert sql("select kind_name from memdb.collections") == [("texts",)]


@pytest.mark.plain(reason="distribute changes the functions and views")
def test_what_it_cannot_write_stops_the_migration_until_it_is_written_by_hand(checkout, url, db, sql):
    db.texts().add([memdb.Text(key="a", text="a")])
    change = "alter table memdb.entries add rank int not null"
    folder, [problem] = checkout.revise("ranks", change)
    assert "before_upgrade.sql" in problem and "column memdb.entries.rank" in problem
    with pytest.raises(sqlalchemy.exc.DBAPIError, match=r"memdb\.entries\.rank"):
        checkout.move(url, command.upgrade, "head")

    (folder / "before_upgrade.sql").write_text(
        "alter table memdb.entries add rank int; update memdb.entries set rank = 7"
    )
    assert checkout.revise("ranks", change) == (folder, [])
    checkout.move(url, command.upgrade, "head")
    assert sql("select rank from memdb.entries") == [(7,)]


def test_an_upgrade_never_drops_a_column_or_changes_its_type_by_itself(checkout):
    change = "alter table memdb.documents rename root to folder; alter table memdb.graphs alter changed_by type name"
    folder, problems = checkout.revise("folders", change)
    assert "graphs.changed_by" in problems[0] and "documents.root: dropping it" in problems[1]
    assert "drop column" not in (folder / "upgrade.sql").read_text()


def test_after_a_rebase_the_revision_moves_to_the_end_with_its_hand_written_parts(checkout, tmp_path):
    mine, theirs = "create table memdb.mine (id int);", "create table memdb.theirs (id int);"
    first, _ = checkout.revise("mine", mine)
    (first / "after_upgrade.sql").write_text("analyze memdb.mine")
    module = first.with_suffix(".py")
    module.write_text(module.read_text().replace('"""Mine."""', '"""My own words."""'))
    aside = module.rename(tmp_path / module.name)
    checkout.revise("theirs", theirs)
    aside.rename(module)

    moved, _ = checkout.revise("mine", mine + theirs)
    assert int(moved.name[:4]) == int(first.name[:4]) + 1 and not first.exists() and not module.exists()
    assert "memdb.theirs" not in (moved / "upgrade.sql").read_text()
    text = moved.with_suffix(".py").read_text()
    assert text.startswith('"""My own words."""') and 'run("after_upgrade.sql")' in text


@pytest.mark.parametrize(
    ("name", "sql", "message"),
    [
        ("", "", "NAME="),
        ("reports", "", "0004_reports is released"),
        ("typo", "create tabel x", r"toys\.sql does not load: syntax error"),
        ("nothing", "", "same schema"),
    ],
)
def test_a_refusal_writes_nothing(checkout, name, sql, message):
    before = sorted((checkout.migrations / "versions").iterdir())
    with pytest.raises(RevisionError, match=message):
        checkout.revise(name, sql)
    assert sorted((checkout.migrations / "versions").iterdir()) == before
