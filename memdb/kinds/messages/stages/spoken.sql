-- Nominates the turns of a speaker whom the query names, if neither vectors nor other words lead to any.
select entry_id from unnest(:speakers::text[]) named, lateral (
  select entry_id from memdb.messages where collection_id = :collection::bigint and speaker is not null
    and lower(speaker) collate "C" = lower(named) order by lower(speaker) collate "C" limit (select :depth::int)) turns
where :vector::real[] is null and (:only_names::boolean or not exists (select from found))
