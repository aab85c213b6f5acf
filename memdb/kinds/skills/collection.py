from memdb.collection import Collection
from memdb.engine.kind import Kind
from memdb.kinds.skills.tables import SkillRow
from memdb.records import Skill


class Skills(Collection[Skill]):
    """Skills, by name, found by name and description."""

    kind = Kind("skills", since="0001", record=Skill, table=SkillRow, key="name", searched=["name", "desc"])
