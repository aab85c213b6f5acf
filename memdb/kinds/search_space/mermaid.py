"""A search space as a Mermaid flowchart."""

from collections.abc import Iterator

from memdb.records import Node

_LABEL_CHARACTERS = 60
# Any other ASCII character may mean something to Mermaid, Markdown, HTML or KaTeX.
_PLAIN = " ,.+-=/?!()'"


def _as_text(text: str) -> str:
    line = " ".join(text[: 20 * _LABEL_CHARACTERS].split())
    if len(line) > _LABEL_CHARACTERS:
        line = line[: _LABEL_CHARACTERS - 1] + "…"
    escaped = "".join(c if c.isalnum() or c in _PLAIN or c == "…" else _entity(c) for c in line)
    # Mermaid takes any line with these words for a statement, and Markdown a leading mark for a list.
    escaped = escaped.replace("direction ", "direction#32;")
    head, _, rest = escaped.partition(" ")
    if head in {"+", "-"} or (head[:-1].isdigit() and head[-1] in ".)") or (line and not line.strip("-= ")):
        return "".join(map(_entity, head)) + (rest and f" {rest}")
    return escaped


def _entity(character: str) -> str:
    return f"#{ord(character) if character.isprintable() else 0xFFFD};"


def _lines(graph: list[tuple[Node, list[str]]]) -> Iterator[str]:
    names = {node.key: f"n{place}" for place, (node, _) in enumerate(graph)}
    yield "flowchart TD"
    for node, _ in graph:
        text = node.content or node.instruction
        parts = [
            node.key,
            "" if text == node.key else text,
            f"{node.status}, value {node.value:g}, visits {node.visits}",
        ]
        yield f'    {names[node.key]}["{"<br>".join(filter(None, map(_as_text, parts)))}"]'
    for node, children in graph:
        for child in children:
            yield f"    {names[node.key]} --> {names[child]}"


def flowchart(graph: list[tuple[Node, list[str]]]) -> str:
    """Draw nodes, each given with its children's keys."""
    return "\n".join(_lines(graph))
