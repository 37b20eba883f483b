-- Each GPU's time in one trace, over the usual time of the same work with the same kernels.
-- One row per chosen trace, GPU and class of work (GEMMs, other ops) with enough to compare:
-- 10 calls, and a tenth of its time, in work that another GPU of its kind has run too.
WITH traces AS (
    SELECT
        *,
        hash(device) AS device_hash,
        CASE WHEN host IS NULL THEN hash(device, job, rank) ELSE hash(device, host) END AS machine
    FROM internal.captures
    SEMI JOIN internal.chosen_profiles($filters) USING (attempt)
    WHERE device IS NOT NULL
),

work AS (
    SELECT
        attempt, device_index, is_gemm, calls, median_us,
        hash(device_hash, work_key, kernel_key) AS item,
        hash(machine, device_index) AS gpu
    FROM internal.matched_work
    JOIN traces USING (attempt)
),

usual AS (
    SELECT item, quantile_disc(median_us, 0.5) AS usual_us
    FROM work
    GROUP BY item
    HAVING min(gpu) < max(gpu)
),

sums AS (
    SELECT
        attempt, device_index, is_gemm,
        sum(calls) FILTER (usual_us IS NOT NULL) AS calls,
        sum(calls * median_us) AS all_us,
        sum(calls * median_us) FILTER (usual_us IS NOT NULL) AS matched_us,
        sum(calls * usual_us) AS usual_us
    FROM work
    LEFT JOIN usual USING (item)
    GROUP BY ALL
)

SELECT
    traces.*,
    device_index, is_gemm, calls, matched_us,
    hash(machine, device_index) AS gpu,
    matched_us / usual_us AS pace,
    sum(all_us) OVER (PARTITION BY attempt, device_index) AS trace_us
FROM sums
JOIN traces USING (attempt)
QUALIFY calls >= 10 AND matched_us >= 0.1 * all_us
