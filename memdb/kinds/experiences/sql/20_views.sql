create view memdb_report.experiences with (security_barrier) as
select c.name as collection, e.key, e.text as req, x.resp, x.tag, x.exp_type, x.entry_type,
  x.score, nullif(x.score_reason, '') as score_reason, x.time_cost, x.money_cost,
  nullif(x.traj ->> 'plan', '') as plan, nullif(x.traj ->> 'action', '') as action,
  nullif(x.traj ->> 'observation', '') as observation, (x.traj ->> 'reward')::numeric as reward,
  e.metadata, e.created_at, (e.created_at at time zone 'UTC')::date as day, e.updated_at, e.expires_at, c.scope
from memdb.readable_collections c
join memdb.experiences x on x.collection_id = c.id
join memdb.live_entries e on (e.collection_id, e.id) = (x.collection_id, x.entry_id)
where c.kind = 'experiences';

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
comment on column memdb_report.experiences.updated_at is 'When it was last added or updated.';
comment on column memdb_report.experiences.expires_at is 'When it expires, and leaves this view. NULL if it never does.';
comment on column memdb_report.experiences.scope is 'The names of its scope, from the outermost. The root scope has none.';

-- Costs are added as numeric, so that a total does not depend on the order of the rows.
create view memdb_report.experience_stats as
select collection, tag, day, count(*) as count,
  count(*) filter (where exp_type = 'success') as successes,
  count(*) filter (where exp_type = 'failure') as failures,
  count(*) filter (where exp_type = 'insight') as insights,
  (avg((exp_type = 'success')::int) filter (where exp_type <> 'insight'))::float8 as success_rate,
  count(score) as scored, avg(score)::float8 as mean_score,
  count(time_cost) as timed,
  avg(time_cost::numeric)::float8 as mean_time_cost, sum(time_cost::numeric)::float8 as total_time_cost,
  count(money_cost) as priced,
  avg(money_cost::numeric)::float8 as mean_money_cost, sum(money_cost::numeric)::float8 as total_money_cost, scope
from memdb_report.experiences
group by scope, collection, tag, day;

comment on view memdb_report.experience_stats is
  'One row for each scope, collection, tag and day that has experiences. To combine rows, weigh each mean by its own count.';
comment on column memdb_report.experience_stats.collection is 'The name of the collection.';
comment on column memdb_report.experience_stats.tag is 'The tag. No tag is the empty string.';
comment on column memdb_report.experience_stats.day is 'The date of creation, in UTC.';
comment on column memdb_report.experience_stats.count is 'The number of experiences: successes, failures and insights.';
comment on column memdb_report.experience_stats.successes is 'How many are of type success.';
comment on column memdb_report.experience_stats.failures is 'How many are of type failure.';
comment on column memdb_report.experience_stats.insights is 'How many are of type insight.';
comment on column memdb_report.experience_stats.success_rate is
  'successes / (successes + failures), from 0 to 1. An insight is no attempt: NULL if there are only insights.';
comment on column memdb_report.experience_stats.scored is 'How many have a score.';
comment on column memdb_report.experience_stats.mean_score is 'The mean over those that have a score. NULL if none has.';
comment on column memdb_report.experience_stats.timed is 'How many have a time cost.';
comment on column memdb_report.experience_stats.mean_time_cost is
  'Mean milliseconds over those that have a time cost. NULL if none has.';
comment on column memdb_report.experience_stats.total_time_cost is 'Milliseconds in all. NULL if none has a time cost.';
comment on column memdb_report.experience_stats.priced is 'How many have a money cost.';
comment on column memdb_report.experience_stats.mean_money_cost is
  'Mean US dollars over those that have a money cost. NULL if none has.';
comment on column memdb_report.experience_stats.total_money_cost is 'US dollars in all. NULL if none has a money cost.';
comment on column memdb_report.experience_stats.scope is 'The names of its scope, from the outermost. The root scope has none.';

-- `keeps_failing` is the same as in lessons.py.
create view memdb_report.lessons with (security_barrier) as
select c.name as collection, e.key, e.text as applies_when, x.resp as advice, x.tag,
  case when jsonb_typeof(e.metadata -> 'sources') = 'array' then e.metadata -> 'sources' else '[]' end as sources,
  coalesce(f.helped, 0) as helped, coalesce(f.failed, 0) as failed,
  coalesce(memdb.utility(f.helped, f.failed), 0.5) as utility,
  coalesce(f.failed >= 3 and memdb.utility(f.helped, f.failed) < 0.3, false) as keeps_failing,
  e.created_at, e.updated_at, c.scope
from memdb.readable_collections c
join memdb.experiences x on x.collection_id = c.id
join memdb.live_entries e on (e.collection_id, e.id) = (x.collection_id, x.entry_id)
left join memdb.feedback f on (f.collection_id, f.entry_id) = (x.collection_id, x.entry_id)
where c.kind = 'experiences' and x.exp_type = 'insight';

comment on view memdb_report.lessons is 'One row for each lesson, which is an experience of type insight.';
comment on column memdb_report.lessons.collection is 'The name of the collection.';
comment on column memdb_report.lessons.key is 'The uuid, as text. It is unique within a collection.';
comment on column memdb_report.lessons.applies_when is 'Which requests it applies to.';
comment on column memdb_report.lessons.advice is 'What to do.';
comment on column memdb_report.lessons.tag is 'The tag. No tag is the empty string.';
comment on column memdb_report.lessons.sources is 'The uuids of the experiences that it came from, a JSON array. It is empty if a person wrote it.';
comment on column memdb_report.lessons.helped is 'How often feedback said that it helped.';
comment on column memdb_report.lessons.failed is 'How often feedback said that it did not.';
comment on column memdb_report.lessons.utility is '(helped + 1) / (helped + failed + 2).';
comment on column memdb_report.lessons.keeps_failing is 'Whether it has failed so often that prompts leave it out.';
comment on column memdb_report.lessons.created_at is 'When it was first written.';
comment on column memdb_report.lessons.updated_at is 'When it was last revised or confirmed.';
comment on column memdb_report.lessons.scope is 'The names of its scope, from the outermost. The root scope has none.';
