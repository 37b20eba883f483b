-- The ops whose calls cost differently on like inputs, and so are other work.
-- One row per such work_key.
-- Only these are split by cost, so that the rest still match format 1, which rolled up none.
SELECT work_key FROM internal.costs GROUP BY work_key HAVING count(DISTINCT (flops, bytes)) > 1
