"""MetaGPT's default LLM, in the form that memdb takes."""

from typing import Any

from metagpt.llm import LLM


async def ask_metagpt(prompt: str) -> Any:
    return await LLM().aask(prompt, stream=False)
