"""Checking a collection's BM25 index, and that of its metadata numbers, against its rows, and building them anew.

Triggers keep the two equal. They part only where triggers were off, or the index's tables were edited.
"""

from memdb.connections.connection import Connection


def agrees_with_rows(connection: Connection, collection: int) -> bool:
    """Compares sums of hashes: one pass and one snapshot, with no sort and no lock, while writers go on."""
    [(agrees,)] = connection.rows(
        """with entries as (
             select count(*) entries, coalesce(sum(length), 0) tokens,
               count(*) filter (where text_hash <> memdb.text_hash(text)) edited
             from memdb.entries where collection_id = :collection::bigint
           ), due as (
             select coalesce(sum(hash_record_extended((lexeme collate "C", e.id, cardinality(positions)::smallint,
                      e.length, memdb.length_per_tf(cardinality(positions), e.length)), 0)), 0) postings,
               coalesce(sum(hashtextextended(lexeme collate "C", 0)), 0) counts
             from (select id, length, lexemes from memdb.entries where collection_id = :collection::bigint
                   union all
                   select id, e.length, l.lexemes from memdb.later_lexemes l join memdb.entries e on e.id = l.entry_id
                   where (l.collection_id, e.collection_id) = (:collection::bigint, :collection::bigint)) e,
               unnest(e.lexemes)
           ), posted as (
             select coalesce(sum(sign(length_per_tf)::int::numeric
                      * hash_record_extended((lexeme, entry_id, tf, length, abs(length_per_tf)), 0)), 0) postings
             from (select lexeme, entry_id, tf, length, length_per_tf from memdb.postings
                   where collection_id = :collection::bigint
                   union all
                   select lexeme, memdb.entry_of(p), memdb.tf_of(p)::smallint, memdb.length_of(p)::smallint,
                     memdb.length_per_tf_of(p)
                   from (select lexeme, unnest(postings) p from memdb.posting_blocks
                         where collection_id = :collection::bigint) packed) every
           ), numbers_due as (
             select coalesce(sum(hash_record_extended((path, value, entry_id), 0)), 0) numbers
             from (select array_agg(id) ids, array_agg(metadata) documents from memdb.entries
                   where collection_id = :collection::bigint group by memdb.metadata_slice(id, metadata)) part,
               memdb.numbers_in(ids, documents)
           ), numbered as (
             select coalesce(sum(hash_record_extended((path, value, entry_id), 0)), 0) numbers
             from memdb.numbers where collection_id = :collection::bigint
           ), counted as (
             select coalesce(sum(entries) filter (where lexeme = ''), 0) entries, coalesce(sum(tokens), 0) tokens,
               coalesce(sum(entries::numeric * hashtextextended(lexeme, 0)) filter (where lexeme <> ''), 0) counts
             from memdb.counts where collection_id = :collection::bigint)
           select (e.edited, e.entries, e.tokens, due.postings, due.counts, numbers_due.numbers)
                = (0, counted.entries, counted.tokens, posted.postings, counted.counts, numbered.numbers)
           from entries e, due, posted, counted, numbers_due, numbered""",
        collection=collection,
    )
    return bool(agrees)


def rebuild(connection: Connection, collection: int) -> None:
    """The caller holds the collection's lock alone."""
    connection.rows(
        """update memdb.entries e set (text_hash, lexemes, length) = (
             select memdb.text_hash(e.text), lexemes, memdb.token_count(lexemes)
             from memdb.anchors a, memdb.entry_lexemes(row(a.*)::memdb.anchors, e.text) lexemes
             where a.collection_id = :collection::bigint)
           where collection_id = :collection::bigint and text_hash <> memdb.text_hash(text)""",
        collection=collection,
    )
    for table in ("postings", "posting_blocks", "counts", "unmerged", "numbers", "later_lexemes"):
        connection.rows(f"delete from memdb.{table} where collection_id = :collection::bigint", collection=collection)
    connection.rows(
        """select count(memdb.index_numbers(:collection::bigint, 1, ids, documents))
           from (select array_agg(id) ids, array_agg(metadata) documents from memdb.entries
                 where collection_id = :collection::bigint group by memdb.metadata_slice(id, metadata)) part""",
        collection=collection,
    )
    sql = "select 1 from memdb.index_as_rows(:collection::bigint, 0, 9223372036854775807)"
    connection.rows(sql, collection=collection)
    for entry in lacking_later_words(connection, collection):
        add_later_words(connection, collection, entry)


def lacking_later_words(connection: Connection, collection: int) -> list[int]:
    """The long entries of which only the beginning is in the index, as release 0.2.0 stored them."""
    rows = connection.rows(
        """select id from (
             select id, text from memdb.entries where collection_id = :collection::bigint
             and octet_length(text) > memdb.analyzed_characters()
             and id not in (select entry_id from memdb.later_lexemes where collection_id = :collection::bigint)
             offset 0) e
           where memdb.is_long(text)""",
        collection=collection,
    )
    return [id_ for (id_,) in rows]


def add_later_words(connection: Connection, collection: int, entry: int) -> None:
    """The caller holds the collection's lock, and may share it."""
    # A writer with an older snapshot cannot see the new postings, so this makes it fail if it changes the entry.
    connection.rows(
        "update memdb.entries set length = length where collection_id = :collection::bigint and id = :entry::bigint",
        collection=collection,
        entry=entry,
    )
    sql = "select 1 from memdb.add_later_words(:collection::bigint, :ids::bigint[])"
    connection.rows(sql, collection=collection, ids=[entry])


def merge_counts(connection: Connection, collection: int) -> None:
    """Leave one row of BM25 statistics for each lexeme, none for a lexeme that no entry has, and no retraction."""
    connection.rows(
        """delete from memdb.unmerged where collection_id = :collection::bigint and id = any (array(
             select id from memdb.unmerged where collection_id = :collection::bigint for update skip locked))""",
        collection=collection,
    )
    connection.rows(
        """select 1 from memdb.merge_counts(:collection::bigint, array(
             select lexeme from memdb.counts where collection_id = :collection::bigint
             group by lexeme having count(*) > 1 or sum(entries) = 0))""",
        collection=collection,
    )
    connection.rows(
        """select 1 from memdb.apply_retractions(:collection::bigint, array(
             select distinct lexeme from memdb.postings
             where collection_id = :collection::bigint and length_per_tf < 0), null)""",
        collection=collection,
    )
