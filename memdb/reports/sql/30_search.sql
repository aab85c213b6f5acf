create function memdb_report.search_scope(scope text[], kind text, collection text, query text, k bigint = 5)
returns table (key text, text text, score float8) language plpgsql stable
security definer set search_path = pg_catalog, pg_temp set jit = off as $$
declare
  kinds constant text[] := array(select name from memdb.kinds order by place, name);
  searched constant bigint := (
    select c.id from memdb.readable_collections c
    where c.id = any (memdb.collections_in(search_scope.scope, false)) and (c.kind, c.name) = (search_scope.kind, collection));
  weighed memdb.query;
begin
  if kind is null or kind <> all (kinds) then
    raise invalid_parameter_value using
      message = format('Unknown kind %L. The kinds are: %s.', left(kind, 100), array_to_string(kinds, ', '));
  end if;
  if k is null or k not between 1 and 10000 then
    raise invalid_parameter_value using message = 'k is out of range: the limits are 1 and 10,000.';
  end if;
  -- As in the library, a collection that has had no write yet is an empty one.
  if searched is null or query is null or scope is null then
    return;
  end if;
  weighed := memdb.weigh_query(searched, left(query, memdb.analyzed_characters()));
  return query
  select hit.key, (select e.text from memdb.entries e where (e.collection_id, e.id) = (searched, hit.entry_id)), hit.score
  from (select s.entry_id, s.key, s.score
        from memdb.keyword_scores(searched, weighed,
                                  memdb.keyword_candidates(searched, weighed, k::int,
                                                           memdb.unexpired(searched, weighed))) s
        where s.score > 0 order by s.score desc, s.key collate "C" limit k) hit
  order by hit.score desc, hit.key collate "C";
end $$;
revoke execute on function memdb_report.search_scope from public;

comment on function memdb_report.search_scope is
  'The k best records of a collection by BM25, best first: the same hits and scores as search(mode="keyword").';

create function memdb_report.search(kind text, collection text, query text, k bigint = 5)
returns table (key text, text text, score float8) language plpgsql stable
security definer set search_path = pg_catalog, pg_temp set jit = off as $$
begin
  return query select * from memdb_report.search_scope('{}', kind, collection, query, k);
end $$;
revoke execute on function memdb_report.search from public;

comment on function memdb_report.search is 'memdb_report.search_scope, in the root scope.';
