"""The kinds of record, a folder each. This registry is the only place that lists them."""

from typing import Any

from memdb.collection import Collection
from memdb.errors import InvalidInputError
from memdb.kinds.experiences.collection import Experiences
from memdb.kinds.facts.collection import Facts
from memdb.kinds.knowledge.collection import Knowledge
from memdb.kinds.messages.collection import Messages
from memdb.kinds.records.collection import Records
from memdb.kinds.search_space.collection import Nodes
from memdb.kinds.skills.collection import Skills
from memdb.kinds.texts.collection import Texts

_CLASSES: list[type[Collection[Any]]] = [Texts, Experiences, Skills, Nodes, Knowledge, Messages, Records, Facts]
KINDS = {collection.kind.name: collection for collection in _CLASSES}


def parse_label(label: str) -> tuple[type[Collection[Any]], str]:
    """The class and the name of the collection that "KIND" or "KIND/NAME" stands for."""
    kind, slash, name = label.partition("/") if isinstance(label, str) else ("", "", "")
    if kind not in KINDS:
        raise InvalidInputError(
            f"{label!r:.100} does not start with a kind. Write KIND/NAME, such as texts/{label!s:.100}. "
            f"The kinds are: {', '.join(KINDS)}."
        )
    if slash and not name:
        # Most likely a variable that was not set.
        raise InvalidInputError(f"{label!r} has no name after the slash. For the default collection, write {kind}.")
    return KINDS[kind], name or "default"
