-- Each GPU's time in one trace, over the usual time of the same work with the same kernels.
-- One row per recent trace, GPU and class of work (GEMMs, other ops) with enough to compare:
-- 10 calls, and a tenth of its time, in work that another GPU of its kind has run too.
WITH members AS MATERIALIZED (
    SELECT
        attempt, device_index, profile_id, job, cluster, host, machine, rank, device, captured_at,
        window_key, window_at, gpu_id, host_index, local_rank,
        hash(gpu_id) AS gpu, hash(attempt, device_index) AS member, hash(device) AS device_hash
    FROM internal.recent_traces($filters)
    JOIN internal.gpus USING (attempt)
),

work AS (
    SELECT member, gpu, is_gemm, calls, median_us, hash(device_hash, work_key, kernel_key) AS item
    FROM internal.matched_work AS matched
    JOIN members
        ON matched.attempt = members.attempt
        AND matched.device_index IS NOT DISTINCT FROM members.device_index
),

usual AS (
    SELECT item, quantile_disc(median_us, 0.5) AS usual_us
    FROM work
    GROUP BY item
    HAVING min(gpu) < max(gpu)
),

sums AS (
    SELECT
        member, is_gemm,
        sum(calls) FILTER (usual_us IS NOT NULL) AS calls,
        sum(calls * median_us) AS all_us,
        sum(calls * median_us) FILTER (usual_us IS NOT NULL) AS matched_us,
        sum(calls * usual_us) AS usual_us
    FROM work
    LEFT JOIN usual USING (item)
    GROUP BY ALL
)

SELECT members.*, is_gemm, calls, matched_us, matched_us / usual_us AS pace, trace_us
FROM sums
JOIN (SELECT member, sum(all_us) AS trace_us FROM sums GROUP BY member) USING (member)
JOIN members USING (member)
WHERE calls >= 10 AND matched_us >= 0.1 * all_us
