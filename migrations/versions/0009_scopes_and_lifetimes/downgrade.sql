-- Written by `make revision`, which overwrites it.

delete from memdb.collections where kind = 'records';
delete from memdb.kinds where ("name", "place") = ('records', 6);
drop view memdb_report.texts;
drop view memdb_report.records;
drop view memdb_report.passages;
drop function memdb_report.search_scope(text[],text,text,text,bigint);
drop function memdb.unexpired(bigint,memdb.query);
drop function memdb.erase_scope(text[]);
drop function memdb.lock_catalog(text[],text,text,boolean);
drop function memdb.scope_lock_key(text[]);
drop trigger touched on memdb.entries;
drop trigger replaced on memdb.entries;
drop function memdb.entry_touched();
drop trigger expiry_truncated on memdb.entries;
drop trigger expiry_removed on memdb.entries;
drop trigger expiry_changed on memdb.entries;
drop trigger expiry_added on memdb.entries;
drop function memdb.expiry_changed();
drop function memdb.collections_in(text[],boolean);
drop index memdb.collections_scope_idx;
drop function memdb.scope_path(text[]);
drop trigger edited on memdb.collections;
drop index memdb.entries_updated_at_idx;
comment on column memdb_report.documents.scope is null;
comment on column memdb_report.edges.scope is null;
comment on column memdb_report.nodes.scope is null;
comment on column memdb_report.nodes.updated_at is null;
comment on column memdb_report.skills.scope is null;
comment on column memdb_report.skills.expires_at is null;
comment on column memdb_report.skills.updated_at is null;
comment on column memdb_report.experience_stats.scope is null;
comment on column memdb_report.experiences.scope is null;
comment on column memdb_report.experiences.expires_at is null;
comment on column memdb_report.experiences.updated_at is null;
comment on column memdb_report.collections.scope is null;
alter table memdb.collections alter name set statistics -1;
alter table memdb.collections alter kind set statistics -1;

create or replace view memdb.catalog as
 SELECT c.kind,
    c.name,
    c.id,
    c.language,
    ( SELECT (COALESCE(sum(counts.entries), (0)::numeric))::bigint AS "coalesce"
           FROM memdb.counts
          WHERE ((counts.collection_id = c.id) AND (counts.lexeme = ''::text))) AS entries,
    v.id AS set_id,
    v.embedder,
    v.loadable,
    v.dimensions,
    v.table_name
   FROM (memdb.collections c
     LEFT JOIN memdb.vector_sets v ON (((v.collection_id = c.id) AND (v.state = 'active'::text))));

CREATE OR REPLACE FUNCTION memdb.lock_collection(of_kind text, of_name text, exclusive boolean)
 RETURNS SETOF memdb.catalog
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
AS $function$
begin
  if exclusive then
    perform pg_advisory_xact_lock(memdb.lock_key(of_kind, of_name));
  else
    perform pg_advisory_xact_lock_shared(memdb.lock_key(of_kind, of_name));
  end if;
  if current_setting('transaction_isolation') <> 'read committed' then
    -- Fails if the vectors have moved since the snapshot, which would otherwise send new ones to the old place.
    perform from memdb.collections c left join lateral (
      select from memdb.vector_sets where collection_id = c.id for share) v on true
    where (c.kind, c.name) = (of_kind, of_name) for share of c;
  end if;
  return query select * from memdb.catalog c where (c.kind, c.name) = (of_kind, of_name);
end $function$;

CREATE OR REPLACE FUNCTION memdb.records_removed()
 RETURNS trigger
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
AS $function$
declare
  part record;
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.entries where collection_id = any (array(select id from memdb.collections where kind = tg_argv[0]));
  else
    for part in select collection_id, array_agg(entry_id) ids from old_rows group by 1 loop
      delete from memdb.entries where collection_id = part.collection_id and id = any (part.ids);
    end loop;
  end if;
  return null;
end $function$;

CREATE OR REPLACE FUNCTION memdb.collection_edited()
 RETURNS trigger
 LANGUAGE plpgsql
AS $function$
begin
  raise exception 'A collection cannot change its kind, name or language. Export it, and add it to a new one.';
end $function$;

