import pytest

from memdb.cli import main
from tests.support.graphs import build


def run(*arguments):
    with pytest.raises(SystemExit) as ended:
        main(["graph", *arguments])
    return ended.value.code


def test_graph_prints_the_flowchart(space, shared_url, capsys):
    build(space, ["ab"])
    assert not run(f"search_space/{space.name}", "--url", shared_url)
    assert capsys.readouterr().out == space.to_mermaid() + "\n"


@pytest.mark.parametrize(("target", "message"), [("texts", "has no graph"), ("search_space/typo", "no collection")])
def test_graph_needs_a_search_space_that_exists(shared_url, capsys, target, message):
    assert run(target, "--url", shared_url)
    printed = capsys.readouterr()
    assert (printed.out, message in printed.err) == ("", True)
