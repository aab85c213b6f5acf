-- While a collection is reindexed, a row for each language and analyzer that some of its entries may still be in.
-- There are several if a run was interrupted, and the next asked for another language.
create table memdb.reindexing (
  collection_id bigint not null references memdb.anchors on delete cascade,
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
create function memdb.entry_lexemes(collection memdb.anchors, body text) returns tsvector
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
