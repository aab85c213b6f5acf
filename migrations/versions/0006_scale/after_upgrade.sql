-- Otherwise a client's copy from before a downgrade or a restore could pass for current.
insert into memdb.stamps (collection_id, set_id, stamp) select collection_id, id, memdb.random_stamp() from memdb.vector_sets;
