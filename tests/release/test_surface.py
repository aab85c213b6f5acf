"""A program that follows the last release's user docs keeps working, unless CHANGELOG.md says what it must do."""

import click
import psycopg
import pytest

import memdb
from tests.release import surface
from tests.release.compatibility import breaks
from tests.release.record import load, recordings
from tests.support.releases import ROOT

RELEASED = load(recordings()[-1], "surface.json")
# The breaks, as `breaks` words them, for which CHANGELOG.md gives the upgrade step.
INTENDED = []


def released(*prefixes):
    return {name: fact for name, fact in RELEASED.items() if name.startswith(prefixes)}


def test_all_that_the_last_release_documented_is_still_there(shared_url):
    assert breaks(RELEASED, surface.surface(shared_url, ROOT)) == INTENDED


def test_only_what_the_user_docs_show_is_held(tmp_path):
    (tmp_path / "README.md").write_text("Call `memdb.find(query, k=1)`, which is not hidden. See `memdb.shown.Thing`.")
    keywords = [["k", "KEYWORD_ONLY", "5"], ["hidden", "KEYWORD_ONLY", "None"]]
    names = ["memdb.find", "memdb.hidden", "memdb.shown.Thing", "memdb.shown.Thing.hidden", "memdb.query.Thing"]
    facts = {name: {"parameters": keywords} for name in names}
    assert surface.documented(facts, tmp_path) == {name: {"parameters": keywords[:1]} for name in names[:3:2]}


def test_a_change_to_the_real_package_is_noticed(shared_url, shared_db, monkeypatch):
    monkeypatch.setattr(memdb, "__all__", [name for name in memdb.__all__ if name != "Claim"])
    monkeypatch.setattr(type(shared_db.search_space()), "best_child", lambda self, key, exploration=2, skip=(): None)
    assert breaks(released("memdb.Claim", "db."), surface.python_surface(shared_url)) == [
        "db.search_space().best_child: the default of exploration was 1.41, is 2",
        *(f"memdb.Claim{member}: is gone" for member in ("", ".__eq__", ".attempt", ".lease", ".node", ".token")),
    ]


def described(source):
    names = {"__name__": "example"}
    exec(f"import abc, enum, pydantic\n{source}", names)
    return surface.describe({"x": names["x"]})


@pytest.mark.parametrize(
    ("before", "after", "fault"),
    [
        ("def x(a, b): ...", "def x(a, b=1, c=2, *, d=3): ...", None),
        ("def x(a: str, /, *, b=1): ...", "def x(z: object, b=1): ...", None),
        ("def x(a, b): ...", "def x(b, a): ...", "a is gone"),
        ("def x(a): ...", "def x(*, a): ...", "a is gone"),
        ("def x(a): ...", "def x(a, /): ...", "a is gone"),
        ("def x(*, a=1): ...", "def x(*, b=1): ...", "a is gone"),
        ("def x(**more): ...", "def x(): ...", "more is gone"),
        ("def x(a=1): ...", "def x(a=2): ...", "default of a"),
        ("def x(a=1): ...", "def x(a): ...", "default of a"),
        ("def x(): ...", "def x(*, a): ...", "a is new, and required"),
        ("def x(*more): ...", "def x(a=1, *more): ...", "a is new"),
        ("async def x(): ...", "def x(): ...", "was coroutine"),
        ("x = 10", "x = 11", "was 10"),
        ("x = {'.md'}", "x = {'.md', '.txt'}", None),
        ("x = {'.md'}", "x = {'.txt'}", "lost .md"),
        ("class x(KeyError): ...", "class x(Exception): ...", "lost KeyError"),
        ("class x(enum.Enum): A = 1", "class x(enum.Enum): A = 1; B = 2", None),
        ("class x(enum.Enum): A = 1", "class x(enum.Enum): A = 2", "x.A: was 1"),
        ("class x(pydantic.BaseModel): a: int", "class x(pydantic.BaseModel): b: int = 0; a: int = 0", None),
        ("class x(pydantic.BaseModel): a: int = 0", "class x(pydantic.BaseModel): a: int = 1", "default of a"),
        ("class x(pydantic.BaseModel): a: int", "class x(pydantic.BaseModel): ...", "a is gone"),
        ("class x:\n def __init__(s): s.a = 1", "class x:\n a = property()", None),
        ("class x:\n def __init__(s): s.a = 1", "class x:\n def __init__(s): s._a = 1", "x.a: is gone"),
        ("class x:\n @classmethod\n def f(c): ...", "class x:\n def f(s): ...", "lost callable on the class"),
        ("class x(abc.ABC): ...", "class x(abc.ABC):\n @abc.abstractmethod\n def f(s): ...", "must now define f"),
    ],
)
def test_python_additions_pass_and_changes_fail(before, after, fault):
    found = breaks(described(before), described(after))
    assert fault in found[0] if fault else found == []


@pytest.mark.parametrize(
    ("flags", "settings", "fault"),
    [
        (["--mode", "-m", "--way"], {"type": click.Choice(["a", "b", "c"])}, None),
        (["--mode"], {}, "-m is gone"),
        (["--mode", "-m"], {"default": "b"}, "default of --mode"),
        (["--mode", "-m"], {"type": click.Choice(["a"])}, "takes only"),
        (["--mode", "-m"], {"envvar": None}, "lost MODE"),
    ],
)
def test_flag_additions_pass_and_changes_fail(flags, settings, fault):
    def command(flags, settings):
        option = click.Option(flags, **{"default": "a", "type": click.Choice(["a", "b"]), "envvar": "MODE"} | settings)
        return surface.command_surface(click.Group(commands=[click.Command("find", params=[option])]))

    found = breaks(command(["--mode", "-m"], {}), command(flags, settings))
    assert fault in found[0] if fault else found == []


def test_a_lost_command_or_variable_is_noticed(tmp_path):
    assert "memdb server stop: is gone" in breaks(released("memdb "), surface.command_surface(click.Group()))
    assert "$MEMDB_PDF_PASSWORD: is gone" in breaks(released("$"), surface.variable_surface(tmp_path))


def test_a_changed_view_or_sql_function_is_noticed(url):
    with psycopg.connect(url) as connection:
        connection.execute("""
            drop view memdb_report.edges cascade;
            create view memdb_report.edges as select '' as collection, '' as child, '' as parent,
              array[''] as scope, 1 as more;
            alter function memdb_report.search(text, text, text, bigint) rename to find""")
        found = breaks(released("memdb_report.edges", "memdb_report.search()"), surface.sql_surface(connection))
    assert found[:3] == [
        "memdb_report.edges column 2: was parent text, is child text",
        "memdb_report.edges column 3: was child text, is parent text",
        "memdb_report.search(): is gone",
    ]
