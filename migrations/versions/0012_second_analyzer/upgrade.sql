-- Written by `make revision`, which overwrites it.

drop trigger edited on memdb.collections;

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

alter table memdb.entries add column analyzer_version smallint default 1 not null;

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
  -- Final sigma, Persian yeh and kaf, the hyphen, the sharp sign, and Arabic and Persian digits.
  variants constant text := U&'\03c2\06cc\06a9\2010\266f'
    '\0660\0661\0662\0663\0664\0665\0666\0667\0668\0669\06f0\06f1\06f2\06f3\06f4\06f5\06f6\06f7\06f8\06f9';
  usual constant text := U&'\03c3\064a\0643-#01234567890123456789';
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

-- What cutting at punctuation would lose. `joined` has e-mail, user_id and node.js as plain words: email, userid and
-- nodejs. `terms` keep their punctuation: 1.2.1, which v1.2.1 also gives, 2024-01-15, c++, c#, cd4+ and .net.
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
      '\m[A-Za-z](?:\+\+|#)(?![A-Za-z])|\m[A-Za-z][0-9A-Za-z]*\+\+?(?![0-9A-Za-z+])|\Y\.[A-Za-z]+']) pattern,
      regexp_matches(body collate "C", pattern, 'g') hit
  loop
    continue when length(compound) > memdb.longest_term();
    if compound ~ '[0-9][._-][0-9]|^\.|[+#]$' then
      terms := array_append(terms, lower(compound));
      number := substring(compound, '[0-9]+(?:\.[0-9]+)+');
      if number <> compound then
        terms := array_append(terms, number);
      end if;
    else
      joined := concat(joined, ' ', translate(compound, '._-', ''));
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
  if words collate "C" ~ '[._-][0-9A-Za-z\u00c0-\U0010ffff]|[+#]' then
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
language sql stable parallel safe
return memdb.lexemes(language, analyzer_version,
  case when analyzer_version > 1 and body = upper(body) and body ~ '[[:upper:]](?:\W+[[:upper:]]+){3}'
    then lower(body) else body end);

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
  update memdb.reindexing set remaining_through = coalesce(skipped, due[cardinality(due)] - 1)
  where collection_id = collection;
  return cardinality(held);
end $$;

-- During a reindex the query has the lexemes of each language and analyzer that entries may be in.
create or replace function memdb.weigh_query(collection bigint, body text) returns memdb.query language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  weighed memdb.query;
begin
  select array_agg(lexeme), array_agg(df), array_agg(weight), jsonb_object_agg(lexeme, weight), min(n),
    min(mean_length)
  into weighed
  from (select t.lexeme, df, repeats * ln(1 + (n - df + 0.5) / (df + 0.5::float8)) weight, n, mean_length
        from (select sum(entries)::float8 n, sum(tokens)::float8 / nullif(sum(entries), 0)::float8 mean_length
              from memdb.counts where collection_id = collection and lexeme = '') whole,
          (select lexeme, max(cardinality(positions)) repeats
           from (select language, analyzer_version from memdb.collections where id = collection
                 union all select language, analyzer_version from memdb.reindexing where collection_id = collection) used,
             unnest(memdb.analyze_query(language, analyzer_version, body))
           group by lexeme) t,
          lateral (select sum(entries)::bigint df from memdb.counts c
                   where c.collection_id = collection and c.lexeme = t.lexeme collate "C") c
        where df > 0 order by df, t.lexeme collate "C") terms;
  return weighed;
end $$;
