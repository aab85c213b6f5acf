-- The entries that score highest on at most `budget` postings, best first. Rare terms are read whole, and common
-- ones from their best posting on, in their blocks and in their rows.
-- Where all postings fit the budget, the order is exact. It leaves out those that cannot be among the `wanted` best.
create function memdb.best_by_postings(collection bigint, query memdb.query, budget float8, most int, wanted int)
returns bigint[] language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  terms constant text[] := query.terms;
  weights constant float8[] := query.weights;
  frequencies constant bigint[] := query.frequencies;
  mean_length constant float8 := query.mean_length;
  may_have_retractions constant boolean := exists (select from memdb.unmerged where collection_id = collection);
  quotas bigint[];
  claims_left float8 := 0;
  postings_left bigint := 0;
  ties int := 0;
  -- The most that the postings which are not read can add to a score, and a little for rounding.
  unread float8 := 1e-6;
begin
  -- A term's claim on the budget rises steeply with its weight. What a rare term cannot use passes to the next.
  for i in 1 .. cardinality(terms) loop
    claims_left := claims_left + weights[i] ^ 3;
    postings_left := postings_left + frequencies[i];
  end loop;
  if postings_left <= budget then
    ties := 200;  -- so that keys decide between equal entries, and not the order in which they were added
  end if;
  for i in 1 .. cardinality(terms) loop
    quotas[i] := case when postings_left <= budget then frequencies[i]
      else least(frequencies[i], ceil(budget * least(1, weights[i] ^ 3 / greatest(claims_left, 1e-60)))) end;
    if quotas[i] < frequencies[i] then
      unread := unread + weights[i];
    end if;
    budget := greatest(0, budget - quotas[i]);
    postings_left := postings_left - frequencies[i];
    claims_left := claims_left - weights[i] ^ 3;
  end loop;
  return array(
    with best as materialized (
      select entry_id, sum(score) score
      from unnest(terms, weights, quotas) q(term, weight, quota), lateral (
        (select memdb.entry_of(posting) entry_id,
           weight * memdb.saturation(memdb.tf_of(posting), memdb.length_of(posting), mean_length) score
         from (select unnest(postings) posting
               from (select postings from memdb.posting_blocks where collection_id = collection and lexeme = term collate "C"
                     order by length_per_tf, first) blocks) packed
         where not may_have_retractions or posting not in (
           select memdb.packed(tf, length, entry_id) from memdb.postings
           where collection_id = collection and lexeme = term collate "C" and length_per_tf < 0)
         limit quota)
        union all (
          select entry_id, weight * memdb.saturation(tf, length, mean_length) from memdb.postings
          where collection_id = collection and lexeme = term collate "C" and length_per_tf > 0
          order by length_per_tf, tf, length, entry_id limit quota)) p
      group by entry_id order by score desc, entry_id limit most + ties)
    select entry_id from best
    where score + unread >= coalesce((select score from best order by score desc offset wanted - 1 limit 1), 0)
    order by score desc fetch first (most) rows with ties);
end $$;

-- Entries among which the `wanted` best are to be found. memdb.keyword_scores then ranks them.
create function memdb.keyword_candidates(collection bigint, query memdb.query, wanted int, filter memdb.filter)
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
    best := memdb.best_by_postings(collection, query, budget, most, wanted);
    if cardinality(best) >= wanted or budget >= postings then
      return best;
    end if;
    budget := 4 * budget;  -- thousands of terms spread it so thin that all may lead to the same few entries
  end loop;
  if ids is null then
    reach := ceil((1.2 * most + 20) / filter.share);
    budget := budget / sqrt(filter.share);
    best := memdb.best_by_postings(collection, query, budget, reach, reach);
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
