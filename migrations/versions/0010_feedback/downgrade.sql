-- Written by `make revision`, which overwrites it.

drop view memdb_report.usage;
drop function memdb.scaled(double precision,double precision,double precision,double precision);
drop function memdb.learned_hits(bigint,bigint,text,memdb.query,real[],memdb.filter,bigint[],double precision[],double precision[],double precision,double precision,integer);
drop function memdb.taught_words(bigint,text[],memdb.query);
drop function memdb.utility_factor(double precision);
drop function memdb.drop_query(bigint,bigint[],text);
drop function memdb.keep_queries(bigint,bigint,bigint[],text[],integer[],real[],integer);
drop function memdb.sum_up_queries(bigint,bigint[]);
drop function memdb.mean_vector(halfvec[]);
drop function memdb.word_ids(bigint,text[]);
drop function memdb.query_lexemes(bigint,text);
drop function memdb.utility(bigint,bigint);
drop table memdb.kept_queries;
drop table memdb.feedback;
comment on column memdb_report.nodes.attempts is null;
comment on column memdb_report.nodes.priority is null;
drop view memdb_report.nodes;

create view memdb_report.nodes with (security_barrier=true) as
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
    e.created_at,
    e.updated_at,
    c.scope
   FROM (((memdb.readable_collections c
     JOIN memdb.nodes n ON ((n.collection_id = c.id)))
     JOIN memdb.live_entries e ON (((e.collection_id = n.collection_id) AND (e.id = n.entry_id))))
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
comment on column memdb_report.nodes.updated_at is 'When it was last added or updated.';
comment on column memdb_report.nodes.scope is 'The names of its scope, from the outermost. The root scope has none.';
