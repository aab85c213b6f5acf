create function memdb.has_lessons(collection bigint) returns boolean language plpgsql stable
set enable_seqscan = off set jit = off as $$
begin
  return exists (select from memdb.experiences where collection_id = collection and exp_type = 'insight');
end $$;

-- An outcome is often known only later, and may teach something else than what `reflect` read.
create function memdb.outcome_changed() returns trigger language plpgsql as $$
begin
  new.reflected := false;
  return new;
end $$;

create trigger outcome_changed before update on memdb.experiences for each row
  when (old.reflected and (new.resp <> old.resp or new.exp_type <> old.exp_type or new.score is distinct from old.score))
  execute function memdb.outcome_changed();