CREATE TRIGGER edited BEFORE UPDATE ON memdb.collections FOR EACH ROW WHEN (((new.kind <> old.kind) OR (new.name <> old.name) OR (new.language <> old.language))) EXECUTE FUNCTION memdb.collection_edited();

CREATE OR REPLACE FUNCTION memdb_report.search(kind text, collection text, query text, k bigint DEFAULT 5)
 RETURNS TABLE(key text, text text, score double precision)
 LANGUAGE plpgsql
 STABLE SECURITY DEFINER
 SET search_path TO 'pg_catalog', 'pg_temp'
 SET jit TO 'off'
AS $function$
declare
  kinds constant text[] := array(select name from memdb.kinds order by place, name);
  searched constant bigint := (select c.id from memdb.collections c where (c.kind, c.name) = (search.kind, collection));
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
  if searched is null or query is null then
    return;
  end if;
  weighed := memdb.weigh_query(searched, left(query, memdb.analyzed_characters()));
  return query
  select hit.key, (select e.text from memdb.entries e where (e.collection_id, e.id) = (searched, hit.entry_id)), hit.score
  from (select s.entry_id, s.key, s.score
        from memdb.keyword_scores(searched, weighed,
                                  memdb.keyword_candidates(searched, weighed, k::int, null::memdb.filter)) s
        where s.score > 0 order by s.score desc, s.key collate "C" limit k) hit
  order by hit.score desc, hit.key collate "C";
end $function$;

comment on function memdb_report.search(text,text,text,bigint) is 'The k best records of a collection by BM25, best first: the same hits and scores as search(mode="keyword").';
drop view memdb_report.collections;
drop view memdb.scoped_catalog;
drop view memdb.expired;
drop table memdb.expiries;

create view memdb_report.collections as
 SELECT name AS collection,
    kind,
    entries AS count,
    language,
    embedder,
    dimensions,
    ( SELECT min(entries.created_at) AS min
           FROM memdb.entries
          WHERE (entries.collection_id = c.id)) AS oldest_at,
    ( SELECT max(entries.created_at) AS max
           FROM memdb.entries
          WHERE (entries.collection_id = c.id)) AS newest_at
   FROM memdb.catalog c;

comment on view memdb_report.collections is 'One row for each collection, empty ones included.';
comment on column memdb_report.collections.collection is 'The name. It is unique within a kind.';
comment on column memdb_report.collections.kind is 'The kind of its records, such as texts or experiences.';
comment on column memdb_report.collections.count is 'The exact number of records.';
comment on column memdb_report.collections.language is 'The text search configuration that keyword search uses.';
comment on column memdb_report.collections.embedder is 'The name of the embedder. NULL if the collection is keyword-only, or if the caller supplies its vectors.';
comment on column memdb_report.collections.dimensions is 'The length of its vectors. NULL if it is keyword-only.';
comment on column memdb_report.collections.oldest_at is 'The earliest creation time of a record. NULL if it is empty.';
comment on column memdb_report.collections.newest_at is 'The latest creation time of a record. NULL if it is empty.';
drop view memdb_report.experience_stats;
drop view memdb_report.experiences;

create view memdb_report.experiences as
 SELECT c.name AS collection,
    e.key,
    e.text AS req,
    x.resp,
    x.tag,
    x.exp_type,
    x.entry_type,
    x.score,
    NULLIF(x.score_reason, ''::text) AS score_reason,
    x.time_cost,
    x.money_cost,
    NULLIF((x.traj ->> 'plan'::text), ''::text) AS plan,
    NULLIF((x.traj ->> 'action'::text), ''::text) AS action,
    NULLIF((x.traj ->> 'observation'::text), ''::text) AS observation,
    ((x.traj ->> 'reward'::text))::numeric AS reward,
    e.metadata,
    e.created_at,
    ((e.created_at AT TIME ZONE 'UTC'::text))::date AS day
   FROM ((memdb.collections c
     JOIN memdb.experiences x ON ((x.collection_id = c.id)))
     JOIN memdb.entries e ON (((e.collection_id = x.collection_id) AND (e.id = x.entry_id))))
  WHERE (c.kind = 'experiences'::text);

