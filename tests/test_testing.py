"""The pytest plugin, as a project that uses memdb meets it."""

import os
import subprocess
import sys

import numpy as np
import pytest

from memdb.testing import HashEmbedder, ScriptedLLM


def run_pytest(folder, source, **variables):
    (folder / "test_app.py").write_text(source)
    # Only memdb's plugin, so that the others in this environment do not slow the run.
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"} | variables
    command = [sys.executable, "-m", "pytest", "-q", "-p", "memdb.testing", "test_app.py"]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True).stdout


def test_each_test_gets_an_empty_database(tmp_path, admin_url):
    source = """
import memdb, pytest

left_open = []

@pytest.mark.parametrize("turn", range(3))
def test_it(memdb_db, memdb_llm, turn):
    assert (memdb_db.collections(), list(memdb_db.scopes())) == ([], [])
    memdb_db.scope("a").knowledge().add_text("pets", "The cat is called Tom.")
    memdb_llm.replies.append("Tom [1]")
    assert memdb_db.scope("a").knowledge().ask("What is the cat called?", llm=memdb_llm).text == "Tom [1]"
    assert list(memdb.connect().scopes()) == [("a",)]
    left_open.append(memdb_db.transaction())
    left_open[-1].__enter__().scope("a").knowledge().clear()
"""
    assert "3 passed" in run_pytest(tmp_path, source, MEMDB_TEST_URL=admin_url)


def test_a_run_that_does_not_use_it_loads_nothing(tmp_path):
    source = "import sys\ndef test_it(): assert not {'sqlalchemy', 'pydantic', 'numpy', 'psycopg'} & set(sys.modules)"
    assert "1 passed" in run_pytest(tmp_path, source)


def test_texts_that_share_words_are_near():
    slow, join, other = (
        v / np.linalg.norm(v) for v in HashEmbedder().embed_documents(["a slow join", "Slow join", "!"])
    )
    assert slow @ join > 0.7 > 0.2 > abs(slow @ other)


def test_the_llm_follows_its_script():
    llm = ScriptedLLM("one", TimeoutError())
    assert llm("first") == "one"
    with pytest.raises(TimeoutError):
        llm("second")
    with pytest.raises(AssertionError, match="no reply for prompt 3"):
        llm("third")
    assert llm.prompts == ["first", "second", "third"]


def test_the_stand_ins_need_no_pytest():
    code = "import sys; sys.modules['pytest'] = None; from memdb.testing import *; print(ScriptedLLM('yes')('Well?'))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "yes\n"
