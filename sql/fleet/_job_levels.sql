-- How slow each job was in each capture window, by four measures.
-- One row per job, device, cause, series of equal work and window.
-- For gemm and other ops, `level` is the time over the job's usual time for the same work, on the
-- median GPU. For idle and communication it is microseconds of a period that lasted `whole`, on
-- the GPU that had least: one slow GPU makes the others wait, and that is no change in the job.
WITH traces AS (FROM internal.job_traces($filters)),

work AS (
    SELECT
        *,
        hash(job_key, if(NOT is_gemm AND work_key IN (FROM internal.ambiguous_work), costed_key, work_key))
            AS item
    FROM internal.mix_sums
    SEMI JOIN traces USING (job_key)
),

usual AS (
    SELECT item, sum(medians_us) / sum(medians) AS usual_us
    FROM work
    GROUP BY item
    HAVING min(first_attempt) < max(last_attempt)
),

-- Work that no other trace ran is left out. A mix with any is that of one trace alone.
mixes AS (
    SELECT
        mix,
        sum(calls * usual_us) AS usual_us,
        sum(time_us) FILTER (usual.usual_us IS NOT NULL) / sum(time_us) AS matched
    FROM work
    LEFT JOIN usual USING (item)
    GROUP BY mix
    HAVING count(usual.usual_us) > 0
),

paces AS (
    SELECT attempt, device_index, is_gemm, time_us * matched * members / usual_us AS pace
    FROM internal.work_mixes
    JOIN (SELECT mix, count(*) AS members FROM internal.work_mixes GROUP BY mix) USING (mix)
    JOIN mixes USING (mix)
),

measures AS (
    SELECT
        attempt, device_index, if(is_gemm, 'gemm', 'other ops') AS cause, 0 AS series,
        pace AS level, pace AS whole, NULL AS repeats
    FROM paces
    UNION ALL
    SELECT
        attempt, NULL, unnest(['idle', 'communication']), series, unnest([idle, communication]),
        whole, repeats
    FROM internal.periods
    WHERE whole > 0
)

SELECT
    job_key, cause, window_key, window_at,
    cause IN ('gemm', 'other ops') AS on_gpu,
    -- More ranks communicate more, so that is other work.
    if(on_gpu, 0, hash(series, world_size)) AS series,
    if(on_gpu, quantile_disc(level, 0.5), min(level)) AS level,
    quantile_disc(whole, 0.5) AS whole,
    bit_xor(DISTINCT hash(gpu_id)) AS place,
    sum(repeats) AS repeats
FROM measures
JOIN traces USING (attempt)
LEFT JOIN internal.gpus
    ON measures.attempt = gpus.attempt
    AND measures.device_index IS NOT DISTINCT FROM gpus.device_index
GROUP BY job_key, cause, window_key, window_at, measures.series, world_size
