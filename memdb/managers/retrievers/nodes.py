"""Hits in the shape of LlamaIndex's nodes, without LlamaIndex."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from pydantic import BaseModel, ConfigDict, Field

from memdb.errors import InvalidInputError
from memdb.records import Experience, Hit, Node, Passage, Record, Skill, Text

# The metadata key under which a record keeps the other fields of the node that it was made from.
NODE_FIELDS = "_node"


class TextNode(BaseModel):
    """A text with an id and metadata. Any other field of a LlamaIndex node is kept as plain data."""

    model_config = ConfigDict(extra="allow")

    id_: str = Field(default_factory=lambda: str(uuid4()))
    text: str = ""
    metadata: dict[str, Any] = Field(default_factory=dict)
    excluded_llm_metadata_keys: list[str] = Field(default_factory=list)
    excluded_embed_metadata_keys: list[str] = Field(default_factory=list)

    @property
    def node_id(self) -> str:
        return self.id_

    @property
    def hash(self) -> str:
        return hashlib.sha256(f"{self.text}{self.metadata}".encode(errors="surrogatepass")).hexdigest()

    def get_text(self) -> str:
        return self.text

    def get_content(self, metadata_mode: str = "none") -> str:
        """The text, after the metadata that the mode ("none", "llm", "embed" or "all") shows."""
        excluded = {"llm": self.excluded_llm_metadata_keys, "embed": self.excluded_embed_metadata_keys, "all": []}
        hidden = excluded.get(metadata_mode, self.metadata)
        shown = "\n".join(f"{name}: {value}" for name, value in self.metadata.items() if name not in hidden)
        return f"{shown}\n\n{self.text}" if shown else self.text

    def to_dict(self) -> dict[str, Any]:
        return dict(self)


@dataclass
class NodeWithScore:
    """A retrieved node. A higher score is better."""

    node: TextNode
    score: float

    @property
    def node_id(self) -> str:
        return self.node.node_id

    @property
    def text(self) -> str:
        return self.node.text

    @property
    def metadata(self) -> dict[str, Any]:
        return self.node.metadata

    def get_score(self, raise_error: bool = False) -> float:
        return self.score

    def get_text(self) -> str:
        return self.node.text

    def get_content(self, metadata_mode: str = "none") -> str:
        return self.node.get_content(metadata_mode)


@dataclass
class QueryBundle:
    """What a retriever's own `_retrieve` and `_aretrieve` are given for a query that was a string."""

    query_str: str


def query_text(query: object) -> str:
    """The text of a query that is a string or a QueryBundle."""
    text = getattr(query, "query_str", query)
    if not isinstance(text, str):
        raise InvalidInputError(f"query must be a string or a QueryBundle, not {type(text).__name__}.")
    return text


def to_scored_node(hit: Hit[Any]) -> NodeWithScore:
    """The hit as a node. A record that was added as a node is that node again; any other is in `metadata["obj"]`."""
    return NodeWithScore(to_node(hit.item), hit.score)


def to_node(record: Record) -> TextNode:
    key, text, shown = _parts(record)
    metadata = dict(record.metadata)
    if isinstance(fields := metadata.get(NODE_FIELDS), dict):
        del metadata[NODE_FIELDS]
        if metadata.get("is_obj") and isinstance(metadata.get("obj_json"), str):
            # Rebuilding the object would mean importing a class that stored data names.
            with suppress(ValueError):
                metadata["obj"] = json.loads(metadata["obj_json"])
        return TextNode.model_validate(fields | {"id_": key, "text": text, "metadata": metadata})
    shown = {name: value for name, value in shown.items() if value not in (None, "")}
    return TextNode(
        id_=key,
        text=text,
        metadata=shown | metadata | {"obj": record},
        excluded_llm_metadata_keys=["obj"],
        excluded_embed_metadata_keys=["obj"],
    )


def _parts(record: Record) -> tuple[str, str, dict[str, Any]]:
    """A record's key, its text, and the fields that an LLM must see beside that text to make use of it."""
    match record:
        case Text():
            return record.key, record.text, {}
        case Experience():
            return str(record.uuid or uuid4()), record.req, {"resp": record.resp, "tag": record.tag}
        case Skill():
            return record.name, record.desc, {"name": record.name}
        case Node():
            return record.key, record.content, {"instruction": record.instruction}
        case Passage():
            return record.key, record.text, {"source": record.source, "page": record.page, "heading": record.heading}
    raise InvalidInputError(f"A {type(record).__name__} is not one of memdb's records.")
