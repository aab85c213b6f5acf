-- Facts: topics that differ only in case and spacing become one, and each topic is searched with its text.
alter table memdb.facts add column lineage text collate "C";
alter table memdb.past_facts add column lineage text collate "C";
alter table memdb.past_facts add column replaced_at timestamptz;
-- It has no primary key for a while, and may be published.
alter table memdb.past_facts replica identity full;
alter table memdb.past_facts drop constraint past_facts_pkey;

do $$
declare
  -- Python's str.casefold, since what lower() does depends on the locale. Each row is a run of code points.
  folds constant jsonb := (
    select jsonb_object_agg(chr(point), chr(point + shift)) from (values
      (65,90,1,32), (181,181,1,775), (192,214,1,32), (216,222,1,32), (256,302,2,1), (306,310,2,1), (313,327,2,1),
      (330,374,2,1), (376,376,1,-121), (377,381,2,1), (383,383,1,-268), (385,385,1,210), (386,388,2,1),
      (390,390,1,206), (391,391,1,1), (393,394,1,205), (395,395,1,1), (398,398,1,79), (399,399,1,202),
      (400,400,1,203), (401,401,1,1), (403,403,1,205), (404,404,1,207), (406,406,1,211), (407,407,1,209),
      (408,408,1,1), (412,412,1,211), (413,413,1,213), (415,415,1,214), (416,420,2,1), (422,422,1,218),
      (423,423,1,1), (425,425,1,218), (428,428,1,1), (430,430,1,218), (431,431,1,1), (433,434,1,217), (435,437,2,1),
      (439,439,1,219), (440,440,1,1), (444,444,1,1), (452,452,1,2), (453,453,1,1), (455,455,1,2), (456,456,1,1),
      (458,458,1,2), (459,475,2,1), (478,494,2,1), (497,497,1,2), (498,500,2,1), (502,502,1,-97), (503,503,1,-56),
      (504,542,2,1), (544,544,1,-130), (546,562,2,1), (570,570,1,10795), (571,571,1,1), (573,573,1,-163),
      (574,574,1,10792), (577,577,1,1), (579,579,1,-195), (580,580,1,69), (581,581,1,71), (582,590,2,1),
      (837,837,1,116), (880,882,2,1), (886,886,1,1), (895,895,1,116), (902,902,1,38), (904,906,1,37),
      (908,908,1,64), (910,911,1,63), (913,929,1,32), (931,939,1,32), (962,962,1,1), (975,975,1,8), (976,976,1,-30),
      (977,977,1,-25), (981,981,1,-15), (982,982,1,-22), (984,1006,2,1), (1008,1008,1,-54), (1009,1009,1,-48),
      (1012,1012,1,-60), (1013,1013,1,-64), (1015,1015,1,1), (1017,1017,1,-7), (1018,1018,1,1), (1021,1023,1,-130),
      (1024,1039,1,80), (1040,1071,1,32), (1120,1152,2,1), (1162,1214,2,1), (1216,1216,1,15), (1217,1229,2,1),
      (1232,1326,2,1), (1329,1366,1,48), (4256,4293,1,7264), (4295,4295,1,7264), (4301,4301,1,7264),
      (5112,5117,1,-8), (7296,7296,1,-6222), (7297,7297,1,-6221), (7298,7298,1,-6212), (7299,7300,1,-6210),
      (7301,7301,1,-6211), (7302,7302,1,-6204), (7303,7303,1,-6180), (7304,7304,1,35267), (7312,7354,1,-3008),
      (7357,7359,1,-3008), (7680,7828,2,1), (7835,7835,1,-58), (7840,7934,2,1), (7944,7951,1,-8), (7960,7965,1,-8),
      (7976,7983,1,-8), (7992,7999,1,-8), (8008,8013,1,-8), (8025,8031,2,-8), (8040,8047,1,-8), (8120,8121,1,-8),
      (8122,8123,1,-74), (8126,8126,1,-7173), (8136,8139,1,-86), (8152,8153,1,-8), (8154,8155,1,-100),
      (8168,8169,1,-8), (8170,8171,1,-112), (8172,8172,1,-7), (8184,8185,1,-128), (8186,8187,1,-126),
      (8486,8486,1,-7517), (8490,8490,1,-8383), (8491,8491,1,-8262), (8498,8498,1,28), (8544,8559,1,16),
      (8579,8579,1,1), (9398,9423,1,26), (11264,11311,1,48), (11360,11360,1,1), (11362,11362,1,-10743),
      (11363,11363,1,-3814), (11364,11364,1,-10727), (11367,11371,2,1), (11373,11373,1,-10780),
      (11374,11374,1,-10749), (11375,11375,1,-10783), (11376,11376,1,-10782), (11378,11378,1,1), (11381,11381,1,1),
      (11390,11391,1,-10815), (11392,11490,2,1), (11499,11501,2,1), (11506,11506,1,1), (42560,42604,2,1),
      (42624,42650,2,1), (42786,42798,2,1), (42802,42862,2,1), (42873,42875,2,1), (42877,42877,1,-35332),
      (42878,42886,2,1), (42891,42891,1,1), (42893,42893,1,-42280), (42896,42898,2,1), (42902,42920,2,1),
      (42922,42922,1,-42308), (42923,42923,1,-42319), (42924,42924,1,-42315), (42925,42925,1,-42305),
      (42926,42926,1,-42308), (42928,42928,1,-42258), (42929,42929,1,-42282), (42930,42930,1,-42261),
      (42931,42931,1,928), (42932,42946,2,1), (42948,42948,1,-48), (42949,42949,1,-42307), (42950,42950,1,-35384),
      (42951,42953,2,1), (42960,42960,1,1), (42966,42968,2,1), (42997,42997,1,1), (43888,43967,1,-38864),
      (65313,65338,1,32), (66560,66599,1,40), (66736,66771,1,40), (66928,66938,1,39), (66940,66954,1,39),
      (66956,66962,1,39), (66964,66965,1,39), (68736,68786,1,64), (71840,71871,1,32), (93760,93791,1,32),
      (125184,125217,1,34)
    ) runs(first, last, step, shift), generate_series(first, last, step) point) || '{
      "\u00df":"ss", "\u0130":"i\u0307", "\u0149":"\u02bcn", "\u01f0":"j\u030c", "\u0390":"\u03b9\u0308\u0301",
      "\u03b0":"\u03c5\u0308\u0301", "\u0587":"\u0565\u0582", "\u1e96":"h\u0331", "\u1e97":"t\u0308",
      "\u1e98":"w\u030a", "\u1e99":"y\u030a", "\u1e9a":"a\u02be", "\u1e9e":"ss", "\u1f50":"\u03c5\u0313",
      "\u1f52":"\u03c5\u0313\u0300", "\u1f54":"\u03c5\u0313\u0301", "\u1f56":"\u03c5\u0313\u0342",
      "\u1f80":"\u1f00\u03b9", "\u1f81":"\u1f01\u03b9", "\u1f82":"\u1f02\u03b9", "\u1f83":"\u1f03\u03b9",
      "\u1f84":"\u1f04\u03b9", "\u1f85":"\u1f05\u03b9", "\u1f86":"\u1f06\u03b9", "\u1f87":"\u1f07\u03b9",
      "\u1f88":"\u1f00\u03b9", "\u1f89":"\u1f01\u03b9", "\u1f8a":"\u1f02\u03b9", "\u1f8b":"\u1f03\u03b9",
      "\u1f8c":"\u1f04\u03b9", "\u1f8d":"\u1f05\u03b9", "\u1f8e":"\u1f06\u03b9", "\u1f8f":"\u1f07\u03b9",
      "\u1f90":"\u1f20\u03b9", "\u1f91":"\u1f21\u03b9", "\u1f92":"\u1f22\u03b9", "\u1f93":"\u1f23\u03b9",
      "\u1f94":"\u1f24\u03b9", "\u1f95":"\u1f25\u03b9", "\u1f96":"\u1f26\u03b9", "\u1f97":"\u1f27\u03b9",
      "\u1f98":"\u1f20\u03b9", "\u1f99":"\u1f21\u03b9", "\u1f9a":"\u1f22\u03b9", "\u1f9b":"\u1f23\u03b9",
      "\u1f9c":"\u1f24\u03b9", "\u1f9d":"\u1f25\u03b9", "\u1f9e":"\u1f26\u03b9", "\u1f9f":"\u1f27\u03b9",
      "\u1fa0":"\u1f60\u03b9", "\u1fa1":"\u1f61\u03b9", "\u1fa2":"\u1f62\u03b9", "\u1fa3":"\u1f63\u03b9",
      "\u1fa4":"\u1f64\u03b9", "\u1fa5":"\u1f65\u03b9", "\u1fa6":"\u1f66\u03b9", "\u1fa7":"\u1f67\u03b9",
      "\u1fa8":"\u1f60\u03b9", "\u1fa9":"\u1f61\u03b9", "\u1faa":"\u1f62\u03b9", "\u1fab":"\u1f63\u03b9",
      "\u1fac":"\u1f64\u03b9", "\u1fad":"\u1f65\u03b9", "\u1fae":"\u1f66\u03b9", "\u1faf":"\u1f67\u03b9",
      "\u1fb2":"\u1f70\u03b9", "\u1fb3":"\u03b1\u03b9", "\u1fb4":"\u03ac\u03b9", "\u1fb6":"\u03b1\u0342",
      "\u1fb7":"\u03b1\u0342\u03b9", "\u1fbc":"\u03b1\u03b9", "\u1fc2":"\u1f74\u03b9", "\u1fc3":"\u03b7\u03b9",
      "\u1fc4":"\u03ae\u03b9", "\u1fc6":"\u03b7\u0342", "\u1fc7":"\u03b7\u0342\u03b9", "\u1fcc":"\u03b7\u03b9",
      "\u1fd2":"\u03b9\u0308\u0300", "\u1fd3":"\u03b9\u0308\u0301", "\u1fd6":"\u03b9\u0342",
      "\u1fd7":"\u03b9\u0308\u0342", "\u1fe2":"\u03c5\u0308\u0300", "\u1fe3":"\u03c5\u0308\u0301",
      "\u1fe4":"\u03c1\u0313", "\u1fe6":"\u03c5\u0342", "\u1fe7":"\u03c5\u0308\u0342", "\u1ff2":"\u1f7c\u03b9",
      "\u1ff3":"\u03c9\u03b9", "\u1ff4":"\u03ce\u03b9", "\u1ff6":"\u03c9\u0342", "\u1ff7":"\u03c9\u0342\u03b9",
      "\u1ffc":"\u03c9\u03b9", "\ufb00":"ff", "\ufb01":"fi", "\ufb02":"fl", "\ufb03":"ffi", "\ufb04":"ffl",
      "\ufb05":"st", "\ufb06":"st", "\ufb13":"\u0574\u0576", "\ufb14":"\u0574\u0565", "\ufb15":"\u0574\u056b",
      "\ufb16":"\u057e\u0576", "\ufb17":"\u0574\u056d"}';
  spaces constant text := '[\t-\r\u001c- \u0085\u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]+';
  fact record;
  folded text;
