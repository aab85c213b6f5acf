-- Nominates the turns of a time that the query names. "What did we discuss yesterday?" matches no text.
select entry_id from memdb.turns_during(:collection::bigint, :periods::text::tstzmultirange, :depth::int) entry_id
where :periods::text <> '{}'