comment on view memdb_report.experiences is 'One row for each experience.';
comment on column memdb_report.experiences.collection is 'The name of the collection.';
comment on column memdb_report.experiences.key is 'The uuid, as text. It is unique within a collection.';
comment on column memdb_report.experiences.req is 'The request, which is the searched text.';
comment on column memdb_report.experiences.resp is 'The answer.';
comment on column memdb_report.experiences.tag is 'The tag. It is never NULL, so that it joins: no tag is the empty string.';
comment on column memdb_report.experiences.exp_type is 'success, failure or insight.';
comment on column memdb_report.experiences.entry_type is 'Automatic or Manual.';
comment on column memdb_report.experiences.score is 'The score, by convention from 1 to 10. NULL if it was not scored.';
comment on column memdb_report.experiences.score_reason is 'Why it got that score. NULL if no reason was given.';
comment on column memdb_report.experiences.time_cost is 'Milliseconds that the answer took. NULL if not recorded.';
comment on column memdb_report.experiences.money_cost is 'US dollars that the answer cost. NULL if not recorded.';
comment on column memdb_report.experiences.plan is 'The plan of its trajectory. NULL if not recorded.';
comment on column memdb_report.experiences.action is 'The action of its trajectory. NULL if not recorded.';
comment on column memdb_report.experiences.observation is 'The observation of its trajectory. NULL if not recorded.';
comment on column memdb_report.experiences.reward is 'The reward of its trajectory. NULL if it has no trajectory.';
comment on column memdb_report.experiences.metadata is 'The metadata, a JSON object.';
comment on column memdb_report.experiences.created_at is 'The time given with it, or else when it was first added.';
comment on column memdb_report.experiences.day is 'The date of created_at in UTC, whatever the time zone of the session.';

create view memdb_report.experience_stats as
 SELECT collection,
    tag,
    day,
    count(*) AS count,
    count(*) FILTER (WHERE (exp_type = 'success'::text)) AS successes,
    count(*) FILTER (WHERE (exp_type = 'failure'::text)) AS failures,
    count(*) FILTER (WHERE (exp_type = 'insight'::text)) AS insights,
    (avg(((exp_type = 'success'::text))::integer) FILTER (WHERE (exp_type <> 'insight'::text)))::double precision AS success_rate,
    count(score) AS scored,
    (avg(score))::double precision AS mean_score,
    count(time_cost) AS timed,
    (avg((time_cost)::numeric))::double precision AS mean_time_cost,
    (sum((time_cost)::numeric))::double precision AS total_time_cost,
    count(money_cost) AS priced,
    (avg((money_cost)::numeric))::double precision AS mean_money_cost,
    (sum((money_cost)::numeric))::double precision AS total_money_cost
   FROM memdb_report.experiences
  GROUP BY collection, tag, day;

comment on view memdb_report.experience_stats is 'One row for each collection, tag and day that has experiences. To combine rows, weigh each mean by its own count.';
comment on column memdb_report.experience_stats.collection is 'The name of the collection.';
comment on column memdb_report.experience_stats.tag is 'The tag. No tag is the empty string.';
comment on column memdb_report.experience_stats.day is 'The date of creation, in UTC.';
comment on column memdb_report.experience_stats.count is 'The number of experiences: successes, failures and insights.';
comment on column memdb_report.experience_stats.successes is 'How many are of type success.';
comment on column memdb_report.experience_stats.failures is 'How many are of type failure.';
comment on column memdb_report.experience_stats.insights is 'How many are of type insight.';
comment on column memdb_report.experience_stats.success_rate is 'successes / (successes + failures), from 0 to 1. An insight is no attempt: NULL if there are only insights.';
comment on column memdb_report.experience_stats.scored is 'How many have a score.';
comment on column memdb_report.experience_stats.mean_score is 'The mean over those that have a score. NULL if none has.';
comment on column memdb_report.experience_stats.timed is 'How many have a time cost.';
comment on column memdb_report.experience_stats.mean_time_cost is 'Mean milliseconds over those that have a time cost. NULL if none has.';
comment on column memdb_report.experience_stats.total_time_cost is 'Milliseconds in all. NULL if none has a time cost.';
comment on column memdb_report.experience_stats.priced is 'How many have a money cost.';
comment on column memdb_report.experience_stats.mean_money_cost is 'Mean US dollars over those that have a money cost. NULL if none has.';
comment on column memdb_report.experience_stats.total_money_cost is 'US dollars in all. NULL if none has a money cost.';
drop view memdb_report.skills;

