"""LlamaIndex's nodes and MetaGPT's object nodes as records. `nodes.to_node` is the way back."""

from typing import Any

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError, to_jsonable_python

from memdb.engine.kind import Kind
from memdb.errors import InvalidInputError
from memdb.managers.retrievers.nodes import NODE_FIELDS, to_node
from memdb.managers.subclass_fields import as_base
from memdb.records import Node, Passage, Record, Text

# What MetaGPT puts in the metadata of a node that stands for an object.
_OBJECT_KEYS = ("is_obj", "obj", "obj_json", "obj_cls_name", "obj_mod_name")


def to_record(node: Any, kind: Kind[Any]) -> Any:
    """The record of this kind that holds all of a node, of a retrieved node, or of a record."""
    if isinstance(node, kind.record):
        return as_base(node, kind)
    node = to_node(node) if isinstance(node, Record) else getattr(node, "node", node)
    key = getattr(node, "node_id", None)
    text = node.get_content("none") if hasattr(node, "get_content") else getattr(node, "text", None)
    if not isinstance(key, str) or not isinstance(text, str):
        raise InvalidInputError(
            f"Each node must have a node_id and a text, or be a memdb.{kind.record.__name__}; "
            f"this {type(node).__name__} is neither."
        )
    metadata = dict(getattr(node, "metadata", None) or {})
    if NODE_FIELDS in metadata:
        raise InvalidInputError(f'Node {key!r} has the metadata key "{NODE_FIELDS}", which memdb uses. Rename it.')

    if metadata.get("is_obj") and "obj_json" in metadata:
        # A retrieved object node holds a rebuilt copy of obj_json here.
        metadata["obj"] = None
    elif isinstance(retrieved := metadata.get("obj"), Record):
        original = to_node(retrieved)
        unchanged = (key, text, metadata) == (original.id_, original.text, original.metadata)
        if unchanged and isinstance(retrieved, kind.record):
            return retrieved
        metadata["obj"] = retrieved.model_dump(mode="json")

    if kind.record not in {Text, Passage, Node}:
        return _from_object(key, metadata, kind)
    metadata[NODE_FIELDS] = _other_fields(node)
    if kind.record is Passage:
        sources = metadata.get("file_path"), metadata.get("source"), getattr(node, "ref_doc_id", None), key
        source = next(source for source in sources if source and isinstance(source, str))
        return Passage(key=key, text=text, source=source, metadata=metadata)
    if kind.record is Node:
        return Node(key=key, content=text, metadata=metadata)
    return Text(key=key, text=text, metadata=metadata)


def _from_object(key: str, metadata: dict[str, Any], kind: Kind[Any]) -> Record:
    """An experience or a skill, which no bare text can stand for."""
    refusal = f"Node {key!r} cannot go in a collection of {kind.name}"
    advice = f"Add a memdb.{kind.record.__name__}, or use a collection of texts, which takes any node."
    if not metadata.get("is_obj") or "obj_json" not in metadata:
        raise InvalidInputError(f"{refusal}: it is not an object node. {advice}")
    try:
        record: Record = kind.record.model_validate_json(metadata["obj_json"])
    except ValidationError as error:
        problem = error.errors()[0]
        field = ".".join(map(str, ("obj_json", *problem["loc"])))
        raise InvalidInputError(f"{refusal} ({field}: {problem['msg']}). {advice}") from error
    record.metadata |= {name: value for name, value in metadata.items() if name not in _OBJECT_KEYS}
    return record


def _other_fields(node: Any) -> Any:
    """Relationships, offsets, templates and whatever else the node has beside its id, text and metadata."""
    fields = node.to_dict() if hasattr(node, "to_dict") else {}
    for stored in ("id_", "text", "metadata"):
        fields.pop(stored, None)
    if fields.get("text_resource"):
        fields["text_resource"] = fields["text_resource"] | {"text": None}
    try:
        return to_jsonable_python({name: value for name, value in fields.items() if value is not None})
    except PydanticSerializationError as error:
        raise InvalidInputError(f"Node {node.node_id!r} has a field that is not JSON: {error}") from error
