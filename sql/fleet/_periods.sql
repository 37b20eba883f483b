-- The usual step of each trace, or the whole of one with no steps, if its work is known.
-- One row per trace, GPU and series of equal work.
-- Kept: in pieces.
SELECT
    attempt,
    hash(phase, work_key) AS series,
    count(*) AS repeats,
    median(wall_us) AS whole,
    median(idle_us) AS idle,
    median(exposed_comm_us) AS communication
FROM stored.steps
SEMI JOIN internal.all_profiles USING (attempt)
WHERE work_key IS NOT NULL
GROUP BY attempt, device_index, series

UNION ALL

SELECT attempt, hash(activities, work_key, flops::FLOAT), 1, total_us, idle_us, exposed_comm_us
FROM stored.timelines
SEMI JOIN internal.all_profiles USING (attempt)
ANTI JOIN stored.steps USING (attempt)
WHERE work_key IS NOT NULL OR flops > 0
