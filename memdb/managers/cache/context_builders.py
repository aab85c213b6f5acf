"""How `exp_cache` puts earlier experiences into the request that the function receives."""

import copy
from abc import abstractmethod
from typing import Any

from pydantic import Field

from memdb.kinds.experiences.lessons import is_lesson
from memdb.managers.cache.strategy import CacheStrategy
from memdb.managers.experiences.storage import score_of
from memdb.records import ExperienceType

_INSTRUCTION = "Answer the request. Where a past experience applies, reuse what scored well and improve on the rest."


class BaseContextBuilder(CacheStrategy):
    """Each call gets a shallow copy of the builder, with that call's hits in `exps`."""

    exps: list[Any] = Field(default_factory=list)

    @abstractmethod
    async def build(self, req: Any) -> Any:
        """What the function receives as `req`."""

    def format_exps(self) -> str:
        """The experiences, numbered from 1 and with lessons and failures marked, or "" if there are none."""
        entries = []
        for number, exp in enumerate(self.exps, 1):
            if is_lesson(exp):
                entries.append(f"{number}. Lesson: {exp.req}\n   Advice: {exp.resp}")
                continue
            score = score_of(exp)
            entries.append(
                f"{number}. Request: {exp.req}\n   Response: {exp.resp}\n   Score: {'N/A' if score is None else score}"
            )
            # By value, since another engine's experiences have an enum of their own.
            outcome = getattr(exp, "exp_type", None)
            if getattr(outcome, "value", outcome) == ExperienceType.FAILURE.value:
                entries.append("   This response failed. Avoid repeating it.")
        return "\n".join(entries)


class SimpleContextBuilder(BaseContextBuilder):
    """Always a Markdown prompt: the experiences, the request, and an instruction to use them."""

    async def build(self, req: Any) -> str:
        exps = self.format_exps() or "None yet."
        return f"## Past experiences\n{exps}\n\n## Request\n{req}\n\n## Instruction\n{_INSTRUCTION}"


class ActionNodeContextBuilder(BaseContextBuilder):
    """The request, then the experiences. Without any, the request as it is."""

    async def build(self, req: Any) -> Any:
        exps = self.format_exps()
        return f"{req}\n\n## Past experiences\n{exps}\n\n## Instruction\n{_INSTRUCTION}" if exps else req


class RoleZeroContextBuilder(BaseContextBuilder):
    """A copy of the chat messages, with the experiences in place of `<experience>` in the last one."""

    async def build(self, req: Any) -> Any:
        exps = self.format_exps()
        if not (req and exps):
            return req
        messages = copy.deepcopy(req)
        if isinstance(content := messages[-1].get("content"), str):
            messages[-1]["content"] = self.replace_example_content(content, exps)
        return messages

    def replace_example_content(self, text: str, new_example_content: str) -> str:
        """The last message's text, with the experiences in it. A subclass may place them otherwise."""
        return self.fill_experience(text, new_example_content)

    @staticmethod
    def fill_experience(text: str, new_example_content: str) -> str:
        """`text` with `new_example_content` in place of each `<experience>`."""
        return text.replace("<experience>", new_example_content)
