-- A text is only its row in memdb.entries, so this kind has no table.
insert into memdb.kinds values ('texts', 1);