create view memdb_report.skills as
 SELECT c.name AS collection,
    e.key AS name,
    s."desc" AS description,
    (s.parameters)::jsonb AS parameters,
    s.entrypoint,
    e.metadata,
    e.created_at,
    e.key
   FROM ((memdb.collections c
     JOIN memdb.skills s ON ((s.collection_id = c.id)))
     JOIN memdb.entries e ON (((e.collection_id = s.collection_id) AND (e.id = s.entry_id))))
  WHERE (c.kind = 'skills'::text);

comment on view memdb_report.skills is 'One row for each skill.';
comment on column memdb_report.skills.collection is 'The name of the collection.';
comment on column memdb_report.skills.name is 'The name of the skill. It is unique within a collection.';
comment on column memdb_report.skills.description is 'What the skill does: the desc of the record.';
comment on column memdb_report.skills.parameters is 'The JSON Schema of its parameters. NULL if not recorded.';
comment on column memdb_report.skills.entrypoint is 'Where its code is. NULL if not recorded.';
comment on column memdb_report.skills.metadata is 'The metadata, a JSON object.';
comment on column memdb_report.skills.created_at is 'The time given with it, or else when it was first added.';
comment on column memdb_report.skills.key is 'The same as name, to join with the results of memdb_report.search.';
drop view memdb_report.nodes;

create view memdb_report.nodes as
 SELECT c.name AS collection,
    e.key,
    n.instruction,
    n.content,
    (n.example)::jsonb AS example,
    n.expected_type,
    n.value,
    n.visits,
        CASE
            WHEN (n.visits > 0) THEN (n.value / (n.visits)::double precision)
            ELSE NULL::double precision
        END AS mean_value,
        CASE
            WHEN (f.leased_until > statement_timestamp()) THEN 'claimed'::text
            ELSE n.status
        END AS status,
    e.metadata,
    e.created_at
   FROM (((memdb.collections c
     JOIN memdb.nodes n ON ((n.collection_id = c.id)))
     JOIN memdb.entries e ON (((e.collection_id = n.collection_id) AND (e.id = n.entry_id))))
     LEFT JOIN memdb.frontier f ON (((f.collection_id = n.collection_id) AND (f.entry_id = n.entry_id))))
  WHERE (c.kind = 'search_space'::text);

comment on view memdb_report.nodes is 'One row for each node of a search space.';
comment on column memdb_report.nodes.collection is 'The name of the search space.';
comment on column memdb_report.nodes.key is 'The key. It is unique within a search space.';
comment on column memdb_report.nodes.instruction is 'The instruction, which is searched.';
comment on column memdb_report.nodes.content is 'The content, which is searched.';
comment on column memdb_report.nodes.example is 'The example, any JSON value. NULL if not recorded.';
comment on column memdb_report.nodes.expected_type is 'The name of the expected type.';
comment on column memdb_report.nodes.value is 'The value that it was added with, plus all rewards since.';
comment on column memdb_report.nodes.visits is 'How many rewards have reached it.';
comment on column memdb_report.nodes.mean_value is 'value / visits. NULL if it was never visited.';
comment on column memdb_report.nodes.status is 'open, claimed (while a lease runs), done, or a status of your own.';
comment on column memdb_report.nodes.metadata is 'The metadata, a JSON object.';
comment on column memdb_report.nodes.created_at is 'The time given with it, or else when it was first added.';
drop view memdb_report.edges;

create view memdb_report.edges as
 SELECT c.name AS collection,
    parent.key AS parent,
    child.key AS child
   FROM (((memdb.collections c
     JOIN memdb.edges edge ON ((edge.collection_id = c.id)))
     JOIN memdb.entries parent ON (((parent.collection_id = edge.collection_id) AND (parent.id = edge.parent_id))))
     JOIN memdb.entries child ON (((child.collection_id = edge.collection_id) AND (child.id = edge.child_id))))
  WHERE (c.kind = 'search_space'::text);

