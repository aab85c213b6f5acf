from memdb.collection import Collection
from memdb.engine.kind import Kind
from memdb.records import Text


class _TextKind(Kind[Text]):
    def record_of(self, item: object) -> object:
        return Text(text=item) if isinstance(item, str) else item


class Texts(Collection[Text]):
    """Any texts, by key."""

    kind = _TextKind("texts", since="0001", record=Text, searched=["text"])
