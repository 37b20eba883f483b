-- The work in each mix, over all the traces that have it, to be summed.
-- One row per mix and piece of work.
-- Kept: in pieces.
SELECT
    job_key, mix, work.is_gemm, work_key, costed_key,
    count(*) AS medians,
    sum(median_us) AS medians_us,
    sum(calls)::BIGINT AS calls,
    sum(calls * median_us) AS time_us,
    min(work.attempt) AS first_attempt,
    max(work.attempt) AS last_attempt
FROM internal.timed_work AS work
JOIN internal.work_mixes AS mixes
    ON work.attempt = mixes.attempt AND work.is_gemm = mixes.is_gemm
    AND work.device_index IS NOT DISTINCT FROM mixes.device_index
GROUP BY ALL
