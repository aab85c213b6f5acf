"""A program that lacks the shell's XDG_DATA_HOME, as one that an MCP host starts does, finds the shell's database."""

import shutil

import pytest

from memdb.embedded import default_server


@pytest.fixture
def homes(monkeypatch, tmp_path):
    """The usual folder, and the one under XDG_DATA_HOME."""
    monkeypatch.delenv("MEMDB_HOME")
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    return default_server().home, tmp_path.resolve() / "xdg" / "memdb"


@pytest.fixture
def found(homes, monkeypatch, caplog):
    """The folder that a program uses, with or without the variable, and its warnings."""

    def find(*, variable):
        caplog.clear()
        with monkeypatch.context() as patch:
            if variable:
                patch.setenv("XDG_DATA_HOME", str(homes[1].parent))
            return default_server().status().data.parent, caplog.text

    return find


def test_a_new_database_goes_to_one_folder(homes, found):
    assert found(variable=True) == found(variable=False) == (homes[0], "")


def test_data_under_the_variable_is_used_by_both_for_as_long_as_it_is_there(homes, found):
    usual, other = homes
    (other / "data").mkdir(parents=True)
    assert found(variable=True) == found(variable=False) == (other, "")
    shutil.rmtree(other)
    assert found(variable=False) == (usual, "")


def test_with_two_databases_each_side_keeps_its_own_and_names_the_other(homes, found, monkeypatch):
    usual, other = homes
    for home in homes:
        (home / "data").mkdir(parents=True)
    for variable, own, second in [(True, other, usual), (False, usual, other)]:
        home, said = found(variable=variable)
        assert home == own and f"there is another in {second}." in said
    monkeypatch.setenv("MEMDB_HOME", str(other))
    assert found(variable=False) == (other, "")
