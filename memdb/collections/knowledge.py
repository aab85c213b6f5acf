from memdb.collections.collection import Collection
from memdb.records import Passage
from memdb.schema.document_models import PassageRow
from memdb.schema.kinds import Kind


class Knowledge(Collection[Passage]):
    """Documents, cut into passages that are found by heading and text."""

    kind = Kind("knowledge", record=Passage, table=PassageRow, searched=["heading", "text"], prefix_indexed=["source"])
