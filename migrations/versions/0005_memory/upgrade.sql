-- Written by `make revision`, which overwrites it.

drop trigger open_changed on memdb.nodes;
drop index memdb.frontier_best_idx;
drop trigger edited on memdb.collections;

-- Each kind's folder inserts its row. Messages list the kinds in the order of `place`.
create table memdb.kinds (name text primary key, place int not null);

alter table memdb.collections add column scope text[] collate "C" default '{}'::text[] not null;
alter table memdb.collections alter kind set statistics 0;
alter table memdb.collections alter name set statistics 0;
alter table memdb.collections alter scope set statistics 0;

-- Advisory locks and clients identify a collection by kind and name, and its stored lexemes depend on its language.
create or replace function memdb.collection_edited() returns trigger language plpgsql as $$
begin
  if (new.scope, new.kind, new.name) <> (old.scope, old.kind, old.name) then
    raise exception 'A collection cannot change its scope, kind or name. Export it, and add it to a new one.';
  elsif not exists (select from memdb.reindexing where (collection_id, language, analyzer_version)
                                                     = (old.id, old.language, old.analyzer_version)) then
    raise exception 'A collection cannot change its language or analyzer without its lexemes. Run: memdb reindex';
  end if;
  return new;
end $$;

create trigger edited before update on memdb.collections for each row
  when ((new.scope, new.kind, new.name, new.language, new.analyzer_version)
     <> (old.scope, old.kind, old.name, old.language, old.analyzer_version))
  execute function memdb.collection_edited();

-- A hash of each name, end to end: short enough to index, and a prefix of the path of every scope below.
-- It is immutable because memdb requires a UTF-8 database.
create function memdb.scope_path(scope text[]) returns bytea language sql immutable parallel safe
return (select coalesce(string_agg(substr(sha256(convert_to(name, 'UTF8')), 1, 16), '' order by place), '')
        from unnest(scope) with ordinality names(name, place));

create index collections_scope_idx on memdb.collections (memdb.scope_path(scope));
alter index memdb.collections_scope_idx alter 1 set statistics 0;

-- The ids of a scope's collections and, with `below`, of those in the scopes below it.
create function memdb.collections_in(of_scope text[], below boolean) returns bigint[] language plpgsql stable
set enable_seqscan = off set jit = off as $$
declare
  first constant bytea := memdb.scope_path(of_scope);
  last constant bytea := case when below then first || decode(repeat('ff', 17), 'hex') else first end;
begin
  return array(select id from memdb.collections where memdb.scope_path(scope) between first and last);
end $$;

-- A reporting role that has rows here sees only these scopes, and those below them.
create table memdb.reader_scopes (
  role text not null,
  scope text[] collate "C" not null
);

alter table memdb.reader_scopes alter scope set statistics 0;
alter table memdb.reader_scopes replica identity full;

-- The collections that the reporting schema shows to the connection's role. That is read from the setting `role`,
-- because inside memdb_report.search_scope, current_user is the function's owner.
create view memdb.readable_collections as
with limits as materialized (
  select scope from memdb.reader_scopes s join pg_catalog.pg_roles r on r.rolname = s.role,
    coalesce(nullif(current_setting('role'), 'none'), session_user) reader
  where pg_has_role(reader, r.oid, 'usage') and not has_table_privilege(reader, 'memdb.collections'::regclass, 'select'))
select id, split_part(kind, '@', 1) as kind, name, scope from memdb.collections c
where not exists (select from limits) or exists (select from limits where c.scope[:cardinality(limits.scope)] = limits.scope);

alter table memdb.entries add column expires_at timestamp with time zone;
alter table memdb.entries add column analyzer_version smallint default 1 not null;

-- The entries that expire, in order. It is a table, and not a partial index, because adding it reads no entry.
create table memdb.expiries (
  collection_id bigint,
  entry_id bigint,
  expires_at timestamptz,
  primary key (collection_id, expires_at, entry_id)
);

alter table memdb.expiries alter collection_id set statistics 0;
alter table memdb.expiries alter entry_id set statistics 0;
alter table memdb.expiries alter expires_at set statistics 0;

create function memdb.expiry_changed() returns trigger language plpgsql set enable_seqscan = off set jit = off as $$
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.expiries;
    return null;
  end if;
  if old.expires_at is not null then
    delete from memdb.expiries where (collection_id, expires_at, entry_id) = (old.collection_id, old.expires_at, old.id);
  end if;
  if new.expires_at is not null then
    insert into memdb.expiries (collection_id, entry_id, expires_at) values (new.collection_id, new.id, new.expires_at);
  end if;
  return null;
end $$;

create trigger expiry_added after insert on memdb.entries for each row
  when (new.expires_at is not null) execute function memdb.expiry_changed();

create trigger expiry_changed after update on memdb.entries for each row
  when (new.expires_at is distinct from old.expires_at) execute function memdb.expiry_changed();

create trigger expiry_removed after delete on memdb.entries for each row
  when (old.expires_at is not null) execute function memdb.expiry_changed();

create trigger expiry_truncated after truncate on memdb.entries
  for each statement execute function memdb.expiry_changed();

-- memdb sets both times itself. This does it for plain SQL, and for a release that knows neither: its add sets
-- text_hash, and replaces the whole record, so that must not stay expired.
create function memdb.entry_touched() returns trigger language plpgsql as $$
begin
  new.updated_at := statement_timestamp();
  if tg_nargs > 0 then
    new.expires_at := null;
  end if;
  return new;
end $$;

-- A new hash for the same text is a repair by `optimize`, not an add.
create trigger replaced before update of text_hash on memdb.entries for each row
  when (new.updated_at is not distinct from old.updated_at and new.expires_at is not distinct from old.expires_at
        and (new.text_hash = old.text_hash or new.text <> old.text))
  execute function memdb.entry_touched('without its expiry');

-- A new expiry alone, as `expire` sets it, is not a change of the record.
create trigger touched before update of text, metadata, created_at on memdb.entries for each row
  when (new.updated_at is not distinct from old.updated_at) execute function memdb.entry_touched();

-- A write that means to keep updated_at, as a restore over the same record does, sets it to null, which the two
-- triggers above pass over. Triggers fire in the order of their names, so this one then puts the time back.
create function memdb.entry_untouched() returns trigger language plpgsql as $$
begin
  new.updated_at := old.updated_at;
  return new;
end $$;

create trigger untouched before update of updated_at on memdb.entries for each row
  when (new.updated_at is null) execute function memdb.entry_untouched();

-- An entry is hidden from the moment that it expires, and deleted some time later.
create view memdb.expired as
select collection_id, entry_id from memdb.expiries where expires_at <= statement_timestamp();

create view memdb.live_entries as
select collection_id, id, key, text, metadata, created_at, coalesce(updated_at, created_at) as updated_at, expires_at
from memdb.entries where expires_at is null or expires_at > statement_timestamp();

-- Keyword search reads this much of a text or a query, which keeps a tsvector within PostgreSQL's size limit.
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
create or replace function memdb.analyze(language regconfig, body text) returns tsvector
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

-- Analyzer 2 is memdb.analyze_2, at the end of this file, after its steps. Stored lexemes depend on what it gives, so
-- once it is released, a change needs an analyzer 3. A session keeps only 32 compiled regular expressions: add few.

-- A longer run of characters gets no further spellings. This keeps every term within a tsvector's limit of 2,046 bytes.
create function memdb.longest_term() returns int language sql immutable parallel safe
return 100;

-- Drops invisible characters, and gives one form to characters that differ only by keyboard or place in the word.
create function memdb.plain_characters(body text) returns text language plpgsql immutable parallel safe as $$
declare
  -- Unicode's Default_Ignorable_Code_Point, and the tatweel that stretches an Arabic word.
  invisible constant text := '[\u00ad\u034f\u061c\u0640\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e'
    '\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]+';
  -- Final sigma, Persian yeh and kaf, the hyphen, the apostrophe, the sharp sign, and Arabic and Persian digits.
  variants constant text := U&'\03c2\06cc\06a9\2010\2019\266f'
    '\0660\0661\0662\0663\0664\0665\0666\0667\0668\0669\06f0\06f1\06f2\06f3\06f4\06f5\06f6\06f7\06f8\06f9';
  usual constant text := U&'\03c3\064a\0643-''#01234567890123456789';
begin
  body := memdb.normalized(regexp_replace(body collate "C", invisible, '', 'g'));
  return case when body collate "C" ~ ('[' || variants || ']') then translate(body, variants, usual) else body end;
end $$;

-- For alphabets that are written without spaces: each cluster in the runs that a pattern matches, and each pair of
-- neighbours. In Thai, Lao, Tibetan, Myanmar and Khmer a cluster is a letter with its vowels, its marks and the letters
-- stacked on it, and a bare letter says too little unless it stands alone. In the others it is one character.
create function memdb.cluster_pairs(words text, runs text) returns text[] language plpgsql immutable parallel safe as $$
declare
  cluster constant text := '[\u0e40-\u0e44\u0ec0-\u0ec4]?.(?:[\u1039\u17d2].|[\u0e30-\u0e3a\u0e45\u0e47-\u0e4e\u0eb0-\u0ebd'
    '\u0ec8-\u0ece\u0f71-\u0f87\u0f8d-\u0fbc\u102b-\u103e\u17b6-\u17d3\u17dd])*';
begin
  return array(
    select term
    from regexp_matches(words collate "C", runs, 'g') run,
      lateral (select this, lead(this) over () following
               from string_to_table(rtrim(regexp_replace(run[1], cluster, '\& ', 'g')), ' ') this) clusters,
      unnest(array[case when length(this) > 1 or this = run[1] then this end, this || following]) term
    where length(term) <= memdb.longest_term());
end $$;

-- What cutting at punctuation would lose. `joined` has e-mail, user_id, node.js, O'Brien and 1,000 as plain words: email,
-- userid, nodejs, OBrien and 1000. `terms` keep their punctuation: 1.2.1, which v1.2.1 also gives, 2024-01-15, 10:30, 3/4,
-- c++, c#, cd4+, ab-, a* and .net.
create function memdb.compounds(body text, out joined text, out terms text[])
language plpgsql immutable parallel safe as $$
declare
  compound text collate "C";
  number text collate "C";
begin
  for compound in
    select hit[1] from unnest(array[
      '[0-9A-Za-z\u00c0-\U0010ffff]+(?:\.[0-9A-Za-z\u00c0-\U0010ffff]+)+',
      '[0-9A-Za-z\u00c0-\U0010ffff]+(?:[-_][0-9A-Za-z\u00c0-\U0010ffff]+)+',
      '\m[A-Za-z](?:\+\+|#)(?![A-Za-z])|\m[A-Za-z][0-9A-Za-z]*\+\+?(?![0-9A-Za-z+])|\Y\.[A-Za-z]+'
        '|\m[A-Z]{1,2}[*-](?![0-9A-Za-z\u00c0-\U0010ffff*-])|\m[A-Z]''[A-Z][a-z]+'
        '|[0-9]+(?:[:/][0-9]+)+|\m[0-9]{1,3}(?:,[0-9]{3})+\M']) pattern,
      regexp_matches(body collate "C", pattern, 'g') hit
  loop
    continue when length(compound) > memdb.longest_term();
    if compound ~ '[0-9][._:/-][0-9]|^\.|[+#*-]$' then
      terms := array_append(terms, lower(compound));
      number := substring(compound, '[0-9]+(?:\.[0-9]+)+');
      if number <> compound then
        terms := array_append(terms, number);
      end if;
    else
      joined := concat(joined, ' ', translate(compound, '._-,''', ''));
    end if;
  end loop;
end $$;

-- A stop word in capitals counts as written: IT, WHO. So does US, though PostgreSQL's stop words lack "us".
create function memdb.acronyms(language regconfig, words text) returns text[]
language plpgsql immutable parallel safe as $$
begin
  return array(
    select word[1] from regexp_matches(words, '\m[[:upper:]]{2,5}\M', 'g') word
    where word[1] = 'US' or to_tsvector(language, word[1]) = '');
end $$;

-- Takes accents off Latin and Greek letters, vowel marks off Arabic, Hebrew and Syriac ones, and stress marks off
-- Cyrillic vowels, and spells out special letters. Marks that make another letter stay: й, ї, and those of India.
create function memdb.unaccented(words text) returns text language plpgsql immutable parallel safe as $$
begin
  words := regexp_replace(normalize(replace(words, 'ё', 'е'), nfd) collate "C",
    '([A-Za-z\u00c0-\u02af\u0370-\u03ff])[\u0300-\u036f]+|([аеиоуыэюяієъ])[\u0300\u0301]', '\1\2', 'g');
  words := regexp_replace(words collate "C",
    '[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0610-\u061a\u064b-\u065f\u0670\u06d6-\u06ed\u0730-\u074a]+', '', 'g');
  words := translate(normalize(words, nfc), U&'ıøłđðħŧŋə\0671\0649\0629', U&'iolddhtne\0627\064a\0647');
  return replace(replace(replace(replace(words, 'ß', 'ss'), 'æ', 'ae'), 'œ', 'oe'), 'þ', 'th');
end $$;

-- A word with accents also counts without them, so either spelling finds both. Where the language's stemmer makes the
-- two alike, the word counts as written instead. Either way, the spelling that the query has scores higher.
create function memdb.other_spellings(language regconfig, words text) returns text[]
language plpgsql immutable parallel safe as $$
declare
  accented constant text := '[\u00c0-\u0390\u03aa-\u03b0\u03ca-\u03ce\u0400\u0401\u040d\u0450\u0451\u045d\u0591-\u05c7'
    '\u0610-\u061a\u0622-\u0626\u0629\u0649\u064b-\u065f\u0670\u0671\u06c0\u06d6-\u06ed\u0730-\u074a\u1e00-\u1fff]';
  german constant boolean := language = 'pg_catalog.german'::regconfig;
  written text[];
  repeats int[];
begin
  if words collate "C" !~ accented then
    return null;
  end if;
  select array_agg(word), array_agg(n) into written, repeats
  from (select word, count(*) n from regexp_split_to_table(lower(words) collate "C", '\s+') word
        where word ~ accented and length(word) <= memdb.longest_term() group by word) distinct_words;
  return array(
    select term
    from unnest(written, repeats, string_to_array(memdb.unaccented(array_to_string(written, ' ')), ' ')) w(word, n, bare),
      lateral (select tsvector_to_array(to_tsvector(language, word)) stems offset 0) own,
      lateral (select tsvector_to_array(to_tsvector(language, case when german
                 then bare || ' ' || replace(replace(replace(replace(word, 'ä', 'ae'), 'ö', 'oe'), 'ü', 'ue'), 'ß', 'ss')
                 else bare end)) bare_stems offset 0) other,
      unnest(case when bare_stems && stems then bare_stems || word else bare_stems end) term,
      generate_series(1, n)
    where bare <> word and stems <> '{}' and term <> all (stems));
end $$;

create function memdb.analyze_2(language regconfig, body text) returns tsvector
language plpgsql immutable parallel safe as $$
declare
  -- Chinese, Japanese, Korean and Yi.
  ideographs constant text := '[\u3005-\u3007\u3040-\u30fa\u30fc-\u312f\u31a0-\u31bf\u31f0-\u31ff\u3400-\ua48c\uac00-\ud7af'
    '\ufa0e-\ufa29\U00020000-\U0003ffff]+';
  -- Thai, Lao, Tibetan, Myanmar, Khmer, the Tai scripts, Buginese, Balinese and Javanese, without digits and punctuation.
  unspaced constant text := '[\u0e01-\u0e2e\u0e30-\u0e3a\u0e40-\u0e45\u0e47-\u0e4e\u0e81-\u0ec4\u0ec8-\u0ece\u0edc-\u0edf'
    '\u0f40-\u0f84\u0f86-\u0fbc\u1000-\u103f\u1050-\u108f\u109a-\u109d\ua9e0-\ua9ef\uaa60-\uaa7f\u1780-\u17d3\u17dc\u17dd'
    '\u1950-\u19cf\uaa80-\uaadd\u1a00-\u1a1b\u1a20-\u1a7f\u1b00-\u1b4c\ua980-\ua9c0]+';
  words text := left(body, memdb.analyzed_characters());
  ascii_only constant boolean := octet_length(words) = length(words);
  turkish constant boolean := language = 'pg_catalog.turkish'::regconfig;
  compounds record;
  joined text;
  pairs tsvector;
  lexemes tsvector;
  terms text[];  -- lexemes that do not pass through the language
