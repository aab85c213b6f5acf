"""How a passage's source is shown to an LLM."""

from memdb.records import Passage


def file_name(passage: Passage) -> str:
    """The source without its absolute folders, which tell an LLM nothing and may name people or machines."""
    return passage.source.rpartition("/")[2] if passage.source.startswith("/") else passage.source
