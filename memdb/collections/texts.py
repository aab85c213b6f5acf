from memdb.collections.collection import Collection
from memdb.records import Text
from memdb.schema.kinds import Kind


class Texts(Collection[Text]):
    """Any texts, by key."""

    kind = Kind("texts", record=Text, searched=["text"])
