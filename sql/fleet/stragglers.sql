-- Which rank do the others wait for?
-- One row per capture window and rank that holds the others up, longest wait first.
-- Needs two ranks of one run and capture window, or two GPUs in one trace. With ranks missing, the
-- one named is the latest of those seen. Launches that cannot be told apart give none.
-- Example: SELECT job, rank, host, count(*) AS windows FROM stragglers GROUP BY ALL
WITH members AS MATERIALIZED (
    SELECT
        waits.*, gpu_id,
        hash(job, cluster, rank, waits.device_index) AS as_rank,
        hash(job, gpu_id) AS as_gpu,
        job IS NOT NULL AND lead_us >= 0.05 * window_us AS late
    FROM internal.member_waits($filters) AS waits
    JOIN internal.captures USING (attempt)
    JOIN internal.gpus
        ON waits.attempt = gpus.attempt AND waits.device_index IS NOT DISTINCT FROM gpus.device_index
),

habitual AS (
    SELECT who
    FROM (SELECT unnest([as_rank, as_gpu]) AS who, late FROM members)
    GROUP BY who
    HAVING count(*) FILTER (late) > greatest(1, count(*) / 2)
),

-- Ranks start their profilers apart, so the longest wait counts only as much as the second,
-- unless the same rank or GPU is late in most of the job's windows.
waited AS (
    SELECT *, if(as_rank IN (FROM habitual) OR as_gpu IN (FROM habitual), lead_us, trimmed_us) AS collectives_us
    FROM members
    WHERE in_step
),

judged AS (
    SELECT
        *,
        CASE
            WHEN collectives_us >= 0.05 * window_us THEN 'collectives'
            WHEN compute_us >= 0.03 * window_us THEN 'compute'
            WHEN step_time_us >= 0.03 * window_us THEN 'step time'
        END AS evidence,
        CASE evidence WHEN 'collectives' THEN collectives_us WHEN 'compute' THEN compute_us ELSE step_time_us END
            AS wait_us
    FROM waited
)

SELECT
    job,
    run,
    rank,
    host,
    device_index,
    100 * wait_us / window_us AS wait_pct,  -- The others' wait as a share of the profiled time
    ranks_seen,  -- Ranks of the window that are in the lake
    world_size,
    evidence,  -- collectives, or at equal work its own compute or step time
    window_at AS captured_at,  -- When the window was recorded
    wait_us,  -- How long the median other rank waited for it
    device,
    profile_id,
    cluster,  -- The host's `cluster` label
    gpu_id  -- Its GPU's `finding_id` in gpu_speeds and slow_gpus
FROM judged
JOIN internal.captures USING (attempt)
WHERE evidence IS NOT NULL
ORDER BY wait_pct DESC, job, captured_at, rank, device_index
