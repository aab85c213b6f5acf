"""Numbering a revision, and writing its files."""

import re
import shutil
import tempfile
from pathlib import Path

import psycopg
import sqlalchemy
from alembic import command
from alembic.config import Config
from psycopg.sql import Literal

from tools.revision import sources
from tools.revision.catalog import Schema, read_kinds, read_schema
from tools.revision.sources import RevisionError
from tools.revision.steps import Steps, script

NEWEST_RELEASED = "0006"

_MODULE = """{docstring}

from pathlib import Path

from alembic import op

from memdb.engine.schema_files import statements

revision = "{number}"
down_revision = "{previous}"


def run(name: str) -> None:
    # One at a time, because Citus cannot pass on a change that comes among other statements.
    for statement in statements((Path(__file__).with_suffix("") / name).read_text(encoding="utf-8-sig")):
        op.execute(statement.replace(":", r"\\:"))


def upgrade() -> None:
{upgrade}


def downgrade() -> None:
{downgrade}
"""


def write_revision(name: str, migrations: Path, files: list[Path], url: str) -> tuple[Path, list[str]]:
    """Write or rewrite the revision, using the empty database at `url`. Returns its folder, and what is left to do."""
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise RevisionError("Name the revision in lower-case letters, digits and _, as in: make revision NAME=expiry")
    versions = migrations / "versions"
    own, previous = _place(name, versions)
    folder = versions / f"{int(previous) + 1:04}_{name}"
    old_folder = own.with_suffix("") if own else folder

    with psycopg.connect(url, autocommit=True) as connection:
        with connection.transaction(force_rollback=True):
            sources.load(connection, files)
            today = read_schema(connection)
        _migrate(url, migrations, without=own)
        with connection.transaction(force_rollback=True):
            connection.execute(sources.SETTINGS)
            before = read_schema(connection)
            old_kinds = read_kinds(connection, before)
            up, up_problems = _direction(connection, old_folder, "upgrade", today, sources.definitions(files))
            new_kinds = sorted(read_kinds(connection, read_schema(connection)) - old_kinds) if old_kinds else []
            down, down_problems = _direction(connection, old_folder, "downgrade", before, {})
    if not (up or up_problems or any(old_folder.glob("*_upgrade.sql"))):
        advice = f" Delete {own} and its folder." if own else ""
        raise RevisionError(f"Today's SQL files give the same schema as revision {previous}.{advice}")
    # While the kind's tables and triggers are still there to clean up after its records.
    removal = "delete from memdb.collections where kind_name = "
    down[:0] = [removal + Literal(kind).as_string() for kind in new_kinds]

    docstring = f'"""{name.replace("_", " ").capitalize()}."""'
    if own:
        docstring = own.read_text("utf-8").partition("\n\nfrom pathlib")[0]
        own.unlink()
    if old_folder.exists():
        old_folder.rename(folder)
    folder.mkdir(exist_ok=True)
    (folder / "upgrade.sql").write_text(script(up, up_problems), "utf-8")
    (folder / "downgrade.sql").write_text(script(down, down_problems), "utf-8")
    calls = {direction: _calls(folder, direction) for direction in ("upgrade", "downgrade")}
    module = _MODULE.format(docstring=docstring, number=folder.name[:4], previous=previous, **calls)
    folder.with_suffix(".py").write_text(module, "utf-8")
    for kind in new_kinds:
        print(f'The kind {kind} must declare since="{folder.name[:4]}".')
    return folder, up_problems + down_problems


def _place(name: str, versions: Path) -> tuple[Path | None, str]:
    """The revision of this name, if there is one, and the number of the newest other revision."""
    modules = sorted(versions.glob("[0-9][0-9][0-9][0-9]_*.py"))
    own = next((module for module in modules if module.stem[5:] == name), None)
    numbers = [module.name[:4] for module in modules if module != own]
    if own:
        number = own.name[:4]
        # After a rebase, someone else's revision has the same number, and this one moves to the end.
        if number <= NEWEST_RELEASED or (number < numbers[-1] and number not in numbers):
            raise RevisionError(f"{own.stem} is released or has later revisions, so it stays. Choose another name.")
    if shared := [module.stem for module in modules if module != own and numbers.count(module.name[:4]) > 1]:
        raise RevisionError(f"{' and '.join(shared)} share a number. Run this with the name of yours, or delete it.")
    return own, numbers[-1]


def _migrate(url: str, migrations: Path, without: Path | None) -> None:
    address = sqlalchemy.make_url(url).set(drivername="postgresql+psycopg")
    engine = sqlalchemy.create_engine(address, poolclass=sqlalchemy.NullPool)
    with tempfile.TemporaryDirectory() as copy, engine.connect() as connection:
        ignored = shutil.ignore_patterns(without.name) if without else None
        shutil.copytree(migrations, copy, ignore=ignored, dirs_exist_ok=True)
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", copy)
        command.upgrade(config, "head")


def _direction(
    connection: psycopg.Connection, folder: Path, direction: str, goal: Schema, written: dict[str, str]
) -> tuple[list[str], list[str]]:
    """Take the database to `goal`, with the hand-written files. Returns the other statements, and the problems."""
    first, last = folder / f"before_{direction}.sql", folder / f"after_{direction}.sql"
    if first.exists():
        sources.run_file(connection, first)
    steps = Steps(connection, goal, written, may_lose_data=direction == "downgrade")
    problems = [f"Write this in {first.name}, and run `make revision` again. {each}" for each in steps.problems()]
    if last.exists() and not problems:
        sources.run_file(connection, last)
    return steps.statements, problems


def _calls(folder: Path, direction: str) -> str:
    names = [f"before_{direction}.sql", f"{direction}.sql", f"after_{direction}.sql"]
    return "\n".join(f'    run("{name}")' for name in names if (folder / name).exists())