begin
  for fact in select collection_id, entry_id, topic from memdb.facts where topic is not null loop
    select string_agg(coalesce(folds ->> letter, letter), '' order by n) into folded
    from unnest(string_to_array(fact.topic, null)) with ordinality letters(letter, n);
    folded := left(btrim(regexp_replace(normalize(folded, nfc), spaces, ' ', 'g')), 640);
    update memdb.facts set lineage = folded where collection_id = fact.collection_id and entry_id = fact.entry_id;
  end loop;
end $$;

update memdb.facts f set lineage = ' ' || e.key from memdb.entries e
where e.collection_id = f.collection_id and e.id = f.entry_id and f.topic is null;
update memdb.past_facts p set lineage = f.lineage from memdb.facts f
where f.collection_id = p.collection_id and f.topic = p.topic;
-- No verb or view showed a past fact without a current one.
delete from memdb.past_facts where lineage is null;

-- Of the current facts of one lineage, the one that was stated last stays current. The others join its history, and so
-- does an earlier stretch of that fact itself, if another began after it.
do $$
declare
  merged record;
  fact record;
  kept bigint;
  latest timestamptz;
begin
  for merged in
    select collection_id, lineage, array_agg(entry_id) ids from memdb.facts group by 1, 2 having count(*) > 1
  loop
    select e.id into kept from memdb.entries e join memdb.facts f on f.collection_id = e.collection_id and f.entry_id = e.id
    where e.collection_id = merged.collection_id and e.id = any (merged.ids)
    order by coalesce(e.expires_at <= now(), false), greatest(f.confirmed_at, e.created_at) desc, e.id desc limit 1;
    latest := null;
    for fact in
      select e.id, e.key, e.text, e.metadata, e.created_at, e.expires_at, f.topic, f.sameness, f.sources, f.confirmed_at
      from memdb.entries e join memdb.facts f on f.collection_id = e.collection_id and f.entry_id = e.id
      where e.collection_id = merged.collection_id and e.id = any (merged.ids) order by e.id = kept, e.id
    loop
      exit when fact.id = kept and fact.created_at >= latest;
      insert into memdb.past_facts (
        collection_id, lineage, topic, created_at, place, key, text, sameness, metadata, sources, expires_at)
      values (merged.collection_id, merged.lineage, fact.topic, fact.created_at, 2147483647, fact.key, fact.text,
              fact.sameness, fact.metadata, fact.sources, fact.expires_at);
      latest := greatest(latest, fact.created_at);
      if fact.id = kept then
        -- A null updated_at keeps the one that is there.
        update memdb.entries set created_at = greatest(fact.confirmed_at, latest), updated_at = null
        where collection_id = merged.collection_id and id = kept;
      else
        update memdb.facts set settled = false where collection_id = merged.collection_id and entry_id = fact.id;
        delete from memdb.entries where collection_id = merged.collection_id and id = fact.id;
      end if;
    end loop;
  end loop;
