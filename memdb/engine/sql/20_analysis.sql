-- Keyword search reads this much of a text or a query, which keeps a tsvector within PostgreSQL's size limit.
create function memdb.analyzed_characters() returns int language sql immutable parallel safe
return 32000;

-- Words are cut at punctuation, so PostgreSQL's parser never sees a URL, a path or a <tag>.
-- A camelCase word counts whole and in parts. Chinese, Japanese and Korean count as characters and pairs of them.
create function memdb.analyze(language regconfig, body text) returns tsvector
language plpgsql immutable parallel safe as $$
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
end $$;

create function memdb.token_count(lexemes tsvector) returns smallint
language plpgsql immutable parallel safe as $$
begin
  return (select least(coalesce(sum(cardinality(positions)), 0), 32767) from unnest(lexemes));
end $$;

create function memdb.text_hash(body text) returns bytea language sql stable parallel safe
return substr(sha256(convert_to(body, 'UTF8')), 1, 16);
