"""The tables that all kinds share. Their SQL, with the functions and triggers, is in engine/sql."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any, ClassVar

from pgvector.sqlalchemy import HALFVEC
from sqlalchemy import (
    BigInteger,
    CheckConstraint,
    Column,
    DateTime,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    MetaData,
    PrimaryKeyConstraint,
    SmallInteger,
    Table,
    Text,
    UniqueConstraint,
    func,
    literal_column,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSONB, OID, TSVECTOR
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

SCHEMA = "memdb"
# Compared byte by byte, whatever the database's locale.
ExactText = Text(collation="C")
# A b-tree entry has a size limit that tags and sources do not, so their indexes hold this many characters.
INDEXED_PREFIX = 200


class Base(DeclarativeBase):
    metadata = MetaData(schema=SCHEMA)
    type_annotation_map: ClassVar = {int: BigInteger, str: Text, float: Double, datetime: DateTime(timezone=True)}


def is_declared(name: str | None, type_: str, parents: Mapping[Any, str | None]) -> bool:
    """Alembic's `include_name`: memdb's schema, less the tables that large vector sets get at run time."""
    if type_ == "schema":
        return name == SCHEMA
    return not (type_ == "table" and re.fullmatch(r"vectors_\d+", name or ""))


class CompatibilityRow(Base):
    __tablename__ = "compatibility"

    oldest_revision: Mapped[str] = mapped_column(primary_key=True)


class KindNameRow(Base):
    __tablename__ = "kinds"

    name: Mapped[str] = mapped_column(primary_key=True)
    place: Mapped[int] = mapped_column(Integer)


class CollectionRow(Base):
    __tablename__ = "collections"
    __table_args__ = (
        Index("collections_address_idx", text("(scope || ARRAY[kind_name, name])"), postgresql_using="hash"),
        Index("collections_scope_idx", text("memdb.scope_path(scope)"), "kind_name", "name", unique=True),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    kind_name: Mapped[str]
    name: Mapped[str] = mapped_column(ExactText)
    language: Mapped[str]
    analyzer_version: Mapped[int] = mapped_column(Integer)
    created_at: Mapped[datetime] = mapped_column(server_default=func.now())
    scope: Mapped[list[str]] = mapped_column(ARRAY(ExactText))


class AnchorRow(Base):
    __tablename__ = "anchors"

    collection_id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    language: Mapped[str]
    analyzer_version: Mapped[int] = mapped_column(Integer)


reader_scopes = Table(
    "reader_scopes",
    Base.metadata,
    Column("role", Text, nullable=False),
    Column("scope", ARRAY(ExactText), nullable=False),
    Column("role_id", OID, nullable=False, server_default="0"),
)


class TokenRow(Base):
    __tablename__ = "tokens"

    id: Mapped[str] = mapped_column(primary_key=True)
    secret_hash: Mapped[bytes] = mapped_column(unique=True)
    scope: Mapped[list[str]] = mapped_column(ARRAY(ExactText))
    read_only: Mapped[bool]
    created_at: Mapped[datetime] = mapped_column(server_default=func.now())


class ErasureRow(Base):
    __tablename__ = "erasures"

    scope_key: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    erased_at: Mapped[datetime]


class ReindexingRow(Base):
    __tablename__ = "reindexing"

    collection_id: Mapped[int] = mapped_column(
        ForeignKey(AnchorRow.collection_id, ondelete="CASCADE"), primary_key=True
    )
    language: Mapped[str] = mapped_column(primary_key=True)
    analyzer_version: Mapped[int] = mapped_column(Integer, primary_key=True)
    remaining_through: Mapped[int]


class EntryRow(Base):
    __tablename__ = "entries"
    __table_args__ = (
        UniqueConstraint("collection_id", "key", name="entries_key_key"),
        Index("entries_text_hash_idx", "collection_id", "text_hash"),
        Index("entries_created_at_idx", "collection_id", "created_at", text("(id + 0)")),
        Index("entries_updated_at_idx", "collection_id", text("COALESCE(updated_at, created_at)"), text("(id + 0)")),
        Index(
            "entries_metadata_idx",
            literal_column("jsonb_set('{}'::jsonb, ARRAY[collection_id::text], metadata)").label("scoped"),
            postgresql_using="gin",
            postgresql_ops={"scoped": "jsonb_path_ops"},
            postgresql_with={"fastupdate": "off"},
        ),
    )

    collection_id: Mapped[int] = mapped_column(
        ForeignKey(AnchorRow.collection_id, ondelete="CASCADE"), primary_key=True
    )
    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=True)
    created_at: Mapped[datetime]
    length: Mapped[int] = mapped_column(SmallInteger)
    key: Mapped[str] = mapped_column(ExactText)
    text_hash: Mapped[bytes]
    metadata_: Mapped[dict[str, Any]] = mapped_column("metadata", JSONB)
    lexemes: Mapped[str] = mapped_column(TSVECTOR)
    text: Mapped[str]
    updated_at: Mapped[datetime | None]
    expires_at: Mapped[datetime | None]
    analyzer_version: Mapped[int] = mapped_column(SmallInteger)


class LaterLexemesRow(Base):
    __tablename__ = "later_lexemes"

    collection_id: Mapped[int] = mapped_column(primary_key=True)
    entry_id: Mapped[int] = mapped_column(primary_key=True)
    part: Mapped[int] = mapped_column(Integer, primary_key=True)
    length: Mapped[int] = mapped_column(SmallInteger)
    lexemes: Mapped[str] = mapped_column(TSVECTOR)


class NameLockRow(Base):
    __tablename__ = "name_locks"

    collection_id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(ExactText, primary_key=True)


class ExpiryRow(Base):
    __tablename__ = "expiries"
    __table_args__ = (PrimaryKeyConstraint("collection_id", "expires_at", "entry_id"),)

    collection_id: Mapped[int]
    entry_id: Mapped[int]
    expires_at: Mapped[datetime]


class PostingRow(Base):
    __tablename__ = "postings"
    __table_args__ = (PrimaryKeyConstraint("collection_id", "lexeme", "length_per_tf", "tf", "length", "entry_id"),)

    collection_id: Mapped[int]
    entry_id: Mapped[int]
    length_per_tf: Mapped[int] = mapped_column(SmallInteger)
    tf: Mapped[int] = mapped_column(SmallInteger)
    length: Mapped[int] = mapped_column(SmallInteger)
    lexeme: Mapped[str] = mapped_column(ExactText)


class PostingBlockRow(Base):
    __tablename__ = "posting_blocks"
    __table_args__ = (PrimaryKeyConstraint("collection_id", "lexeme", "length_per_tf", "first"),)

    collection_id: Mapped[int]
    first: Mapped[int]
    length_per_tf: Mapped[int] = mapped_column(SmallInteger)
    lexeme: Mapped[str] = mapped_column(ExactText)
    postings: Mapped[list[int]] = mapped_column(ARRAY(BigInteger))


# A lexeme may have several rows, so there is no key to map a class by.
counts = Table(
    "counts",
    Base.metadata,
    Column("collection_id", BigInteger, nullable=False),
    Column("entries", BigInteger, nullable=False),
    Column("tokens", BigInteger, nullable=False),
    Column("lexeme", ExactText, nullable=False),
    Index("counts_lexeme_idx", "collection_id", "lexeme"),
)


class NumberRow(Base):
    __tablename__ = "numbers"
    __table_args__ = (PrimaryKeyConstraint("collection_id", "path", "value", "entry_id"),)

    collection_id: Mapped[int]
    path: Mapped[int]
    entry_id: Mapped[int]
    value: Mapped[float]


class VectorSetRow(Base):
    __tablename__ = "vector_sets"
    __table_args__ = (
        UniqueConstraint("collection_id", "state", name="vector_sets_state_key"),
        CheckConstraint("state in ('active', 'building')", name="vector_sets_state_check"),
    )

    collection_id: Mapped[int] = mapped_column(
        ForeignKey(AnchorRow.collection_id, ondelete="CASCADE"), primary_key=True
    )
    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=True)
    embedder: Mapped[str | None]
    loadable: Mapped[bool]
    dimensions: Mapped[int] = mapped_column(Integer)
    state: Mapped[str]
    table_name: Mapped[str | None]
    unsplit_through: Mapped[int | None]


class EmbeddingRow(Base):
    __tablename__ = "embeddings"

    collection_id: Mapped[int] = mapped_column(primary_key=True)
    set_id: Mapped[int] = mapped_column(primary_key=True)
    entry_id: Mapped[int] = mapped_column(primary_key=True)
    text_hash: Mapped[bytes]
    embedding: Mapped[Any] = mapped_column(HALFVEC())
    piece_start: Mapped[int] = mapped_column(Integer, primary_key=True, server_default="-1")
    piece_stop: Mapped[int] = mapped_column(Integer, server_default="-1")
    pieces: Mapped[int] = mapped_column(Integer, server_default="1")


stamps = Table(
    "stamps",
    Base.metadata,
    Column("collection_id", BigInteger, nullable=False),
    Column("set_id", BigInteger, nullable=False),
    Column("stamp", BigInteger, nullable=False),
    Index("stamps_set_idx", "collection_id", "set_id"),
)


class KindRow(Base):
    """The typed columns of one kind of record, beside its entry.

    A column with `info={"internal": True}` is no field of the record, and `add` leaves it alone.
    """

    __abstract__ = True

    collection_id: Mapped[int] = mapped_column(primary_key=True, sort_order=-1, info={"internal": True})
    entry_id: Mapped[int] = mapped_column(primary_key=True, sort_order=-1, info={"internal": True})


def belongs_to_entry() -> ForeignKeyConstraint:
    return ForeignKeyConstraint(
        ["collection_id", "entry_id"], [EntryRow.collection_id, EntryRow.id], ondelete="CASCADE"
    )
