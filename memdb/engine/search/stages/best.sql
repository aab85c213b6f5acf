-- The wanted number of the best. Those that tie with the last are told apart by their keys afterwards.
select * from scored order by score desc, keyword desc, similarity desc fetch first (select :wanted::int) rows with ties
