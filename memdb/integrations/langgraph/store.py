"""LangGraph's operations, as calls of one collection's verbs."""

import inspect
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any

from langgraph.store.base import (
    BaseStore,
    GetOp,
    IndexConfig,
    InvalidNamespaceError,
    Item,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    TTLConfig,
    ensure_embeddings,
)

from memdb import Handle, InvalidInputError, Mode, Text, Texts, Where
from memdb.concurrency.shares import owner_of
from memdb.concurrency.threads import in_thread
from memdb.formats.json_size import check_json_size
from memdb.integrations.langchain_embedder import LangChainEmbedder
from memdb.integrations.langgraph.namespaces import join_key, list_namespaces, prefix_of, split_key
from memdb.integrations.langgraph.values import conditions, searched_text
from memdb.settings import MAX_K, MAX_METADATA_BYTES, MAX_TEXT_BYTES

_LONGEST_TTL = timedelta(days=365_000) / timedelta(minutes=1)


class MemdbStore(BaseStore):
    """The collection `db.texts(collection_name)`. All namespaces share it, so that their scores can be compared.

    `index` and `ttl` are LangGraph's own. Without `index["embed"]`, memdb's embedder makes the vectors.
    """

    supports_ttl = True

    def __init__(
        self,
        db: Handle,
        *,
        collection_name: str = "langgraph",
        index: IndexConfig | None = None,
        ttl: TTLConfig | None = None,
        mode: Mode = "hybrid",
    ) -> None:
        if not isinstance(db, Handle):
            raise InvalidInputError(f"db must be what memdb.connect() or its scope() returns, not {type(db).__name__}.")
        if not isinstance(index, Mapping | None):
            raise InvalidInputError(f'index must be a dict, such as {{"fields": ["text"]}}, not {index!r:.60}.')
        if not isinstance(ttl, Mapping | None):
            raise InvalidInputError(f'ttl must be a dict, such as {{"default_ttl": 60}}, not {ttl!r:.60}.')
        _lifetime((ttl or {}).get("default_ttl"))
        embed = (index or {}).get("embed")
        if inspect.iscoroutinefunction(embed):
            raise InvalidInputError('index["embed"] is async. Give a plain function, or a LangChain Embeddings.')
        self._embedder = None if embed is None else LangChainEmbedder(ensure_embeddings(embed), None)
        self._fields = _paths((index or {}).get("fields") or ["$"], 'index["fields"]')
        self._db = db
        self.collection: Texts = db.texts(collection_name, embedder=self._embedder or ...)
        self.ttl_config = ttl
        self.mode = mode

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's stores, the reads come before the writes. The writes are made together, or not at all."""
        ops = list(ops)
        puts = {join_key(op.namespace, op.key): op for op in ops if isinstance(op, PutOp)}
        deleted = [key for key, op in puts.items() if op.value is None]
        added: dict[timedelta | None, list[Text]] = defaultdict(list)
        for key, put in puts.items():
            if put.value is not None:
                added[_lifetime(put.ttl)].append(self._record(key, put))

        keys = [join_key(op.namespace, op.key) for op in ops if isinstance(op, GetOp)]
        gotten = iter(self.collection.get_many(keys))
        results: list[Result] = []
        refreshed: list[Text] = []
        for op in ops:
            if isinstance(op, GetOp):
                text = next(gotten)
                results.append(None if text is None else Item(**_fields(text)))
                refreshed += [text] if text and op.refresh_ttl else []
            elif isinstance(op, SearchOp):
                found = self._search(op)
                results.append([SearchItem(**_fields(text), score=score) for text, score in found])
                refreshed += [text for text, _ in found if op.refresh_ttl]
            elif isinstance(op, ListNamespacesOp):
                _check_page(op)
                results.append(list_namespaces(self.collection, op))
            elif isinstance(op, PutOp):
                results.append(None)
            else:
                raise InvalidInputError(f"Each operation must be one of LangGraph's, not {type(op).__name__}.")
        self._refresh(refreshed)
        try:
            self._write(added, deleted)
        except InvalidInputError as error:
            raise InvalidInputError(f"Nothing was written. An item's value is stored as metadata: {error}") from error
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        listed = list(ops)
        # Writes may wait for a lock, and must not take the threads of reads meanwhile.
        lane = MemdbStore, any(isinstance(op, PutOp) for op in listed)
        return await in_thread(lambda: self.batch(listed), lane, *owner_of(self._db._scope), id(self))

    def _record(self, key: str, op: PutOp) -> Text:
        if not op.namespace:
            raise InvalidNamespaceError("An item's namespace cannot be empty.")
        if not isinstance(op.value, Mapping):
            raise InvalidInputError(f"The value of {op.key!r} must be a dict, not {type(op.value).__name__}.")
        check_json_size(op.value, f"The value of {op.key!r}", MAX_METADATA_BYTES)
        fields = self._fields if op.index is None else _paths(op.index or [], "index")
        try:
            text = searched_text(op.value, fields)
        except (TypeError, ValueError, RecursionError) as error:
            raise InvalidInputError(f"The value of {op.key!r} must be JSON: {error}.") from error
        # The metadata's index finds the items below any one of these.
        prefixes = [prefix_of(op.namespace[: depth + 1]) for depth in range(len(op.namespace))]
        return Text(key=key, text=text, metadata={"value": dict(op.value), "prefixes": prefixes, "ttl": op.ttl})

    def _search(self, op: SearchOp) -> Sequence[tuple[Text, float | None]]:
        _check_page(op)
        check_json_size(op.filter, "filter", 2 * MAX_TEXT_BYTES)
        prefix = prefix_of(op.namespace_prefix)
        within: Where = {"metadata.prefixes": {"$contains": prefix} if prefix else {"$exists": True}}
        where, end = {"$and": [within, *conditions(op.filter or {})]}, op.offset + op.limit
        if not op.limit:
            return []
        if not op.query:
            return [(text, None) for text in self.collection.scan(where, order_by="-updated_at", limit=end)][
                op.offset :
            ]
        hits = self.collection.search(op.query, min(end, MAX_K), mode=self.mode, where=where)
        return [(hit.item, hit.score) for hit in hits[op.offset :]]

    def _refresh(self, texts: list[Text]) -> None:
        keys_by_ttl = defaultdict(list)
        for text in texts:
            keys_by_ttl[text.metadata.get("ttl")].append(text.key)
        for minutes, keys in keys_by_ttl.items():
            if ttl := _lifetime(minutes):
                # The filter spares an item that has been put with another TTL since it was read.
                self.collection.expire(keys, where={"metadata.ttl": minutes}, ttl=ttl)

    def _write(self, added: Mapping[timedelta | None, list[Text]], deleted: list[str]) -> None:
        if len(added) + bool(deleted) <= 1:
            # One call is atomic by itself, and does not embed unchanged text again.
            _apply(self.collection, added, deleted, {})
            return
        vectors = {ttl: self.collection.embed(texts) for ttl, texts in added.items()}
        with self._db.transaction() as tx:
            _apply(tx.texts(self.collection.name, embedder=self._embedder or ...), added, deleted, vectors)


