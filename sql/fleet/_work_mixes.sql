-- The time of each trace's matched work, and its `mix`: the same for a job's traces with the same calls.
-- One row per complete trace with a time, GPU and class of work (GEMMs, other ops).
-- Two GPUs of one trace never share a mix.
-- Kept: in pieces.
WITH sums AS (
    SELECT
        attempt, device_index, is_gemm,
        sum(calls * median_us) AS time_us,
        sum(hash(work_key, costed_key, calls)) AS contents
    FROM internal.timed_work
    GROUP BY ALL
)

SELECT
    attempt, device_index, is_gemm, time_us,
    hash(job, device) AS job_key,
    hash(job_key, is_gemm, contents, dense_rank() OVER (PARTITION BY attempt ORDER BY device_index)) AS mix
FROM sums
JOIN internal.all_profiles USING (attempt)
SEMI JOIN internal.teams USING (attempt)
WHERE NOT partial AND captured_at IS NOT NULL
