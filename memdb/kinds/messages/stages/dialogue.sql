-- The best turns, and those that they may need beside them.
select * from best full join memdb.with_adjacent_turns(
  :collection::bigint, array(select entry_id from best), :short::int, (select filter from given)) using (entry_id)
