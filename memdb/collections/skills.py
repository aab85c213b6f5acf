from memdb.collections.collection import Collection
from memdb.records import Skill
from memdb.schema.kinds import Kind
from memdb.schema.models import SkillRow


class Skills(Collection[Skill]):
    """Skills, by name, found by name and description."""

    kind = Kind("skills", record=Skill, table=SkillRow, key="name", searched=["name", "desc"])
