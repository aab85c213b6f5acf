-- Written by `make revision`, which overwrites it.

drop function memdb.reindex_batch(bigint);
drop function memdb.begin_reindex(bigint,text,integer);
drop trigger mend_repaired on memdb.entries;
drop trigger mend_added on memdb.entries;
drop function memdb.mend_lexemes();
drop function memdb.analyze_query(text,integer,text);
drop function memdb.entry_lexemes(memdb.collections,text);
drop function memdb.lexemes(text,integer,text);
drop table memdb.reindexing;
drop function memdb.analyze_2(regconfig,text);
drop function memdb.other_spellings(regconfig,text);
drop function memdb.unaccented(text);
drop function memdb.acronyms(regconfig,text);
drop function memdb.compounds(text);
drop function memdb.cluster_pairs(text,text);
drop function memdb.plain_characters(text);
drop function memdb.longest_term();
drop function memdb.character_pairs(text,text);
drop function memdb.cut_words(text);
drop function memdb.normalized(text);
drop trigger edited on memdb.collections;
alter table memdb.entries drop column analyzer_version;

CREATE OR REPLACE FUNCTION memdb."analyze"(language regconfig, body text)
 RETURNS tsvector
 LANGUAGE plpgsql
 IMMUTABLE PARALLEL SAFE
AS $function$
declare
  ideographs constant text := '[\u3005\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f]+';
  words text := left(body, memdb.analyzed_characters());
  grams text;
  lexemes tsvector;
begin
  if octet_length(words) > length(words) then
    words := left(normalize(words, nfkc), memdb.analyzed_characters());
    if words ~ ideographs then
      select string_agg(this || coalesce(' ' || this || following, ''), ' ') into grams
      from regexp_matches(words, ideographs, 'g') run,
        lateral (select this, lead(this) over () following from string_to_table(run[1], null) this) characters;
      words := regexp_replace(words, ideographs, ' ', 'g');
    end if;
    words := regexp_replace(words, '[\u00a0-\u00bf\u2000-\u200b\u200e-\u206f\u3000-\u3004\u3008-\u3020\u30fb\ufffd]+', ' ', 'g');
  end if;
  -- Lone spaces are left alone: each match costs far more than a character that is passed over.
  words := regexp_replace(words collate "C", '[!-/:-@[-`{-~][ -/:-@[-`{-~]*', ' ', 'g');
  if words collate "C" ~ '[a-z][0-9]*[A-Z]|[A-Z][A-Z][a-z][a-z]' then
    select concat_ws(' ', words, string_agg(
             regexp_replace(regexp_replace(word, '([a-z0-9])([A-Z])', '\1 \2', 'g'),
                            '([A-Z])([A-Z][a-z][a-z])', '\1 \2', 'g'), ' '))
    into words
    from regexp_split_to_table(words collate "C", '\s+') word where word ~ '[a-z][0-9]*[A-Z]|[A-Z][A-Z][a-z][a-z]';
  end if;
  lexemes := to_tsvector(language, words);
  return case when grams is null then lexemes else lexemes || to_tsvector('pg_catalog.simple', grams) end;
end $function$;

CREATE OR REPLACE FUNCTION memdb.entries_changed()
 RETURNS trigger
 LANGUAGE plpgsql
 SET jit TO 'off'
 SET enable_nestloop TO 'off'
AS $function$
declare
  part record;
begin
  if tg_op = 'INSERT' then
    for part in
      select collection_id, array_agg(id) ids, array_agg(lexemes) vectors, array_agg(length) lengths
      from (select collection_id, id, lexemes, length, (row_number() over () - 1) / 4096 slice from new_rows) e
      group by collection_id, slice
    loop
      perform memdb.index_entries(part.collection_id, 1, part.ids, part.vectors, part.lengths);
    end loop;
  elsif tg_op = 'DELETE' then
    for part in
      select collection_id, array_agg(id) ids, array_agg(lexemes) vectors, array_agg(length) lengths
      from (select collection_id, id, lexemes, length, (row_number() over () - 1) / 4096 slice from old_rows
            where collection_id in (select id from memdb.collections)) e
      group by collection_id, slice
    loop
      perform memdb.forget_entries(part.collection_id, part.ids, part.vectors, part.lengths);
    end loop;
  else
    for part in
      select collection_id, array_agg(id) ids, array_agg(old_lexemes) old_vectors, array_agg(old_length) old_lengths,
        array_agg(lexemes) vectors, array_agg(length) lengths
      from (select collection_id, id, o.lexemes old_lexemes, o.length old_length, n.lexemes, n.length,
              (row_number() over () - 1) / 4096 slice
            from old_rows o join new_rows n using (collection_id, id) where o.text_hash <> n.text_hash) e
      group by collection_id, slice
    loop
      perform memdb.forget_entries(part.collection_id, part.ids, part.old_vectors, part.old_lengths);
      perform memdb.index_entries(part.collection_id, 1, part.ids, part.vectors, part.lengths);
    end loop;
  end if;
  return null;
end $function$;

CREATE OR REPLACE FUNCTION memdb.text_edited()
 RETURNS trigger
 LANGUAGE plpgsql
AS $function$
begin
  if (new.collection_id, new.id) <> (old.collection_id, old.id) then
    raise exception 'An entry cannot move to another id or collection. Add it there, and delete it here.';
  end if;
  new.text_hash := memdb.text_hash(new.text);
  new.lexemes := memdb.analyze((select language::regconfig from memdb.collections where id = new.collection_id), new.text);
  new.length := memdb.token_count(new.lexemes);
  return new;
end $function$;

CREATE OR REPLACE FUNCTION memdb.collection_edited()
 RETURNS trigger
 LANGUAGE plpgsql
AS $function$
begin
  raise exception 'A collection cannot change its scope, kind, name or language. Export it, and add it to a new one.';
end $function$;

CREATE OR REPLACE FUNCTION memdb.weigh_query(collection bigint, body text)
 RETURNS memdb.query
 LANGUAGE plpgsql
 STABLE
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
AS $function$
declare
  weighed memdb.query;
begin
  select array_agg(lexeme), array_agg(df), array_agg(weight), jsonb_object_agg(lexeme, weight), min(n),
    min(mean_length)
  into weighed
  from (select t.lexeme, df, cardinality(positions) * ln(1 + (n - df + 0.5) / (df + 0.5::float8)) weight, n, mean_length
        from (select sum(entries)::float8 n, sum(tokens)::float8 / nullif(sum(entries), 0)::float8 mean_length
              from memdb.counts where collection_id = collection and lexeme = '') whole,
          unnest(memdb.analyze((select language::regconfig from memdb.collections where id = collection), body)) t,
          lateral (select sum(entries)::bigint df from memdb.counts c
                   where c.collection_id = collection and c.lexeme = t.lexeme collate "C") c
        where df > 0 order by df, t.lexeme collate "C") terms;
  return weighed;
end $function$;

CREATE TRIGGER edited BEFORE UPDATE ON memdb.collections FOR EACH ROW WHEN (((new.scope <> old.scope) OR (new.kind <> old.kind) OR (new.name <> old.name) OR (new.language <> old.language))) EXECUTE FUNCTION memdb.collection_edited();
