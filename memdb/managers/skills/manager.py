"""MetaGPT's `SkillManager`, over a collection of skills."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel

from memdb.arguments import Mode
from memdb.engine import values
from memdb.errors import InvalidInputError, NotFoundError
from memdb.handle import Handle
from memdb.inference.llms import as_llm
from memdb.kinds.skills.collection import Skills
from memdb.managers.lazy_database import LazyDatabase
from memdb.managers.live_objects import LiveObjects
from memdb.managers.skills.descriptions import describe
from memdb.managers.skills.skill_records import is_function, name_of, refuse_shared_names, to_record, tool_record
from memdb.records import Hit, Skill
from memdb.settings import MAX_K


class _ResultCountError(InvalidInputError, TypeError):
    """MetaGPT's callers catch a TypeError when they ask for no results."""


class _Added(NamedTuple):
    skill: Any
    prefix: str


class SkillManager:
    """Stores an agent's skills, and finds the ones that suit a task.

    A skill is a `Skill`, a function, an MCP tool, or any object with `name` and `desc`. The process that added one gets
    that same object back while the stored row matches it. Otherwise the answer is a `Skill`.
    """

    def __init__(self, collection_name: str = "skill_manager", *, db: Handle | None = None, llm: object = None) -> None:
        self.collection_name = values.clean_key(collection_name, "collection_name")
        self._db = LazyDatabase(db)
        self._llm = as_llm(llm)

    def add_skill(self, skill: Any, *, prefix: str = "") -> None:
        """Store a skill, replacing the one with its name. `prefix` goes before the name."""
        self.add_skills([skill], prefix=prefix)

    def add_skills(self, skills: Iterable[Any], *, prefix: str = "") -> None:
        """Store several skills, all or none. `prefix` goes before each name."""
        if isinstance(skills, str | Mapping | BaseModel) or not isinstance(skills, Iterable):
            raise InvalidInputError(f"Pass a list of skills, not one {type(skills).__name__}, or use add_skill.")
        prefix = values.clean_text(prefix, "prefix")
        added = [(to_record(skill, prefix), skill) for skill in skills]
        refuse_shared_names(added)
        self._skills().add(record for record, _ in added)
        live = self._live()
        for record, skill in added:
            if prefix and isinstance(skill, Skill):
                # The stored Skill comes back instead, so that its as_tool() has the name that get_skill() takes.
                live.forget(record.name)
            else:
                live.remember(record, _Added(skill, prefix))

    def del_skill(self, skill_name: str) -> None:
        """Remove a skill. An unknown name is a `NotFoundError`, which is a `KeyError`."""
        removed = self._skills().delete([skill_name])
        self._live().forget(skill_name)
        if not removed:
            raise NotFoundError(f"There is no skill {skill_name!r} in skills/{self.collection_name}.")

    def get_skill(self, skill_name: str) -> Any:
        """The skill with this name, or None."""
        record = self._skills().get(skill_name)
        return None if record is None else self._resolve([record])[0]

    def get_all_skills(self) -> list[Any]:
        """Every skill, in order of name."""
        return self._resolve(self._skills().scan())

    def retrieve_skill(self, desc: str, n_results: int = 2, *, mode: Mode = "hybrid") -> list[Any]:
        """The skills that best suit a task, best first."""
        return self._resolve(hit.item for hit in self._search(desc, n_results, mode))

    def retrieve_skill_scored(self, desc: str, n_results: int = 2, *, mode: Mode = "hybrid") -> dict[str, Any]:
        """The same skills in the same order, as names and squared L2 distances in the shape of a Chroma result."""
        hits = self._search(desc, n_results, mode)
        return {
            "ids": [[hit.item.name for hit in hits]],
            "distances": [[_distance(hit) for hit in hits]],
            "metadatas": [[{"name": hit.item.name, "desc": hit.item.desc} for hit in hits]],
            "documents": [[hit.item.desc for hit in hits]],
            "embeddings": None,
            "uris": None,
            "data": None,
        }

    def feedback(self, skill_names: str | Iterable[str], *, helped: bool, query: str | None = None) -> None:
        """Count a use of one skill or several. One that helped with a `query` learns to be retrieved for such tasks."""
        self._skills().feedback(skill_names, helped=helped, query=query)

    def generate_skill_desc(self, skill: Any) -> str:
        """A description from the LLM if there is one, else from name, signature and docstring. Nothing is stored."""
        skill = tool_record(skill) or skill
        return describe(name_of(skill), skill, self._llm)

    def _skills(self) -> Skills:
        return self._db.get().skills(self.collection_name)

    def _live(self) -> LiveObjects[Skill]:
        return LiveObjects(self._db.get(), self._skills())

    def _search(self, desc: str, n_results: int, mode: Mode) -> list[Hit[Skill]]:
        try:
            values.clean_integer(n_results, "n_results", 1, MAX_K)
        except InvalidInputError as error:
            raise _ResultCountError(str(error)) from None
        return self._skills().search(desc, n_results, mode=mode)

    def _resolve(self, records: Iterable[Skill]) -> list[Any]:
        live = self._live()
        skills = []
        for record in records:
            added = live.resolve(record)
            # An object that was changed after it was added is no longer the skill that is stored.
            unchanged = added is not record and (
                is_function(added.skill) or live.resolve(to_record(added.skill, added.prefix)) is added
            )
            skills.append(added.skill if unchanged else record)
        return skills


def _distance(hit: Hit[Skill]) -> float:
    if hit.vector_score is None:
        # No vector was compared. This lies between 0 and 2, as related texts do, and falls as the keyword score rises.
        return 2 / (1 + hit.score)
    # The squared L2 distance between unit vectors. Half precision can put a cosine just above 1.
    return max(0.0, 2 - 2 * hit.vector_score)