comment on view memdb_report.edges is 'One row for each link in a search space. Links form no cycle.';
comment on column memdb_report.edges.collection is 'The name of the search space.';
comment on column memdb_report.edges.parent is 'The key of the parent node.';
comment on column memdb_report.edges.child is 'The key of the child node.';
drop view memdb_report.documents;
drop view memdb.live_entries;
drop view memdb.readable_collections;
drop table memdb.reader_scopes;
alter table memdb.entries drop column expires_at;
alter table memdb.entries drop column updated_at;
alter table memdb.collections drop column scope;

create view memdb_report.documents as
 SELECT c.name AS collection,
    s.source,
    s.passages,
    s.characters,
    s.last_page,
    s.pages_without_text,
    s.is_file,
    s.content_hash,
    s.metadata,
    s.created_at,
    s.updated_at
   FROM memdb.collections c,
    LATERAL ( SELECT source,
            COALESCE(p.passages, (0)::bigint) AS passages,
            COALESCE(p.characters, (0)::bigint) AS characters,
            p.last_page,
            cardinality(d.pages_without_text) AS pages_without_text,
            d.is_file,
            d.content_hash,
            d.metadata,
            COALESCE(d.created_at, p.created_at) AS created_at,
            d.updated_at
           FROM (( SELECT documents.collection_id,
                    documents.source_hash,
                    documents.source,
                    documents.content_hash,
                    documents.metadata,
                    documents.is_file,
                    documents.root,
                    documents.encoding,
                    documents.embedder,
                    documents.pages_without_text,
                    documents.passages_hash,
                    documents.created_at,
                    documents.updated_at,
                    documents.reading
                   FROM memdb.documents
                  WHERE (documents.collection_id = c.id)) d
             FULL JOIN ( SELECT p_1.source,
                    count(*) AS passages,
                    sum(length(p_1.text)) AS characters,
                    max(p_1.page) AS last_page,
                    min(e.created_at) AS created_at
                   FROM (memdb.passages p_1
                     JOIN memdb.entries e ON (((e.collection_id = p_1.collection_id) AND (e.id = p_1.entry_id))))
                  WHERE (p_1.collection_id = c.id)
                  GROUP BY p_1.source) p USING (source))) s
  WHERE (c.kind = 'knowledge'::text);

comment on view memdb_report.documents is 'One row for each source in a knowledge base.';
comment on column memdb_report.documents.collection is 'The name of the knowledge base.';
comment on column memdb_report.documents.source is 'The path or name. It is unique within a knowledge base.';
comment on column memdb_report.documents.passages is 'How many passages it has.';
comment on column memdb_report.documents.characters is 'The length of its passages in all.';
comment on column memdb_report.documents.last_page is 'The highest page number of a passage. NULL if it has no pages.';
comment on column memdb_report.documents.pages_without_text is 'How many pages gave no text, as scanned ones do. NULL if its passages were added directly.';
comment on column memdb_report.documents.is_file is 'True if it was read from a file, false if given as text. NULL if its passages were added directly.';
comment on column memdb_report.documents.content_hash is 'A hash of what was read, equal for equal contents. NULL if its passages were added directly.';
comment on column memdb_report.documents.metadata is 'The metadata that it was ingested with, a JSON object. NULL if its passages were added directly.';
comment on column memdb_report.documents.created_at is 'When it was first ingested, or else its oldest passage was created.';
comment on column memdb_report.documents.updated_at is 'When its present version was ingested. NULL if its passages were added directly.';
drop function memdb.node_rows(bigint,bigint[]);

CREATE OR REPLACE FUNCTION memdb.node_rows(collection bigint, ids bigint[])
 RETURNS TABLE(key text, body text, metadata text, created_at timestamp without time zone, instruction text, content text, example text, expected_type text, value double precision, visits bigint, status text, priority double precision, id bigint, place bigint)
 LANGUAGE plpgsql
 STABLE
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET enable_sort TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
AS $function$
begin
  return query
  select e.key, null::text, e.metadata::text, e.created_at at time zone 'UTC',
    k.instruction, k.content, k.example::text, k.expected_type,
    k.value, k.visits, k.status, k.priority, e.id, wanted.place
  from unnest(ids) with ordinality wanted(id, place),
    lateral (select * from memdb.entries e where e.collection_id = collection and e.id between wanted.id and wanted.id
             order by e.id limit 1) e,
    memdb.node_columns(collection, e.id) k;
end $function$;
