-- An analyzer reads this much of a text or a query, which keeps a tsvector within PostgreSQL's size limit.
-- memdb.later_lexemes has the words of the rest of a text.
create function memdb.analyzed_characters() returns int language sql immutable parallel safe
return 32000;

-- normalize() sorts each run of combining marks in quadratic time. So a long run of characters from the blocks that
-- have such marks is normalised in pieces, kept apart by a code point that Unicode reserves for internal use.
create function memdb.normalized(body text) returns text language plpgsql immutable parallel safe as $$
declare
  piece constant text :=
    '[\u0300-\u2dff\u302a-\u302f\u3099\u309a\ua66f-\uabff\ufb1e\ufe20-\ufe2f\uff9e\uff9f\U00010000-\U0001ffff]{64}';
begin
  if body collate "C" ~ piece then
    body := replace(normalize(regexp_replace(body collate "C", piece, U&'\\&\ffff', 'g'), nfkc), U&'\ffff', '');
  elsif body is not nfkc normalized then
    body := normalize(body, nfkc);
  end if;
  return left(body, memdb.analyzed_characters());
end $$;

-- Words are cut at ASCII punctuation, so PostgreSQL's parser never sees a URL, a path or a <tag>.
-- A camelCase word counts whole and in parts.
create function memdb.cut_words(words text) returns text language plpgsql immutable parallel safe as $$
begin
  -- Lone spaces are left alone: each match costs far more than a character that is passed over.
  words := regexp_replace(words collate "C", '[!-/:-@[-`{-~][ -/:-@[-`{-~]*', ' ', 'g');
  if words collate "C" ~ '[a-z][0-9]*[A-Z]|[A-Z][A-Z][a-z][a-z]' then
    select concat_ws(' ', words, string_agg(
             regexp_replace(regexp_replace(word[1], '([a-z0-9])([A-Z])', '\1 \2', 'g'),
                            '([A-Z])([A-Z][a-z][a-z])', '\1 \2', 'g'), ' '))
    into words
    from regexp_matches(words collate "C", '\S*(?:[a-z][0-9]*[A-Z]|[A-Z][A-Z][a-z][a-z])\S*', 'g') word;
  end if;
  return words;
end $$;

-- Each character in the runs that a pattern matches, and each pair of neighbours.
create function memdb.character_pairs(words text, runs text) returns tsvector
language plpgsql immutable parallel safe as $$
begin
  return (
    select to_tsvector('pg_catalog.simple', string_agg(this || coalesce(' ' || this || following, ''), ' '))
    from regexp_matches(words, runs, 'g') run,
      lateral (select this, lead(this) over () following from string_to_table(run[1], null) this) characters);
end $$;

-- Analyzer 1. Collections are indexed by it until they are reindexed, so what it gives must not change.
-- Chinese, Japanese and Korean count as characters and pairs of them.
create function memdb.analyze(language regconfig, body text) returns tsvector
language plpgsql immutable parallel safe as $$
declare
  ideographs constant text := '[\u3005\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f]+';
  words text := left(body, memdb.analyzed_characters());
  grams tsvector;
  lexemes tsvector;
begin
  if octet_length(words) > length(words) then
    words := memdb.normalized(words);
    if words ~ ideographs then
      grams := memdb.character_pairs(words, ideographs);
      words := regexp_replace(words, ideographs, ' ', 'g');
    end if;
    words := regexp_replace(words, '[\u00a0-\u00bf\u2000-\u200b\u200e-\u206f\u3000-\u3004\u3008-\u3020\u30fb\ufffd]+', ' ', 'g');
  end if;
  lexemes := to_tsvector(language, memdb.cut_words(words));
  return case when grams is null then lexemes else lexemes || grams end;
end $$;

create function memdb.token_count(lexemes tsvector) returns smallint
language plpgsql immutable parallel safe as $$
begin
  return (select least(coalesce(sum(cardinality(positions)), 0), 32767) from unnest(lexemes));
end $$;

create function memdb.text_hash(body text) returns bytea language sql stable parallel safe
return substr(sha256(convert_to(body, 'UTF8')), 1, 16);