end $$;

-- A fact that was dated in the future would make every later statement of its topic late.
update memdb.entries e set created_at = now(), updated_at = null from memdb.facts f
where f.collection_id = e.collection_id and f.entry_id = e.id and e.created_at > now();
update memdb.facts set confirmed_at = now() where confirmed_at > now();

update memdb.past_facts p set created_at = n.began, place = n.new_place, replaced_at = n.ended from (
  select p.collection_id, p.topic, p.created_at, p.place, least(p.created_at, now()) began,
    row_number() over (partition by p.collection_id, p.lineage, least(p.created_at, now())
                       order by p.created_at, p.place, p.topic) - 1 new_place,
    least(lead(p.created_at) over (partition by p.collection_id, p.lineage order by p.created_at, p.place, p.topic),
          e.created_at) ended
  from memdb.past_facts p join memdb.facts f on f.collection_id = p.collection_id and f.lineage = p.lineage
  join memdb.entries e on e.collection_id = f.collection_id and e.id = f.entry_id) n
where n.collection_id = p.collection_id and n.topic = p.topic and n.created_at = p.created_at and n.place = p.place;

-- Changing an entry's text indexes its words again, and deletes its vector, which is then put back for the new text.
do $$
declare
  batch record;
  active memdb.vector_sets;
  embedded bigint[];
  numbers real[];
  hashes bytea[];