def _apply(
    collection: Texts, added: Mapping[timedelta | None, list[Text]], deleted: list[str], vectors: Mapping[Any, Any]
) -> None:
    for ttl, texts in added.items():
        collection.add(texts, vectors=vectors.get(ttl), ttl=ttl)
    collection.delete(deleted)


def _fields(text: Text) -> dict[str, Any]:
    namespace, key = split_key(text.key)
    times = {"created_at": text.created_at, "updated_at": text.updated_at}
    return {"namespace": namespace, "key": key, "value": text.metadata["value"], **times}


def _lifetime(minutes: float | None) -> timedelta | None:
    if minutes is None:
        return None
    if isinstance(minutes, bool) or not isinstance(minutes, int | float) or not 0 < minutes <= _LONGEST_TTL:
        raise InvalidInputError(f"ttl must be None, or minutes above 0 and up to 1,000 years, not {minutes!r:.60}.")
    return timedelta(minutes=minutes)


def _paths(paths: object, name: str) -> Sequence[str]:
    if not isinstance(paths, list | tuple) or not all(isinstance(path, str) for path in paths):
        raise InvalidInputError(f'{name} must be a list of paths, such as ["text"], not {paths!r:.60}.')
    return paths


def _check_page(op: SearchOp | ListNamespacesOp) -> None:
    if not all(isinstance(number, int) and number >= 0 for number in (op.limit, op.offset)):
        raise InvalidInputError(f"limit and offset must be whole numbers from 0, not {op.limit!r} and {op.offset!r}.")
