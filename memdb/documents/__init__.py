"""Files and texts become documents, and documents become passages. Nothing here needs a database."""

from memdb.documents.model import Block, Chunk, Document
from memdb.documents.passages import DEFAULT_WINDOW, estimate_tokens, split_passages
from memdb.documents.reading import SUFFIXES, read_document
from memdb.documents.text import read_text

__all__ = [
    "DEFAULT_WINDOW",
    "SUFFIXES",
    "Block",
    "Chunk",
    "Document",
    "estimate_tokens",
    "read_document",
    "read_text",
    "split_passages",
]