begin
  for batch in
    select collection_id, array_agg(entry_id) ids from (
      select collection_id, entry_id, row_number() over (partition by collection_id order by entry_id) / 500 part
      from memdb.facts where topic is not null) f
    group by collection_id, part
  loop
    embedded := null;
    select * into active from memdb.vector_sets where collection_id = batch.collection_id and state = 'active';
    if found then
      execute format('select array_agg(entry_id order by entry_id), array_agg(embedding::real[] order by entry_id)
                      from (%s) v where entry_id = any ($1)', memdb.vectors_query(active))
      into embedded, numbers using batch.ids;
    end if;
    update memdb.entries e set text = f.topic || ': ' || e.text, updated_at = null from memdb.facts f
    where e.collection_id = batch.collection_id and e.id = any (batch.ids)
      and f.collection_id = e.collection_id and f.entry_id = e.id;
    if embedded is not null then
      select array_agg(text_hash order by id) into hashes from memdb.entries
      where collection_id = batch.collection_id and id = any (embedded);
      numbers := array(select unnest(numbers));
      perform memdb.store_vectors(batch.collection_id, active.id, embedded, hashes, numbers, false);
    end if;
  end loop;
end $$;

alter table memdb.facts alter lineage set not null;
alter table memdb.past_facts alter lineage set not null;
alter table memdb.past_facts alter replaced_at set not null;
alter table memdb.past_facts add primary key (collection_id, lineage, created_at, place);
alter table memdb.past_facts replica identity default;

-- The vectors of pieces. Adding a column with a constant default rewrites no table, so each HNSW graph stays as it is.
alter table memdb.vector_sets add column unsplit_through bigint;
do $$
declare
  own name;
  key name;
begin
  if memdb.is_distributed() then
    set local citus.multi_shard_modify_mode = 'sequential';
    set local citus.allow_unsafe_constraints = on;
  end if;
  for own, key in
    select relname, conname from pg_class c left join pg_constraint on conrelid = c.oid and contype = 'p'
    where relnamespace = 'memdb'::regnamespace and relkind = 'r' and relname ~ '^(embeddings|vectors_[0-9]+)$' order by 1
  loop
    execute format('alter table memdb.%I add column piece_start int not null default -1,
      add column piece_stop int not null default -1, add column pieces int not null default 1', own);
    if key is not null then
      execute format('alter table memdb.%I drop constraint %I', own, key);
    end if;
    execute format('alter table memdb.%I add constraint %I primary key (%s entry_id, piece_start)',
                   own, own || '_pkey', case when own = 'embeddings' then 'collection_id, set_id,' end);
  end loop;
end $$;
update memdb.vector_sets v set unsplit_through = (select max(id) from memdb.entries e where e.collection_id = v.collection_id)
where embedder is not null;

-- An update, since an insert would stop a logical subscriber that was migrated first.
update memdb.compatibility set oldest_revision = '0007' where oldest_revision = '0001';

-- A scoped collection's kind loses its hash of the scope. upgrade.sql makes the trigger and a unique index again.
drop trigger edited on memdb.collections;
alter table memdb.collections drop constraint collections_name_key;
alter table memdb.collections rename kind to kind_name;
update memdb.collections set kind_name = split_part(kind_name, '@', 1) where scope <> '{}';

alter table memdb.postings rename dilution to length_per_tf;
alter table memdb.posting_blocks rename dilution to length_per_tf;

-- From PostgreSQL 18 on, NOT NULL is a constraint that is named after its column.
do $$
begin
  if current_setting('server_version_num')::int >= 180000 then
    alter table memdb.collections rename constraint collections_kind_not_null to collections_kind_name_not_null;
    alter table memdb.postings rename constraint postings_dilution_not_null to postings_length_per_tf_not_null;
    alter table memdb.posting_blocks rename constraint posting_blocks_dilution_not_null to posting_blocks_length_per_tf_not_null;
  end if;
end $$;
