"""Recalling MetaGPT's tools by a hybrid search of a collection of skills."""

from typing import Any

from metagpt.tools.tool_data_type import Tool
from metagpt.tools.tool_recommend import BM25ToolRecommender

from memdb import Handle, MemdbRetriever, SkillManager
from memdb.concurrency.threads import in_thread

COLLECTION = "metagpt_tools"


def install(db: Handle | None) -> None:
    manager = SkillManager(COLLECTION, db=db)
    retriever = MemdbRetriever(f"skills/{COLLECTION}", db=db)

    def search(tools: list[Tool], query: str, k: int) -> list[str]:
        # Each time, since another process may have changed the rows. An unchanged description is not embedded again.
        manager.add_skills(tools)
        offered = {"key": {"$in": [tool.name for tool in tools]}}
        return [hit.item.name for hit in retriever.collection.search(query, k, where=offered)]

    async def recall_tools(recommender: Any, context: str = "", plan: Any = None, topk: int = 20) -> list[Tool]:
        query = plan.current_task.instruction if plan else context
        by_name = {tool.name: tool for tool in recommender.tools.values()}
        found = await in_thread(lambda: search(list(by_name.values()), query, topk), "recall_tools")
        # MetaGPT always passes `topk` tools on to its LLM, even those that match nothing.
        return [by_name[name] for name in dict.fromkeys([*found, *by_name])][:topk]

    # Patched on the class, since the roles create their recommenders from a name that they have already imported.
    BM25ToolRecommender.recall_tools = recall_tools
