do $$
begin
  if memdb.is_distributed() then
    raise exception 'A distributed database cannot go below revision 0006. Export it, and restore that in a plain database.';
  end if;
end $$;

-- As revision 0005 wrote them. PostgreSQL prints the second in a form that does not load as the same function.
create function memdb.crowds_in(own regclass) returns bytea[] language plpgsql stable strict as $$
declare
  crowds bytea[];
begin
  execute format('select array_agg(hash) from (select memdb.vector_hash(embedding) hash from %s
    group by 1 having count(*) > 100 order by count(*) desc, 1 limit 100) largest', own) into crowds;
  return crowds;
end $$;

create or replace function memdb.has_new_crowds(v memdb.vector_sets) returns boolean language sql stable
return coalesce(not memdb.crowds_in(to_regclass('memdb.' || quote_ident(v.table_name))) <@ coalesce((
  select crowds from memdb.vector_tables where (collection_id, table_name) = (v.collection_id, v.table_name)
  and to_regclass('memdb.' || quote_ident(table_name || '_crowds')) is not null), '{}'), false);

-- The older schema has postings only as rows.
select memdb.apply_retractions(collection_id, array_agg(distinct lexeme), null) from memdb.postings
where dilution < 0 group by collection_id;
insert into memdb.postings (collection_id, lexeme, dilution, tf, length, entry_id)
select collection_id, lexeme, memdb.dilution_of(posting), memdb.tf_of(posting), memdb.length_of(posting), memdb.entry_of(posting)
from memdb.posting_blocks, unnest(postings) posting order by 1, 2, 3, 4, 5, 6;
