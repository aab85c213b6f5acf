import os

from memdb.arguments import OnConflict, Progress
from memdb.collection import Collection
from memdb.connections.twins import twin
from memdb.engine.kind import Kind
from memdb.kinds.skills.folders import read_skills
from memdb.kinds.skills.recalled import RecalledSkills
from memdb.kinds.skills.tables import SkillRow
from memdb.records import Skill


class Skills(Collection[Skill]):
    """Skills, by name, found by name and description."""

    kind = Kind(
        "skills",
        since="0001",
        record=Skill,
        table=SkillRow,
        key="name",
        searched=["name", "desc"],
        recalled=RecalledSkills(),
    )

    def add_folder(
        self, folder: str | os.PathLike[str], *, on_conflict: OnConflict = "replace", progress: Progress | None = None
    ) -> int:
        """Store each SKILL.md at or below the folder, all or none, and return how many were written. Nothing is run."""
        return self.add(read_skills(folder), on_conflict=on_conflict, progress=progress)

    aadd_folder = twin(add_folder)
