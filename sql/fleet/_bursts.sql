-- The traces, each in its burst: those that nothing in their labels, steps or times sets apart.
-- One row per trace, whatever the snapshot's filter.
-- A burst's traces share job, run, cluster, world size, device and first step, and start within
-- 2 minutes of one another. It holds only numbers, which are quick to sort.
-- Once: the fleet views read it several times, and each would be planned anew.
WITH gpus AS (
    -- A rank often touches GPU 0 besides its own.
    SELECT
        attempt,
        min(device_index) FILTER (busy_us >= 0.1 * most_us) AS first_gpu,
        max(total_us) AS length_us
    FROM stored.timelines
    JOIN (SELECT attempt, max(busy_us) AS most_us FROM stored.timelines GROUP BY attempt) USING (attempt)
    GROUP BY attempt
),

first_steps AS (
    SELECT attempt, min(step) AS first_step FROM stored.steps WHERE step_index = 0 GROUP BY attempt
),

traces AS (
    SELECT
        attempt, captured_at, first_gpu, length_us,
        hash(
            job, run, cluster, world_size, device, first_step,
            -- With no labels, only the folder says that files belong together.
            CASE WHEN coalesce(job, run, host) IS NULL THEN parse_dirpath(source_path) END
        ) AS launch,
        CASE WHEN rank IS NULL THEN hash(host, first_gpu) ELSE hash(rank) END AS member,
        -- Replicas each call themselves a world of one.
        coalesce(rank IS NULL OR world_size = 1, false) AS solitary
    FROM internal.all_profiles
    ANTI JOIN internal.capture_traces USING (attempt)
    JOIN internal.hosts USING (attempt)
    JOIN gpus USING (attempt)
    LEFT JOIN first_steps USING (attempt)
    WHERE device IS DISTINCT FROM 'cpu'
),

gaps AS (
    SELECT *, epoch_us(captured_at) - lag(epoch_us(captured_at)) OVER in_time AS gap_us
    FROM traces
    WINDOW in_time AS (PARTITION BY launch ORDER BY captured_at NULLS FIRST, attempt)
)

SELECT
    * EXCLUDE (launch) REPLACE (if(gap_us <= 120e6, gap_us, NULL) AS gap_us),
    hash(launch, count(*) FILTER (coalesce(gap_us > 120e6, captured_at IS NOT NULL)) OVER in_time)
        AS burst
FROM gaps
WINDOW in_time AS (PARTITION BY launch ORDER BY captured_at NULLS FIRST, attempt)
