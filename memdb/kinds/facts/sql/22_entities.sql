-- The current facts that have an entity, expired ones included: `most` of them, or all if that is null.
create function memdb.facts_about(collection bigint, folded text, most int) returns bigint[] language plpgsql stable
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  return array(
    select entry_id from memdb.facts where folded_entities::text <> '[]'
    and jsonb_set('{}'::jsonb, array[collection_id::text], folded_entities::jsonb)
      @> jsonb_build_object(coalesce(collection::text, ''), jsonb_build_array(folded)) limit most);
end $$;

-- Gives a fact those entities of another that it lacks.
create function memdb.pass_on_entities(collection bigint, giver bigint, heir bigint) returns void language plpgsql
set enable_seqscan = off set jit = off as $$
declare
  names json;
  folded_names json;
begin
  select json_agg(name order by given, place), json_agg(folded order by given, place) into names, folded_names from (
    select distinct on (folded) name, folded, f.entry_id = giver given, place
    from memdb.facts f, rows from (json_array_elements_text(f.entities), json_array_elements_text(f.folded_entities))
      with ordinality named(name, folded, place)
    where f.collection_id = collection and f.entry_id in (giver, heir) order by folded, given, place) distinct_names;
  update memdb.facts set entities = names, folded_entities = folded_names
  where (collection_id, entry_id) = (collection, heir) and names is not null;
end $$;

-- The other facts that share an entity with one of `leaders`, and pass the filter. An entity of more than `common` facts
-- is passed over.
create function memdb.facts_sharing_entities(collection bigint, leaders bigint[], common int, filter memdb.filter)
returns table (leader bigint, entity text, entry_id bigint) language plpgsql stable
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
#variable_conflict use_column
begin
  return query
  select id, folded, other from unnest(leaders) id,
    lateral (select folded_entities from memdb.facts where (collection_id, entry_id) = (collection, id) offset 0) f,
    json_array_elements_text(f.folded_entities) folded,
    lateral (select memdb.facts_about(collection, folded, common + 1) ids offset 0) about,
    unnest(case when cardinality(ids) > common then null when filter.every is null then ids
                else memdb.passing(collection, filter.among, filter.arguments, ids) end) other
  where other <> id;
end $$;
