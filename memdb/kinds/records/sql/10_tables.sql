-- A record is only its row in memdb.entries, with its fields as the metadata, so this kind has no table.
insert into memdb.kinds values ('records', 6);
