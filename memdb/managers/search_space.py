"""MetaGPT's `SearchSpace`, over a collection of nodes."""

import inspect
from collections.abc import Iterable, Iterator, MutableMapping
from numbers import Integral, Real
from typing import Any

from pydantic_core import to_jsonable_python

from memdb.engine import values
from memdb.errors import InvalidInputError, NotFoundError
from memdb.handle import Handle
from memdb.kinds.search_space.collection import Nodes
from memdb.managers.lazy_database import LazyDatabase
from memdb.managers.live_objects import LiveObjects
from memdb.managers.subclass_fields import as_base
from memdb.records import Node

_SCALARS = {"instruction": str, "content": str, "status": str, "value": Real, "visits": Integral}


class SearchSpace:
    """Stores the nodes of a search, and the edges between them.

    A node is a `Node` or any object with a `key`. The process that added one gets that same object back while the
    stored row matches it. Otherwise the answer is a `Node`.
    """

    def __init__(self, name: str = "default", *, db: Handle | None = None) -> None:
        self.name = values.clean_key(name, "name")
        self.execution_order: list[str] = []
        self._db = LazyDatabase(db)

    def __contains__(self, node: object) -> bool:
        key = getattr(node, "key", node)
        return isinstance(key, str) and self._nodes().get(key) is not None

    def __len__(self) -> int:
        return self._nodes().count()

    def __iter__(self) -> Iterator[str]:
        return (record.key for record in self._nodes().scan())

    @property
    def search_space(self) -> MutableMapping[str, Any]:
        """The nodes by key, as a view: changing it changes the space."""
        return _NodesByKey(self)

    def add_node(self, node: Any) -> None:
        """Store a node, replacing the one with its key and keeping that one's edges."""
        record = _to_record(node)
        self._nodes().add([record])
        self._live().remember(record, node)

    def get_node(self, key: str) -> Any:
        """The node with this key. An unknown key is a `NotFoundError`, which is a `KeyError`."""
        record = self._nodes().get(key)
        if record is None:
            raise self._unknown(key)
        return self._resolve([record])[0]

    def get_all_nodes(self) -> list[Any]:
        """Every node, in order of key."""
        return self._resolve(self._nodes().scan())

    def remove_node(self, node: Any) -> None:
        """Remove a node, given as itself or by key, and its edges. An unknown one is a `NotFoundError`."""
        key = _key_or_key_of(node)
        removed = self._nodes().delete([key])
        self._live().forget(key)
        if not removed:
            raise self._unknown(key)

    def add_edge(self, from_node: Any, to_node: Any) -> None:
        """Link two stored nodes, given as themselves or by key. Raises `NotFoundError` and `CycleError`."""
        self._nodes().link(_key_or_key_of(from_node), _key_or_key_of(to_node))

    def topological_sort(self) -> list[str]:
        """The keys, parents first. They are also left in `execution_order`, as MetaGPT's `ActionGraph` does."""
        self.execution_order = [record.key for record in self._nodes().topological_order()]
        return self.execution_order

    def _nodes(self) -> Nodes:
        return self._db.get().search_space(self.name)

    def _live(self) -> LiveObjects[Node]:
        return LiveObjects(self._db.get(), self._nodes())

    def _resolve(self, records: Iterable[Node]) -> list[Any]:
        live = self._live()
        return [live.resolve(record) for record in records]

    def _unknown(self, key: str) -> NotFoundError:
        return NotFoundError(f"There is no node {key!r} in search_space/{self.name}.")


class _NodesByKey(MutableMapping[str, Any]):
    def __init__(self, space: SearchSpace) -> None:
        self._space = space

    def __repr__(self) -> str:
        return f"<nodes of search_space/{self._space.name}>"

    def __getitem__(self, key: str) -> Any:
        if not isinstance(key, str):
            raise NotFoundError(f"There is no node {key!r}: keys are strings.")
        return self._space.get_node(key)

    def __setitem__(self, key: str, node: Any) -> None:
        if _key_of(node) != key:
            raise InvalidInputError(f"A node is stored under its own key, which is {node.key!r}, not {key!r}.")
        self._space.add_node(node)

    def __delitem__(self, key: str) -> None:
        self._space.remove_node(key)

    def __iter__(self) -> Iterator[str]:
        return iter(self._space)

    def __len__(self) -> int:
        return len(self._space)

    def clear(self) -> None:
        self._space._nodes().clear()
        self._space._live().clear()


def _key_of(node: Any) -> str:
    if getattr(node, "key", None) is None:
        raise InvalidInputError(
            f"A node needs a key, and this {type(node).__name__} has no such attribute. "
            "Give it one, or pass a memdb.Node(key=...)."
        )
    return values.clean_key(node.key, "A node's key")


def _key_or_key_of(node: Any) -> str:
    return node if isinstance(node, str) else _key_of(node)


def _to_record(node: Any) -> Node:
    """The node's plain fields. Whatever else it holds, such as an LLM or its neighbours, stays with the object."""
    if isinstance(node, Node):
        return as_base(node, Nodes.kind)
    fields: dict[str, Any] = {"key": _key_of(node), "example": _plain(getattr(node, "example", None))}
    for name, type_ in _SCALARS.items():
        if isinstance(value := getattr(node, name, None), type_):
            fields[name] = value
    if isinstance(metadata := getattr(node, "metadata", None), dict):
        fields["metadata"] = _plain(metadata) or {}
    if (expected := getattr(node, "expected_type", None)) is not None:
        fields["expected_type"] = expected if isinstance(expected, str) else inspect.formatannotation(expected)
    return Nodes.kind.validated(fields)


def _plain(value: object) -> Any:
    """The value as JSON, with None for each part that has no such form."""
    try:
        return to_jsonable_python(value, fallback=lambda _: None)
    except ValueError:  # it contains itself, or bytes that are not text
        return None
