"""Reading the pools that MetaGPT saved on disk, without its libraries and without changing them."""

import json
import logging
import shutil
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from uuid import UUID, uuid5

from memdb.engine import values
from memdb.engine.kind import named_problems
from memdb.errors import InvalidInputError
from memdb.kinds.experiences.collection import Experiences
from memdb.managers.experiences.config import BM25_FILE, CHROMA_FILE, DEFAULT_COLLECTION
from memdb.managers.experiences.rows import rekeyed, to_experience
from memdb.records import Experience

logger = logging.getLogger("memdb")

# Fixed for good: with another, importing a pool again would duplicate its rows that have no uuid of their own.
_NAMESPACE = UUID("6f1d5b0e-3c5a-4b57-9a44-0d7e2f8c91b3")

# Chroma's own SQLite file. Its embeddings_queue is not read, because it keeps deleted rows.
_CHROMA_ROWS = """
    select e.embedding_id, m.string_value from collections c
    join segments s on s.collection = c.id
    join embeddings e on e.segment_id = s.id
    left join embedding_metadata m on m.id = e.id and m.key = 'obj_json'
    where c.name = ? order by e.id
"""


def import_metagpt_pool(folder: str | Path, pool: Experiences, chroma_collection: str | None = None) -> tuple[int, int]:
    """Add the folder's experiences that `pool` lacks, all or none. Returns how many were added, and how many read."""
    bm25, chroma = Path(folder, BM25_FILE), Path(folder, CHROMA_FILE)
    sources = []
    # MetaGPT gives both retrieval types the same default folder, so it may hold one pool of each.
    with _reading(bm25):
        if bm25.is_file():
            sources.append([exp for exp in _read_bm25(bm25) if not _is_placeholder(exp)])
    with _reading(chroma):
        if chroma.is_file():
            sources.append(_read_chroma(chroma, chroma_collection, pool.name))
    if not sources:
        raise InvalidInputError(
            f"{folder} is not a folder with {BM25_FILE} or {CHROMA_FILE}. Give the pool's persist_path."
        )
    uuids = [exp.uuid for exps in sources for exp in exps if exp.uuid]
    owners = {exp.uuid: _identity(exp) for exp in pool.scan({"key": {"$in": uuids}})}
    records = {exp.uuid: exp for exps in sources for exp in _keyed(exps, owners)}
    return pool.add(records.values(), on_conflict="skip"), len(records)


def _keyed(exps: list[Experience], owners: dict[UUID | None, UUID]) -> Iterator[Experience]:
    """Each experience under its own uuid or, if that is missing or another's, one that is the same on every run."""
    used: set[UUID | None] = {None}
    repeats: Counter[UUID] = Counter()
    for exp in exps:
        identity = _identity(exp)
        if exp.uuid not in used and owners.setdefault(exp.uuid, identity) == identity:
            used.add(exp.uuid)
            yield exp
        else:
            repeats[identity] += 1
            yield rekeyed(exp, uuid5(identity, str(repeats[identity])))


def _identity(exp: Experience) -> UUID:
    """What marks a row as imported already. It leaves out the score, tag and metadata, which users revise."""
    texts = [values.clean_text(exp.req, "req"), values.clean_text(exp.resp, "resp")]
    return uuid5(_NAMESPACE, json.dumps([str(exp.uuid), exp.timestamp, *texts]))


def _is_placeholder(exp: Experience) -> bool:
    return (exp.req, exp.resp, exp.tag, exp.metric, exp.traj) == ("req", "resp", "", None, None)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, RecursionError, sqlite3.Error) as error:
        raise InvalidInputError(f"Cannot import {path}: {str(error).rstrip('.')}. Nothing was added.") from error


def _read_bm25(path: Path) -> list[Experience]:
    store = json.loads(path.read_bytes())
    try:
        nodes = store["docstore/data"] if store else {}
        rows = [(name, node["__data__"]["metadata"].get("obj_json")) for name, node in nodes.items()]
    except (KeyError, TypeError, AttributeError) as error:
        raise InvalidInputError("it is JSON, but not the document store of an experience pool") from error
    return [_experience(name, text) for name, text in rows]


def _read_chroma(path: Path, collection: str | None, destination: str) -> list[Experience]:
    # Even a read-only connection writes beside a database in WAL mode, and an immutable one misses the log's rows.
    with tempfile.TemporaryDirectory() as scratch:
        for part in (path.with_name(path.name + suffix) for suffix in ("", "-wal", "-journal")):
            if part.exists():
                shutil.copyfile(part, Path(scratch, part.name))
        with closing(sqlite3.connect(Path(scratch, path.name))) as connection:
            names = [name for (name,) in connection.execute("select name from collections order by name")]
            wanted = [collection] if collection else names if len(names) == 1 else [destination, DEFAULT_COLLECTION]
            chosen = next((name for name in wanted if name in names), None)
            if chosen is None and (names or collection):
                raise InvalidInputError(f"its collections are {names}. Choose one with --chroma-collection")
            if collection is None and len(names) > 1:
                logger.warning("Reading %r of the collections %s. --chroma-collection picks another.", chosen, names)
            return [_experience(name, text) for name, text in connection.execute(_CHROMA_ROWS, [chosen])]


def _experience(name: str, text: object) -> Experience:
    try:
        fields = json.loads(text) if isinstance(text, str) else None
        if not isinstance(fields, dict):
            raise InvalidInputError("it has no object in obj_json")
        if isinstance(metric := fields.get("metric"), dict):
            # MetaGPT measures no cost, and saves 0.0 for one that was never set.
            fields["metric"] = {key: value for key, value in metric.items() if value or not key.endswith("_cost")}
        # The fields of a subclass of MetaGPT's Experience survive as metadata.
        extra = {key: fields.pop(key) for key in list(fields) if key not in Experience.model_fields}
        with named_problems():
            exp = Experience.model_validate({"uuid": None, "timestamp": None} | fields)
        exp.metadata |= extra
        return to_experience(exp)
    except ValueError as error:
        raise InvalidInputError(f"row {name!r} is not an experience: {error}") from error
