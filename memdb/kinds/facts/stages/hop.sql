-- The best facts, and those that share an entity with the very best, each with the facts that lead to it. Of an entity's
-- facts, those that match the query best are taken, and then the newest.
select * from best full join (
  select entry_id, array_agg(distinct leader) leaders from (
    select entry_id, leader,
      row_number() over (partition by leader, entity order by score desc nulls last, entry_id desc) place
    from memdb.facts_sharing_entities(:collection::bigint, array(
        select entry_id from best order by score desc, keyword desc, similarity desc limit :leaders::int),
      :common::int, (select filter from given)) left join scored using (entry_id)) sharing
  where place <= :followers::int group by entry_id) followers using (entry_id)
