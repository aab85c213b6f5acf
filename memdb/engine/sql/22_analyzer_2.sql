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
