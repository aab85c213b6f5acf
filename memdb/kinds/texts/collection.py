from memdb.collection import Collection
from memdb.engine.kind import Kind
from memdb.records import Text


class Texts(Collection[Text]):
    """Any texts, by key."""

    kind = Kind("texts", since="0001", record=Text, searched=["text"])
