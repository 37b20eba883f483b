-- The traces that are known to wait for one another. A team goes by its first attempt.
-- One row per trace, whatever the snapshot's filter.
-- Once: it says which kept pieces still hold their teams whole.
SELECT attempt, min(attempt) OVER whole AS team, bit_xor(hash(attempt)) OVER whole AS members
FROM internal.windows
WINDOW whole AS (PARTITION BY windows.team)
