import re

import pytest

from memdb import Node


def test_the_chart_has_every_node_and_edge(space):
    assert space.to_mermaid() == "flowchart TD"
    space.add([Node(key="start", instruction="Make 24", value=1.5, visits=2, status="done")])
    space.add([Node(key="end", content="4 + 20"), Node(key="long", content="word " * 99)], parent="start")
    assert space.to_mermaid().splitlines() == [
        "flowchart TD",
        '    n0["start<br>Make 24<br>done, value 1.5, visits 2"]',
        '    n1["end<br>4 + 20<br>open, value 0, visits 0"]',
        f'    n2["long<br>{"word " * 11}word…<br>open, value 0, visits 0"]',
        "    n0 --> n1",
        "    n0 --> n2",
    ]


@pytest.mark.parametrize(
    "text",
    [
        'a"] --> b["c',
        "<b>bold</b> &amp; #35;",
        "`**x**` $$y$$",
        "%%{init: {}}%%",
        "fa:fa-car",
        "direction LR",
        "1. 你好",
    ],
)
def test_labels_stay_text(space, text):
    space.add([Node(key=text, content=f"{text}\n!", status=text)])
    [label] = re.fullmatch(r'flowchart TD\n    n0\["(.*)"\]', space.to_mermaid()).groups()
    assert not re.search(r'["<>&#;`*$%:]|direction |^1\.', re.sub(r"#\d+;|<br>", "", label))
    shown = [re.sub(r"#(\d+);", lambda match: chr(int(match[1])), line) for line in label.split("<br>")]
    assert shown == [text, f"{text} !", f"{text}, value 0, visits 0"]
