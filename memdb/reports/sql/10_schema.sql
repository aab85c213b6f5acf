-- Dashboards are built on this schema. A later revision may add a view, or a column at the end of one, and no more.
-- The views run with their owner's rights, so a reader needs none on schema memdb.
-- Each reads memdb.readable_collections, and is a security barrier, so a condition of the reader's sees no other row.
create schema memdb_report;
comment on schema memdb_report is 'The stable, read-only SQL interface to memdb. What was never recorded is NULL.';