begin
  if not ascii_only then
    words := memdb.plain_characters(words);
    if words ~ ideographs then
      pairs := memdb.character_pairs(words, ideographs);
      words := regexp_replace(words, ideographs, ' ', 'g');
    end if;
    if words collate "C" ~ unspaced then
      terms := memdb.cluster_pairs(words, unspaced);
      words := regexp_replace(words collate "C", unspaced, ' ', 'g');
    end if;
    -- Punctuation, symbols and emoji.
    words := regexp_replace(words collate "C", '[\u0080-\u00bf\u00d7\u00f7\u02bc\u05be\u060c\u061b\u061f\u06d4\u0964\u0965'
      '\u0e2f\u0e46\u0ec6\u0f01-\u0f1f\u17d4-\u17db\u2000-\u2bff\u2e00-\u3020\u30fb\ufffd\U0001f000-\U0001faff]+', ' ', 'g');
  end if;
  if words collate "C" ~ '[._-][0-9A-Za-z\u00c0-\U0010ffff]|[+#]|[0-9][:/,][0-9]|[A-Z](?:[*-]|''[A-Z])' then
    compounds := memdb.compounds(words);
    joined := compounds.joined;
    terms := terms || compounds.terms;
    if compounds.terms is not null then
      -- C++ and C# are not C.
      words := regexp_replace(words collate "C", '\m[A-Za-z](?:\+\+|#)(?![A-Za-z])', ' ', 'g');
    end if;
  end if;
  words := concat(memdb.cut_words(words), joined);
  if words ~ '\m[[:upper:]]{2,5}\M' then
    terms := terms || memdb.acronyms(language, words);
  end if;
  if turkish or not ascii_only then
    words := replace(case when turkish then replace(words, 'I', 'ı') else words end, 'İ', 'i');
    terms := terms || memdb.other_spellings(language, words);
  end if;
  lexemes := to_tsvector(language, words);
  if cardinality(terms) > 0 then
    -- No term holds a quote or a backslash, so none needs escaping.
    lexemes := lexemes || (
      select string_agg('''' || term || ''':' || n, ' ') from unnest(terms) with ordinality t(term, n))::tsvector;
  end if;
  return case when pairs is null then lexemes else lexemes || pairs end;
end $$;

-- While a collection is reindexed, a row for each language and analyzer that some of its entries may still be in.
-- There are several if a run was interrupted, and the next asked for another language.
create table memdb.reindexing (
  collection_id bigint not null references memdb.collections on delete cascade,
  language text not null,
  analyzer_version int not null,
  remaining_through bigint not null,  -- entries with a higher id are done; the same in all rows of a collection
  primary key (collection_id, language, analyzer_version)
);

create function memdb.lexemes(language text, analyzer_version int, body text) returns tsvector
language sql stable parallel safe
return case analyzer_version when 1 then memdb.analyze(language::regconfig, body)
  else memdb.analyze_2(language::regconfig, body) end;

-- What an entry with this text is indexed under. Inserts, triggers, repair and reindexing all ask here.
create function memdb.entry_lexemes(collection memdb.collections, body text) returns tsvector
language plpgsql stable parallel safe as $$
begin
  return memdb.lexemes(collection.language, collection.analyzer_version, body);
end $$;

-- A query's lexemes. Capitals mark no acronyms in a query that is all capitals and has four words or more.
create function memdb.analyze_query(language text, analyzer_version int, body text) returns tsvector
language plpgsql stable parallel safe as $$
begin
  if analyzer_version > 1 and body = upper(body) and body ~ '[[:upper:]](?:\W+[[:upper:]]+){3}' then
    body := lower(body);
  end if;
  return memdb.lexemes(language, analyzer_version, body);
end $$;

-- The lexemes for which a writer had to insert extra rows of counts. A later writer merges those rows.
create table memdb.unmerged (
  collection_id bigint references memdb.collections on delete cascade,
  id bigserial,
  lexemes text[] not null,
  primary key (collection_id, id)
);

alter table memdb.unmerged alter collection_id set statistics 0;
alter table memdb.unmerged alter lexemes set statistics 0;

-- Leaves one row of counts for each of these lexemes, and none if no entry has it. It passes over rows that are held.
create function memdb.merge_counts(collection bigint, terms text[]) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  held constant tid[] := array(
    select ctid from memdb.counts where collection_id = collection and lexeme = any (terms) for update skip locked);
begin
  with gone as (delete from memdb.counts where ctid = any (held) returning *)
  insert into memdb.counts (collection_id, lexeme, entries, tokens)
  select collection, lexeme, sum(entries), sum(tokens) from gone
  group by lexeme having (sum(entries), sum(tokens)) <> (0, 0);
end $$;

-- Adds to a row of counts that nobody holds, or else inserts one, so writers never wait for each other.
-- It relies on the planner settings of its caller, memdb.index_entries.
create function memdb.fold_counts(collection bigint, terms text[], entry_deltas bigint[], token_deltas bigint[])
returns void language plpgsql as $$
declare
  -- An open transaction keeps every old version of a row, and the newest is usually last in the index. BETWEEN makes
  -- the scan run backward: with =, the planner would drop the ORDER BY.
  free_rows constant tid[] := array(
    select (select ctid from memdb.counts c where c.collection_id = collection and c.lexeme between term and term
            order by c.lexeme desc limit 1 for update skip locked)
    from unnest(terms) term);
  backlog text[];
begin
  -- A statement of its own: the one above may have locked a version of a row that is newer than its snapshot.
  with delta as materialized (
    select d.*, (select c.entries + d.entries = 0 and c.tokens + d.tokens = 0 from memdb.counts c where ctid = free_row) spent
    from unnest(terms, entry_deltas, token_deltas, free_rows) d(lexeme, entries, tokens, free_row)
  ), folded as (
    update memdb.counts c set entries = c.entries + d.entries, tokens = c.tokens + d.tokens
    from delta d where c.ctid = d.free_row and not spent
  ), emptied as (
    delete from memdb.counts where ctid = any (array(select free_row from delta where spent)))
  insert into memdb.counts (collection_id, lexeme, entries, tokens)
  select collection, lexeme, entries, tokens from delta where free_row is null;

  if exists (select from memdb.unmerged where collection_id = collection) then
    -- The limit bounds what one write does for others.
    with taken as (
      delete from memdb.unmerged where collection_id = collection and id = any (array(
        select id from memdb.unmerged where collection_id = collection limit 256 for update skip locked))
      returning lexemes)
    select array_agg(distinct lexeme) into backlog from taken, unnest(lexemes) lexeme;
    perform memdb.merge_counts(collection, backlog);
  end if;
end $$;

-- Adds entries to the BM25 index (sign 1) or takes them out (sign -1).
-- Its lookups need nested loops, which its caller memdb.entries_changed turns off.
create or replace function memdb.index_entries(collection bigint, sign int, ids bigint[], vectors tsvector[], lengths smallint[])
returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off
set work_mem = '32MB' set enable_nestloop = on as $$
declare
  terms text[];
  entry_deltas bigint[];
  token_deltas bigint[];
begin
  if sign = 1 then
    insert into memdb.postings (collection_id, lexeme, dilution, tf, length, entry_id)
    select collection, lexeme collate "C", memdb.dilution(cardinality(positions), length), cardinality(positions), length, id
    from unnest(ids, vectors, lengths) e(id, lexemes, length), unnest(lexemes) order by 2, 3, 4, 5, 6;
  else
    delete from memdb.postings where collection_id = collection and ctid = any (array(
      select p.ctid from unnest(ids, vectors, lengths) e(id, lexemes, length), unnest(lexemes) t,
        lateral (select ctid from memdb.postings p
                 where (p.collection_id, p.lexeme, p.dilution, p.tf, p.length, p.entry_id)
                     = (collection, t.lexeme collate "C", memdb.dilution(cardinality(positions), e.length),
                        cardinality(positions), e.length, e.id) limit 1) p));
  end if;
  select array_agg(lexeme), array_agg(entries), array_agg(coalesce(tokens, 0)) into terms, entry_deltas, token_deltas
  from (select lexeme collate "C" lexeme, sign * count(*) entries, sign * sum(length) filter (where lexeme = '') tokens
        from (select unnest(tsvector_to_array(lexemes) || ''::text) lexeme, length
              from unnest(vectors, lengths) e(lexemes, length)) t group by 1 order by 1) d;
  if current_setting('transaction_isolation') = 'read committed' then
    perform memdb.fold_counts(collection, terms, entry_deltas, token_deltas);
    return;
  end if;
  begin
    perform memdb.fold_counts(collection, terms, entry_deltas, token_deltas);
  exception when serialization_failure then  -- another writer has changed one of those rows since the snapshot
    insert into memdb.counts (collection_id, lexeme, entries, tokens)
    select collection, * from unnest(terms, entry_deltas, token_deltas);
    insert into memdb.unmerged (collection_id, lexemes) values (collection, terms);
  end;
end $$;

-- Every write shares this lock on its scope and on each above it but the root. Erasing a scope takes it exclusively.
create function memdb.scope_lock_key(scope text[]) returns bigint language sql stable parallel safe
return hashtextextended('memdb scope ' || scope::text, 0);

-- `entries` counts the expired ones too.
create view memdb.scoped_catalog as
select c.kind, c.name, c.id, c.language,
  (select coalesce(sum(entries), 0)::bigint from memdb.counts where collection_id = c.id and lexeme = '') entries,
  v.id set_id, v.embedder, v.loadable, v.dimensions, v.table_name, c.scope, c.analyzer_version,
  exists (select from memdb.expired where collection_id = c.id) has_expired
from memdb.collections c left join memdb.vector_sets v on v.collection_id = c.id and v.state = 'active';

-- A function, so that the catalog is read with a snapshot taken after the wait for the lock.
create function memdb.lock_catalog(of_scope text[], of_kind text, of_name text, exclusive boolean)
returns setof memdb.scoped_catalog language plpgsql set enable_seqscan = off set jit = off as $$
begin
  for depth in 1 .. cardinality(of_scope) loop
    perform pg_advisory_xact_lock_shared(memdb.scope_lock_key(of_scope[:depth]));
  end loop;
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
  return query select * from memdb.scoped_catalog c where (c.kind, c.name) = (of_kind, of_name);
end $$;

-- Release 0.1.0 uses these two. They show it only the root scope, and only the kinds that it knows.
create or replace view memdb.catalog as
select kind, name, id, language, entries, set_id, embedder, loadable, dimensions, table_name from memdb.scoped_catalog
where kind in ('texts', 'experiences', 'skills', 'search_space', 'knowledge');

create or replace function memdb.lock_collection(of_kind text, of_name text, exclusive boolean) returns setof memdb.catalog
language plpgsql set enable_seqscan = off set jit = off as $$
begin
  return query select kind, name, id, language, entries, set_id, embedder, loadable, dimensions, table_name
  from memdb.lock_catalog('{}', of_kind, of_name, exclusive);
end $$;

-- Always empty: see memdb.lock_names.
create table memdb.name_locks (
  collection_id bigint,
  name text collate "C",
  primary key (collection_id, name)
);

alter table memdb.name_locks alter name set statistics 0;

-- Locks names of a kind's choosing, such as sessions or topics, until the transaction ends: whoever inserts the same key
-- waits for it, although the row is deleted. Advisory locks would fill the server's lock table after some thousands.
create function memdb.lock_names(collection bigint, names text[]) returns void language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  insert into memdb.name_locks (collection_id, name) select distinct collection, unnest(names) order by 2;
  delete from memdb.name_locks where collection_id = collection and name = any (names);
end $$;

-- Deleting an entry deletes its vector only from the tables in use. This does it for the collections' other tables:
-- one that is built and waits to come into use, or one that is retired and not dropped yet.
create function memdb.purge_idle_vectors(collections bigint[]) returns void language plpgsql set jit = off as $$
declare
  idle record;
begin
  for idle in
    select collection_id, table_name from memdb.vector_tables t where collection_id = any (collections) and not exists (
      select from memdb.vector_sets v where (v.collection_id, v.table_name) = (t.collection_id, t.table_name))
  loop
    begin
      execute format('delete from memdb.%I where not exists (
        select from memdb.entries e where (e.collection_id, e.id) = ($1, entry_id))', idle.table_name)
      using idle.collection_id;
    exception when undefined_table then  -- it has just been dropped
      null;
    end;
  end loop;
end $$;

-- Removes a scope's collections and those below it, and returns how many records they had.
create function memdb.erase_scope(scope text[]) returns bigint language plpgsql
set enable_seqscan = off set jit = off as $$
declare
  doomed bigint[];
  records bigint;
  own text;
begin
  -- One lock for all of them, since PostgreSQL has room for only some thousands. It also keeps new ones out.
  for depth in 1 .. cardinality(scope) - 1 loop
    perform pg_advisory_xact_lock_shared(memdb.scope_lock_key(scope[:depth]));
  end loop;
  perform pg_advisory_xact_lock(memdb.scope_lock_key(scope));
  doomed := memdb.collections_in(scope, true);
  select coalesce(sum(entries - (select count(*) from memdb.expired where collection_id = id)), 0) into records
  from memdb.scoped_catalog where id = any (doomed);
  -- A table of vectors is dropped only after the commit, and not while pg_dump holds it, so it is emptied now.
  for own in delete from memdb.vector_sets where collection_id = any (doomed) returning table_name loop
    if to_regclass('memdb.' || quote_ident(own)) is not null then
      execute format('delete from memdb.%I', own);
    end if;
  end loop;
  delete from memdb.collections where id = any (doomed);
  perform memdb.purge_idle_vectors(doomed);
  return records;
end $$;

create function memdb.vector_hash(v halfvec) returns bytea language sql immutable parallel safe
return substr(sha256(halfvec_send(v)), 1, 8);

-- Whether logical replication publishes the vectors. A subscription stops at a table that its subscriber lacks, or
-- never hears of it, so then a set gets a new table only on request.
create function memdb.vectors_published() returns boolean language plpgsql stable as $$
begin
  return exists (select from pg_catalog.pg_publication_tables where (schemaname, tablename) = ('memdb', 'embeddings'));
end $$;

-- `numbers` holds the vectors end to end. They go to the set's own table if it has one, unless `deferred`
-- says that there are so many that building a new index afterwards is quicker than growing this one.
create or replace function memdb.store_vectors(
  collection bigint, vector_set bigint, ids bigint[], hashes bytea[], numbers real[], deferred boolean)
returns void language plpgsql set enable_seqscan = off set jit = off as $$
declare
  own text;
  width int;
begin
  select table_name, dimensions into strict own, width from memdb.vector_sets
  where (collection_id, id) = (collection, vector_set);
  if own is not null and deferred then
    deferred := not memdb.vectors_published();
  end if;
  if own is null or deferred then
    insert into memdb.embeddings as e (collection_id, set_id, entry_id, text_hash, embedding)
    -- PL/pgSQL would copy all of its array for each slice; the subquery copies it once.
    select collection, vector_set, id, hash, memdb.as_vector((select numbers[:])[(n - 1) * width + 1 : n * width])
    from unnest(ids, hashes) with ordinality given(id, hash, n)
    on conflict (collection_id, set_id, entry_id)
    do update set text_hash = excluded.text_hash, embedding = excluded.embedding;
    if own is not null then
      execute format('delete from memdb.%I where entry_id = any ($1)', own) using ids;
    end if;
  else
    execute format($sql$
      insert into memdb.%I as e (collection_id, entry_id, text_hash, embedding)
      select $1, id, hash, memdb.as_vector((select $4[:])[(n - 1) * $5 + 1 : n * $5])
      from unnest($2, $3) with ordinality given(id, hash, n)
      on conflict (entry_id) do update set text_hash = excluded.text_hash, embedding = excluded.embedding
      where e.text_hash <> excluded.text_hash or not memdb.same_vector(e.embedding, excluded.embedding)$sql$, own)
    using collection, ids, hashes, numbers, width;
    delete from memdb.embeddings where (collection_id, set_id) = (collection, vector_set) and entry_id = any (ids);
  end if;
end $$;

-- The tables that memdb.index_vectors has built. One comes into use when memdb.vector_sets names it.
-- There is no foreign key, whose check could make a finished build wait for a transaction that clears the collection.
create table memdb.vector_tables (
  collection_id bigint,
  table_name text,
  set_id bigint not null,
  crowds bytea[],  -- the hashes of the vectors that its HNSW index leaves out
  tried_at timestamptz,  -- the last attempt to bring it into use; null once that has succeeded
  primary key (collection_id, table_name)
);

alter table memdb.vector_tables alter crowds set statistics 0;

-- A crowd is many entries with one vector. In an HNSW graph its members link only to each other, which cuts off the
-- vectors near them. So the largest crowds get a b-tree instead.
create function memdb.crowds_in(own regclass) returns bytea[] language plpgsql stable strict as $$
declare
  crowds bytea[];
begin
  execute format('select array_agg(hash) from (select memdb.vector_hash(embedding) hash from %s
    group by 1 having count(*) > 100 order by count(*) desc, 1 limit 100) largest', own) into crowds;
  return crowds;
end $$;

-- Whether a set's own table has a crowd that no b-tree holds, as when one has formed since the table was built.
create function memdb.has_new_crowds(v memdb.vector_sets) returns boolean language sql stable
return coalesce(not memdb.crowds_in(to_regclass('memdb.' || quote_ident(v.table_name))) <@ coalesce((
  select crowds from memdb.vector_tables where (collection_id, table_name) = (v.collection_id, v.table_name)
  and to_regclass('memdb.' || quote_ident(table_name || '_crowds')) is not null), '{}'), false);

-- The predicate of a table's two partial indexes. A query must repeat it to use either.
create function memdb.in_crowd(crowds bytea[]) returns text language sql stable
return 'memdb.vector_hash(embedding) = any (' || quote_literal(crowds::text) || '::bytea[])';

-- Whether a set would be searched faster or better after memdb.index_vectors.
create or replace function memdb.needs_index(v memdb.vector_sets, from_rows int) returns boolean language plpgsql stable as $$
declare
  own constant regclass := to_regclass('memdb.' || quote_ident(v.table_name));
  waiting bigint;
  indexed bigint;
begin
  select count(*) into waiting from (
    select from memdb.embeddings where (collection_id, set_id) = (v.collection_id, v.id) limit from_rows) e;
  if own is null then
    return waiting >= from_rows and v.dimensions <= 4000;  -- the most that HNSW takes
  end if;
  execute format('select count(*) from %s', own) into indexed;
  return waiting > 0
    or not exists (select from pg_index i join pg_class c on c.oid = indexrelid join pg_am a on a.oid = relam
                   where indrelid = own and indisvalid and amname = 'hnsw')
    -- A table far larger than its live rows means a graph full of dead ones. Wide rows leave gaps in any page.
    or pg_relation_size(own) > 1.25 * 8192 * ceil(indexed / greatest(1, floor(8168.0 / (2 * v.dimensions + 80))))
    or memdb.has_new_crowds(v);
end $$;

-- Copies a set into a new table and builds its HNSW index, while writers go on. Returns the table's name.
create function memdb.build_vector_table(v memdb.vector_sets) returns text language plpgsql as $$
declare
  pgvector constant regnamespace := (select extnamespace from pg_extension where extname = 'vector');
  own text;
  copied bigint;
  crowds bytea[];
  build text;
  privilege record;
begin
  -- The old table is about to go. This keeps autovacuum from mending its graph, which is slower than building one.
  if v.table_name is not null then
    begin
      perform set_config('lock_timeout', memdb.autovacuum_yields_within(), true);
      execute format('lock table memdb.%I in share update exclusive mode', v.table_name);
      perform set_config('lock_timeout', null, true);
    exception when lock_not_available then
      null;
    end;
  end if;

  own := 'vectors_' || nextval('memdb.vector_sets_id_seq');
  execute format('create table memdb.%I (collection_id bigint not null, entry_id bigint not null,
    text_hash bytea not null, embedding %s.halfvec(%s) not null) with (toast_tuple_target = 8160)',
    own, pgvector, v.dimensions);
  execute format('insert into memdb.%I select $1, * from (%s) v', own, memdb.vectors_query(v)) using v.collection_id;
  get diagnostics copied = row_count;
  execute format('alter table memdb.%I add primary key (entry_id), alter embedding set statistics 0', own);
  for privilege in
    select privilege_type, grantee from pg_class, aclexplode(relacl)
    where oid = 'memdb.embeddings'::regclass and grantee <> relowner
  loop
    execute format('grant %s on memdb.%I to %s', privilege.privilege_type, own,
                   case privilege.grantee when 0 then 'public' else privilege.grantee::regrole::text end);
  end loop;

  crowds := memdb.crowds_in(format('memdb.%I', own)::regclass);
  if crowds is not null then
    execute format('create index %I on memdb.%I (memdb.vector_hash(embedding), entry_id) where %s',
                   own || '_crowds', own, memdb.in_crowd(crowds));
  end if;

  -- A graph that does not fit in memory builds many times slower. shared_buffers says what this server can spare.
  perform set_config('maintenance_work_mem', least(
    16384 + copied * (2 * v.dimensions + 1024) / 1024, 2097151,
    (select max(pg_size_bytes(current_setting(s))) / 1024 from unnest('{shared_buffers,maintenance_work_mem}'::text[]) s)
  )::bigint::text, true);
  build := format('create index %I on memdb.%I using hnsw (embedding %s.halfvec_cosine_ops) %s',
                  own || '_hnsw', own, pgvector, 'where not ' || memdb.in_crowd(crowds));
  begin
    execute build;
  exception when disk_full or out_of_memory then  -- a parallel build needs shared memory, of which containers have little
    perform set_config('max_parallel_maintenance_workers', '0', true);
    execute build;
  end;
  insert into memdb.vector_tables (collection_id, table_name, set_id, crowds) values (v.collection_id, own, v.id, crowds);
  return own;
end $$;

-- Repeats in the table `own` what has been written to the set since it was copied.
create function memdb.catch_up_vector_table(v memdb.vector_sets, own text) returns void language plpgsql as $$
begin
  execute format($sql$
    delete from memdb.%I copy where not exists (
      select from (%s) v where (v.entry_id, v.text_hash) = (copy.entry_id, copy.text_hash)
      and memdb.same_vector(v.embedding, copy.embedding))$sql$, own, memdb.vectors_query(v));
  execute format($sql$
    insert into memdb.%1$I select $1, * from (%2$s) v
    where not exists (select from memdb.%1$I copy where copy.entry_id = v.entry_id)$sql$, own, memdb.vectors_query(v))
  using v.collection_id;
end $$;

-- Builds a set's table if it needs one, then locks writers out, catches up and switches. Returns whether it switched.
-- If an open transaction holds the collection, the table is kept for a later call. `wait` says that the caller asked
-- for the index. Call it in a transaction of its own, whose settings it changes; a failure leaves nothing behind.
create or replace function memdb.index_vectors(collection bigint, vector_set bigint, from_rows int, wait boolean) returns boolean
language plpgsql security definer set search_path = pg_catalog, pg_temp set jit = off set enable_nestloop = off as $$
declare
  builder constant bigint := hashtextextended('memdb index ' || vector_set, 0);
  writers constant bigint := (select memdb.lock_key(kind, name) from memdb.collections where id = collection);
  v memdb.vector_sets;
  own text;
  tried timestamptz;
  outgrown boolean;
begin
  if wait then
    perform pg_advisory_xact_lock(builder);
  elsif not pg_try_advisory_xact_lock(builder) then
    return false;
  end if;
  select * into v from memdb.vector_sets where (collection_id, id) = (collection, vector_set);
  if not found then
    return false;
  end if;

  select table_name, tried_at into own, tried from memdb.vector_tables
  where (collection_id, set_id) = (collection, vector_set) and tried_at is not null
  and to_regclass('memdb.' || quote_ident(table_name)) is not null;
  if own is not null then
    -- While the collection stays in use, adds queue for its lock only once a minute.
    if not wait and tried > now() - interval '1 minute' and exists (
      select from pg_locks where (locktype, objsubid, classid::bigint << 32 | objid::bigint) = ('advisory', 1, writers)
      and database = (select oid from pg_database where datname = current_database())) then
      return false;
    end if;
    execute format('select (select count(*) from (%s) v) > 2 * (select count(*) from memdb.%I)', memdb.vectors_query(v), own)
    into outgrown;
    own := case when not outgrown then own end;  -- building again is quicker than adding that many
  end if;
  if own is null then
    delete from memdb.vector_tables where (collection_id, set_id) = (collection, vector_set) and tried_at is not null;
    if (not wait and memdb.vectors_published()) or not memdb.needs_index(v, from_rows) then
      return false;
    end if;
    own := memdb.build_vector_table(v);
  end if;
  perform memdb.catch_up_vector_table(v, own);
  update memdb.vector_tables set tried_at = clock_timestamp() where (collection_id, table_name) = (collection, own);

  begin
    -- Writers queue behind this lock, so it is not waited for long.
    perform set_config('lock_timeout', '500ms', true);
    perform pg_advisory_xact_lock(writers);
    select * into v from memdb.vector_sets where (collection_id, id) = (collection, vector_set) for update;
    if not found then
      execute format('drop table memdb.%I', own);
      delete from memdb.vector_tables where (collection_id, table_name) = (collection, own);
      return false;
    end if;
    perform memdb.catch_up_vector_table(v, own);
    delete from memdb.embeddings where (collection_id, set_id) = (collection, vector_set);
    update memdb.vector_sets set table_name = own where (collection_id, id) = (collection, vector_set);
    update memdb.vector_tables set tried_at = null where (collection_id, table_name) = (collection, own);
  exception when lock_not_available then
    return false;
  end;
  return true;
end $$;

-- A set's table is dropped only after the transaction that retired it, because dropping it in that transaction
-- would block readers until the commit.
create or replace function memdb.drop_retired_tables() returns void language plpgsql
security definer set search_path = pg_catalog, pg_temp set lock_timeout = '1s' as $$
declare
  retired name;
begin
  delete from memdb.vector_tables where (collection_id, table_name) in (
    select collection_id, table_name from memdb.vector_tables t where not exists (
      select from memdb.vector_sets v where (v.collection_id, v.id) = (t.collection_id, t.set_id)
      and (v.table_name = t.table_name or t.tried_at is not null))
    for update skip locked);
  for retired in
    select relname from pg_class where relnamespace = 'memdb'::regnamespace and relkind = 'r'
    and relname ~ '^vectors_[0-9]+$' and not exists (select from memdb.vector_sets where table_name = relname::text collate "default")
    and not exists (select from memdb.vector_tables where table_name = relname::text collate "default")
  loop
    begin
      perform set_config('lock_timeout', memdb.autovacuum_yields_within(), true);
      execute format('drop table if exists memdb.%I', retired);
    exception when lock_not_available then  -- a long reader, such as pg_dump; the next call drops it
      null;
    end;
  end loop;
end $$;

-- Triggers keep the index right whoever writes, plain SQL included.
-- Slices of at most 4,096 rows and about a million tokens bound the arrays' size.
create or replace function memdb.entries_changed() returns trigger language plpgsql set jit = off set enable_nestloop = off as $$
declare
  part record;
begin
  if tg_op = 'INSERT' then
    for part in
      select collection_id, array_agg(id) ids, array_agg(lexemes) vectors, array_agg(length) lengths
      from (select collection_id, id, lexemes, length, sum(greatest(length, 256)) over so_far / 1048576 slice
            from new_rows window so_far as (rows unbounded preceding)) e
      group by collection_id, slice
    loop
      perform memdb.index_entries(part.collection_id, 1, part.ids, part.vectors, part.lengths);
    end loop;
  elsif tg_op = 'DELETE' then
    for part in
      select collection_id, array_agg(id) ids, array_agg(lexemes) vectors, array_agg(length) lengths
      from (select collection_id, id, lexemes, length, sum(greatest(length, 256)) over so_far / 1048576 slice
            from old_rows where collection_id in (select id from memdb.collections)
            window so_far as (rows unbounded preceding)) e
      group by collection_id, slice
    loop
      perform memdb.forget_entries(part.collection_id, part.ids, part.vectors, part.lengths);
    end loop;
  else
    for part in
      select collection_id, array_agg(id) ids, array_agg(old_lexemes) old_vectors, array_agg(old_length) old_lengths,
        array_agg(lexemes) vectors, array_agg(length) lengths, new_text
      from (select collection_id, id, o.lexemes old_lexemes, o.length old_length, n.lexemes, n.length,
              o.text_hash <> n.text_hash new_text, sum(greatest(o.length, n.length, 256)) over so_far / 1048576 slice
            from old_rows o join new_rows n using (collection_id, id)
            where o.text_hash <> n.text_hash or o.lexemes <> n.lexemes window so_far as (rows unbounded preceding)) e
      group by collection_id, slice, new_text
    loop
      -- An entry whose lexemes alone have changed keeps its embedding.
      if part.new_text then
        perform memdb.forget_entries(part.collection_id, part.ids, part.old_vectors, part.old_lengths);
      else
        perform memdb.index_entries(part.collection_id, -1, part.ids, part.old_vectors, part.old_lengths);
      end if;
      perform memdb.index_entries(part.collection_id, 1, part.ids, part.vectors, part.lengths);
    end loop;
  end if;
  return null;
end $$;

create or replace function memdb.text_edited() returns trigger language plpgsql as $$
declare
  owner memdb.collections;
begin
  if (new.collection_id, new.id) <> (old.collection_id, old.id) then
    raise exception 'An entry cannot move to another id or collection. Add it there, and delete it here.';
  end if;
  new.text_hash := memdb.text_hash(new.text);
  select * into owner from memdb.collections where id = new.collection_id;
  new.analyzer_version := owner.analyzer_version;
  new.lexemes := memdb.entry_lexemes(owner, new.text);
  new.length := memdb.token_count(new.lexemes);
  return new;
end $$;

-- Release 0.1.0 makes lexemes with analyzer 1 whatever the collection uses: when it adds, and when it repairs a hash.
create function memdb.mend_lexemes() returns trigger language plpgsql as $$
declare
  owner memdb.collections;
begin
  select * into owner from memdb.collections where id = new.collection_id;
  if owner.analyzer_version <> 1 then
    new.analyzer_version := owner.analyzer_version;
    new.lexemes := memdb.entry_lexemes(owner, new.text);
    new.length := memdb.token_count(new.lexemes);
  end if;
  return new;
end $$;

create trigger mend_added before insert on memdb.entries for each row
  when (new.analyzer_version = 1) execute function memdb.mend_lexemes();

create trigger mend_repaired before update of text_hash on memdb.entries for each row
  when (new.text_hash <> old.text_hash and new.text = old.text) execute function memdb.mend_lexemes();

-- Gives the collection another language and analyzer, which every write uses from here on, and marks all its entries
-- as still to do. With the same two as an unfinished run, that run goes on. The caller holds the lock exclusively.
create function memdb.begin_reindex(collection bigint, new_language text, new_version int) returns void
language plpgsql set enable_seqscan = off set jit = off as $$
declare
  newest constant bigint := (select coalesce(max(id), 0) from memdb.entries where collection_id = collection);
  earlier memdb.collections;
begin
  select * into earlier from memdb.collections where id = collection;
  if (earlier.language, earlier.analyzer_version) = (new_language, new_version)
     and exists (select from memdb.reindexing where collection_id = collection) then
    return;
  end if;
  update memdb.reindexing set remaining_through = newest where collection_id = collection;
  insert into memdb.reindexing values (collection, earlier.language, earlier.analyzer_version, newest)
  on conflict do nothing;
  -- Even if nothing changes: a writer with an older snapshot then fails in memdb.lock_catalog, and tries again.
  update memdb.collections set (language, analyzer_version) = (new_language, new_version) where id = collection;
end $$;

-- Reindexes the newest entries that remain, and returns how many, or null once none does. The caller shares the lock.
create function memdb.reindex_batch(collection bigint) returns int
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
  -- A writer of these entries waits for one batch, which these bounds keep to a fraction of a second.
  most_entries constant int := 500;
  most_tokens constant int := 20000;
  owner memdb.collections;
  through bigint;
  due bigint[];
  held bigint[];
  skipped bigint;
begin
  select min(remaining_through) into through
  from (select remaining_through from memdb.reindexing where collection_id = collection
        order by language, analyzer_version for update) runs;
  due := array(
    select id from (select id, sum(length) over (order by id desc) - length tokens_before
                    from (select id, length from memdb.entries where collection_id = collection and id <= through
                          order by id desc limit most_entries) newest) sized
    where tokens_before < most_tokens order by id desc);
  if due = '{}' then
    delete from memdb.reindexing where collection_id = collection;
    return null;
  end if;
  -- It waits for a row only while it holds no other, so it cannot deadlock with writers, whatever their order.
  perform from memdb.entries where (collection_id, id) = (collection, due[1]) for no key update;
  held := array(select id from memdb.entries where collection_id = collection and id = any (due)
                for no key update skip locked);
  skipped := (select max(id) from unnest(due) id where id <> all (held));
  held := array(select id from unnest(held) id where id > coalesce(skipped, 0));
  select * into owner from memdb.collections where id = collection;
  update memdb.entries e set (lexemes, length, analyzer_version) = (
    select lexemes, memdb.token_count(lexemes), owner.analyzer_version from memdb.entry_lexemes(owner, e.text) lexemes)
  where collection_id = collection and id = any (held);
  update memdb.kept_queries set words = memdb.word_ids(collection, memdb.query_lexemes(collection, text))
  where collection_id = collection and entry_id = any (held);
  perform memdb.sum_up_queries(collection, array(
    select entry_id from memdb.feedback where collection_id = collection and entry_id = any (held) and queries > 0));
  update memdb.reindexing set remaining_through = coalesce(skipped, due[cardinality(due)] - 1)
  where collection_id = collection;
  return cardinality(held);
end $$;

-- A record is an entry and a row in its kind's table: deleting the row deletes the entry. The argument is the kind.
create or replace function memdb.records_removed() returns trigger language plpgsql set enable_seqscan = off set jit = off as $$
declare
  part record;
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.entries
    where collection_id = any (array(select id from memdb.collections where split_part(kind, '@', 1) = tg_argv[0]));
  else
    for part in select collection_id, array_agg(entry_id) ids from old_rows group by 1 loop
      delete from memdb.entries where collection_id = part.collection_id and id = any (part.ids);
    end loop;
  end if;
  return null;
end $$;

-- Adds entries' numbers to the index (sign 1) or takes them out (sign -1).
create or replace function memdb.index_numbers(collection bigint, sign int, ids bigint[], documents jsonb[])
returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set enable_nestloop = on set plan_cache_mode = force_generic_plan
set enable_hashagg = on set jit = off as $$
begin
  if sign = 1 then
    insert into memdb.numbers (collection_id, path, value, entry_id)
    select collection, * from memdb.numbers_in(ids, documents) order by 2, 3, 4;
  else
    delete from memdb.numbers where ctid = any (array(
      select (select ctid from memdb.numbers n
              where (n.collection_id, n.path, n.value, n.entry_id) = (collection, gone.path, gone.value, gone.entry_id))
      from memdb.numbers_in(ids, documents) gone));
  end if;
end $$;

-- Entries with the same slice go into one array. Large metadata goes alone, since an array holds at most 1 GB, and so
-- does compressed metadata, whose real size is not known.
create function memdb.metadata_slice(id bigint, metadata jsonb) returns bigint language sql stable parallel safe
return case when pg_column_size(metadata) > 8192 or pg_column_compression(metadata) is not null then -id else id >> 9 end;

-- Without hash aggregation, only one slice is in memory at a time.
create or replace function memdb.metadata_changed() returns trigger language plpgsql
set jit = off set enable_nestloop = off set enable_hashagg = off as $$
begin
  if tg_table_name = 'collections' then
    delete from memdb.numbers where collection_id = old.id;
  elsif tg_op = 'TRUNCATE' then
    delete from memdb.numbers;
  elsif tg_op = 'INSERT' then
    perform memdb.index_numbers(collection_id, 1, array_agg(id), array_agg(metadata))
    from new_rows where metadata <> '{}' group by collection_id, memdb.metadata_slice(id, metadata);
  elsif tg_op = 'DELETE' then
    perform memdb.index_numbers(collection_id, -1, array_agg(id), array_agg(metadata))
    from old_rows where collection_id = any (array(
      select id from memdb.collections where id = any (array(select distinct collection_id from old_rows))))
    and metadata <> '{}' group by collection_id, memdb.metadata_slice(id, metadata);
  else
    perform memdb.index_numbers(collection_id, -1, array_agg(id), array_agg(o.metadata))
    from old_rows o join new_rows n using (collection_id, id) where o.metadata <> n.metadata
    group by collection_id, memdb.metadata_slice(id, o.metadata);
    if found then
      perform memdb.index_numbers(collection_id, 1, array_agg(id), array_agg(n.metadata))
      from old_rows o join new_rows n using (collection_id, id) where o.metadata <> n.metadata
      group by collection_id, memdb.metadata_slice(id, n.metadata);
    end if;
  end if;
  return null;
end $$;

-- During a reindex, a query has the lexemes of each language and analyzer that entries may be in, none counted twice.
-- It is apart from memdb.weigh_query because starting this plan would slow every search.
create function memdb.analyze_query_every_way(collection bigint, body text) returns tsvector
language plpgsql stable set enable_seqscan = off set jit = off as $$
declare
  merged tsvector;
  earlier record;
begin
  select memdb.analyze_query(language, analyzer_version, body) into merged from memdb.collections where id = collection;
  for earlier in select * from memdb.reindexing where collection_id = collection order by language, analyzer_version loop
    merged := merged
      || ts_delete(memdb.analyze_query(earlier.language, earlier.analyzer_version, body), tsvector_to_array(merged));
  end loop;
  return merged;
end $$;

create or replace function memdb.weigh_query(collection bigint, body text) returns memdb.query language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  weighed memdb.query;
begin
  select array_agg(lexeme), array_agg(df), array_agg(weight), jsonb_object_agg(lexeme, weight), min(n),
    min(mean_length)
  into weighed
  from (select t.lexeme, df, cardinality(positions) * ln(1 + (n - df + 0.5) / (df + 0.5::float8)) weight, n, mean_length
        from (select sum(entries)::float8 n, sum(tokens)::float8 / nullif(sum(entries), 0)::float8 mean_length
              from memdb.counts where collection_id = collection and lexeme = '') whole,
          unnest((select case when exists (select from memdb.reindexing where collection_id = collection)
                    then memdb.analyze_query_every_way(collection, body)
                    else memdb.analyze_query(language, analyzer_version, body) end
                  from memdb.collections where id = collection)) t,
          lateral (select sum(entries)::bigint df from memdb.counts c
                   where c.collection_id = collection and c.lexeme = t.lexeme collate "C") c
        where df > 0 order by df, t.lexeme collate "C") terms;
  return weighed;
end $$;

-- BM25 divides a term's count by that count plus base + slope * length / mean length.
-- With k1 = 1.2 and b = 0.75, the base is k1 * (1 - b) and the slope is k1 * b.
create function memdb.bm25_base() returns float8 language sql immutable parallel safe
return 0.3::float8;

create function memdb.bm25_slope() returns float8 language sql immutable parallel safe
return 0.9::float8;

-- BM25's weight for a term's count in an entry, without the constant factor k1 + 1.
create or replace function memdb.saturation(tf float8, length float8, mean_length float8) returns float8
language sql immutable parallel safe
return tf / (tf + memdb.bm25_base() + memdb.bm25_slope() * length / mean_length);

-- For a query with more terms than this, a rough BM25 score costs as much as an exact one.
create function memdb.rough_score_terms() returns int language sql immutable parallel safe
return 48;

-- The ids of the entries that `query` gives. `favour` is a keyword query: unless it has too many terms, the ids are
-- sorted by a rough BM25 score for it, which is cheap here because the filter has already read each row.
create or replace function memdb.passing(collection bigint, query text, arguments jsonb, ids bigint[] = null, favour memdb.query = null)
returns bigint[] language plpgsql stable set enable_seqscan = off set enable_sort = on set jit = off
set max_parallel_workers_per_gather = 0 as $$
declare
  tests tsquery[];
  ordering text;
  passed bigint[];
begin
  if cardinality(favour.terms) <= memdb.rough_score_terms() then
    select array_agg(array_to_tsvector(array[term])::text::tsquery order by n),
      'order by ' || string_agg(format(
        'case when lexemes @@ $4[%1$s] then %2$L / (1 + ($5 + $6 * length) / memdb.rough_count(lexemes, $4[%1$s])) else 0 end',
        n, weight), ' + ' order by n) || ' desc, id'
    into tests, ordering
    from unnest(favour.terms, favour.weights) with ordinality q(term, weight, n);
  end if;
  execute format('select array(select id from (%s) e %s)', query, ordering)
  into passed using arguments, collection, ids, tests, memdb.bm25_base(), memdb.bm25_slope() / favour.mean_length;
  return passed;
end $$;

-- The filter that hides expired entries from a search that has none of its own, or null if no entry has expired.
create function memdb.unexpired(collection bigint, favour memdb.query) returns memdb.filter language plpgsql stable
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  live constant text := 'where (expires_at is null or expires_at > statement_timestamp())';
begin
  if not exists (select from memdb.expired where collection_id = collection) then
    return null;
  end if;
  return memdb.size_up_filter(collection,
    format('select * from memdb.entries %s and collection_id = $2', live),
    format('select e.* from unnest($3) c(id), lateral (
              select * from memdb.entries where (collection_id, id) = ($2, c.id) offset 0) e %s', live),
    '[]', favour);
end $$;

-- Entries among which the `wanted` best are to be found. memdb.keyword_scores then ranks them.
create or replace function memdb.keyword_candidates(collection bigint, query memdb.query, wanted int, filter memdb.filter)
returns bigint[] language plpgsql stable as $$
declare
  -- The more terms a query has, the less any one of them says, so it needs more postings and more candidates.
  terms constant int := least(cardinality(query.terms), 60);
  growth constant float8 := greatest(1, query.entries / 100000) ^ 0.35;
  budget float8 := (2200 + 150 * terms + 10 * wanted) * growth;
  most int := greatest(50 * growth + 5 * terms, wanted + wanted / 2);
  postings constant bigint := (select sum(f) from unnest(query.frequencies) f);
  ids bigint[] := filter.ids;
  reach int;
  best bigint[];
begin
  if query.terms is null then
    return '{}';
  end if;
  -- Reading every posting makes the order exact, which saves scoring spare candidates.
  if postings <= 1.5 * budget then
    budget := postings;
    most := wanted + 2;
  end if;
  while filter.every is null loop
    best := memdb.best_by_postings(collection, query, budget, most);
    if cardinality(best) >= wanted or budget >= postings then
      return best;
    end if;
    budget := 4 * budget;  -- thousands of terms spread it so thin that all may lead to the same few entries
  end loop;
  if ids is null then
    reach := ceil((1.2 * most + 20) / filter.share);
    budget := budget / sqrt(filter.share);
    best := memdb.best_by_postings(collection, query, budget, reach);
    ids := memdb.passing(collection, filter.among, filter.arguments, best);
    if cardinality(ids) >= greatest(wanted, most / 2) or (postings <= budget and cardinality(best) < reach) then
      return ids;
    end if;
    -- Too few of the best matches pass the filter, so start from all entries that do.
    ids := memdb.passing(collection, filter.every, filter.arguments, favour => query);
  end if;
  -- All are scored if they are few, or if memdb.passing left them in no order. Its order is less sure for more terms.
  return case when cardinality(ids) <= 300 or terms > memdb.rough_score_terms() then ids
    else ids[:30 + 2 * wanted + 2 * terms] end;
end $$;

-- At least the `most` nearest vectors of a set, in no order: exactly from embeddings, by HNSW from its own table.
-- `effort` is the ef_search for up to 100,000 entries. An entry may be returned more than once.
create or replace function memdb.nearest(collection bigint, vector_set bigint, numbers real[], most int, effort int)
returns table (entry_id bigint, score float8) language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set plan_cache_mode = force_generic_plan
set jit = off set max_parallel_workers_per_gather = 0 as $$
declare
  query constant memdb.embeddings.embedding%type := memdb.as_vector(numbers);
  own text;
  crowds bytea[];
  size float8;
  uncrowded text;
  walk text;
  found_rows bigint := 0;
  callers_effort text;
  callers_scan text;
  ignored text;
begin
  -- Entries that tie at the cut are kept, up to a point, so that their keys decide and not the order of adding.
  return query
  select best.entry_id, 1 - distance from (
    select e.entry_id, memdb.distance(e.embedding, query) distance from memdb.embeddings e
    where (e.collection_id, e.set_id) = (collection, vector_set) order by 2, 1 limit most + 200) best
  order by distance fetch first (most) rows with ties;
  select table_name, (select t.crowds from memdb.vector_tables t
                      where (t.collection_id, t.table_name) = (collection, v.table_name)),
    (select sum(entries) from memdb.counts where collection_id = collection and lexeme = '')
  into own, crowds, size from memdb.vector_sets v
  where (collection_id, id) = (collection, vector_set) and table_name is not null;
  if own is null then
    return;
  end if;
  if crowds is not null then
    uncrowded := 'where not ' || memdb.in_crowd(crowds);
    -- One member tells how near its crowd is, so only the nearest crowds are read.
    return query execute format($sql$
      select member.entry_id, 1 - crowd.distance from (
        select hash, (select memdb.distance(embedding, $1) from memdb.%1$I
                      where %2$s and memdb.vector_hash(embedding) = hash limit 1) distance
        from unnest($3) hash order by 2) crowd,
        lateral (select entry_id from memdb.%1$I
                 where %2$s and memdb.vector_hash(embedding) = hash order by entry_id limit $2) member
      order by crowd.distance limit $2$sql$, own, memdb.in_crowd(crowds)) using query, most, crowds;
  end if;
  walk := format('select entry_id, 1 - memdb.distance(embedding, $1) from memdb.%I %s
    order by memdb.distance(embedding, $1) limit $2', own, uncrowded);
  -- These two are set and put back by hand. With a SET clause for them, only a superuser could restore this function.
  callers_effort := current_setting('hnsw.ef_search');
  callers_scan := current_setting('hnsw.iterative_scan');
  if callers_scan <> 'off' then
    ignored := set_config('hnsw.iterative_scan', 'off', true);
  end if;
  -- A larger graph needs a longer walk for the same recall. Resetting ef_search tells what the server, database,
  -- role or connection asks for, which counts if it is more.
  ignored := set_config('hnsw.ef_search', least(1000, greatest(
    effort * greatest(1, size / 100000) ^ 0.25, set_config('hnsw.ef_search', null, true)::int))::int::text, true);
  -- A walk that can be resumed keeps every vector that it rejects, which takes an eighth longer.
  if most < 1000 then
    return query execute walk using query, most;
    get diagnostics found_rows = row_count;
  end if;
  if found_rows < most then
    perform set_config('hnsw.iterative_scan', 'relaxed_order', true);
    return query execute walk using query, most;
    get diagnostics found_rows = row_count;
  end if;
  ignored := set_config('hnsw.ef_search', callers_effort, true);
  ignored := set_config('hnsw.iterative_scan', callers_scan, true);
  -- A graph with many dead or equal vectors can come up short; then nothing but reading them all will do.
  if found_rows < most then
    return query execute format(
      'select entry_id, 1 - memdb.distance(embedding, $1) from memdb.%I order by 2 desc, 1 limit $2', own) using query, most;
  end if;
end $$;

-- One row for each record that has had feedback. Room is left in each page, so that counting touches no index.
create table memdb.feedback (
  collection_id bigint,
  entry_id bigint,
  helped bigint not null,
  failed bigint not null,
  used_at timestamptz not null,
  -- The rest sums up the record's kept queries; memdb.sum_up_queries writes it.
  taught_at timestamptz,
  set_id bigint,
  queries int not null default 0,
  mean halfvec,
  primary key (collection_id, entry_id),
  foreign key (collection_id, entry_id) references memdb.entries on delete cascade
) with (fillfactor = 80, toast_tuple_target = 8160);

alter table memdb.feedback alter collection_id set statistics 0;
alter table memdb.feedback alter entry_id set statistics 0;
alter table memdb.feedback alter set_id set statistics 0;
alter table memdb.feedback alter mean set statistics 0;
create index feedback_taught_idx on memdb.feedback (collection_id, set_id, taught_at) where set_id is not null;

-- The latest queries that a record helped with. A vector counts only while set_id names the collection's active set.
create table memdb.kept_queries (
  collection_id bigint,
  entry_id bigint,
  kept_at timestamptz not null,
  set_id bigint,
  text_hash bytea,
  words bigint[] not null,  -- see memdb.word_ids
  embedding halfvec,
  text text not null,
  primary key (collection_id, entry_id, text_hash),
  foreign key (collection_id, entry_id) references memdb.feedback on delete cascade
) with (toast_tuple_target = 8160);

alter table memdb.kept_queries alter collection_id set statistics 0;
alter table memdb.kept_queries alter entry_id set statistics 0;
alter table memdb.kept_queries alter set_id set statistics 0;
alter table memdb.kept_queries alter text_hash set statistics 0;
alter table memdb.kept_queries alter words set statistics 0;
alter table memdb.kept_queries alter embedding set statistics 0;
alter table memdb.kept_queries alter text set statistics 0;

-- How many of a record's kept queries hold each word. memdb.sum_up_queries writes it.
create table memdb.taught_words (
  collection_id bigint,
  entry_id bigint,
  word bigint,
  queries int not null,
  primary key (collection_id, entry_id, word),
  foreign key (collection_id, entry_id) references memdb.feedback on delete cascade
);

alter table memdb.taught_words alter collection_id set statistics 0;
alter table memdb.taught_words alter entry_id set statistics 0;
alter table memdb.taught_words alter word set statistics 0;

-- `word` implies the collection.
create index taught_words_word_idx on memdb.taught_words (word) include (collection_id, entry_id, queries);

-- The share of uses that helped, as if one more had helped and one more had failed. So it starts at 0.5.
create function memdb.utility(helped bigint, failed bigint) returns float8 language sql immutable parallel safe
return (helped + 1)::float8 / (helped + failed + 2)::float8;

-- A query's distinct lexemes, as its collection would index them.
create function memdb.query_lexemes(collection bigint, body text) returns text[] language plpgsql stable as $$
begin
  return (select tsvector_to_array(memdb.analyze_query(language, analyzer_version, body))
          from memdb.collections where id = collection);
end $$;

-- Hashing with the collection's id gives each collection index keys of its own.
create function memdb.word_ids(collection bigint, lexemes text[]) returns bigint[]
language plpgsql immutable parallel safe as $$
begin
  return array(select hashtextextended(lexeme collate "C", collection) from unnest(lexemes) lexeme);
end $$;

-- It resolves pgvector's aggregate when it is created, so its callers do not depend on search_path.
create function memdb.mean_vector(vectors halfvec[]) returns halfvec language sql immutable parallel safe
return (select avg(v) from unnest(vectors) v);

-- The callers of the functions below have locked the entries.

-- With index-only scans, a plan made while taught_words was small would read all of taught_words_word_idx for an entry.
create function memdb.sum_up_queries(collection bigint, ids bigint[]) returns void language plpgsql
set enable_indexonlyscan = off
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  active constant bigint := (select id from memdb.vector_sets where collection_id = collection and state = 'active');
  entry bigint;
begin
  foreach entry in array ids loop
    with changed as materialized (
      select word, due.queries from (
        select word, count(*) queries from memdb.kept_queries, unnest(words) word
        where (collection_id, entry_id) = (collection, entry) group by word) due
      full join (select * from memdb.taught_words where (collection_id, entry_id) = (collection, entry) offset 0) held
      using (word)
      where due.queries is distinct from held.queries
    ), gone as (
      delete from memdb.taught_words where (collection_id, entry_id) = (collection, entry)
      and (word in (select word from changed where queries is null)) is true)
    insert into memdb.taught_words (collection_id, entry_id, word, queries)
    select collection, entry, word, queries from changed where queries is not null
    on conflict (collection_id, entry_id, word) do update set queries = excluded.queries;
    update memdb.feedback set (queries, taught_at, set_id, mean) = (
      select count(*), max(kept_at), max(set_id) filter (where set_id = active),
        memdb.mean_vector(array_agg(embedding order by text_hash) filter (where set_id = active))
      from memdb.kept_queries where (collection_id, entry_id) = (collection, entry))
    where (collection_id, entry_id) = (collection, entry);
  end loop;
end $$;

-- Keeps each text for the entry in the same place, later ones as newer, and then each entry's newest `most`.
-- `numbers` holds vectors end to end. `slots` says which of them is each text's, counting from 0, or null for none.
create function memdb.keep_queries(
  collection bigint, vector_set bigint, ids bigint[], texts text[], slots int[], numbers real[], most int)
returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  width constant int := (select dimensions from memdb.vector_sets where (collection_id, id) = (collection, vector_set));
  taught constant bigint[] := array(select distinct unnest(ids));
  moment constant timestamptz := clock_timestamp();
  entry bigint;
begin
  insert into memdb.kept_queries as q (collection_id, entry_id, kept_at, set_id, text_hash, words, embedding, text)
  select distinct on (id, body) collection, id, moment + (n - cardinality(ids)) * interval '1 microsecond',
    case when slot is not null then vector_set end, memdb.text_hash(body),
    memdb.word_ids(collection, memdb.query_lexemes(collection, body)),
    memdb.as_vector((select numbers[:])[slot * width + 1 : (slot + 1) * width]), body
  from unnest(ids, texts, slots) with ordinality given(id, body, slot, n) order by id, body, n desc
  on conflict (collection_id, entry_id, text_hash) do update
  set kept_at = excluded.kept_at, set_id = coalesce(excluded.set_id, q.set_id),
    embedding = coalesce(excluded.embedding, q.embedding);
  foreach entry in array taught loop
    delete from memdb.kept_queries where (collection_id, entry_id) = (collection, entry) and text_hash = any (array(
      select text_hash from memdb.kept_queries where (collection_id, entry_id) = (collection, entry)
      order by kept_at desc offset most));
  end loop;
  perform memdb.sum_up_queries(collection, taught);
end $$;

-- Returns how many of the entries had kept the query.
create function memdb.drop_query(collection bigint, ids bigint[], body text) returns int language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  hash constant bytea := memdb.text_hash(body);
  entry bigint;
  changed bigint[] := '{}';
begin
  foreach entry in array ids loop
    delete from memdb.kept_queries where (collection_id, entry_id, text_hash) = (collection, entry, hash);
    if found then
      changed := changed || entry;
    end if;
  end loop;
  perform memdb.sum_up_queries(collection, changed);
  return cardinality(changed);
end $$;

-- How feedback changes a hybrid search. docs/feedback.md explains the rule, and docs/performance.md measures it.

-- From 0.4 for a record that always fails, through 1, to 1.05 for one that always helps. It rises little and late,
-- because all that a proven record gains, a new one loses.
create function memdb.utility_factor(utility float8) returns float8 language sql immutable parallel safe
return case when utility < 0.5::float8 then 0.4::float8 + 1.2::float8 * utility
  else 1 + 0.05::float8 * (2 * utility - 1) ^ 4 end;

-- A value on the scale where `low` is 0 and `high` is 1, or `otherwise` if there is no such scale or no value.
create function memdb.scaled(value float8, low float8, high float8, otherwise float8) returns float8
language sql immutable parallel safe
return coalesce((value - low) / nullif(high - low, 0), otherwise);

-- The BM25 score of the query's words in each record's kept queries, with no allowance for their number.
create function memdb.taught_word_scores(collection bigint, lexemes text[], terms text[], frequencies bigint[], entries float8)
returns table (entry_id bigint, score float8) language sql stable as $$
  select entry_id, sum(weight * memdb.saturation(tf, 1, 1))
  from (select ids, tfs, ln((entries + 1) / (0.5::float8 + least(entries,
          cardinality(ids) + coalesce(frequencies[array_position(terms, lexeme)], 0)))) weight
        from unnest(lexemes) lexeme, lateral (select hashtextextended(lexeme collate "C", collection) id) hashed, lateral (
          select array_agg(entry_id) ids, array_agg(queries) tfs
          from (select collection_id, entry_id, queries from memdb.taught_words
                where word between id and id order by word limit 32) w  -- the order forces the right index
          -- A word that so many records were taught says little, and reading them all would be slow.
          where collection_id = collection having count(*) between 1 and 31) held offset 0) weighed,
    lateral (select unnest(ids) entry_id, unnest(tfs) tf) posting
  group by entry_id
$$;

-- At least the `wanted` best of a hybrid search's candidates and of the records whose kept queries match, in no order.
-- The candidates come as three arrays. Without `numbers`, the search is by words alone, and scores are on BM25's scale.
create function memdb.learned_hits(
  collection bigint, vector_set bigint, body text, query memdb.query, numbers real[], filter memdb.filter,
  ids bigint[], keyword_scores float8[], vector_scores float8[], weight float8, min_similarity float8, wanted int)
returns table (entry_id bigint, score float8, keyword_score float8, vector_score float8) language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
#variable_conflict use_column
declare
  -- How many records kept queries add to the candidates by their words, and how many by their vectors.
  nominees constant int := least(10, greatest(3, wanted / 3));
  -- Vectors nominate among this many of the records taught last, which bounds the scan. Words nominate among all.
  scanned constant int := 256;
  -- With this many kept queries, they count as much as the record's text.
  as_much_as_text constant float8 := 3;
  -- 1 where the model reads the query's script, and 0 without a vector.
  trust constant float8 := 2 * weight;
  -- The share of words in the match with kept queries. The rest is their mean vector's.
  by_words constant float8 := 1 - trust * 2 / 3;
  vector constant memdb.embeddings.embedding%type := memdb.as_vector(numbers);
  lexemes constant text[] := memdb.query_lexemes(collection, body);
  entries float8 := query.entries;
  terms constant text[] := query.terms;
  frequencies constant bigint[] := query.frequencies;
  worded bigint[];
  word_scores float8[];
  near bigint[];
  nominated bigint[];
  added bigint[];
  nominee bigint;
begin
  if entries is null then
    entries := (select sum(c.entries) from memdb.counts c where collection_id = collection and lexeme = '');
  end if;
  select array_agg(entry_id), array_agg(score) into worded, word_scores from (
    select * from memdb.taught_word_scores(collection, lexemes, terms, frequencies, entries) order by 2 desc, 1) best;
  near := array(
    select entry_id from (select entry_id, memdb.distance(mean, vector) distance from memdb.feedback
                          where (collection_id, set_id) = (collection, vector_set) and vector is not null
                          order by taught_at desc limit scanned) latest
    order by distance, entry_id limit case when filter.every is null then nominees end);
  nominated := case when filter.every is null then worded[:nominees] || near else
    (memdb.passing(collection, filter.among, filter.arguments, worded))[:nominees]
    || (memdb.passing(collection, filter.among, filter.arguments, near))[:nominees] end;
  foreach nominee in array nominated loop
    if array_position(ids || added, nominee) is null then
      added := added || nominee;
    end if;
  end loop;
  if added is not null then
    select ids || array_agg(k.entry_id), keyword_scores || array_agg(k.score), vector_scores || array_agg(v.score)
    into ids, keyword_scores, vector_scores
    from memdb.keyword_scores(collection, query, added) k
      left join (select * from memdb.vector_scores(collection, vector_set, numbers, added) where vector is not null) v
      using (entry_id);
  end if;

  return query
  with measured as (
    select *, min(keyword) filter (where vector is not null) over () worst_keyword, max(keyword) over () best_keyword,
      min(cosine) over () worst_cosine, max(cosine) over () best_cosine, max(words) over () best_words
    from (select c.*, coalesce(queries, 0) queries, coalesce(factor, 1) factor, coalesce(similarity, cosine) similarity,
            coalesce(word_scores[array_position(worded, c.id)] / sqrt(nullif(queries, 0)), 0) words
          from unnest(ids, keyword_scores, vector_scores) c(id, keyword, cosine) left join lateral (
            select queries::float8, memdb.utility_factor(memdb.utility(helped, failed)) factor,
              case when set_id = vector_set then nullif(1 - memdb.distance(mean, vector), 'NaN') end similarity
            from memdb.feedback where (collection_id, entry_id) = (collection, c.id) offset 0) f on true offset 0) found
  ), matched as (
    select id, keyword, cosine, queries, factor, best_keyword, best_cosine, best_cosine - worst_cosine spread,
      (1 - weight) * by_keyword + weight * memdb.scaled(cosine, worst_cosine, best_cosine, (cosine is not null)::int) by_text,
      (1 - by_words) * least(2, greatest(0, memdb.scaled(similarity, worst_cosine, best_cosine, 1)))
        + by_words * by_taught_words
        -- As far as vectors are not used, a record whose text matches better than its kept queries loses nothing.
        + (1 - trust) * greatest(0, by_keyword - by_taught_words) by_queries
    from measured, lateral (
      select memdb.scaled(keyword, coalesce(worst_keyword, 0), best_keyword, sign(keyword)) by_keyword,
        memdb.scaled(words, 0, greatest(best_keyword, best_words), 0) by_taught_words) shares offset 0
  ), shortlist as (
    -- Queries resemble each other more than they resemble texts, so every taught record would rise. To keep them from
    -- burying the others, the best match by queries is drawn half way to the best taught record's match by text.
    select *, by_text + queries / (queries + as_much_as_text) * (by_queries * coalesce(
      (1 + max(by_text) filter (where queries > 0) over () / nullif(max(by_queries) filter (where queries > 0) over (), 0))
      / 2, 0) - by_text) blend
    from matched
  ), lifted as (
    -- A kept query that is far nearer than any text puts its record first. The gap is taken as a share of the room left
    -- up to 1, and of the spread of the texts' cosines. The fourth power leaves out queries that are only alike.
    select id, keyword, greatest(cosine, nearest) cosine, best_keyword, factor * (blend + 2 * case
      when nearest is null then repeated
      else trust * sqrt(of_room * greatest(of_room, least(1, of_spread))) + (1 - trust) * repeated end ^ 4) score
    from (select * from shortlist where coalesce(cosine, -1) >= min_similarity or id = any (nominated)
          order by id = any (nominated) desc, factor * blend desc
          fetch first (wanted + cardinality(nominated)) rows with ties) best,
      lateral (
        select max(1 - memdb.distance(embedding, vector)) filter (where set_id = vector_set) nearest,
          coalesce(max((q.words = (select nullif(memdb.word_ids(collection, lexemes), '{}')))::int), 0) repeated
        from memdb.kept_queries q where queries > 0 and (collection_id, entry_id) = (collection, best.id)) single,
      lateral (select greatest(0, nearest - best_cosine) / greatest(0.05, 1 - best_cosine) of_room,
                 greatest(0, nearest - best_cosine) / greatest(0.05, 1.5 * spread) of_spread) gap offset 0)
  select id, score / greatest(1, max(score) over ())
      * case when vector is null and best_keyword > 0 then best_keyword else 1 end, keyword, cosine
  from lifted where coalesce(cosine, -1) >= min_similarity and (vector is not null or score > 0);
end $$;

create or replace view memdb_report.collections with (security_barrier) as
select c.name as collection, c.kind, s.entries - (select count(*) from memdb.expired where collection_id = c.id) as count,
  s.language, s.embedder, s.dimensions,
  (select min(created_at) from memdb.live_entries where collection_id = c.id) as oldest_at,
  (select max(created_at) from memdb.live_entries where collection_id = c.id) as newest_at, c.scope
from memdb.readable_collections c join memdb.scoped_catalog s using (id);

comment on column memdb_report.collections.collection is 'The name. It is unique within a scope and a kind.';
comment on column memdb_report.collections.kind is 'The kind of its records, such as texts or experiences.';
comment on column memdb_report.collections.scope is 'The names of its scope, from the outermost. The root scope has none.';

create view memdb_report.usage with (security_barrier) as
select c.name as collection, c.kind, e.key, e.text, coalesce(f.helped, 0) as helped, coalesce(f.failed, 0) as failed,
  coalesce((f.helped + 1)::float8 / (f.helped + f.failed + 2), 0.5) as utility, coalesce(f.queries, 0) as kept_queries,
  f.used_at as last_used_at, e.created_at, c.scope
from memdb.readable_collections c
join memdb.live_entries e on e.collection_id = c.id
left join memdb.feedback f on (f.collection_id, f.entry_id) = (e.collection_id, e.id);

comment on view memdb_report.usage is 'One row for each record of any kind, with the feedback that it has had.';
comment on column memdb_report.usage.collection is 'The name of the collection.';
comment on column memdb_report.usage.kind is 'The kind of the collection.';
comment on column memdb_report.usage.key is 'The key of the record.';
comment on column memdb_report.usage.text is 'The searched text.';
comment on column memdb_report.usage.helped is 'How many uses helped.';
comment on column memdb_report.usage.failed is 'How many uses did not.';
comment on column memdb_report.usage.utility is '(helped + 1) / (helped + failed + 2), which is 0.5 without feedback.';
comment on column memdb_report.usage.kept_queries is 'How many queries it keeps. No view shows their text.';
comment on column memdb_report.usage.last_used_at is 'The time of its latest feedback. NULL if it has had none.';
comment on column memdb_report.usage.created_at is 'The time given with it, or else when it was first added.';
comment on column memdb_report.usage.scope is 'The names of its scope, from the outermost. The root scope has none.';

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

comment on function memdb_report.search_scope(text[],text,text,text,bigint) is 'The k best records of a collection by BM25, best first: the same hits and scores as search(mode="keyword").';
revoke execute on function memdb_report.search_scope(text[],text,text,text,bigint) from public;

create or replace function memdb_report.search(kind text, collection text, query text, k bigint = 5)
returns table (key text, text text, score float8) language plpgsql stable
security definer set search_path = pg_catalog, pg_temp set jit = off as $$
begin
  return query select * from memdb_report.search_scope('{}', kind, collection, query, k);
end $$;

comment on function memdb_report.search(text,text,text,bigint) is 'memdb_report.search_scope, in the root scope.';

create or replace view memdb_report.experiences with (security_barrier) as
select c.name as collection, e.key, e.text as req, x.resp, x.tag, x.exp_type, x.entry_type,
  x.score, nullif(x.score_reason, '') as score_reason, x.time_cost, x.money_cost,
  nullif(x.traj ->> 'plan', '') as plan, nullif(x.traj ->> 'action', '') as action,
  nullif(x.traj ->> 'observation', '') as observation, (x.traj ->> 'reward')::numeric as reward,
  e.metadata, e.created_at, (e.created_at at time zone 'UTC')::date as day, e.updated_at, e.expires_at, c.scope
from memdb.readable_collections c
join memdb.experiences x on x.collection_id = c.id
join memdb.live_entries e on (e.collection_id, e.id) = (x.collection_id, x.entry_id)
where c.kind = 'experiences';

comment on column memdb_report.experiences.updated_at is 'When it was last added or updated.';
comment on column memdb_report.experiences.expires_at is 'When it expires, and leaves this view. NULL if it never does.';
comment on column memdb_report.experiences.scope is 'The names of its scope, from the outermost. The root scope has none.';

-- Costs are added as numeric, so that a total does not depend on the order of the rows.
create or replace view memdb_report.experience_stats as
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

comment on view memdb_report.experience_stats is 'One row for each scope, collection, tag and day that has experiences. To combine rows, weigh each mean by its own count.';
comment on column memdb_report.experience_stats.scope is 'The names of its scope, from the outermost. The root scope has none.';

-- The current facts. Only these are entries, so only these are searched.
create table memdb.facts (
  collection_id bigint,
  entry_id bigint,
  topic text collate "C",
  sources json not null,  -- the keys of the messages that it came from
  sameness text collate "C" not null,  -- a hash of the text, apart from case and spacing
  settled boolean not null,  -- false only until memdb.settle_facts, in the same transaction
  confirmed_at timestamptz,  -- the latest time at which it was stated
  primary key (collection_id, entry_id),
  foreign key (collection_id, entry_id) references memdb.entries on delete cascade
);

alter table memdb.facts alter collection_id set statistics 0;
alter table memdb.facts alter topic set statistics 0;
alter table memdb.facts alter sameness set statistics 0;

-- Locks keep writers from breaking these two. They stop a writer whose snapshot is too old to show the other fact.
create unique index facts_topic_idx on memdb.facts (collection_id, topic) where settled and topic is not null;

create unique index facts_sameness_idx on memdb.facts (collection_id, sameness, coalesce(topic, '')) where settled;
alter index memdb.facts_sameness_idx alter 3 set statistics 0;

create trigger removed after delete on memdb.facts referencing old table as old_rows
  for each statement execute function memdb.records_removed();

create trigger truncated after truncate on memdb.facts
  for each statement execute function memdb.records_removed('facts');

create table memdb.past_facts (
  collection_id bigint references memdb.collections on delete cascade,
  topic text collate "C",
  created_at timestamptz,
  place int,  -- among the topic's facts of the same time
  key text not null,
  text text not null,
  sameness text collate "C" not null,
  metadata jsonb not null,
  sources json not null,
  expires_at timestamptz,
  primary key (collection_id, topic, created_at, place)
);

alter table memdb.past_facts alter collection_id set statistics 0;
alter table memdb.past_facts alter topic set statistics 0;
alter table memdb.past_facts alter key set statistics 0;
alter table memdb.past_facts alter text set statistics 0;
alter table memdb.past_facts alter sameness set statistics 0;
alter table memdb.past_facts alter metadata set statistics 0;
create index past_facts_expiry_idx on memdb.past_facts (collection_id, expires_at) where expires_at is not null;

-- A history is deleted with its current fact.
create function memdb.remove_history() returns trigger language plpgsql set enable_seqscan = off set jit = off as $$
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.past_facts;
  else
    delete from memdb.past_facts where (collection_id, topic) = (old.collection_id, old.topic);
  end if;
  return null;
end $$;

-- A history follows its current fact to another topic. All are taken out first, since two facts may swap topics.
create function memdb.move_histories() returns trigger language plpgsql set enable_seqscan = off set jit = off as $$
declare
  moved record;
  past memdb.past_facts;
  taken memdb.past_facts[] := '{}';
begin
  -- A full join cannot be planned as a nested loop, which would be quadratic.
  for moved in
    select * from (select collection_id, o.settled, o.topic old_topic, n.topic new_topic
                   from old_rows o full join new_rows n using (collection_id, entry_id) offset 0) paired
    where settled and old_topic is not null and new_topic is distinct from old_topic
  loop
    for past in
      with gone as (
        delete from memdb.past_facts where (collection_id, topic) = (moved.collection_id, moved.old_topic) returning *)
      select * from gone where moved.new_topic is not null order by created_at, place
    loop
      past.topic := moved.new_topic;
      taken := array_append(taken, past);
    end loop;
  end loop;
  foreach past in array taken loop
    perform memdb.keep_past(past);
  end loop;
  return null;
end $$;

create trigger history_removed after delete on memdb.facts for each row
  when (old.settled and old.topic is not null) execute function memdb.remove_history();

create trigger history_truncated after truncate on memdb.facts
  for each statement execute function memdb.remove_history();

create trigger history_moved after update on memdb.facts referencing old table as old_rows new table as new_rows
  for each statement execute function memdb.move_histories();

-- A hash of each message that `extract` has read. It outlives the facts, so that a deleted one is not drawn again.
create table memdb.extracted (
  collection_id bigint references memdb.collections on delete cascade,
  digest text collate "C",
  primary key (collection_id, digest)
);

alter table memdb.extracted alter collection_id set statistics 0;
alter table memdb.extracted alter digest set statistics 0;

-- Adds a fact to its topic's history, unless the history has it at that time already.
create function memdb.keep_past(fact memdb.past_facts) returns void language plpgsql
set enable_seqscan = off set jit = off as $$
declare
  before memdb.past_facts;
begin
  select * into before from memdb.past_facts
  where (collection_id, topic) = (fact.collection_id, fact.topic) and created_at <= fact.created_at
  order by created_at desc, place desc limit 1;
  if (before.sameness = fact.sameness and before.expires_at is null) or exists (
    select from memdb.past_facts where (collection_id, topic, created_at, key, sameness)
      = (fact.collection_id, fact.topic, fact.created_at, fact.key, fact.sameness)) then
    return;
  end if;
  fact.place := case when before.created_at = fact.created_at then before.place + 1 else 0 end;
  insert into memdb.past_facts select fact.*;
end $$;

-- A current fact, as its history would hold it.
create function memdb.as_past(collection bigint, entry bigint) returns memdb.past_facts language plpgsql stable
set enable_seqscan = off set jit = off as $$
begin
  return (
    select (collection, topic, created_at, 0, key, text, sameness, metadata, sources, expires_at)::memdb.past_facts
    from (select * from memdb.facts where (collection_id, entry_id) = (collection, entry) offset 0) f,
      (select * from memdb.entries where (collection_id, id) = (collection, entry) offset 0) e);
end $$;

-- Moves a fact to its topic's history. It is unsettled first, so that deleting it leaves the history alone.
create function memdb.retire_fact(collection bigint, entry bigint) returns void language plpgsql
set enable_seqscan = off set jit = off as $$
begin
  perform memdb.keep_past(memdb.as_past(collection, entry));
  update memdb.facts set settled = false where (collection_id, entry_id) = (collection, entry) and settled;
  delete from memdb.entries where (collection_id, id) = (collection, entry);
end $$;

-- Locks a settled fact, and returns its id. One that has expired is deleted instead.
create function memdb.hold_fact(collection bigint, entry bigint) returns bigint language plpgsql
set enable_seqscan = off set jit = off as $$
declare
  expiry timestamptz;
begin
  select id, expires_at into entry, expiry from memdb.entries where (collection_id, id) = (collection, entry) for update;
  if expiry <= statement_timestamp() then
    delete from memdb.entries where (collection_id, id) = (collection, entry);
    return null;
  end if;
  return entry;
end $$;

-- A current fact that begins before the end of its history held then, and holds again since it was last stated.
create function memdb.follow_history(collection bigint, of_topic text) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  latest constant timestamptz := (
    select max(created_at) from memdb.past_facts where (collection_id, topic) = (collection, of_topic));
  entry bigint;
  confirmed timestamptz;
  fact memdb.past_facts;
begin
  if latest is null then
    return;
  end if;
  select entry_id, confirmed_at into entry, confirmed
  from memdb.facts where (collection_id, topic) = (collection, of_topic) and settled;
  fact := memdb.as_past(collection, entry);
  if fact.created_at < latest then
    perform memdb.keep_past(fact);
    update memdb.entries set created_at = greatest(confirmed, latest) where (collection_id, id) = (collection, entry);
  end if;
end $$;

-- Applies the rules of facts to one that was just written: one current fact for a topic, and each text once.
create function memdb.settle_fact(collection bigint, newcomer bigint) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  fact memdb.past_facts := memdb.as_past(collection, newcomer);
  -- When it was last stated. One that is restored, or added again by key, may have been stated since it began.
  stated constant timestamptz := (
    select greatest(confirmed_at, fact.created_at) from memdb.facts where (collection_id, entry_id) = (collection, newcomer));
  -- The topic's current fact, and a current fact with the same text and no other topic.
  rival bigint;
  twin bigint;
  -- The rival, or else the twin, and when it was last stated.
  confirmed timestamptz;
  earlier memdb.past_facts;
begin
  rival := memdb.hold_fact(collection, (
    select entry_id from memdb.facts where (collection_id, topic) = (collection, fact.topic) and settled));
  twin := memdb.hold_fact(collection, (
    select entry_id from memdb.facts where (collection_id, sameness) = (collection, fact.sameness) and settled
    and coalesce(topic = fact.topic, true) order by topic nulls last limit 1));

  earlier := memdb.as_past(collection, coalesce(rival, twin));
  select greatest(confirmed_at, earlier.created_at) into confirmed
  from memdb.facts where (collection_id, entry_id) = (collection, coalesce(rival, twin));

  if rival is not null and rival is distinct from twin then
    if fact.created_at < confirmed then
      if fact.created_at >= earlier.created_at then
        -- The rival held before this one, and has been stated again since.
        perform memdb.keep_past(earlier);
        update memdb.entries set created_at = confirmed where (collection_id, id) = (collection, rival);
      end if;
      if stated > fact.created_at then
        perform memdb.keep_past(fact);
        update memdb.entries set created_at = stated where (collection_id, id) = (collection, newcomer);
        perform memdb.settle_fact(collection, newcomer);
      else
        perform memdb.retire_fact(collection, newcomer);
      end if;
      return;
    end if;
    perform memdb.retire_fact(collection, rival);
  end if;

  if twin is not null then
    delete from memdb.entries where (collection_id, id) = (collection, newcomer);
    if rival = twin and fact.created_at < earlier.created_at and exists (
      select from memdb.past_facts
      where (collection_id, topic) = (collection, fact.topic) and created_at >= fact.created_at) then
      -- It held once before, and another fact came between.
      perform memdb.keep_past(fact);
      if stated < earlier.created_at then
        return;
      end if;
      fact.created_at := stated;
    end if;
    -- A late statement overrules nothing of a newer one. A fact that takes over a topic holds it from now on.
    update memdb.entries set
      metadata = case when stated < confirmed then fact.metadata || metadata else metadata || fact.metadata end,
      expires_at = case when stated < confirmed then expires_at else fact.expires_at end,
      created_at = case when rival <> twin then fact.created_at
        when fact.topic is null and earlier.topic is not null then created_at
        else least(created_at, fact.created_at) end
    where (collection_id, id) = (collection, twin);
  end if;
  update memdb.facts set settled = true, topic = coalesce(fact.topic, topic),
    confirmed_at = greatest(confirmed_at, stated, case when twin is not null then confirmed end),
    sources = case when twin is null then sources else (
      select coalesce(json_agg(source order by place), '[]') from (
        select source, min(place) place
        from jsonb_array_elements_text(sources::jsonb || fact.sources::jsonb) with ordinality all_sources(source, place)
        group by source) distinct_sources) end
  where (collection_id, entry_id) = (collection, coalesce(twin, newcomer));
  perform memdb.follow_history(collection, fact.topic);
end $$;

create function memdb.settle_facts(collection bigint, ids bigint[]) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  entry bigint;
begin
  perform memdb.lock_names(collection, array(
    select name from memdb.facts, unnest(array['topic ' || topic, 'text ' || sameness]) name
    where collection_id = collection and entry_id = any (ids) and name is not null));
  foreach entry in array ids loop
    perform memdb.settle_fact(collection, entry);
  end loop;
  delete from memdb.past_facts where collection_id = collection and ctid = any (array(
    select ctid from memdb.past_facts where collection_id = collection and expires_at <= statement_timestamp()
    limit 100 for update skip locked));
end $$;

-- Every fact of a topic, oldest first. Each was replaced when the next began.
create function memdb.topic_history(collection bigint, of_topic text)
returns table (key text, text text, metadata jsonb, sources json, created_at timestamptz, expires_at timestamptz,
               replaced_at timestamptz)
language sql stable as $$
  with current as (
    select entry_id from memdb.facts where (collection_id, topic) = (collection, of_topic) and settled
    and exists (select from memdb.live_entries where (collection_id, id) = (collection, entry_id) offset 0))
  select key, text, metadata, sources, created_at, expires_at, replaced_at from (
    select *, lead(created_at) over (order by is_current, created_at, place) replaced_at from (
      select p.*, false is_current from memdb.past_facts p
      where (collection_id, topic) = (collection, of_topic) and exists (select from current)
      union all
      select p.*, true from current, memdb.as_past(collection, entry_id) p) facts) timeline
  where expires_at is null or expires_at > statement_timestamp() order by is_current, created_at, place
$$;

create view memdb_report.facts with (security_barrier) as
select c.name as collection, e.key, e.text, f.topic, f.sources::jsonb as sources, e.metadata, e.created_at, e.updated_at,
  e.expires_at, c.scope
from memdb.readable_collections c
join memdb.facts f on f.collection_id = c.id
join memdb.live_entries e on (e.collection_id, e.id) = (f.collection_id, f.entry_id)
where c.kind = 'facts';

comment on view memdb_report.facts is 'One row for each current fact.';
comment on column memdb_report.facts.collection is 'The name of the collection.';
comment on column memdb_report.facts.key is 'The key.';
comment on column memdb_report.facts.text is 'The fact.';
comment on column memdb_report.facts.topic is 'What it is about. NULL if it has no topic.';
comment on column memdb_report.facts.sources is 'The keys of the messages that it came from, a JSON array.';
comment on column memdb_report.facts.metadata is 'The metadata, a JSON object.';
comment on column memdb_report.facts.created_at is 'When it became true.';
comment on column memdb_report.facts.updated_at is 'When it was last stated or updated.';
comment on column memdb_report.facts.expires_at is 'When it expires, and leaves this view. NULL if it never does.';
comment on column memdb_report.facts.scope is 'The names of its scope, from the outermost. The root scope has none.';

create view memdb_report.past_facts with (security_barrier) as
select c.name as collection, p.key, p.text, p.topic, p.sources::jsonb as sources, p.metadata, p.created_at,
  coalesce((select min(later.created_at) from memdb.past_facts later
            where (later.collection_id, later.topic) = (p.collection_id, p.topic)
            and (later.created_at, later.place) > (p.created_at, p.place)), e.created_at) as replaced_at,
  p.expires_at, c.scope
from memdb.readable_collections c
join memdb.past_facts p on p.collection_id = c.id
join memdb.facts f on (f.collection_id, f.topic) = (p.collection_id, p.topic) and f.settled
join memdb.live_entries e on (e.collection_id, e.id) = (f.collection_id, f.entry_id)
where c.kind = 'facts' and (p.expires_at is null or p.expires_at > statement_timestamp());

comment on view memdb_report.past_facts is 'One row for each fact that another of its topic has replaced.';
comment on column memdb_report.past_facts.collection is 'The name of the collection.';
comment on column memdb_report.past_facts.key is 'The key.';
comment on column memdb_report.past_facts.text is 'The fact.';
comment on column memdb_report.past_facts.topic is 'What it is about.';
comment on column memdb_report.past_facts.sources is 'The keys of the messages that it came from, a JSON array.';
comment on column memdb_report.past_facts.metadata is 'The metadata, a JSON object.';
comment on column memdb_report.past_facts.created_at is 'When it became true.';
comment on column memdb_report.past_facts.replaced_at is 'When the next fact of its topic became true.';
comment on column memdb_report.past_facts.expires_at is 'When it expires, and leaves this view. NULL if it never does.';
comment on column memdb_report.past_facts.scope is 'The names of its scope, from the outermost. The root scope has none.';
alter table memdb.documents add column reading jsonb;
alter table memdb.documents alter reading set statistics 0;

-- The rows are those of sources(): a source may have passages and no document, or a document and no passages.
create or replace view memdb_report.documents with (security_barrier) as
select c.name as collection, s.source, s.passages, s.characters, s.last_page,
  s.pages_without_text, s.is_file, s.content_hash, s.metadata, s.created_at, s.updated_at, c.scope
from memdb.readable_collections c, lateral (
  select source, coalesce(p.passages, 0) passages, coalesce(p.characters, 0) characters, p.last_page,
    cardinality(d.pages_without_text) pages_without_text, d.is_file, d.content_hash, d.metadata,
    coalesce(d.created_at, p.created_at) created_at, d.updated_at
  from (select * from memdb.documents where collection_id = c.id) d
  full join (
    select p.source, count(*) passages, sum(length(p.text)) characters, max(p.page) last_page, min(e.created_at) created_at
    from memdb.passages p join memdb.live_entries e on (e.collection_id, e.id) = (p.collection_id, p.entry_id)
    where p.collection_id = c.id group by p.source) p using (source)) s
where c.kind = 'knowledge';

comment on column memdb_report.documents.scope is 'The names of its scope, from the outermost. The root scope has none.';

create view memdb_report.passages with (security_barrier) as
select c.name as collection, e.key, p.source, p.page, p.heading, p.text, e.metadata, e.created_at, e.updated_at, c.scope
from memdb.readable_collections c
join memdb.passages p on p.collection_id = c.id
join memdb.live_entries e on (e.collection_id, e.id) = (p.collection_id, p.entry_id)
where c.kind = 'knowledge';

comment on view memdb_report.passages is 'One row for each passage of a knowledge base.';
comment on column memdb_report.passages.collection is 'The name of the knowledge base.';
comment on column memdb_report.passages.key is 'The key. The keys of one document sort in reading order.';
comment on column memdb_report.passages.source is 'The path or name of its document.';
comment on column memdb_report.passages.page is 'Its page. NULL if the document has no pages.';
comment on column memdb_report.passages.heading is 'The heading that it stands under, or the empty string.';
comment on column memdb_report.passages.text is 'The text.';
comment on column memdb_report.passages.metadata is 'The metadata, a JSON object.';
comment on column memdb_report.passages.created_at is 'The time given with it, or else when it was first added.';
comment on column memdb_report.passages.updated_at is 'When it was last added or updated.';
comment on column memdb_report.passages.scope is 'The names of its scope, from the outermost. The root scope has none.';

create table memdb.messages (
  collection_id bigint,
  entry_id bigint,
  session text collate "C" not null,
  role text not null,
  speaker text,
  payload json,  -- not jsonb, which would reorder its keys
  added_at timestamptz,  -- orders a session. It is null only until memdb.place_messages, in the same transaction
  primary key (collection_id, entry_id),
  foreign key (collection_id, entry_id) references memdb.entries on delete cascade
);

alter table memdb.messages alter collection_id set statistics 0;
alter table memdb.messages alter session set statistics 0;
alter table memdb.messages alter speaker set statistics 0;

-- The last column is entry_id + 0 for the reason given at entries_created_at_idx.
create index messages_order_idx on memdb.messages (collection_id, session, added_at, (entry_id + 0));

-- For a filter on session, which is written the same way for every kind.
create index messages_session_idx on memdb.messages (collection_id, left(session, 200));

alter index memdb.messages_session_idx alter 2 set statistics 0;
create index messages_speaker_idx on memdb.messages (collection_id, (lower(speaker) collate "C")) where speaker is not null;
alter index memdb.messages_speaker_idx alter 2 set statistics 0;

create trigger removed after delete on memdb.messages referencing old table as old_rows
  for each statement execute function memdb.records_removed();

create trigger truncated after truncate on memdb.messages
  for each statement execute function memdb.records_removed('messages');

-- Puts those of these messages that are new at the ends of their sessions, in the order of `ids`.
create function memdb.place_messages(collection bigint, ids bigint[]) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  unplaced bigint[];
  sessions text[];
  start timestamptz;
begin
  select array_agg(id order by n), array_agg(distinct session) into unplaced, sessions
  from unnest(ids) with ordinality given(id, n),
    lateral (select * from memdb.messages where (collection_id, entry_id) = (collection, id) offset 0) m
  where added_at is null;
  perform memdb.lock_names(collection, sessions);
  -- The clock covers messages that an older snapshot hides, and the last message covers a clock that was set back.
  select greatest(clock_timestamp(), max(last.added_at)) into start from unnest(sessions) name, lateral (
    select added_at from memdb.messages where (collection_id, session) = (collection, name) and added_at is not null
    order by added_at desc limit 1) last;
  update memdb.messages set added_at = start + array_position(unplaced, entry_id) * interval '1 microsecond'
  where collection_id = collection and entry_id = any (unplaced);
end $$;

-- Gives those of these messages that this transaction added the places that they had when they were exported.
create function memdb.put_messages_back(collection bigint, keys text[], times timestamptz[]) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  ids constant bigint[] := array(
    select (select id from memdb.entries where (collection_id, key) = (collection, wanted)) from unnest(keys) wanted);
begin
  update memdb.messages set added_at = times[array_position(ids, entry_id)]
  where collection_id = collection and entry_id = any (ids) and (added_at >= transaction_timestamp()) is true;
end $$;

-- The collection's speakers whose names start with one of these words, in any case. It jumps from name to name.
create function memdb.speakers_starting(collection bigint, words text[]) returns text[] language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  return array(
    with recursive names(word, name) as (
      select word, (select speaker from memdb.messages where collection_id = collection and speaker is not null
                    and lower(speaker) collate "C" >= word order by lower(speaker) collate "C" limit 1)
      from (select distinct lower(unnest(words)) collate "C" word) given
      union all
      select word, (select speaker from memdb.messages where collection_id = collection and speaker is not null
                    and lower(speaker) collate "C" > lower(name) order by lower(speaker) collate "C" limit 1)
      from names where starts_with(lower(name), word))
    -- The word "user" would otherwise list every one of user1 to user9999.
    select name from names where starts_with(lower(name), word) limit 50);
end $$;

-- What ranking reads of the unexpired turns, with the columns that order and find them.
create view memdb.turns as
select m.collection_id, m.entry_id, m.session, m.added_at, m.role, m.speaker, e.key, e.length, e.created_at, e.text
from memdb.messages m, lateral (
  select key, length, created_at, text from memdb.entries where (collection_id, id) = (m.collection_id, m.entry_id)
    and (expires_at is null or expires_at > statement_timestamp()) offset 0) e;

-- Scores a search's candidates, given best first, as turns of a conversation, for the `wanted` best hits.
-- The best score is 1. docs/conversations.md describes each step.
create function memdb.conversation_scores(
  collection bigint, ids bigint[], scores float8[], wanted int, filter memdb.filter, learned boolean,
  speakers text[], of_role text, periods tstzmultirange, only_time boolean)
returns table (entry_id bigint, key text, score float8) language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
#variable_conflict use_column
declare
  best constant float8 := coalesce(nullif(scores[1], 0), 1);
  -- This many of the best candidates bring in their neighbours.
  matches constant int := least(greatest(20, wanted), 100);
  -- A candidate further down than this seldom reaches the top by its factors alone, so it is not read.
  considered constant int := greatest(50, 2 * wanted);
  named constant text[] := array(select lower(unnest(speakers)));
  -- People tell of an event in the days after it.
  soon_after tstzmultirange := '{}';
  dated bigint[] := '{}';
begin
  if periods <> '{}' then
    select range_agg(tstzrange(upper(period), upper(period) + interval '168 hours')) into soon_after from unnest(periods) period;
    -- "What did we discuss yesterday?" shares neither words nor meaning with the turns that answer it.
    dated := array(select id from unnest(periods) period, lateral (
      select id from memdb.live_entries where collection_id = collection and text <> ''
        and created_at >= lower(period) and created_at < upper(period) order by created_at, id + 0 limit considered) e);
  end if;
  return query
  with listed as materialized (
    select t.entry_id, session, added_at, role, speaker, key, length, created_at, own, place,
      place <= matches and (text like '%?%' or text like E'%\uff1f%') asks
    from unnest(ids[:considered] || dated, scores[:considered]) with ordinality given(id, own, place),
      lateral (select * from memdb.turns where (collection_id, entry_id) = (collection, given.id) offset 0) t
  ), near as materialized (
    -- A turn with no text, such as a tool call, is stepped over.
    select t.*, matched.entry_id source, matched.own * case step
        -- A reply takes its subject from the turn before it, and most of all if that asked something.
        when 1 then case when asks then 0.5::float8 else 0.3 end when -2 then 0.1 else 0.2 end gain
    from listed matched, lateral (
      select row_number() over () step, * from (
        select entry_id, session, role, speaker, key, length, created_at from memdb.turns
        where (collection_id, session) = (collection, matched.session) and text <> ''
          and (added_at, entry_id + 0) > (matched.added_at, matched.entry_id) order by added_at, entry_id + 0 limit 2) later
      union all
      select -row_number() over (), * from (
        select entry_id, session, role, speaker, key, length, created_at from memdb.turns
        where (collection_id, session) = (collection, matched.session) and text <> ''
          and (added_at, entry_id + 0) < (matched.added_at, matched.entry_id)
        order by added_at desc, entry_id + 0 desc limit 2) earlier) t
    where place <= matches and own > 0
  ), shares as (
    -- A turn that opens a session brings up its own subject, so it takes the reply's share from itself.
    select entry_id, session, role, speaker, key, length, created_at, own,
      case when place <= matches and entry_id not in (select source from near where step = -1) then 0.3::float8 * own end gain
    from listed
    union all
    select entry_id, session, role, speaker, key, length, created_at, null, gain from near
  ), summed as materialized (
    select entry_id, session, role, speaker, key, length, created_at, coalesce(sum(gain), 0) gain,
      coalesce(max(own), scores[array_position(ids, entry_id)], 0) own
    from shares
    where filter.every is null or entry_id = any ((select memdb.passing(collection, filter.among, filter.arguments,
      ids[:considered] || dated || array(select entry_id from near)))::bigint[])
    group by entry_id, session, role, speaker, key, length, created_at
  ), weighed as (
    select entry_id, key, factor,
      (own + (gain + 0.3::float8 * max(own) over (partition by session)
          + case when not periods @> created_at then 0 when only_time then 2 * best else 0.3::float8 * best end)
        -- Its own score has this factor already.
        * factor)
      * case when lower(speaker) = any (named) then 2 when role = of_role then 1.5::float8 else 1 end
      * case when periods @> created_at then 2 when soon_after @> created_at then 1.5::float8 else 1 end
      -- A longer turn holds more facts. Each role is compared with itself, since an assistant writes far more than a user.
      * least((length + 1) / (avg(length::float8) over (partition by role collate "C") + 1), 3) ^ 0.2::float8 score
    from (select *, coalesce((
            select memdb.utility_factor(memdb.utility(helped, failed)) from memdb.feedback f
            where learned and (f.collection_id, f.entry_id) = (collection, summed.entry_id)), 1) factor
          from summed offset 0) used)
  -- A turn that has failed stays below 1 even if it is the best, so that `recall` ranks it below other collections' hits.
  select entry_id, key, coalesce(score / nullif(max(score / least(factor, 1)) over (), 0), 0) from weighed;
end $$;

-- A condition on collection, scope or session is applied before the turns are numbered.
create view memdb_report.messages with (security_barrier) as
select c.name as collection, e.key, m.session,
  row_number() over (partition by c.scope, c.name, m.session order by m.added_at, m.entry_id) as turn,
  m.role, m.speaker, e.text, m.payload::jsonb as payload, e.metadata, e.created_at, e.updated_at, e.expires_at, c.scope
from memdb.readable_collections c
join memdb.messages m on m.collection_id = c.id
join memdb.live_entries e on (e.collection_id, e.id) = (m.collection_id, m.entry_id)
where c.kind = 'messages';

comment on view memdb_report.messages is 'One row for each message of a conversation.';
comment on column memdb_report.messages.collection is 'The name of the collection.';
comment on column memdb_report.messages.key is 'The key of the message. It is unique within a collection.';
comment on column memdb_report.messages.session is 'The conversation that it belongs to.';
comment on column memdb_report.messages.turn is 'Its place in the session, from 1, in the order of adding.';
comment on column memdb_report.messages.role is 'Such as user, assistant or tool.';
comment on column memdb_report.messages.speaker is 'The name of who said it. NULL if not recorded.';
comment on column memdb_report.messages.text is 'What was said. It is empty for a bare tool call.';
comment on column memdb_report.messages.payload is 'Any JSON kept with it, such as a tool call. NULL if there is none.';
comment on column memdb_report.messages.metadata is 'The metadata, a JSON object.';
comment on column memdb_report.messages.created_at is 'The time given with it, or else when it was first added.';
comment on column memdb_report.messages.updated_at is 'When it was last added or updated.';
comment on column memdb_report.messages.expires_at is 'When it expires, and leaves this view. NULL if it never does.';
comment on column memdb_report.messages.scope is 'The names of its scope, from the outermost. The root scope has none.';

create view memdb_report.records with (security_barrier) as
select c.name as collection, e.key, e.text, e.metadata as fields, e.created_at, e.updated_at, e.expires_at, c.scope
from memdb.readable_collections c join memdb.live_entries e on e.collection_id = c.id
where c.kind = 'records';

comment on view memdb_report.records is 'One row for each record of a model of your own.';
comment on column memdb_report.records.collection is 'The name of the collection.';
comment on column memdb_report.records.key is 'The key field, as text. It is unique within a collection.';
comment on column memdb_report.records.text is 'The searched fields, a line each.';
comment on column memdb_report.records.fields is 'All fields of the record, a JSON object.';
comment on column memdb_report.records.created_at is 'When it was first added.';
comment on column memdb_report.records.updated_at is 'When it was last added or updated.';
comment on column memdb_report.records.expires_at is 'When it expires, and leaves this view. NULL if it never does.';
comment on column memdb_report.records.scope is 'The names of its scope, from the outermost. The root scope has none.';
alter table memdb.nodes add column priority double precision;
alter table memdb.frontier add column priority double precision;
alter table memdb.frontier add column attempts integer default 0 not null;
alter table memdb.frontier alter priority set statistics 0;

create index frontier_best_idx on memdb.frontier (collection_id, coalesce(priority, value) desc, entry_id)
  where leased_until is null;

create or replace function memdb.follow_open_nodes() returns trigger language plpgsql set enable_seqscan = off set jit = off as $$
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.frontier;
  elsif new.status = 'open' then
    insert into memdb.frontier (collection_id, entry_id, value, priority)
    values (new.collection_id, new.entry_id, new.value, new.priority)
    on conflict (collection_id, entry_id) do update set value = excluded.value, priority = excluded.priority;
  else
    delete from memdb.frontier where (collection_id, entry_id) = (old.collection_id, old.entry_id);
  end if;
  return null;
end $$;

create trigger open_changed after update on memdb.nodes for each row
  when ('open' in (old.status, new.status)
        and (old.status, old.value, old.priority) is distinct from (new.status, new.value, new.priority))
  execute function memdb.follow_open_nodes();

-- A node's fields. The status "claimed" is computed from the lease and never stored, so it ends when the lease does.
create function memdb.node_columns(collection bigint, node bigint)
returns table (instruction text, content text, example json, expected_type text, value float8, visits bigint, status text,
               priority float8)
language sql stable as $$
  select instruction, content, example, expected_type, value, visits,
    case when status = 'open' and statement_timestamp() < (
      select leased_until from memdb.frontier where (collection_id, entry_id) = (collection, node))
    then 'claimed' else status end,
    priority
  from memdb.nodes where (collection_id, entry_id) = (collection, node) offset 0
$$;

-- The columns of a Kind's selection (less the searched text, which only repeats two of them), then each node's id and
-- its place among the ids.
create function memdb.node_rows(collection bigint, ids bigint[])
returns table (key text, body text, metadata text, created_at timestamp, instruction text, content text, example text,
               expected_type text, value float8, visits bigint, status text, priority float8,
               updated_at timestamp, expires_at timestamp, id bigint, place bigint)
language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set plan_cache_mode = force_generic_plan
set jit = off as $$
begin
  return query
  select e.key, null::text, e.metadata::text, e.created_at at time zone 'UTC',
    k.instruction, k.content, k.example::text, k.expected_type,
    k.value, k.visits, k.status, k.priority,
    coalesce(e.updated_at, e.created_at) at time zone 'UTC', null::timestamp, e.id, wanted.place
  from unnest(ids) with ordinality wanted(id, place),
    lateral (select * from memdb.entries e where e.collection_id = collection and e.id between wanted.id and wanted.id
             order by e.id limit 1) e,
    memdb.node_columns(collection, e.id) k;
end $$;

-- The children whose status is not in `skip`, best first by UCT: mean reward plus a bonus for having been tried little.
-- Unvisited children come first, then keys break ties. Null for a leaf.
create function memdb.ranked_children(collection bigint, node bigint, exploration float8, skip text[]) returns bigint[]
language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  tries constant float8 := (select greatest(visits, 1) from memdb.nodes where (collection_id, entry_id) = (collection, node));
  children constant bigint[] := memdb.neighbours(collection, node, true);
begin
  return case when children <> '{}' then array(
    select id from unnest(children) child(id), memdb.node_columns(collection, child.id) n
    where status <> all (skip)
    order by case when visits > 0 then value / visits + exploration * sqrt(ln(tries) / visits) end desc nulls first,
      (select key from memdb.entries e where (e.collection_id, e.id) = (collection, child.id))) end;
end $$;

-- Follows the best children down to a leaf. Where all children are skipped, it goes back and takes the next best.
create function memdb.best_leaf(collection bigint, root bigint, exploration float8, skip text[]) returns bigint
language plpgsql stable set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
  stack bigint[] := array[root];
  height int := (select count(*) from memdb.node_columns(collection, root) where status <> all (skip));
  -- A hash set of the nodes tried, since several ways may lead to one. Searching a plain array would be quadratic.
  buckets constant int := 1024;
  tried text[] := array_fill(' '::text, array[buckets], array[0]);
  node bigint;
  children bigint[];
begin
  while height > 0 loop
    node := stack[height];
    height := height - 1;
    continue when strpos(tried[node % buckets], ' ' || node || ' ') > 0;
    tried[node % buckets] := tried[node % buckets] || node || ' ';
    children := memdb.ranked_children(collection, node, exploration, skip);
    if children is null then
      return node;
    end if;
    for place in reverse cardinality(children)..1 loop
      height := height + 1;
      stack[height] := children[place];
    end loop;
  end loop;
  return null;
end $$;

-- Locks up to `most` unclaimed nodes, best first, other than those in `passed`.
-- `passes` is null, or a condition on frontier row f that memdb's client writes as it does a memdb.filter.
create function memdb.free_nodes(collection bigint, most int, keys text[], passes text, arguments jsonb, passed bigint[])
returns bigint[] language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set plan_cache_mode = force_generic_plan
set jit = off as $$
declare
  chosen bigint[];
begin
  if keys is not null then
    -- COALESCE keeps the planner from the index of all unclaimed nodes.
    execute format($sql$
      select array(select free.entry_id from unnest($4) wanted(id), lateral (
        select entry_id from memdb.frontier f where (collection_id, entry_id) = ($2, wanted.id) and entry_id <> all ($5)
        and coalesce(leased_until, '-infinity') = '-infinity' and %s offset 0 for update skip locked) free limit $3)
      $sql$, coalesce(passes, 'true'))
    into chosen using arguments, collection, most, memdb.node_ids(collection, keys), passed;
  elsif passes is not null then
    execute format($sql$
      select array(select entry_id from memdb.frontier f
                   where collection_id = $2 and leased_until is null and entry_id <> all ($4) and %s
                   order by coalesce(priority, value) desc, entry_id limit $3 for update skip locked)$sql$, passes)
    into chosen using arguments, collection, most, passed;
  else
    chosen := array(select entry_id from memdb.frontier
                    where collection_id = collection and leased_until is null and entry_id <> all (passed)
                    order by coalesce(priority, value) desc, entry_id limit most for update skip locked);
  end if;
  return chosen;
end $$;

-- Claims up to `most` open nodes, and closes those on the way that have had `max_attempts` claims.
-- It never waits: it skips locked rows, and does not take the collection's lock.
create function memdb.claim_nodes(collection bigint, most int, lease float8, keys text[], passes text, arguments jsonb,
                                  max_attempts int)
returns table (node bigint, claim uuid, attempt int) language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set plan_cache_mode = force_generic_plan
set jit = off as $$
declare
  moment constant timestamptz := clock_timestamp();
  passed bigint[] := '{}';
  again boolean := true;
begin
  for node in
    select entry_id from memdb.frontier where collection_id = collection and leased_until <= moment
    order by leased_until for update skip locked
  loop
    update memdb.frontier set leased_until = null where (collection_id, entry_id) = (collection, node);
  end loop;

  while again loop
    again := false;
    foreach node in array memdb.free_nodes(collection, most, keys, passes, arguments, passed) loop
      update memdb.frontier
      set token = gen_random_uuid(), leased_until = clock_timestamp() + lease * interval '1 second', attempts = attempts + 1
      where (collection_id, entry_id) = (collection, node) and (max_attempts is null or attempts < max_attempts)
      returning token, attempts into claim, attempt;
      if found then
        most := most - 1;
        return next;
        continue;
      end if;
      again := true;
      perform from memdb.nodes where (collection_id, entry_id) = (collection, node) for no key update skip locked;
      if found then
        update memdb.nodes set status = 'given up' where (collection_id, entry_id) = (collection, node);
      end if;
      -- Still queued, because a writer holds its row. A later claim closes it.
      if exists (select from memdb.frontier where (collection_id, entry_id) = (collection, node)) then
        passed := passed || node;
      end if;
    end loop;
  end loop;
end $$;

-- Gives a claimed node its final status, and returns its id, or null if the claim is not held.
create function memdb.close_node(collection bigint, key text, claim uuid, outcome text) returns bigint language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
  node bigint := (memdb.node_ids(collection, array[key]))[1];
begin
  delete from memdb.frontier where (collection_id, entry_id, token) = (collection, node, claim) returning entry_id into node;
  update memdb.nodes set status = outcome where (collection_id, entry_id) = (collection, node);
  return node;
end $$;

create or replace view memdb_report.nodes with (security_barrier) as
select c.name as collection, e.key, n.instruction, n.content, n.example::jsonb as example, n.expected_type,
  n.value, n.visits, case when n.visits > 0 then n.value / n.visits end as mean_value,
  case when f.leased_until > statement_timestamp() then 'claimed' else n.status end as status,
  e.metadata, e.created_at, e.updated_at, c.scope, n.priority, f.attempts
from memdb.readable_collections c
join memdb.nodes n on n.collection_id = c.id
join memdb.live_entries e on (e.collection_id, e.id) = (n.collection_id, n.entry_id)
left join memdb.frontier f on (f.collection_id, f.entry_id) = (n.collection_id, n.entry_id)
where c.kind = 'search_space';

comment on column memdb_report.nodes.updated_at is 'When it was last added or updated.';
comment on column memdb_report.nodes.scope is 'The names of its scope, from the outermost. The root scope has none.';
comment on column memdb_report.nodes.priority is 'Its place in the order of claims. NULL if its value decides that.';
comment on column memdb_report.nodes.attempts is 'How often it was claimed since it was opened. NULL if it is closed.';

create or replace view memdb_report.edges with (security_barrier) as
select c.name as collection, parent.key as parent, child.key as child, c.scope
from memdb.readable_collections c
join memdb.edges edge on edge.collection_id = c.id
join memdb.live_entries parent on (parent.collection_id, parent.id) = (edge.collection_id, edge.parent_id)
join memdb.live_entries child on (child.collection_id, child.id) = (edge.collection_id, edge.child_id)
where c.kind = 'search_space';

comment on column memdb_report.edges.scope is 'The names of its scope, from the outermost. The root scope has none.';

create or replace function memdb.best_child(collection bigint, node bigint, exploration float8) returns bigint
language sql stable as $$
  select (memdb.ranked_children(collection, node, exploration, '{}'))[1]
$$;

create or replace function memdb.claim(collection bigint, most int, lease float8, keys text[], passes text, arguments jsonb)
returns table (node bigint, claim uuid) language sql as $$
  select node, claim from memdb.claim_nodes(collection, most, lease, keys, passes, arguments, null)
$$;

create or replace function memdb.finish(collection bigint, key text, claim uuid) returns bigint language sql as $$
  select memdb.close_node(collection, key, claim, 'done')
$$;

-- `desc` is a reserved word, and json has no equality, which DISTINCT and BI tools need.
create or replace view memdb_report.skills with (security_barrier) as
select c.name as collection, e.key as name, s."desc" as description, s.parameters::jsonb as parameters, s.entrypoint,
  e.metadata, e.created_at, e.key, e.updated_at, e.expires_at, c.scope
from memdb.readable_collections c
join memdb.skills s on s.collection_id = c.id
join memdb.live_entries e on (e.collection_id, e.id) = (s.collection_id, s.entry_id)
where c.kind = 'skills';

comment on column memdb_report.skills.updated_at is 'When it was last added or updated.';
comment on column memdb_report.skills.expires_at is 'When it expires, and leaves this view. NULL if it never does.';
comment on column memdb_report.skills.scope is 'The names of its scope, from the outermost. The root scope has none.';

create view memdb_report.texts with (security_barrier) as
select c.name as collection, e.key, e.text, e.metadata, e.created_at, e.updated_at, e.expires_at, c.scope
from memdb.readable_collections c join memdb.live_entries e on e.collection_id = c.id
where c.kind = 'texts';

comment on view memdb_report.texts is 'One row for each text.';
comment on column memdb_report.texts.collection is 'The name of the collection.';
comment on column memdb_report.texts.key is 'The key. It is unique within a collection.';
comment on column memdb_report.texts.text is 'The text.';
comment on column memdb_report.texts.metadata is 'The metadata, a JSON object.';
comment on column memdb_report.texts.created_at is 'The time given with it, or else when it was first added.';
comment on column memdb_report.texts.updated_at is 'When it was last added or updated.';
comment on column memdb_report.texts.expires_at is 'When it expires, and leaves this view. NULL if it never does.';
comment on column memdb_report.texts.scope is 'The names of its scope, from the outermost. The root scope has none.';
insert into memdb.kinds ("name", "place") values ('experiences', 2);
insert into memdb.kinds ("name", "place") values ('facts', 8);
insert into memdb.kinds ("name", "place") values ('knowledge', 5);
insert into memdb.kinds ("name", "place") values ('messages', 7);
insert into memdb.kinds ("name", "place") values ('records', 6);
insert into memdb.kinds ("name", "place") values ('search_space', 4);
insert into memdb.kinds ("name", "place") values ('skills', 3);
insert into memdb.kinds ("name", "place") values ('texts', 1);
